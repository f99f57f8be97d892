//! The history, a page at a time.

mod sieve;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::sieve::Sieve;
use super::{Moment, Selection, View, changes, describe};
use crate::error::Result;
use crate::model::diff::FieldChange;
use crate::model::{Action, Digest, Event, Fact, Outcome, Seq, Verb, stack};
use crate::projection::Store;
use crate::projection::snapshot::Horizon;

/// Bounds the time for which one request holds up the engine.
const EVENTS_PER_PAGE: usize = 1_000;

pub const ACTIONS: [&str; 7] = ["create", "update", "rename", "skip", "adopt", "delete", "recreate"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub set: Option<String>,
    /// A user's name or uid, or a field manager.
    pub actor: Option<String>,
    /// One of [`ACTIONS`].
    pub action: Option<String>,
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
    /// Events up to here were asked for too, and are not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<Horizon>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    pub hash: Digest,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// Set if it replaced machines or restarted pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
}

/// The summary of an object that was known not to exist, and now does.
pub const APPEARED: &str = "observed: it has appeared";

/// What was decided, if the event is a result.
pub fn action_behind(store: &Store, event: &Event) -> Result<Option<Action>> {
    let decision =
        event.causes.first().filter(|seq| matches!(event.fact, Fact::Finished(_)) && !store.lacks(**seq));
    Ok(match decision.map(|seq| store.event(*seq)).transpose()? {
        Some(Event { fact: Fact::Decided(action), .. }) => Some(action),
        _ => None,
    })
}

impl Entry {
    pub fn of(store: &Store, seq: Seq) -> Result<Self> {
        let (event, hash) = store.hashed_event(seq)?;
        let previous = store.previous(&event)?;
        let action = action_behind(store, &event)?;
        let (summary, changes) = Self::tell(&event, previous.as_ref(), action.as_ref());
        // What somebody else did has an impact, but no action.
        let write = match event.fact {
            Fact::Finished(Outcome::Applied | Outcome::Deleted) => action.map(Some),
            Fact::Observed { .. } => Some(None),
            _ => None,
        };
        let before = previous.as_ref().and_then(|previous| previous.document.as_ref());
        let impact = (event.resource.as_ref().zip(write)).and_then(|(id, action)| {
            changes::impact(id, action.as_ref(), &changes, before, event.document.as_ref())
        });
        Ok(Self { event, hash, summary, changes, impact })
    }

    /// The summary and the changes.
    pub fn tell(
        event: &Event,
        previous: Option<&Event>,
        action: Option<&Action>,
    ) -> (String, Vec<FieldChange>) {
        let changes = changes_from(previous, event);
        let replaces_one = event.digest.is_some() && previous.is_some_and(|it| it.digest.is_some());
        let summary = match event.fact {
            _ if let Some(Action { verb: Verb::Retire, name, .. }) = action => {
                describe::about_copy(name, event)
            }
            _ if event.is_redacted => describe::summary(event) + " (partly redacted)",
            Fact::Observed { .. }
                if changes.is_empty()
                    && let Some(status) = stack_status(event) =>
            {
                format!("observed: {status}")
            }
            Fact::Observed { .. } if !replaces_one && event.digest.is_some() && previous.is_some() => {
                APPEARED.into()
            }
            Fact::Observed { appeared: true, .. } => APPEARED.into(),
            Fact::Observed { .. } if replaces_one && changes.is_empty() => {
                "observed a change of status or field ownership".into()
            }
            _ => describe::summary(event),
        };
        (summary, changes)
    }
}

fn stack_status(event: &Event) -> Option<String> {
    stack::status_words(
        &event.document.as_ref().filter(|_| event.resource.as_ref().is_some_and(stack::is_stack))?.value(),
    )
}

pub fn log(View { store, state }: View, selection: &Selection, filter: &LogFilter) -> Result<Page> {
    let before_since = match filter.since {
        Some(Moment::Event(seq)) => seq.saturating_sub(1),
        Some(Moment::Time(time)) => store.seq_at(super::moment::just_before(time))?,
        None => 0,
    };
    let after = filter.after.max(before_since);
    let compacted = store.horizon().filter(|horizon| after < horizon.through);
    let after = compacted.map_or(after, |horizon| horizon.through);
    let last = state.seq.min(match filter.until {
        Some(Moment::Event(seq)) => seq,
        Some(Moment::Time(time)) => store.seq_at(time)?,
        None => Seq::MAX,
    });
    let mut numbers: Vec<_> = match selection.resource {
        Some(_) => {
            let history = store.history(selection.resolve(state)?.0)?.into_iter();
            history.filter(|seq| *seq > after && *seq <= last).take(EVENTS_PER_PAGE + 1).collect()
        }
        None => (after.saturating_add(1)..=last).take(EVENTS_PER_PAGE + 1).collect(),
    };
    let more = numbers.len() > EVENTS_PER_PAGE;
    numbers.truncate(EVENTS_PER_PAGE);
    let next = numbers.last().copied().filter(|_| more).unwrap_or(last.max(after));
    let everything =
        selection.resource.is_some() || (selection.namespace.is_none() && selection.target.is_none());
    let (mut events, mut sieve) = (Vec::new(), Sieve::new(store, filter)?);
    for seq in numbers {
        let entry = Entry::of(store, seq)?;
        let is_selected =
            everything || entry.event.resource.as_ref().is_some_and(|id| selection.covers(state, id));
        if is_selected && sieve.passes(&entry)? {
            events.push(entry);
        }
    }
    Ok(Page { events, next, more, compacted })
}

/// How the event's document differs from the one that it replaces.
pub fn changes_in(store: &Store, event: &Event) -> Result<Vec<FieldChange>> {
    Ok(changes_from(store.previous(event)?.as_ref(), event))
}

fn changes_from(previous: Option<&Event>, event: &Event) -> Vec<FieldChange> {
    let before = previous.and_then(|previous| previous.document.as_ref());
    match event.fact {
        Fact::Finished(Outcome::Applied) | Fact::Rechecked { .. } => {
            changes::of_our_write(before, event.document.as_ref())
        }
        _ => changes::between(before, event.document.as_ref()),
    }
}
