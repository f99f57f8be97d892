//! The outcome of an evaluation, written as a condition that the Cluster's CRD accepts.

use serde_json::{Value, json};

use super::release::Release;

pub const CONDITION_TYPE: &str = "UpdatesAvailable";

/// The lower of the two CRD versions' limits. The server would refuse a longer message on every retry.
const LONGEST_MESSAGE: usize = 10_240;

/// Why the updates are unknown.
#[derive(Debug)]
pub struct UnknownUpdates {
    pub reason: &'static str,
    pub message: String,
}

pub fn condition(cluster: &Value, outcome: &Result<Vec<&Release>, UnknownUpdates>) -> Value {
    // v1beta2 requires a reason and a message, and has no severity. v1beta1 refuses empty strings.
    let is_v1beta2 = cluster["apiVersion"] == "cluster.x-k8s.io/v1beta2";
    let mut condition = match (outcome.as_deref(), is_v1beta2) {
        (Ok([]), true) => json!({"status": "False", "reason": "AlreadyUpToDate", "message": ""}),
        (Ok([]), false) => json!({"status": "False", "reason": "AlreadyUpToDate", "severity": "Info"}),
        (Ok(updates), true) => json!({"status": "True", "reason": CONDITION_TYPE, "message": list(updates)}),
        (Ok(updates), false) => json!({"status": "True", "message": list(updates)}),
        (Err(UnknownUpdates { reason, message }), _) => {
            json!({"status": "Unknown", "reason": reason, "message": shortened(message, " ...")})
        }
    };
    condition["type"] = CONDITION_TYPE.into();
    condition
}

/// The condition that takes the place of an answer while a kind that the answer rests on is not served.
pub fn not_served(cluster: &Value, message: String) -> Value {
    condition(cluster, &Err(UnknownUpdates { reason: "KindNotServed", message }))
}

fn list(updates: &[&Release]) -> String {
    let versions: Vec<_> = updates.iter().map(|release| release.version_as_written.as_str()).collect();
    shortened(&format!("[{}]", versions.join(" ")), " ...]")
}

/// Cuts between words, since half a version could read as another version.
fn shortened(message: &str, ending: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message.to_owned();
    }
    let fitting = &message[..message.floor_char_boundary(LONGEST_MESSAGE - ending.len())];
    format!("{}{ending}", fitting.rsplit_once(' ').map_or(fitting, |(words, _)| words))
}
