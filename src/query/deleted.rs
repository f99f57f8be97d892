//! The objects that wherefore deleted from clusters, and that a restore of etcd could bring back.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::storage::EventList;
use wherefore_model::{Document, EventKind, Location, ResourceId, Result, Returned, Seq, Verb};

use crate::View;
use crate::log::action_behind;

/// Bounds the search. Backups of etcd are restored within days, so the latest deletions are those that matter.
const MOST_DELETIONS: usize = 2_000;

#[derive(Clone, Debug, PartialEq)]
pub struct DeletedObject {
    pub id: ResourceId,
    /// What is recorded if it is found.
    pub returned: Returned,
    pub manifest: Document,
    /// The context that its set is reached through, if not its target's.
    pub context: Option<Location>,
}

/// Those whose names are not managed. A name may have had several.
pub fn deleted_objects(view: View, is_in_scope: impl Fn(&ResourceId) -> bool) -> Result<Vec<DeletedObject>> {
    let deletions = view.history.events_in(EventList::Deletions)?;
    if deletions.is_empty() {
        return Ok(Vec::new());
    }
    let contexts = BTreeMap::from_iter(view.state.all_managed().filter_map(|(id, resource, desired)| {
        Some(((&desired.declaration.set, &id.target), resource.desired.context.as_deref()?))
    }));
    let (mut seen, mut deleted) = (BTreeSet::new(), Vec::new());
    for seq in deletions.into_iter().rev().take(MOST_DELETIONS) {
        let result = view.history.event(seq)?;
        let is_gone = |id: &ResourceId| view.state.is_cluster(&id.target) && view.state.managed(id).is_none();
        let Some(id) = result.resource.clone().filter(|id| is_in_scope(id) && is_gone(id)) else { continue };
        let action = action_behind(view.history, &result)?.filter(|action| action.verb == Verb::Delete);
        if let Some((name, uid)) = action.and_then(|action| Some((action.name, action.uid?)))
            && seen.insert(uid.clone())
            && let Some((set, manifest)) = last_manifest(view, &id, seq)?
        {
            let context = contexts.get(&(&set, &id.target)).copied().cloned();
            deleted.push(DeletedObject {
                id,
                returned: Returned { set, name, uid, deleted: seq },
                manifest,
                context,
            });
        }
    }
    Ok(deleted)
}

/// With its set. `None` if it has been forgotten since the deletion, or that is compacted.
fn last_manifest(view: View, id: &ResourceId, deleted: Seq) -> Result<Option<(String, Document)>> {
    for seq in view.history.events_of(id)?.into_iter().rev() {
        let event = view.history.event(seq)?;
        match event.kind {
            EventKind::Forgotten if seq > deleted => break,
            EventKind::Declared(declaration) => {
                return Ok(event.document.map(|manifest| (declaration.set, manifest)));
            }
            _ => {}
        }
    }
    Ok(None)
}
