//! The kinds that the stand-in knows, with definitions that accept any field, and what differs between versions.

use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::{Cluster, eventually};

pub const KINDS: [&str; 15] = [
    "Cluster",
    "ClusterClass",
    "Machine",
    "MachineDeployment",
    "MachineHealthCheck",
    "MachinePool",
    "MachineSet",
    "KubeadmControlPlane",
    "KubeadmControlPlaneTemplate",
    "KubeadmConfig",
    "KubeadmConfigTemplate",
    "DockerCluster",
    "DockerClusterTemplate",
    "DockerMachinePool",
    "DockerMachineTemplate",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApiVersion {
    V1Beta1,
    V1Beta2,
}

impl ApiVersion {
    pub const ALL: [Self; 2] = [Self::V1Beta1, Self::V1Beta2];

    pub fn name(self) -> &'static str {
        self.choose("v1beta1", "v1beta2")
    }

    /// A server with this version's kinds that the tests of this process share, each in a namespace of its own.
    pub fn shared_server(self) -> &'static Cluster {
        static SERVERS: [OnceLock<Cluster>; 2] = [OnceLock::new(), OnceLock::new()];
        SERVERS[self as usize].get_or_init(|| {
            let cluster = Cluster::start();
            self.install(&cluster);
            cluster
        })
    }

    /// Defines the kinds in this version alone, and waits until they are served.
    pub fn install(self, cluster: &Cluster) {
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": KINDS.map(|kind| self.definition(kind))});
        cluster.kubectl_stdin(&["create", "-f", "-"], &list.to_string());
        eventually("the kinds are served", || {
            cluster.try_kubectl(&["get", &KINDS.map(plural).join(",")]).is_ok()
        });
    }

    fn definition(self, kind: &str) -> Value {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", plural(kind), group(kind))},
            "spec": {
                "group": group(kind),
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural(kind)},
                "versions": [{
                    "name": self.name(), "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        })
    }

    pub(super) fn choose<T>(self, v1beta1: T, v1beta2: T) -> T {
        if self == Self::V1Beta1 { v1beta1 } else { v1beta2 }
    }

    pub(super) fn of_kind(self, kind: &str) -> String {
        if kind == "Secret" { "v1".into() } else { format!("{}/{}", group(kind), self.name()) }
    }

    pub(super) fn object(self, kind: &str, name: &str, spec: Value) -> Value {
        json!({"apiVersion": self.of_kind(kind), "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    pub(super) fn reference(self, object: &Value) -> Value {
        let (kind, name) = (super::objects::kind(object), super::objects::name(object));
        self.choose(
            json!({"apiVersion": self.of_kind(kind), "kind": kind, "name": name}),
            json!({"apiGroup": group(kind), "kind": kind, "name": name}),
        )
    }

    /// A control plane's `spec.machineTemplate`.
    pub(super) fn machine_template(self, template: &Value) -> Value {
        let spec = json!({"infrastructureRef": self.reference(template)});
        self.choose(spec.clone(), json!({"spec": spec}))
    }

    /// The spec of a MachineDeployment or a MachinePool, but for its replicas.
    pub(super) fn workers(self, cluster: &str, version: &str, bootstrap: &Value, machine: &Value) -> Value {
        json!({"clusterName": cluster, "template": {"spec": {
            "clusterName": cluster,
            "version": version,
            "bootstrap": {"configRef": self.reference(bootstrap)},
            "infrastructureRef": self.reference(machine),
        }}})
    }
}

fn group(kind: &str) -> &'static str {
    match kind {
        _ if kind.starts_with("Docker") => "infrastructure.cluster.x-k8s.io",
        _ if kind.starts_with("KubeadmControlPlane") => "controlplane.cluster.x-k8s.io",
        _ if kind.starts_with("KubeadmConfig") => "bootstrap.cluster.x-k8s.io",
        _ => "cluster.x-k8s.io",
    }
}

pub fn plural(kind: &str) -> String {
    format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" })
}
