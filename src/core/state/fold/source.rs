//! The fold of the events about a set's source.

use std::collections::BTreeMap;

use wherefore_model::sources::SourceRecord;
use wherefore_model::{Command, Event, EventKind};

pub(super) fn follow(sources: &mut BTreeMap<String, SourceRecord>, set: &str, event: &Event) {
    match event.kind {
        EventKind::SourceConfigured => drop(sources.entry(set.into()).or_default()),
        EventKind::SourceRemoved => drop(sources.remove(set)),
        _ => {}
    }
    let Some(source) = sources.get_mut(set) else { return };
    match event.kind {
        EventKind::SourceConfigured => {
            (source.configured, source.failed, source.proposal) = (event.seq, None, None)
        }
        EventKind::SourcePaused => source.paused = Some(event.seq),
        EventKind::SourceResumed => source.paused = None,
        EventKind::Synced { .. } => {
            (source.synced, source.failed, source.proposal) = (Some(event.seq), None, None)
        }
        EventKind::Proposed { command: Command::Sync } => source.proposal = Some(event.seq - 1),
        EventKind::ProposalPlanned { proposal, .. } if source.proposal == Some(proposal) => {
            source.failed = None
        }
        EventKind::SyncFailed => source.failed = Some(event.seq),
        _ => {}
    }
}
