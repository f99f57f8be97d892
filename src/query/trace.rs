//! The daemon's log line for an event.

use std::cell::LazyCell;

use tracing::Level;
use wherefore_model::text::printable;
use wherefore_model::{Event, EventKind, Outcome, Skip};

use super::describe::{about_copy, summary};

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
    let kind = LazyCell::new(|| serde_json::json!(event.kind));
    let words = || copy.map_or_else(|| summary(event), |name| about_copy(name, event));
    // A level has to be a constant.
    macro_rules! log {
        ($level:expr) => {
            tracing::event!(
                $level,
                event = event.seq,
                "type" = kind["type"].as_str(),
                resource = id.map(ToString::to_string),
                "target" = id.map(|id| id.target.as_str()),
                group = id.map(|id| id.group.as_str()),
                kind = id.map(|id| id.kind.as_str()),
                namespace = id.map(|id| id.namespace.as_str()),
                "name" = id.map(|id| id.name.as_str()),
                action = kind["action"].as_str(),
                outcome = kind["outcome"].as_str(),
                reason = kind["reason"].as_str(),
                uid = kind["actor"]["uid"].as_u64(),
                "{}",
                printable(&(id.map(|id| format!("{id}: ")).unwrap_or_default() + &words()))
            )
        };
    }
    match &event.kind {
        EventKind::Finished(Outcome::Failed(_))
        | EventKind::Unreadable { .. }
        | EventKind::Flagged { problem: Some(_) }
        | EventKind::ConditionContested
        | EventKind::Skipped(Skip::Held(_) | Skip::Contested | Skip::DriftReported) => log!(Level::WARN),
        EventKind::Change { .. }
        | EventKind::PauseExpired
        | EventKind::Decided(_)
        | EventKind::Finished(_)
        | EventKind::Progressed { .. } => log!(Level::INFO),
        _ => log!(Level::DEBUG),
    }
}
