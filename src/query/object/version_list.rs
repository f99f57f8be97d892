//! The versions of an object that differ in more than their status, newest first.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::{EventKind, Result, Selection, Seq};

use crate::causes::Tracer;
use crate::transition::Effect;
use crate::versions::ResourceHistory;
use crate::why::step;
use crate::{Resolver, View};

/// These bound the work of one request.
const MOST_LISTED: usize = 100;
const MOST_READ: usize = 2_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct VersionList {
    pub versions: Vec<ListedVersion>,
    /// There may be earlier ones. Pass it as `before`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListedVersion {
    pub event: Seq,
    /// The moment to ask about for this version. It is later than the event only if that was compacted.
    pub at: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub summary: String,
    pub exists: bool,
}

pub fn versions(view: View, selection: &Selection, before: Option<Seq>) -> Result<VersionList> {
    let (id, _) = Resolver::new(view.state, selection).resolve()?;
    let (history, tracer) = (ResourceHistory::of(view, id)?, Tracer::new(view));
    let compacted = view.history.compaction_point().map_or(0, |point| point.through);
    let mut versions = Vec::new();
    for (read, version) in history.live(before.map_or(Seq::MAX, |seq| seq.saturating_sub(1))).enumerate() {
        let event = version?.event;
        if versions.len() == MOST_LISTED || read == MOST_READ {
            return Ok(VersionList { versions, next: Some(event.seq + 1) });
        }
        let Some(change) = tracer.transition(&event)? else { continue };
        // A first look that finds nothing is no version, but a deletion that a log begins with is.
        let was_never_there = change.before.is_none()
            && change.after.is_none()
            && !matches!(event.kind, EventKind::Logged { .. });
        if (change.effect != Effect::Unchanged && !was_never_there) || event.seq <= compacted {
            versions.push(ListedVersion {
                event: event.seq,
                at: event.seq.max(compacted),
                time: event.time,
                summary: step(&tracer, event.seq)?.summary,
                exists: change.after.is_some(),
            });
        }
        // Of the compacted ones, only the last can be shown whole.
        if event.seq <= compacted {
            break;
        }
    }
    Ok(VersionList { versions, next: None })
}
