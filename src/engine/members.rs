//! Collections: whole kinds that are watched because a source reads them, or the daemon observes them.

use std::collections::BTreeSet;

use serde_json::json;

use super::Engine;
use crate::compose::source;
use crate::model::ResourceId;
use crate::target::{Found, Sighting};

impl Engine {
    /// Passes on the news of a collection's members. What is left is the news of the collection itself.
    pub(super) fn take_members(&mut self, collection: Sighting) -> Option<Sighting> {
        let (found, mut members) = match collection.found {
            Found::Members { api_version, members } => {
                (Found::Object(json!({"apiVersion": api_version})), members)
            }
            Found::Absent => (Found::Absent, Vec::new()),
            Found::Unreadable(_) | Found::Object(_) => return Some(collection),
        };
        let (id, listing) = (&collection.object, collection.listing);
        if listing.is_some() {
            let listed: BTreeSet<_> = members.iter().map(|member| member.object.clone()).collect();
            let known = self.state().of_kind(&id.target, &id.group, &id.kind);
            let gone = known.filter(|(other, resource)| {
                id.covers(other) && resource.object().is_some() && !listed.contains(other)
            });
            members.extend(gone.map(|(gone, _)| Sighting {
                object: gone.clone(),
                found: Found::Absent,
                version: None,
                listing,
            }));
        }
        if self.bystander.collections.contains(id) || source::readers(self.state(), id).next().is_some() {
            members.into_iter().for_each(|member| self.member_sighted(member));
        }
        listing.is_some().then_some(Sighting { found, ..collection })
    }

    fn member_sighted(&mut self, member: Sighting) {
        let id = member.object.clone();
        // It has a watch of its own, perhaps in another API version.
        if self.planner.needs_watching(&id) {
            return self.track(&id, false);
        }
        if self.tracking.add_member(&id) {
            self.resume_schedule(&id);
        }
        if let Some(member) = self.delay_if_owned(member) {
            self.route(&id, member);
        }
    }

    /// Lists the collections of this kind again, if any is watched.
    pub(super) fn list_again(&mut self, target: &str, group: &str, kind: &str) {
        let whole = ResourceId::collection(target, group, kind);
        let observed = self.bystander.collections.iter().filter(|part| part.within("") == whole).cloned();
        for collection in observed.chain([whole.clone()]).collect::<Vec<_>>() {
            if self.tracking.is_current(&collection) {
                self.track(&collection, true);
            }
        }
    }
}
