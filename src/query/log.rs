//! The history, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Moment, Selection, View, changes, describe};
use crate::error::Result;
use crate::model::diff::FieldChange;
use crate::model::{Digest, Event, Fact, Outcome, Seq, stack};
use crate::projection::Store;

/// Bounds the time for which one request holds up the engine.
const EVENTS_PER_PAGE: usize = 1_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    pub since: Option<Moment>,
    /// The `next` of the page before.
    pub after: Seq,
    /// Waits a while for an event if there is none after `after`.
    pub wait: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub events: Vec<Entry>,
    /// Pass it as `after` to go on.
    pub next: Seq,
    /// There are more events already.
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    pub hash: Digest,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

pub fn log(View { store, state }: View, selection: &Selection, filter: &LogFilter) -> Result<Page> {
    let before_since = match filter.since {
        Some(Moment::Event(seq)) => seq.saturating_sub(1),
        Some(Moment::Time(time)) => store.seq_at(time - jiff::SignedDuration::from_nanos(1))?,
        None => 0,
    };
    let after = filter.after.max(before_since);
    let mut numbers: Vec<_> = match selection.resource {
        Some(_) => {
            let history = store.history(selection.resolve(state)?.0)?.into_iter();
            history.filter(|seq| *seq > after && *seq <= state.seq).take(EVENTS_PER_PAGE + 1).collect()
        }
        None => (after.saturating_add(1)..=state.seq).take(EVENTS_PER_PAGE + 1).collect(),
    };
    let more = numbers.len() > EVENTS_PER_PAGE;
    numbers.truncate(EVENTS_PER_PAGE);
    let next = numbers.last().copied().filter(|_| more).unwrap_or(state.seq.max(after));
    let everything =
        selection.resource.is_some() || (selection.namespace.is_none() && selection.target.is_none());
    let mut events = Vec::new();
    for seq in numbers {
        let (event, hash) = store.hashed_event(seq)?;
        if everything || event.resource.as_ref().is_some_and(|id| selection.covers(state, id)) {
            let changes = changes_in(store, &event)?;
            let only_status = changes.is_empty()
                && matches!(event.fact, Fact::Observed { .. })
                && had_document(store, &event)?;
            let summary = if let Some(status) = stack_status(&event).filter(|_| changes.is_empty()) {
                format!("observed: {status}")
            } else if only_status {
                "observed a change of status or field ownership".into()
            } else {
                describe::summary(&event)
            };
            events.push(Entry { summary, changes, event, hash });
        }
    }
    Ok(Page { events, next, more })
}

fn stack_status(event: &Event) -> Option<String> {
    let is_sighting =
        matches!(event.fact, Fact::Observed { .. }) && stack::is_stack(event.resource.as_ref()?);
    stack::status_words(&event.document.as_ref().filter(|_| is_sighting)?.value())
}

fn had_document(store: &Store, event: &Event) -> Result<bool> {
    let previous = event.previous.filter(|_| event.digest.is_some());
    Ok(previous.map(|seq| store.event(seq)).transpose()?.is_some_and(|previous| previous.digest.is_some()))
}

/// How the event's document differs from the one that it replaces.
pub fn changes_in(store: &Store, event: &Event) -> Result<Vec<FieldChange>> {
    let before =
        event.previous.map(|seq| store.event(seq)).transpose()?.and_then(|previous| previous.document);
    Ok(match event.fact {
        Fact::Finished(Outcome::Applied) => changes::of_our_write(before.as_ref(), event.document.as_ref()),
        _ => changes::between(before.as_ref(), event.document.as_ref()),
    })
}
