//! A stand-in for the scheduler and a kubelet, so that workloads roll out under the real controller manager.
//!
//! It runs nothing. It binds Pods to one Node, and reports the status that their images ask for (see `pod_status`).
//! Neither Pods nor the Node get an address, so no Service has endpoints that the API server could dial.

mod pod_status;

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::Cluster;
use crate::cluster::connect;

const NODE: &str = "stand-in";
const POLL: Duration = Duration::from_millis(100);
/// So that dropping the kubelet does not wait for a server that hangs.
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);

/// Stops on drop. Its Pods then keep their status, and a deleted one stays until another kubelet starts.
pub struct Kubelet {
    released: Arc<Mutex<Vec<String>>>,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Kubelet {
    /// For the Pods of every namespace.
    pub fn start(cluster: &Cluster) -> Self {
        Self::spawn(cluster, None)
    }

    pub fn in_namespace(cluster: &Cluster, namespace: &str) -> Self {
        Self::spawn(cluster, Some(namespace.to_owned()))
    }

    /// Lets containers of exactly this `slow` image go on, in later Pods too.
    pub fn release(&self, image: &str) {
        self.released.lock().unwrap().push(image.to_owned());
    }

    fn spawn(cluster: &Cluster, namespace: Option<String>) -> Self {
        register_node(cluster);
        let kubeconfig = cluster.kubeconfig(&cluster.harness(), "kubelet", None);
        let released = Arc::<Mutex<Vec<String>>>::default();
        let (stop, stopped) = mpsc::channel();
        let shared = Arc::clone(&released);
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let client = runtime.block_on(connect(kubeconfig));
            let mut pods = Pods { client, namespace, reported: HashMap::new() };
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                let released = shared.lock().unwrap().clone();
                // What fails, as it does while a test has stopped the server, is tried in the next round.
                let _ = runtime
                    .block_on(async { tokio::time::timeout(ROUND_TIMEOUT, pods.sync(&released)).await });
            }
        });
        Self { released, stop, thread: Some(thread) }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A DaemonSet makes Pods only for Nodes that exist.
fn register_node(cluster: &Cluster) {
    let labels = json!({"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}});
    cluster.kubectl_stdin(&["apply", "--server-side", "-f", "-"], &node.to_string());
    // Admission taints a new Node as not ready, and the controller that would lift that is not run.
    cluster.kubectl(&["patch", "node", NODE, "--type=merge", "-p", r#"{"spec": {"taints": null}}"#]);
}

struct Pods {
    client: Client,
    namespace: Option<String>,
    /// The status last written, by uid.
    reported: HashMap<String, Value>,
}

impl Pods {
    async fn sync(&mut self, released: &[String]) -> kube::Result<()> {
        let api: Api<Pod> = match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        for pod in api.list(&ListParams::default()).await? {
            // One Pod that has just gone, or that a webhook guards, must not hold up the others.
            let _ = self.sync_pod(&pod, released).await;
        }
        Ok(())
    }

    async fn sync_pod(&mut self, pod: &Pod, released: &[String]) -> kube::Result<()> {
        let api: Api<Pod> = Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        let (name, uid) = (pod.name_any(), pod.uid().unwrap_or_default());
        let pod = json!(pod);
        if pod["spec"]["nodeName"].is_null() {
            let binding = json!({
                "apiVersion": "v1", "kind": "Binding",
                "metadata": {"name": name, "uid": uid},
                "target": {"kind": "Node", "name": NODE},
            });
            api.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding).await?;
        }
        let has_ended = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        let status = pod_status::of(&pod, released);
        if !has_ended && self.reported.get(&uid) != Some(&status) {
            // A StatefulSet uses a name again, so the uid says which Pod is meant.
            let patch = Patch::Merge(json!({"metadata": {"uid": uid}, "status": status}));
            let params = PatchParams { field_manager: Some("kubelet".into()), ..PatchParams::default() };
            api.patch_status(&name, &params, &patch).await?;
            self.reported.insert(uid.clone(), status);
        }
        if pod["metadata"]["deletionGracePeriodSeconds"].as_i64().is_some_and(|seconds| seconds > 0) {
            let this_pod = Preconditions { uid: Some(uid), resource_version: None };
            api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(this_pod)).await?;
        }
        Ok(())
    }
}
