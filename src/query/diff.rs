//! `diff`: how objects, or their declarations, differ between two points in history.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::secrets::EarlierDocument;
use wherefore_core::storage::IdPart;
use wherefore_model::diff::FieldChange;
use wherefore_model::{DocumentRole, Error, EventKind, Moment, ResourceId, Result, Selection, Seq, object};

use super::versions::{ResourceHistory, Version, is_first_observation};
use super::{View, changes};
use crate::Resolver;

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
    /// The event that recorded the later side.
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
    resolver.check_target()?;
    let ids = match selection.resource {
        Some(_) => vec![resolver.resolve()?.0.clone()],
        None => touched_after(view, &resolver, from)?,
    };
    let mut resources = Vec::new();
    for id in &ids {
        let history = ResourceHistory::of(view, id)?;
        if !history.has_events_after(from) {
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
            Some(before) => compare(before, &after, !changes.is_empty()),
            None if !after.exists() => None,
            None if before.is_none() && !desired && was_found(&history, to)? => Some(DifferenceKind::Found),
            None => Some(DifferenceKind::Created),
        };
        resources.extend(change.map(|change| Difference {
            resource: id.to_string(),
            id: id.clone(),
            change,
            event: after.event.seq,
            changes,
            redacted: before.iter().chain([&after]).any(|version| version.event.is_redacted),
        }));
    }
    Ok(Diff { from, to, resources })
}

/// Those that may have an event after `from`, also if they have since left the state.
fn touched_after(view: View, resolver: &Resolver, from: Seq) -> Result<Vec<ResourceId>> {
    let mut ids = BTreeSet::new();
    if view.state.seq - from <= FEW_EVENTS {
        for seq in from + 1..=view.state.seq {
            ids.extend(view.history.event(seq)?.resource);
        }
    } else {
        view.history.visit_ids(&[], IdPart::Name, &mut |id| {
            if resolver.covers(&id) && ResourceHistory::of(view, &id)?.has_events_after(from) {
                ids.insert(id);
            }
            Ok(())
        })?;
    }
    Ok(ids.into_iter().filter(|id| !id.is_collection() && resolver.covers(id)).collect())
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
