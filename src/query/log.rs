//! The history, a page at a time.

mod actor_filter;
mod description;
mod event_filter;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::diff::FieldChange;
use wherefore_model::{
    ActionKind, CompactionPoint, Digest, Event, EventKind, Moment, Result, Selection, Seq, Strength,
};

pub(crate) use self::actor_filter::{ActorFilter, lack_of_names};
pub use self::description::{Description, PARTLY_REDACTED, action_behind, changes_in};
pub(crate) use self::event_filter::EventFilter;
use super::View;
use crate::Resolver;
use crate::authorship::Authorship;
use crate::causes::{Cause, Tracer};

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
    /// A user's name or uid, whom they acted as, or a tool.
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
    /// With `actor`: why that person's changes may be missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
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
    #[serde(flatten)]
    pub authorship: Authorship,
    /// For somebody else's change that is more than bookkeeping: what it was, such as `deleted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<String>,
    /// What caused somebody else's change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<Cause>,
    /// With `actor`: how sure it is that this goes back to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
}

impl LogEntry {
    pub fn of(tracer: &Tracer, mut event: Event, hash: Digest) -> Result<Self> {
        let Description { summary, changes, impact, authorship, outside } = Description::of(tracer, &event)?;
        let has_links = outside.is_some() || (event.kind.is_observation() && !event.causes.is_empty());
        let because = if has_links { tracer.trace(&event)?.causes } else { Vec::new() };
        if let (Some(named), EventKind::Change { actor, .. }) = (event.actor(), &mut event.kind) {
            *actor = named;
        }
        // It is no part of the answer, and may be far larger than that.
        event.document = None;
        Ok(Self { event, hash, summary, changes, impact, authorship, outside, because, strength: None })
    }
}

/// The events after the first number and up to the second, and where a compaction has cut that short.
pub(crate) fn range(
    view: View,
    since: Option<Moment>,
    until: Option<Moment>,
    after: Seq,
) -> Result<(Seq, Seq, Option<CompactionPoint>)> {
    let history = view.history;
    let before_since = match since {
        Some(Moment::Event(seq)) => seq.saturating_sub(1),
        Some(time) => crate::moment::last_before(time, history)?,
        None => 0,
    };
    let after = after.max(before_since);
    let compacted = history.compaction_point().filter(|compaction_point| after < compaction_point.through);
    let last = view.state.seq.min(match until {
        Some(Moment::Event(seq)) => seq,
        Some(Moment::Time(time)) => crate::moment::around(time, history)?.latest,
        None => Seq::MAX,
    });
    Ok((compacted.map_or(after, |compaction_point| compaction_point.through), last, compacted))
}

pub fn log(view: View, selection: &Selection, filter: &LogFilter) -> Result<LogPage> {
    let View { history, state } = view;
    let resolver = Resolver::new(state, selection);
    let (after, last, compacted) = range(view, filter.since, filter.until, filter.after)?;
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
    if selection.resource.is_some() {
        numbers = with_commands(view, numbers, after)?;
    }
    let everything =
        selection.resource.is_some() || (selection.namespace.is_none() && selection.target.is_none());
    let is_selected = |event: &Event| event.resource.as_ref().is_some_and(|id| resolver.covers(id));
    let tracer = Tracer::new(view);
    let (mut events, mut event_filter) = (Vec::new(), EventFilter::new(history, filter)?);
    let mut actor_filter = filter.actor.as_deref().map(|actor| ActorFilter::new(&tracer, actor));
    let (mut bytes, note) = (0, filter.actor.as_ref().and_then(|_| lack_of_names(&tracer)));
    for seq in numbers {
        let (event, hash) = history.hashed_event(seq)?;
        if !(everything || is_selected(&event) || touches(view, &event, is_selected)?)
            || !event_filter.passes(&event)?
        {
            continue;
        }
        let strength = match &mut actor_filter {
            Some(actor_filter) => match actor_filter.strength_for(seq)? {
                None => continue,
                strength => strength,
            },
            None => None,
        };
        let entry = LogEntry { strength, ..LogEntry::of(&tracer, event, hash)? };
        bytes += serde_json::to_vec(&entry).map_or(0, |json| json.len());
        if bytes > BYTES_PER_PAGE && !events.is_empty() {
            return Ok(LogPage { events, next: seq - 1, more: true, compacted, note });
        }
        events.push(entry);
    }
    Ok(LogPage { events, next, more, compacted, note })
}

/// Only a command's own event says who ran it, and why.
fn with_commands(view: View, numbers: Vec<Seq>, after: Seq) -> Result<Vec<Seq>> {
    let mut all = BTreeSet::from_iter(numbers.iter().copied());
    for seq in numbers {
        for cause in view.history.event(seq)?.causes {
            if cause > after
                && !all.contains(&cause)
                && matches!(view.history.event(cause)?.kind, EventKind::Change { .. })
            {
                all.insert(cause);
            }
        }
    }
    Ok(all.into_iter().collect())
}

/// Whether it is a command that has asked for any such event.
fn touches(view: View, event: &Event, is_selected: impl Fn(&Event) -> bool) -> Result<bool> {
    if matches!(event.kind, EventKind::Change { .. }) {
        for effect in view.history.effects(event.seq)? {
            if is_selected(&view.history.event(effect)?) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
