//! The life cycle of Cluster API's clusters, with a stand-in for its controllers.

mod controller_fields;
mod deletion;
mod life_cycle;
mod stop_signs;
mod upgrades;
mod waves;

use std::ops::Deref;

use serde_json::Value;

use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::{ClusterApi, Run, Sandbox, eventually};

const OLD: &str = "v1.31.4";
const NEW: &str = "v1.32.1";

/// A namespace of a management cluster.
struct Fleet {
    sandbox: Sandbox,
    controllers: ClusterApi,
    api: ApiVersion,
}

impl Deref for Fleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fleet {
    fn start(api: ApiVersion, namespace: &'static str) -> Self {
        let server = api.shared_server();
        Self {
            sandbox: Sandbox::on(server, namespace),
            controllers: ClusterApi::start(server, api, namespace),
            api,
        }
    }

    fn cluster(&self, name: &str) -> ClusterManifests {
        ClusterManifests::new(self.api, name)
    }

    /// Writes the clusters to `app.yaml`, and applies that.
    fn declare(&self, clusters: &[&ClusterManifests], flags: &str) -> Run {
        self.apply(&Vec::from_iter(clusters.iter().map(|cluster| cluster.yaml())), flags)
    }

    fn declare_objects(&self, objects: &[Value], flags: &str) -> Run {
        self.apply(&[ClusterManifests::to_yaml(objects)], flags)
    }

    /// One that is up.
    fn running(&self, name: &str) -> ClusterManifests {
        let cluster = self.cluster(name);
        self.declare(&[&cluster], "--wait").exits(0);
        cluster
    }

    fn control_plane_version(&self, cluster: &str) -> Value {
        self.live(&format!("kubeadmcontrolplane/{cluster}"))["spec"]["version"].take()
    }

    fn worker_version(&self, cluster: &str) -> Value {
        self.live(&format!("machinedeployment/{cluster}-md-0"))["spec"]["template"]["spec"]["version"].take()
    }

    #[track_caller]
    fn comes_to(&self, resource: &str, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        let what = format!("{resource} has {value} at {pointer}");
        eventually(&what, || self.live(resource).pointer(pointer) == Some(&value));
    }
}

fn of_kind<'a>(objects: &'a mut [Value], kind: &str) -> &'a mut Value {
    objects.iter_mut().find(|object| object["kind"] == kind).unwrap()
}
