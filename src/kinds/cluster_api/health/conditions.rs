//! The conditions that tell whether an object works, and whether it is still changing.

use serde_json::Value;
use wherefore_model::Health;
use wherefore_model::object::{items, text};

use crate::kubernetes::health::{self, Check, generation_seen};

pub const TOPOLOGY: &str = "TopologyReconciled";
const SUMMARIES: [&str; 2] = ["Ready", "Available"];

/// The endings of the types that must not be false. `Unknown` is what a part that does not report them makes of them.
const NOT_FALSE: [&str; 13] = [
    "MachinesUpToDate",
    "MachinesSpecUpToDate",
    "MachinesReady",
    "Resized",
    "InfrastructureReady",
    "ControlPlaneReady",
    "ControlPlaneAvailable",
    "WorkersAvailable",
    "NodegroupReady",
    "ScaleSetModelUpdated",
    "ResourcesApplied",
    "VariablesReady",
    "VariablesReconciled",
];

/// The endings of the types that are true during a change, such as `EKSControlPlaneUpdating`.
const NOT_TRUE: [&str; 8] = [
    "RollingOut",
    "ScalingUp",
    "ScalingDown",
    "Remediating",
    "Creating",
    "Updating",
    "Upgrading",
    "Reconciling",
];

/// Late releases of v1beta1 report v1beta2's conditions beside their own.
pub fn all(object: &Value) -> impl Iterator<Item = &Value> {
    items(object, "/status/conditions").iter().chain(items(object, "/status/v1beta2/conditions"))
}

pub fn is_summary(condition: &Value) -> bool {
    SUMMARIES.contains(&text(condition, "/type"))
}

pub fn say_ready(object: &Value) -> bool {
    all(object).any(|condition| is_summary(condition) && condition["status"] == "True")
}

/// The generations that the conditions are about. Others are set once, and keep the generation of that time.
pub fn generations(object: &Value) -> impl Iterator<Item = &Value> {
    all(object)
        .filter(|found| is_summary(found) || matches!(text(found, "/type"), TOPOLOGY | "RollingOut"))
        .map(|found| &found["observedGeneration"])
        .filter(|generation| generation.is_number())
}

/// A topology has a controller of its own, which may be behind the one that sets `status.observedGeneration`.
pub fn are_current(object: &Value) -> Check {
    generations(object).try_for_each(|generation| generation_seen(object, generation))
}

pub fn are_settled(object: &Value) -> Check {
    let is_unsettled = |condition: &&Value| {
        let ends_in = |endings: &[&str]| endings.iter().any(|end| text(condition, "/type").ends_with(end));
        match text(condition, "/status") {
            "True" => ends_in(&NOT_TRUE),
            _ if is_summary(condition) || condition["type"] == TOPOLOGY => true,
            status => status == "False" && ends_in(&NOT_FALSE),
        }
    };
    all(object).find(is_unsettled).map_or(Ok(()), |found| Err(Health::Progressing(describe(found))))
}

pub fn describe(condition: &Value) -> String {
    with_message(health::describe(condition), text(condition, "/message"))
}

/// On one line, though a summary's message is a list of its parts' messages.
pub fn with_message(lead: String, message: &str) -> String {
    let words = Vec::from_iter(message.split_whitespace().filter(|word| *word != "*"));
    if words.is_empty() { lead } else { format!("{lead}: {}", words.join(" ")) }
}
