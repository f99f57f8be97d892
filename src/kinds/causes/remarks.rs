//! The Kubernetes Events in which a controller says what it did, or why.

use serde_json::Value;
use wherefore_model::ResourceId;

const RESCALE: &str = "SuccessfulRescale";
const DELETE: &str = "SuccessfulDelete";

/// The uid of the object that it is about, if it can explain a change.
pub fn involved_uid<'a>(id: &ResourceId, event: &'a Value) -> Option<&'a str> {
    let involved = event.get("involvedObject").or(event.get("regarding")).filter(|_| crate::is_remark(id))?;
    let explains = matches!(event["reason"].as_str(), Some(RESCALE | DELETE))
        || involved["kind"] == super::flux::KUSTOMIZATION.1;
    if explains { involved["uid"].as_str() } else { None }
}

pub(super) fn message(event: &Value) -> &str {
    event["message"].as_str().or(event["note"].as_str()).unwrap_or_default()
}

/// An autoscaler's reason for this size.
pub fn rescale_reason(event: &Value, size: i64) -> Option<&str> {
    let (_, reason) = message(event).split_once(&format!("New size: {size}; reason: "))?;
    (event["reason"] == RESCALE && !reason.is_empty()).then_some(reason)
}

/// Whether a controller says that it has deleted this Pod.
pub fn tells_of_deletion(event: &Value, pod: &str) -> bool {
    let mut words = message(event).split(' ').skip_while(|word| !matches!(*word, "pod:" | "Pod"));
    event["reason"] == DELETE && words.nth(1) == Some(pod)
}
