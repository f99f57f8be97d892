//! Cluster API's objects, and definitions of their kinds that take any content.

use serde_json::{Value, json};

const CORE: &str = "cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

const KINDS: [(&str, &str); 7] = [
    (CORE, "Cluster"),
    (CORE, "MachineDeployment"),
    (CORE, "MachineSet"),
    (CONTROL_PLANE, "KubeadmControlPlane"),
    (BOOTSTRAP, "KubeadmConfigTemplate"),
    (INFRASTRUCTURE, "DockerCluster"),
    (INFRASTRUCTURE, "DockerMachineTemplate"),
];

pub fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}).to_string()
}

pub fn definitions() -> String {
    list(KINDS.map(|(group, kind)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }))
}

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1beta1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn reference(to: &Value) -> Value {
    json!({"apiVersion": to["apiVersion"], "kind": to["kind"], "name": to["metadata"]["name"]})
}

/// It keeps no unused copy, so each of its rotations calls for a search.
fn template(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut template = object(group, kind, name, json!({"template": {"spec": spec}}));
    template["metadata"]["annotations"] = json!({"wherefore.dev/keep-copies": "0"});
    template
}

fn machine_template(name: &str, image: &str) -> Value {
    template(INFRASTRUCTURE, "DockerMachineTemplate", name, json!({"customImage": image}))
}

/// A MachineDeployment, and two templates that both change with the image.
pub fn worker_group(number: usize, image: &str) -> Vec<Value> {
    let (cluster, name) = (format!("edge{number}"), format!("edge{number}-md-0"));
    let machine = machine_template(&name, image);
    let commands = json!({"preKubeadmCommands": [format!("echo {image}")]});
    let bootstrap = template(BOOTSTRAP, "KubeadmConfigTemplate", &name, commands);
    let spec = json!({"clusterName": cluster, "replicas": 3, "template": {"spec": {
        "clusterName": cluster, "version": "v1.33.1",
        "infrastructureRef": reference(&machine), "bootstrap": {"configRef": reference(&bootstrap)},
    }}});
    vec![object(CORE, "MachineDeployment", &name, spec), machine, bootstrap]
}

/// A Cluster with its infrastructure, a control plane with its template, and a worker group.
pub fn cluster(number: usize, image: &str) -> Vec<Value> {
    let name = format!("edge{number}");
    let infrastructure = object(INFRASTRUCTURE, "DockerCluster", &name, json!({}));
    let machine = machine_template(&format!("{name}-control-plane"), image);
    let spec = json!({"replicas": 3, "version": "v1.33.1", "machineTemplate": {"infrastructureRef": reference(&machine)}});
    let control_plane = object(CONTROL_PLANE, "KubeadmControlPlane", &name, spec);
    let spec = json!({"infrastructureRef": reference(&infrastructure), "controlPlaneRef": reference(&control_plane)});
    [
        vec![object(CORE, "Cluster", &name, spec), infrastructure, control_plane, machine],
        worker_group(number, image),
    ]
    .concat()
}

/// What Cluster API makes of a live MachineDeployment, and keeps after the next rollout.
pub fn machine_set(owner: &Value) -> Value {
    let name = format!("{}-{}", owner["metadata"]["name"].as_str().unwrap(), owner["metadata"]["generation"]);
    object(CORE, "MachineSet", &name, owner["spec"].clone())
}
