//! What CloudFormation's drift detection has found, as a stack's status has it.

use serde_json::Value;

pub fn is_checked(stack: &Value) -> bool {
    matches!(stack["status"]["drift"]["state"].as_str(), Some("IN_SYNC" | "DRIFTED"))
}

/// The logical ids of the resources that have drifted anew, or further, between two versions.
pub fn newly_drifted(before: &Value, after: &Value) -> Vec<String> {
    let [then, now] = [before, after].map(|stack| &stack["status"]["drift"]);
    let is_new =
        |id: &&String| ["resources", "actual"].iter().any(|member| then[member][id] != now[member][id]);
    now["resources"]
        .as_object()
        .into_iter()
        .flat_map(|drifted| drifted.keys())
        .filter(is_new)
        .cloned()
        .collect()
}

/// A drifted resource's physical id and its type.
pub fn physical_resource<'a>(stack: &'a Value, logical_id: &str) -> Option<(&'a str, &'a str)> {
    let kind = stack["spec"]["template"]["Resources"][logical_id]["Type"].as_str().unwrap_or_default();
    Some((stack["status"]["drift"]["physicalIds"][logical_id].as_str()?, kind))
}
