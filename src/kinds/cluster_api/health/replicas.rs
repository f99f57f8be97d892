//! Whether a group or a control plane has its number of machines, all ready and up to date.

use serde_json::Value;
use wherefore_model::ResourceId;

use crate::kubernetes::health::{Check, require};

pub fn check(id: &ResourceId, object: &Value) -> Check {
    let count = |field: &str| object["status"][field].as_i64();
    let Some(wanted) = object["spec"]["replicas"].as_i64().or(count("replicas")) else { return Ok(()) };
    // These two have every count, and leave out a zero. Others have only some.
    let has_all = matches!(id.kind.as_str(), "MachineDeployment" | "KubeadmControlPlane");
    let zero = (has_all && count("replicas").is_some()).then_some(0);
    let updated = count("upToDateReplicas").or(count("updatedReplicas")).or(zero);
    // A MachineSet never replaces a machine.
    let updated = updated.filter(|_| id.kind != "MachineSet");
    let reached = |have: Option<i64>, word: &str| {
        have.map_or(Ok(()), |have| require(have >= wanted, &format!("{have} of {wanted} {word}")))
    };
    reached(updated, "updated")?;
    require(count("replicas").is_none_or(|all| all <= wanted), "old machines are still running")?;
    reached(count("readyReplicas").or(zero), "ready")?;
    reached(count("availableReplicas"), "available")?;
    reached(count("replicas"), "created")
}
