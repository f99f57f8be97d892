//! The daemon's log line for an event.

use std::cell::LazyCell;

use tracing::Level;

use super::describe::{about_copy, summary};
use crate::model::{Event, Fact, Outcome, Skip};
use crate::text::printable;

/// The fields that repeat, for programs, what the message says.
pub const DETAILS: [&str; 11] = [
    "type",
    "resource",
    "target",
    "group",
    "kind",
    "namespace",
    "name",
    "action",
    "outcome",
    "reason",
    "uid",
];

/// `copy` is the name of the superseded copy that a result is about.
pub fn trace(event: &Event, copy: Option<&str>) {
    let id = event.resource.as_ref();
    let fact = LazyCell::new(|| serde_json::json!(event.fact));
    let words = || copy.map_or_else(|| summary(event), |name| about_copy(name, event));
    // A level has to be a constant.
    macro_rules! log {
        ($level:expr) => {
            tracing::event!(
                $level,
                event = event.seq,
                "type" = fact["type"].as_str(),
                resource = id.map(ToString::to_string),
                "target" = id.map(|id| id.target.as_str()),
                group = id.map(|id| id.group.as_str()),
                kind = id.map(|id| id.kind.as_str()),
                namespace = id.map(|id| id.namespace.as_str()),
                "name" = id.map(|id| id.name.as_str()),
                action = fact["action"].as_str(),
                outcome = fact["outcome"].as_str(),
                reason = fact["reason"].as_str(),
                uid = fact["actor"]["uid"].as_u64(),
                "{}",
                printable(&(id.map(|id| format!("{id}: ")).unwrap_or_default() + &words()))
            )
        };
    }
    match &event.fact {
        Fact::Finished(Outcome::Failed(_))
        | Fact::Unreadable { .. }
        | Fact::Flagged { problem: Some(_) }
        | Fact::Skipped(Skip::Held(_) | Skip::Contested | Skip::DriftReported) => log!(Level::WARN),
        Fact::Change { .. } | Fact::Decided(_) | Fact::Finished(_) => log!(Level::INFO),
        _ => log!(Level::DEBUG),
    }
}
