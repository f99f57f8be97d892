//! The history, a page at a time.

mod actor_filter;
mod description;
mod event_filter;
mod membership;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::diff::FieldChange;
use wherefore_model::{
    ActionKind, CompactionPoint, Digest, Error, Event, EventKind, Moment, Result, Selection, Seq, Strength,
};

pub(crate) use self::actor_filter::{ActorFilter, lack_of_names};
pub use self::description::{Description, PARTLY_REDACTED, action_behind, changes_in};
pub use self::event_filter::EVENT_TYPES;
pub(crate) use self::event_filter::EventFilter;
pub(crate) use self::membership::Membership;
use super::View;
use crate::Resolver;
use crate::authorship::Authorship;
use crate::causes::{Cause, Tracer};
use crate::resolver::Listing;

/// Bounds the work of one request.
pub const EVENTS_PER_PAGE: usize = 1_000;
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
    /// A user's name or uid, whom they acted as, or a tool.
    pub actor: Option<String>,
    /// One of [`ACTIONS`].
    pub action: Option<ActionKind>,
    /// One of [`EVENT_TYPES`].
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// The `next` of the page before, oldest first.
    pub after: Option<Seq>,
    /// The `next` of the page before, newest first.
    pub before: Option<Seq>,
    /// The most events to list. Without `after`, they are the newest.
    pub limit: Option<NonZeroUsize>,
    /// Waits a while for an event if there is none after `after`.
    pub wait: bool,
}

impl LogFilter {
    fn is_newest_first(&self) -> bool {
        self.after.is_none() && (self.limit.is_some() || self.before.is_some())
    }

    /// A follower of a history that was restored from a backup would otherwise miss events in silence.
    pub fn check(&self, head: Seq) -> Result<()> {
        let since = if let Some(Moment::Event(seq)) = self.since { Some(seq) } else { None };
        let positions =
            [("after", self.after, head), ("since", since, head + 1), ("before", self.before, head + 1)];
        if let Some((name, Some(seq), _)) = positions.into_iter().find(|(_, seq, most)| *seq > Some(*most)) {
            return Err(Error::input(format!("{name} is {seq}, and the last event is {head}"))
                .hint("this is another history, or it was restored from a backup; start again from an event that it has"));
        }
        let problem = match self {
            Self { limit: Some(limit), .. } if limit.get() > EVENTS_PER_PAGE => {
                format!("limit is above {EVENTS_PER_PAGE}")
            }
            Self { wait: true, .. } if self.is_newest_first() => {
                "wait needs after, if limit or before is given".into()
            }
            _ => return Ok(()),
        };
        Err(Error::input(problem).hint("page with the answer's `next`"))
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub events: Vec<LogEntry>,
    /// Pass it as `after` to go on, or as `before` if the newest came first.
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
    let is_reversed = match since.zip(until) {
        Some((Moment::Event(since), Moment::Event(until))) => since > until,
        Some((Moment::Time(since), Moment::Time(until))) => since > end_of_second(until),
        _ => false,
    };
    if is_reversed {
        return Err(Error::input("since is later than until")
            .hint("swap them; a time with no date is the last that has passed, in UTC"));
    }
    let before_since = match since {
        Some(Moment::Event(seq)) => seq.saturating_sub(1),
        Some(time) => crate::moment::last_before(time, history)?,
        None => 0,
    };
    let after = after.max(before_since);
    let compacted = history.compaction_point().filter(|compaction_point| after < compaction_point.through);
    let last = view.state.seq.min(match until {
        Some(Moment::Event(seq)) => seq,
        Some(Moment::Time(time)) => crate::moment::around(end_of_second(time), history)?.latest,
        None => Seq::MAX,
    });
    Ok((compacted.map_or(after, |compaction_point| compaction_point.through), last, compacted))
}

/// Times are shown in whole seconds, and an event must not fall outside the time that it is shown with.
fn end_of_second(time: jiff::Timestamp) -> jiff::Timestamp {
    let rest = jiff::SignedDuration::from_nanos(if time.subsec_nanosecond() == 0 { 999_999_999 } else { 0 });
    time.checked_add(rest).unwrap_or(time)
}

pub fn log(view: View, selection: &Selection, filter: &LogFilter) -> Result<LogPage> {
    let View { history, state, .. } = view;
    filter.check(history.head().seq)?;
    let (resolver, newest_first) = (Resolver::new(state, selection), filter.is_newest_first());
    let listing = Listing::new(&resolver, Some(history))?;
    let (after, last, compacted) = range(view, filter.since, filter.until, filter.after.unwrap_or(0))?;
    let last = filter.before.map_or(last, |before| last.min(before.saturating_sub(1)));
    // With a limit it looks until it has that many, since an empty page would pass for none.
    let most_examined = if filter.limit.is_some() { usize::MAX } else { EVENTS_PER_PAGE };
    let mut numbers: Box<dyn DoubleEndedIterator<Item = Seq>> = match selection.resource {
        Some(_) => Box::new(numbers_of(view, &resolver, selection.with_parts, after, last)?.into_iter()),
        None => Box::new(after.saturating_add(1)..=last),
    };
    if newest_first {
        numbers = Box::new(numbers.rev());
    }
    let mut numbers = numbers.peekable();
    let mut batch = Vec::from_iter(numbers.by_ref().take(EVENTS_PER_PAGE));

    let tracer = Tracer::new(view);
    let mut event_filter = EventFilter::new(history, selection, filter)?;
    let mut actor_filter = filter.actor.as_deref().map(|actor| ActorFilter::new(&tracer, actor));
    let note = filter.actor.as_ref().and_then(|_| lack_of_names(&tracer));
    let end = if newest_first { after + 1 } else { last.max(after) };
    let mut page = LogPage { events: Vec::new(), next: end, more: false, compacted, note };
    let (mut bytes, mut examined, mut reached) = (0, 0, None);
    while !batch.is_empty() {
        let full_batch = examined + batch.len();
        if selection.resource.is_some() {
            batch = with_commands(view, batch, after)?;
            if newest_first {
                // A command comes with the last of its events.
                batch.retain(|seq| Some(seq) > numbers.peek());
                batch.reverse();
            }
        }
        for seq in batch {
            if reached.is_some_and(|reached| if newest_first { seq >= reached } else { seq <= reached }) {
                continue;
            }
            let is_full = examined >= most_examined
                || filter.limit.is_some_and(|limit| page.events.len() >= limit.get());
            let (event, hash) = history.hashed_event(seq)?;
            let mut entry = None;
            if !is_full
                && event.kind != EventKind::Hidden
                && (selection.resource.is_some() || is_selected(view, &listing, &event)?)
                && event_filter.passes(&event)?
            {
                let strength = actor_filter.as_mut().map(|actor| actor.strength_for(seq)).transpose()?;
                if strength != Some(None) {
                    entry = Some(LogEntry {
                        strength: strength.flatten(),
                        ..LogEntry::of(&tracer, event, hash)?
                    });
                }
            }
            bytes +=
                entry.as_ref().and_then(|entry| serde_json::to_vec(entry).ok()).map_or(0, |json| json.len());
            if let Some(next) =
                reached.filter(|_| is_full || (bytes > BYTES_PER_PAGE && !page.events.is_empty()))
            {
                return Ok(LogPage {
                    next,
                    more: true,
                    compacted: compacted.filter(|_| !newest_first),
                    ..page
                });
            }
            page.events.extend(entry);
            reached = Some(seq);
        }
        (examined, batch) = (full_batch, Vec::from_iter(numbers.by_ref().take(EVENTS_PER_PAGE)));
    }
    Ok(page)
}

/// The events of the named resource, after the one number and up to the other.
fn numbers_of(
    view: View,
    resolver: &Resolver,
    with_parts: bool,
    after: Seq,
    last: Seq,
) -> Result<BTreeSet<Seq>> {
    let id = resolver.resolve()?.0;
    let ids = if with_parts { crate::parts::with_last_parts(view, id)? } else { vec![id.clone()] };
    let mut numbers = BTreeSet::new();
    for id in &ids {
        numbers.extend(view.history.events_of(id)?.into_iter().filter(|seq| *seq > after && *seq <= last));
    }
    Ok(numbers)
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

/// A command is selected if one of its effects is.
pub(crate) fn is_selected(view: View, listing: &Listing, event: &Event) -> Result<bool> {
    if event.kind == EventKind::Hidden {
        return Ok(false);
    }
    let is_listed = |event: &Event| event.resource.as_ref().map_or(Ok(false), |id| listing.had(view, id));
    if listing.takes_all() || is_listed(event)? {
        return Ok(true);
    }
    if matches!(event.kind, EventKind::Change { .. }) {
        for effect in view.history.effects(event.seq)? {
            if is_listed(&view.history.event(effect)?)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
