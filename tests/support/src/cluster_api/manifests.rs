//! The manifests of one cluster.

use serde_json::{Value, json};

use super::ApiVersion;
use super::objects::merge;

/// For the name `edge`, these are the Secret `edge-credentials`; the Cluster, DockerCluster and KubeadmControlPlane
/// `edge`; the DockerMachineTemplate `edge-control-plane`; and the MachineDeployment, DockerMachineTemplate and
/// KubeadmConfigTemplate `edge-md-0`. A pool is the MachinePool, DockerMachinePool and KubeadmConfig `edge-mp-0`.
///
/// With a topology they are the Cluster alone, and its class is apart. The stand-in names its control plane
/// `edge-x7k2p`, and its deployment `edge-md-0-x7k2p`.
#[derive(Clone)]
pub struct ClusterManifests {
    api: ApiVersion,
    name: String,
    control_plane_version: String,
    worker_version: String,
    image: String,
    control_plane_replicas: u64,
    worker_replicas: u64,
    pool_replicas: Option<u64>,
    class: Option<String>,
}

impl ClusterManifests {
    /// At v1.31.4 on the image `node:1`, with three machines in the control plane and two workers.
    pub fn new(api: ApiVersion, name: &str) -> Self {
        Self {
            api,
            name: name.into(),
            control_plane_version: "v1.31.4".into(),
            worker_version: "v1.31.4".into(),
            image: "node:1".into(),
            control_plane_replicas: 3,
            worker_replicas: 2,
            pool_replicas: None,
            class: None,
        }
    }

    pub fn version(&self, version: &str) -> Self {
        self.versions(version, version)
    }

    /// A topology has only the first.
    pub fn versions(&self, control_plane: &str, workers: &str) -> Self {
        Self { control_plane_version: control_plane.into(), worker_version: workers.into(), ..self.clone() }
    }

    /// Of all machines.
    pub fn image(&self, image: &str) -> Self {
        Self { image: image.into(), ..self.clone() }
    }

    pub fn replicas(&self, control_plane: u64, workers: u64) -> Self {
        Self { control_plane_replicas: control_plane, worker_replicas: workers, ..self.clone() }
    }

    /// Not for a topology.
    pub fn with_pool(&self, replicas: u64) -> Self {
        Self { pool_replicas: Some(replicas), ..self.clone() }
    }

    pub fn with_topology(&self, class: &str) -> Self {
        Self { class: Some(class.into()), ..self.clone() }
    }

    /// As YAML documents, which can be joined with others.
    pub fn yaml(&self) -> String {
        Self::to_yaml(&self.objects())
    }

    pub fn class_yaml(&self) -> String {
        Self::to_yaml(&self.class_objects())
    }

    /// For a test that edits the objects first.
    pub fn to_yaml(objects: &[Value]) -> String {
        objects.iter().map(|object| format!("---\n{object:#}\n")).collect()
    }

    /// The Cluster is the first.
    pub fn objects(&self) -> Vec<Value> {
        let (api, name) = (self.api, self.name.as_str());
        if let Some(class) = &self.class {
            assert!(self.pool_replicas.is_none(), "the stand-in's topologies have no pools");
            return vec![api.object("Cluster", name, json!({"topology": self.topology(class)}))];
        }
        let (secret, identity) = credentials(name);
        let infrastructure = api.object("DockerCluster", name, identity);
        let [control_plane_machine, bootstrap, machine] = self.machine_templates(name);
        let spec = json!({
            "version": self.control_plane_version,
            "replicas": self.control_plane_replicas,
            "machineTemplate": api.machine_template(&control_plane_machine),
            "kubeadmConfigSpec": kubeadm_config(),
        });
        let control_plane = api.object("KubeadmControlPlane", name, spec);
        let spec = json!({"infrastructureRef": api.reference(&infrastructure), "controlPlaneRef": api.reference(&control_plane)});
        let cluster = api.object("Cluster", name, spec);
        let mut objects = vec![cluster, secret, infrastructure, control_plane, control_plane_machine];
        objects.extend(self.workers("MachineDeployment", self.worker_replicas, bootstrap, machine));
        if let Some(replicas) = self.pool_replicas {
            let pool = format!("{name}-mp-0");
            let machine =
                api.object("DockerMachinePool", &pool, json!({"template": {"customImage": self.image}}));
            let bootstrap = api.object("KubeadmConfig", &pool, kubeadm_config());
            objects.extend(self.workers("MachinePool", replicas, bootstrap, machine));
        }
        objects
    }

    /// The ClusterClass, and then its Secret and templates, which are named as a cluster's are.
    pub fn class_objects(&self) -> Vec<Value> {
        let (api, name) = (self.api, self.class.as_deref().expect("the cluster has a topology"));
        let (secret, identity) = credentials(name);
        let infrastructure = self.template("DockerClusterTemplate", name, identity);
        let control_plane = self.template(
            "KubeadmControlPlaneTemplate",
            name,
            json!({"kubeadmConfigSpec": kubeadm_config()}),
        );
        let [control_plane_machine, bootstrap, machine] = self.machine_templates(name);
        let part = |template: &Value| {
            let reference = json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "name": template["metadata"]["name"]});
            json!({api.choose("ref", "templateRef"): reference})
        };
        let templates = json!({"bootstrap": part(&bootstrap), "infrastructure": part(&machine)});
        let mut worker = api.choose(json!({"template": templates}), templates);
        worker["class"] = "worker".into();
        let mut spec = json!({
            "infrastructure": part(&infrastructure),
            "controlPlane": part(&control_plane),
            "workers": {"machineDeployments": [worker]},
        });
        spec["controlPlane"]["machineInfrastructure"] = part(&control_plane_machine);
        let class = api.object("ClusterClass", name, spec);
        vec![class, secret, infrastructure, control_plane, control_plane_machine, bootstrap, machine]
    }

    fn topology(&self, class: &str) -> Value {
        let mut topology = json!({
            "version": self.control_plane_version,
            "controlPlane": {"replicas": self.control_plane_replicas},
            "workers": {"machineDeployments": [{"class": "worker", "name": "md-0", "replicas": self.worker_replicas}]},
        });
        merge(&mut topology, &self.api.choose(json!({"class": class}), json!({"classRef": {"name": class}})));
        topology
    }

    fn workers(&self, kind: &str, replicas: u64, bootstrap: Value, machine: Value) -> [Value; 3] {
        let mut spec = self.api.workers(&self.name, &self.worker_version, &bootstrap, &machine);
        spec["replicas"] = replicas.into();
        [self.api.object(kind, super::name(&machine), spec), machine, bootstrap]
    }

    /// The control plane's machines, and the workers' bootstrap configuration and machines.
    fn machine_templates(&self, name: &str) -> [Value; 3] {
        let machine =
            |name: &str| self.template("DockerMachineTemplate", name, json!({"customImage": self.image}));
        let group = format!("{name}-md-0");
        let bootstrap = self.template("KubeadmConfigTemplate", &group, kubeadm_config());
        [machine(&format!("{name}-control-plane")), bootstrap, machine(&group)]
    }

    fn template(&self, kind: &str, name: &str, spec: Value) -> Value {
        self.api.object(kind, name, json!({"template": {"spec": spec}}))
    }
}

/// A Secret, and the spec of infrastructure that names it as the vSphere provider's does.
fn credentials(owner: &str) -> (Value, Value) {
    let name = format!("{owner}-credentials");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": "opens-the-cloud"}});
    (secret, json!({"identityRef": {"kind": "Secret", "name": name}}))
}

fn kubeadm_config() -> Value {
    json!({"preKubeadmCommands": ["swapoff -a"]})
}
