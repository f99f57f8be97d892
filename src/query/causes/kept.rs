//! The chains that outlast a compaction. Most of their evidence goes with it, so they are recorded first.

use std::collections::BTreeSet;

use wherefore_kinds::kubernetes::heartbeats::is_chatter;
use wherefore_model::{Document, EventKind, NewEvent, Result, Seq};

use super::{Cause, Tracer};
use crate::View;
use crate::why::starting_points;

#[derive(Default)]
pub struct KeptCauses {
    /// All that those chains lead through.
    pub events: Vec<Seq>,
    /// To be recorded with the compaction.
    pub traces: Vec<NewEvent>,
}

/// For what `why` starts from for each object that exists, if the events up to `last` are compacted.
pub fn kept_causes(view: View, last: Seq) -> Result<KeptCauses> {
    let (tracer, mut open) = (Tracer::new(view), Vec::new());
    for (id, resource) in view.state.resources.iter() {
        if view.state.is_gone(id)
            || id.is_collection()
            || is_chatter(id)
            || view.state.is_directory(&id.target)
        {
            continue;
        }
        let starts = starting_points(&tracer, id, resource)?;
        open.extend(
            [starts.last_change, starts.creation, resource.ownership.last_write].into_iter().flatten(),
        );
    }
    let (mut seen, mut kept) = (BTreeSet::new(), KeptCauses::default());
    while let Some(seq) = open.pop() {
        if view.history.lacks(seq) || !seen.insert(seq) {
            continue;
        }
        let event = view.history.event(seq)?;
        let trace = tracer.trace(&event)?;
        open.extend(trace.causes.iter().flat_map(Cause::changes).map(|(cause, _)| cause));
        let is_others = event.kind.is_observation() || matches!(event.kind, EventKind::LoggedRequest { .. });
        if !is_others {
            continue;
        }
        let evidence = Vec::from_iter(trace.causes.iter().flat_map(evidence_of));
        let is_cut = evidence.iter().chain([&seq]).any(|seq| *seq <= last);
        kept.events.extend(evidence.into_iter().chain([seq]));
        if tracer.kept_trace(seq)?.is_some() {
            kept.events.extend(view.history.annotations(seq)?);
        } else if let Some(id) =
            event.resource.filter(|_| is_cut && event.causes.is_empty() && !trace.causes.is_empty())
        {
            let document = Document::new(&serde_json::json!(trace));
            kept.traces.push(NewEvent::about(&id, EventKind::Traced { about: seq }).with(Some(document)));
        }
    }
    Ok(kept)
}

fn evidence_of(cause: &Cause) -> Vec<Seq> {
    let behind = cause.origin.iter().flat_map(|origin| origin.because.iter().flat_map(evidence_of));
    behind.chain([cause.event]).collect()
}
