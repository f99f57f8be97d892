//! Which documents of a state only stand in for ones that were redacted.

use std::collections::BTreeSet;

use wherefore_core::state::Resource;
use wherefore_core::storage::EventList;
use wherefore_model::text::first_few;
use wherefore_model::{Error, ResourceId, Result, Selection, Seq};

use crate::{Resolver, View};

/// The event that has its manifest.
fn declared_in(resource: &Resource) -> Option<Seq> {
    resource.desired.declared.as_ref().map(|desired| desired.remasked.unwrap_or(desired.seq))
}

fn observed_in(resource: &Resource) -> Option<Seq> {
    resource.observed.live.as_ref().map(|live| live.seq)
}

/// The resources for which one of these events has a redacted document.
fn redacted_among(view: View, events: &[fn(&Resource) -> Option<Seq>]) -> Result<BTreeSet<ResourceId>> {
    let mut found = BTreeSet::new();
    for seq in view.history.events_in(EventList::Redacted)?.into_iter().filter(|seq| *seq <= view.state.seq) {
        let is_current = |resource| events.iter().any(|event_of| event_of(resource) == Some(seq));
        let id = view.history.event(seq)?.resource;
        found.extend(id.filter(|id| view.state.resources.get(id).is_some_and(is_current)));
    }
    Ok(found)
}

/// Those whose manifest is not the one that was declared.
pub fn manifests(view: View) -> Result<BTreeSet<ResourceId>> {
    redacted_among(view, &[declared_in])
}

/// A stand-in must never be written to a target.
pub fn refuse_manifests(view: View) -> Result<()> {
    let wanted = |id: &&ResourceId| view.state.resources.get(id).and_then(Resource::wanted).is_some();
    match manifests(view)?.iter().find(wanted) {
        Some(id) => {
            Err(Error::failed(format!("the manifest of {id} was redacted"))
                .hint("apply it again, or forget it"))
        }
        None => Ok(()),
    }
}

/// For an answer that is made from the state's documents.
pub fn warning(view: View, selection: &Selection) -> Result<Option<String>> {
    let resolver = Resolver::new(view.state, selection);
    let mut redacted = redacted_among(view, &[declared_in, observed_in])?;
    match selection.resource {
        Some(_) if !redacted.is_empty() && !selection.with_parts => {
            let named = resolver.resolve().ok().map(|(id, _)| id);
            redacted.retain(|id| Some(id) == named);
        }
        _ => redacted.retain(|id| resolver.covers(id)),
    }
    let names = Vec::from_iter(redacted.iter().map(ToString::to_string));
    Ok((!names.is_empty()).then(|| format!("what was recorded of {} is partly redacted", first_few(&names))))
}
