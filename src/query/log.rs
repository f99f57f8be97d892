//! The history, a page at a time.

mod event_filter;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::History;
use wherefore_kinds::stack;
use wherefore_model::diff::FieldChange;
use wherefore_model::{
    Action, ActionKind, CompactionPoint, Digest, Event, EventKind, Moment, Outcome, Result, Selection, Seq,
    Verb,
};

use self::event_filter::EventFilter;
use super::{View, changes, describe};
use crate::Resolver;

/// Bounds the work of one request.
const EVENTS_PER_PAGE: usize = 1_000;
/// As JSON. An event that is larger has a page to itself.
const BYTES_PER_PAGE: usize = 4 << 20;

/// The actions that the planner decides on.
pub const ACTIONS: [ActionKind; 7] = [
    ActionKind::Create,
    ActionKind::Update,
    ActionKind::Rename,
    ActionKind::Skip,
    ActionKind::Adopt,
    ActionKind::Delete,
    ActionKind::Recreate,
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub set: Option<String>,
    /// A user's name or uid, or a field manager.
    pub actor: Option<String>,
    /// One of [`ACTIONS`].
    pub action: Option<ActionKind>,
    /// The `next` of the page before.
    pub after: Seq,
    /// Waits a while for an event if there is none after `after`.
    pub wait: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub events: Vec<LogEntry>,
    /// Pass it as `after` to go on.
    pub next: Seq,
    /// There are more events already.
    pub more: bool,
    /// Events up to here were asked for too, and are not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogEntry {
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

/// In the summary of an event whose changes are read from a stand-in.
pub const PARTLY_REDACTED: &str = "partly redacted";

/// What was decided, if the event is a result.
pub fn action_behind(history: &dyn History, event: &Event) -> Result<Option<Action>> {
    let decision = event
        .causes
        .first()
        .filter(|seq| matches!(event.kind, EventKind::Finished(_)) && !history.lacks(**seq));
    Ok(match decision.map(|seq| history.event(*seq)).transpose()? {
        Some(Event { kind: EventKind::Decided(action), .. }) => Some(action),
        _ => None,
    })
}

impl LogEntry {
    pub fn of(history: &dyn History, seq: Seq) -> Result<Self> {
        let (event, hash) = history.hashed_event(seq)?;
        let previous = history.previous(&event)?;
        let action = action_behind(history, &event)?;
        let (summary, changes) = Self::describe(&event, previous.as_ref(), action.as_ref());
        // What somebody else did has an impact, but no action.
        let write = match event.kind {
            EventKind::Finished(Outcome::Applied | Outcome::Deleted) => action.map(Some),
            EventKind::Observed { .. } => Some(None),
            _ => None,
        };
        let before = previous.as_ref().and_then(|previous| previous.document.as_ref());
        let impact = (event.resource.as_ref().zip(write)).and_then(|(id, action)| {
            changes::impact(id, action.as_ref(), &changes, before, event.document.as_ref())
        });
        Ok(Self { event, hash, summary, changes, impact })
    }

    /// The summary and the changes.
    pub fn describe(
        event: &Event,
        previous: Option<&Event>,
        action: Option<&Action>,
    ) -> (String, Vec<FieldChange>) {
        let changes = changes_from(previous, event);
        let replaces_one = event.digest.is_some() && previous.is_some_and(|it| it.digest.is_some());
        let summary = match event.kind {
            _ if let Some(Action { verb: Verb::Retire, name, .. }) = action => {
                describe::about_copy(name, event)
            }
            _ if event.is_redacted => describe::summary(event),
            EventKind::Observed { .. }
                if changes.is_empty()
                    && let Some(status) = stack_status(event) =>
            {
                format!("observed: {status}")
            }
            EventKind::Observed { .. } if !replaces_one && event.digest.is_some() && previous.is_some() => {
                APPEARED.into()
            }
            EventKind::Observed { appeared: true, .. } => APPEARED.into(),
            EventKind::Observed { .. } if replaces_one && previous.and_then(uid_in) != uid_in(event) => {
                "observed that it was deleted and created anew".into()
            }
            EventKind::Observed { .. } if replaces_one && changes.is_empty() => {
                "observed a change of status or field ownership".into()
            }
            _ => describe::summary(event),
        };
        let remarks = [redaction_words(event, previous), describe::clock_words(event)];
        (
            remarks.into_iter().flatten().fold(summary, |summary, remark| format!("{summary} ({remark})")),
            changes,
        )
    }
}

fn redaction_words(event: &Event, previous: Option<&Event>) -> Option<String> {
    if event.is_redacted {
        return Some(PARTLY_REDACTED.into());
    }
    let is_compared = event.digest.is_some() && previous.is_some_and(|previous| previous.is_redacted);
    is_compared.then(|| format!("the document before it is {PARTLY_REDACTED}"))
}

fn uid_in(event: &Event) -> Option<String> {
    Some(wherefore_model::object::uid(&event.document.as_ref()?.value()).into())
}

fn stack_status(event: &Event) -> Option<String> {
    if stack::is_stack(event.resource.as_ref()?) {
        stack::describe_status(&event.document.as_ref()?.value())
    } else {
        None
    }
}

pub fn log(view: View, selection: &Selection, filter: &LogFilter) -> Result<LogPage> {
    let View { history, state } = view;
    let resolver = Resolver::new(state, selection);
    let before_since = match filter.since {
        Some(Moment::Event(seq)) => seq.saturating_sub(1),
        Some(time) => crate::moment::last_before(time, history)?,
        None => 0,
    };
    let after = filter.after.max(before_since);
    let compacted = history.compaction_point().filter(|compaction_point| after < compaction_point.through);
    let after = compacted.map_or(after, |compaction_point| compaction_point.through);
    let last = state.seq.min(match filter.until {
        Some(Moment::Event(seq)) => seq,
        Some(Moment::Time(time)) => crate::moment::around(time, history)?.latest,
        None => Seq::MAX,
    });
    let mut numbers: Vec<_> = match selection.resource {
        Some(_) => {
            let id = resolver.resolve()?.0;
            let ids = if selection.with_parts {
                crate::parts::with_last_parts(view, id)?
            } else {
                vec![id.clone()]
            };
            let mut numbers = BTreeSet::new();
            for id in &ids {
                numbers.extend(history.events_of(id)?);
            }
            numbers.into_iter().filter(|seq| *seq > after && *seq <= last).take(EVENTS_PER_PAGE + 1).collect()
        }
        None => (after.saturating_add(1)..=last).take(EVENTS_PER_PAGE + 1).collect(),
    };
    let more = numbers.len() > EVENTS_PER_PAGE;
    numbers.truncate(EVENTS_PER_PAGE);
    let next = if more { numbers[EVENTS_PER_PAGE - 1] } else { last.max(after) };
    let everything =
        selection.resource.is_some() || (selection.namespace.is_none() && selection.target.is_none());
    let (mut events, mut event_filter) = (Vec::new(), EventFilter::new(history, filter)?);
    let mut bytes = 0;
    for seq in numbers {
        let mut entry = LogEntry::of(history, seq)?;
        let is_selected = everything || entry.event.resource.as_ref().is_some_and(|id| resolver.covers(id));
        if !(is_selected && event_filter.passes(&entry)?) {
            continue;
        }
        bytes += serde_json::to_vec(&entry).map_or(0, |json| json.len());
        if bytes > BYTES_PER_PAGE && !events.is_empty() {
            return Ok(LogPage { events, next: seq - 1, more: true, compacted });
        }
        // It is no part of the answer, and may be far larger than that.
        entry.event.document = None;
        events.push(entry);
    }
    Ok(LogPage { events, next, more, compacted })
}

/// How the event's document differs from the one that it replaces.
pub fn changes_in(history: &dyn History, event: &Event) -> Result<Vec<FieldChange>> {
    Ok(changes_from(history.previous(event)?.as_ref(), event))
}

fn changes_from(previous: Option<&Event>, event: &Event) -> Vec<FieldChange> {
    let before = previous.and_then(|previous| previous.document.as_ref());
    match event.kind {
        EventKind::Remasked { .. } => Vec::new(),
        EventKind::Finished(Outcome::Applied) | EventKind::AdmissionProbed { .. } => {
            changes::of_our_write(before, event.document.as_ref())
        }
        _ => changes::between(before, event.document.as_ref()),
    }
}
