//! What a Cluster and its parts say of their rollout, and of the updates on offer.

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::{items, text};

use super::census::v1beta2_status;
use super::upgrades::{KubernetesVersion, reported_version};
use crate::composer::CLUSTER;
use crate::updates::CONDITION_TYPE;

/// A MachineSet is counted by its deployment.
pub fn is_worker_group(id: &ResourceId) -> bool {
    id.group == CLUSTER.0 && matches!(id.kind.as_str(), "MachineDeployment" | "MachinePool")
}

/// What is recorded of an object that only a composer reads, and of a file, has no generation and no status.
pub fn can_tell_progress(object: &Value) -> bool {
    object["metadata"]["generation"].is_number()
}

pub fn says_it_is_rolling_out(object: &Value) -> bool {
    let conditions = items(v1beta2_status(object), "/conditions");
    conditions.iter().any(|condition| condition["type"] == "RollingOut" && condition["status"] == "True")
}

/// The oldest that the control plane reports. A recent Cluster repeats that in its own status.
pub fn running_version(cluster: &Value, control_plane: &Value) -> Option<KubernetesVersion> {
    let repeated = || text(v1beta2_status(cluster), "/controlPlane/versions/0/version");
    reported_version(control_plane).or_else(|| KubernetesVersion::parse(repeated()))
}

pub fn updates_condition(cluster: &Value) -> Option<&Value> {
    items(cluster, "/status/conditions").iter().find(|condition| condition["type"] == CONDITION_TYPE)
}

/// `None` if the condition does not say.
pub fn offered_versions(condition: &Value) -> Option<Vec<String>> {
    match text(condition, "/status") {
        "False" => Some(Vec::new()),
        "True" => {
            let list = text(condition, "/message").strip_prefix('[')?.strip_suffix(']')?;
            Some(list.split_whitespace().map(Into::into).collect())
        }
        _ => None,
    }
}
