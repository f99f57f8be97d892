//! The fold of the events about a set's source.

use std::collections::BTreeMap;

use wherefore_model::sources::SourceRecord;
use wherefore_model::{Event, EventKind};

pub(super) fn follow(sources: &mut BTreeMap<String, SourceRecord>, set: &str, event: &Event) {
    match event.kind {
        EventKind::SourceConfigured => drop(sources.entry(set.into()).or_default()),
        EventKind::SourceRemoved => drop(sources.remove(set)),
        _ => {}
    }
    let Some(source) = sources.get_mut(set) else { return };
    match event.kind {
        EventKind::SourceConfigured => (source.configured, source.failed) = (event.seq, None),
        EventKind::SourcePaused => source.paused = Some(event.seq),
        EventKind::SourceResumed => source.paused = None,
        EventKind::Synced { .. } => (source.synced, source.failed) = (Some(event.seq), None),
        EventKind::SyncFailed => source.failed = Some(event.seq),
        _ => {}
    }
}
