//! `history`: one row for each root cause, with all that followed from it counted in.

mod roots;
mod tally;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_kinds::causes::workloads::restarts_pods;
use wherefore_kinds::causes::{WORKLOADS, argo_cd, helm, pods, users};
use wherefore_kinds::kubernetes::heartbeats::is_chatter;
use wherefore_kinds::stack::is_stack;
use wherefore_model::{
    Command, CompactionPoint, Event, EventKind, OUR_GROUP, Outcome, ResourceId, Result, Selection, Seq,
    Strength,
};

use self::roots::{Root, Roots};
use self::tally::Tally;
use crate::authorship::Authorship;
use crate::causes::Tracer;
use crate::log::{ActorFilter, EventFilter, LogFilter, lack_of_names, range};
use crate::resolver::Listing;
use crate::transition::{Effect, Transition};
use crate::{Resolver, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RootCauses {
    /// Oldest first.
    pub rows: Vec<RootCause>,
    /// Events up to here were asked for too, and are not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// With `actor`: why that person's changes may be missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RootCause {
    /// For `why --event` and `rollback --to`.
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// A person with their tool, a schedule or an autoscaler, in words.
    pub who: String,
    #[serde(flatten)]
    pub authorship: Authorship,
    /// What that event is about, unless it is a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceId>,
    pub what: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The pods and machines that came and went because of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    /// Of the weakest link to any change that is counted in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
}

struct Group {
    root: Root,
    tally: Tally,
    is_selected: bool,
}

/// `filter` has no action, and no page.
pub fn history(view: View, selection: &Selection, filter: &LogFilter) -> Result<RootCauses> {
    let (resolver, tracer) = (Resolver::new(view.state, selection), Tracer::new(view));
    let listing = Listing::new(&resolver, Some(view.history))?;
    let named = selection.resource.as_ref().map(|_| resolver.resolve()).transpose()?.map(|(id, _)| id);
    let parts = named
        .filter(|_| selection.with_parts)
        .map(|id| crate::parts::with_last_parts(view, id))
        .transpose()?;
    let wanted = BTreeSet::from_iter(parts.iter().flatten().chain(named));
    // What an object sets off is in its own namespace, if it has one.
    let is_near = |id: &ResourceId| match named {
        Some(named) => {
            id.target == named.target && (named.namespace.is_empty() || id.namespace == named.namespace)
        }
        None => resolver.covers(id),
    };
    let is_unfiltered = named.is_none() && selection.namespace.is_none() && selection.target.is_none();
    let (after, last, compacted) = range(view, filter.since, filter.until, 0)?;
    let (mut roots, mut event_filter) =
        (Roots::new(&tracer), EventFilter::new(view.history, selection, filter)?);
    let mut groups = BTreeMap::new();
    for seq in after + 1..=last {
        let event = view.history.event(seq)?;
        if !event.resource.as_ref().map_or(is_unfiltered, is_near) || !counts(&tracer, &event)? {
            continue;
        }
        let (root, strength) = roots.of(&event)?;
        let is_root = root.event == seq;
        if is_root && named.is_none() && tracer.transition(&event)?.is_some_and(|it| is_routine(&it)) {
            continue;
        }
        let group = groups.entry(root.key()).or_insert_with(|| Group {
            root,
            tally: Tally::default(),
            is_selected: false,
        });
        if is_root && weight(&tracer, seq)? > weight(&tracer, group.root.event)? {
            group.root.event = seq;
        }
        group.tally.add(&tracer, &event, is_root, strength)?;
        let is_wanted = match &event.resource {
            Some(id) if named.is_none() => listing.had(view, id)?,
            Some(id) => wanted.contains(id),
            None => named.is_none() && listing.takes_all(),
        };
        group.is_selected = group.is_selected || (is_wanted && event_filter.passes(&event)?);
    }
    let mut actor_filter = filter.actor.as_deref().map(|actor| ActorFilter::new(&tracer, actor));
    let mut rows = Vec::new();
    for Group { root, tally, .. } in groups.into_values().filter(|group| group.is_selected) {
        if actor_filter
            .as_mut()
            .map_or(Ok(true), |it| it.strength_for(root.event).map(|found| found.is_some()))?
        {
            rows.push(words::row(&tracer, &root, &tally)?);
        }
    }
    rows.sort_by_key(|row| row.event);
    Ok(RootCauses { rows, compacted, note: filter.actor.as_ref().and_then(|_| lack_of_names(&tracer)) })
}

/// Whether it is a command, what one asked for, or a change that people care about.
fn counts(tracer: &Tracer, event: &Event) -> Result<bool> {
    Ok(match &event.kind {
        EventKind::Change { command, .. } => !matches!(command, Command::Observe | Command::Compact),
        EventKind::Declared(_)
        | EventKind::Withdrawn { .. }
        | EventKind::Forgotten
        | EventKind::Paused { .. }
        | EventKind::Resumed
        | EventKind::PauseExpired
        | EventKind::Configured
        | EventKind::Finished(Outcome::Applied | Outcome::Deleted | Outcome::Failed(_)) => true,
        _ => tracer.transition(event)?.is_some_and(|change| {
            let id = &change.id;
            let is_object = change.effect == Effect::Requested
                || !(id.is_collection() || (id.group == OUR_GROUP && !is_stack(id)));
            let has_completed =
                !change.is_deletion() && pods::is_pod(id) && pods::has_succeeded(change.object());
            is_object
                && change.is_news()
                && !change.is_release()
                && !has_completed
                && !(helm::stores_revision(id) && change.tool().is_some_and(helm::is_tool))
                && (change.is_by_hand() || !is_chatter(id))
        }),
    })
}

/// Whether Kubernetes has only kept its own objects in order, as it does a Service's endpoints, or Argo CD its queue.
fn is_routine(change: &Transition) -> bool {
    let is_followed = WORKLOADS.iter().any(|(group, kind)| change.id.is(group, kind));
    let is_by_cluster = change.person().is_some_and(users::is_control_plane);
    (is_by_cluster && !is_followed) || argo_cd::is_only_operation(&change.id, &change.changes)
}

/// Of a release's writes, the one that says most stands for all.
fn weight(tracer: &Tracer, seq: Seq) -> Result<u8> {
    Ok(match tracer.transition_at(seq)? {
        Some(change) if restarts_pods(&change.id, change.object()) => 2,
        Some(change) if change.effect == Effect::Requested => 0,
        _ => 1,
    })
}
