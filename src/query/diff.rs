//! `diff`: how objects, or their declarations, differ between two points in history.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wherefore_core::secrets::EarlierDocument;
use wherefore_core::set_rules;
use wherefore_core::storage::IdPart;
use wherefore_model::diff::FieldChange;
use wherefore_model::ownership::MANAGER;
use wherefore_model::{
    DocumentRole, Error, Event, EventKind, Gap, Moment, ResourceId, Result, Selection, Seq, object,
};

use super::versions::{ResourceHistory, Version, is_first_observation};
use super::{View, changes};
use crate::Resolver;
use crate::log::Membership;
use crate::resolver::Listing;
use crate::writers::Writers;

/// Reading this many events is quicker than looking up every resource that there has ever been.
const FEW_EVENTS: Seq = 20_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub from: Seq,
    pub to: Seq,
    pub resources: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub resource: String,
    pub id: ResourceId,
    pub change: DifferenceKind,
    /// The last event that made any of the difference.
    pub event: Seq,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// Either side stands in for a document that was redacted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DifferenceKind {
    Created,
    /// It was first looked at in between, and may have existed before.
    Found,
    Changed,
    /// Another object has taken its name.
    Replaced,
    /// It has been marked for deletion, and still exists.
    Terminating,
    Deleted,
    /// Its declaration was dropped, and the object left in place.
    Forgotten,
    /// The two documents differ, and what differs may have been erased.
    Redacted,
}

/// Compares `from` with the moment of the view.
pub fn diff(view: View, selection: &Selection, from: Option<Moment>, desired: bool) -> Result<Diff> {
    let from = crate::moment::seq(from.ok_or_else(|| Error::input("a diff needs `from`"))?, view.history)?;
    let to = view.state.seq;
    if from > to {
        return Err(Error::input(format!("the start, event {from}, is after the end, event {to}"))
            .hint("swap --from and --to"));
    }
    let resolver = Resolver::new(view.state, selection);
    let listing = Listing::new(&resolver, Some(view.history))?;
    let ids = match selection.resource {
        Some(_) => vec![resolver.resolve()?.0.clone()],
        None => touched_after(view, &listing, from)?,
    };
    let mut membership = Membership::new(view.history);
    let mut resources = Vec::new();
    for id in &ids {
        let history = ResourceHistory::of(view, id)?;
        let was_member = |set: &String| membership.was_member_between(id, from, to, set);
        if !history.has_events_after(from)
            || !selection.set.as_ref().map_or(Ok(true), was_member)?
            || (selection.resource.is_none() && !listing.had(view, id)?)
        {
            continue;
        }
        let at = |seq| if desired { history.declared(seq).next() } else { history.live(seq).next() };
        let (before, Some(after)) = (at(from).transpose()?, at(to).transpose()?) else { continue };
        let mut changes = Vec::new();
        if let Some((old, new)) = before.as_ref().and_then(|it| it.object.clone()).zip(after.object.as_ref())
        {
            let mut old = EarlierDocument::new(id, old);
            let role = if desired { DocumentRole::Declared } else { DocumentRole::Live };
            for remasking in history.remaskings(from, role) {
                let remasking = remasking?;
                let replaced = view.history.previous(&remasking)?.and_then(|previous| previous.document);
                if let Some((replaced, remasked)) = replaced.zip(remasking.document) {
                    old.follow(&replaced.value(), &remasked.value());
                }
            }
            changes = changes::credited(object::changes(&old.masked_like(new), new), new);
        }
        let change = match before.as_ref().filter(|before| before.exists()) {
            None if id.is_set() => {
                let no_rules = set_rules::document(&id.name, &Default::default());
                changes = changes::between(Some(&no_rules), after.event.document.as_ref());
                (!changes.is_empty()).then_some(DifferenceKind::Changed)
            }
            Some(before) => compare(before, &after, !changes.is_empty()),
            None if !after.exists() => None,
            None if before.is_none() && !desired && was_found(&history, to)? => Some(DifferenceKind::Found),
            None => Some(DifferenceKind::Created),
        };
        let Some(change) = change else { continue };
        let versions: Box<dyn Iterator<Item = _>> =
            if desired { Box::new(history.declared(to)) } else { Box::new(history.live(to)) };
        resources.push(Difference {
            resource: id.to_string(),
            id: id.clone(),
            change,
            event: last_to_differ(versions, from, change, &changes)?.unwrap_or(after.event.seq),
            changes: if desired { changes } else { without_idle_managers(before.as_ref(), &after, changes) },
            redacted: before.iter().chain([&after]).any(|version| version.event.is_redacted),
        });
    }
    Ok(Diff { from, to, resources })
}

/// Of the versions after `from`, the last that changed what is shown. A later one may have changed only the status.
fn last_to_differ(
    versions: impl Iterator<Item = Result<Version>>,
    from: Seq,
    kind: DifferenceKind,
    changes: &[FieldChange],
) -> Result<Option<Seq>> {
    let shown = |object: Option<&Value>| {
        let object = object?;
        let fields = Vec::from_iter(changes.iter().map(|change| change.path.get(object).cloned()));
        Some(match kind {
            DifferenceKind::Changed => json!(fields),
            DifferenceKind::Terminating => json!(object::is_terminating(object)),
            DifferenceKind::Redacted => object.clone(),
            _ => json!(object::uid(object)),
        })
    };
    let mut later: Option<Version> = None;
    for version in versions {
        let version = version?;
        let differs =
            later.as_ref().is_some_and(|later| shown(later.as_recorded()) != shown(version.object.as_ref()));
        if differs || version.event.seq <= from {
            break;
        }
        later = Some(version);
    }
    Ok(later.map(|later| later.event.seq))
}

/// A field that admission has rewritten keeps its manager, who did nothing.
fn without_idle_managers(
    before: Option<&Version>,
    after: &Version,
    mut changes: Vec<FieldChange>,
) -> Vec<FieldChange> {
    let Some((before, (old, new))) =
        before.and_then(|it| Some((it, it.object.as_ref().zip(after.object.as_ref())?)))
    else {
        return changes;
    };
    let gap = Some(Gap { since: before.event.time });
    let across = Event { kind: EventKind::Observed { gap, appeared: false }, ..after.event.clone() };
    let writers = Writers::of(Some((&before.event, old)), (&across, new));
    for change in &mut changes {
        // Our own write leaves no trace if it came within a second of the last.
        let is_ours = |manager: &str| {
            manager == MANAGER && after.event.time.duration_since(before.event.time).as_secs() < 2
        };
        change.manager.take_if(|manager| !writers.has(manager) && !is_ours(manager) && writers.is_certain);
    }
    changes
}

/// Those that may have an event after `from`, also if they have since left the state.
fn touched_after(view: View, listing: &Listing, from: Seq) -> Result<Vec<ResourceId>> {
    let mut ids = BTreeSet::new();
    if view.state.seq - from <= FEW_EVENTS {
        for seq in from + 1..=view.state.seq {
            ids.extend(view.history.event(seq)?.resource);
        }
    } else {
        view.history.visit_ids(&[], IdPart::Name, &mut |id| {
            if listing.covers(&id) && ResourceHistory::of(view, &id)?.has_events_after(from) {
                ids.insert(id);
            }
            Ok(())
        })?;
    }
    Ok(ids.into_iter().filter(|id| !id.is_collection() && listing.covers(id)).collect())
}

fn was_found(history: &ResourceHistory, until: Seq) -> Result<bool> {
    Ok(history
        .live(until)
        .last()
        .transpose()?
        .is_some_and(|first| first.exists() && is_first_observation(&first.event)))
}

fn compare(before: &Version, after: &Version, fields_differ: bool) -> Option<DifferenceKind> {
    match (&before.object, &after.object) {
        _ if before.event.digest == after.event.digest => None,
        _ if after.event.kind == EventKind::Forgotten => Some(DifferenceKind::Forgotten),
        (None, _) | (_, None) => Some(DifferenceKind::Deleted),
        (Some(old), Some(new))
            if object::uid(old) != object::uid(new) && old["metadata"]["name"] == new["metadata"]["name"] =>
        {
            Some(DifferenceKind::Replaced)
        }
        (Some(old), Some(new)) if object::is_terminating(new) && !object::is_terminating(old) => {
            Some(DifferenceKind::Terminating)
        }
        _ if fields_differ => Some(DifferenceKind::Changed),
        _ => (before.event.is_redacted || after.event.is_redacted).then_some(DifferenceKind::Redacted),
    }
}
