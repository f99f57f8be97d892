//! The objects that stand for machines.

use serde_json::Value;
use wherefore_model::ResourceId;

use super::parts::is_control_plane;

/// Whether a control plane of this kind is run by a cloud or in pods, and so on no machines of its own.
pub fn is_hosted(kind: &str) -> bool {
    let marks = ["Managed", "Hosted", "ROSA", "Kamaji", "K0smotron", "Nested"];
    kind.ends_with("ControlPlane") && marks.iter().any(|mark| kind.contains(mark))
}

/// A provider's half of a MachinePool.
pub fn is_provider_pool(id: &ResourceId) -> bool {
    id.group == "infrastructure.cluster.x-k8s.io" && id.kind.ends_with("MachinePool")
}

/// Whether its `spec.replicas` counts machines, unless it [`is_hosted`].
pub fn is_group(id: &ResourceId) -> bool {
    is_control_plane(id)
        || matches!(
            (id.group.as_str(), id.kind.as_str()),
            ("cluster.x-k8s.io", "MachineDeployment" | "MachineSet" | "MachinePool")
                | ("etcdcluster.cluster.x-k8s.io", "EtcdadmCluster")
                | ("machine.openshift.io", "MachineSet")
        )
}

/// The machines that go when the object does.
pub fn of(id: &ResourceId, live: &Value) -> Option<String> {
    let is_infrastructure =
        |suffix| id.group == "infrastructure.cluster.x-k8s.io" && id.kind.ends_with(suffix);
    let has_machines = matches!(id.group.as_str(), "cluster.x-k8s.io" | "machine.openshift.io");
    Some(match live["spec"]["replicas"].as_i64() {
        _ if is_hosted(&id.kind) && crate::is_cluster_api(&id.group) => "the control plane".into(),
        _ if is_control_plane(id) => "the control plane, with its machines".into(),
        Some(1) if is_group(id) => "its machine".into(),
        Some(count @ 2..) if is_group(id) => format!("its {count} machines"),
        // Its number may be out of date.
        _ if is_group(id) || is_provider_pool(id) || id.is("karpenter.sh", "NodePool") => {
            "its machines".into()
        }
        _ if (has_machines && id.kind == "Machine") || is_infrastructure("Machine") => "the machine".into(),
        _ if is_infrastructure("Cluster") => "the infrastructure that its machines stand on".into(),
        _ => return None,
    })
}

pub fn counted(count: i64) -> String {
    format!("{count} {}", if count == 1 { "machine" } else { "machines" })
}
