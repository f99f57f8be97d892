//! Whether a sighting says anything new, and what of it may be recorded.

use serde_json::{Value, json};

use super::Engine;
use super::last_seen::collection_key;
use crate::compose::source;
use crate::model::{Document, Draft, Fact, Gap, ResourceId, kinds, object, stack};
use crate::projection::Resource;
use crate::secrets;
use crate::target::{Found, Listing, Sighting};

impl Engine {
    pub(super) fn news(
        &self,
        id: &ResourceId,
        resource: &Resource,
        sighting: Sighting,
        was_current: bool,
    ) -> Option<Draft> {
        let found = match sighting.found {
            Found::Unreadable(reason) => {
                let known =
                    resource.unreadable.as_ref().is_some_and(|(_, known)| was_current || *known == reason);
                return (!known).then(|| Draft::about(id, Fact::Unreadable { reason }));
            }
            Found::Members { .. } => return None,
            Found::Absent => None,
            Found::Object(object) => Some(self.for_the_record(id, object)),
        };
        let document = found.as_ref().map(Document::new);
        let unchanged = resource.live.as_ref().is_some_and(|live| match (&live.object, &found) {
            (Some(known), Some(found)) => {
                Some(&known.document) == document.as_ref()
                    || object::same_but_for_noise(&known.document.value(), found)
            }
            (known, found) => known.is_none() && found.is_none(),
        });
        if unchanged {
            return resource.unreadable.is_some().then(|| Draft::about(id, Fact::Readable));
        }
        let gap = sighting.listing.and_then(|listing| self.gap(id, resource, listing, was_current));
        let is_member = self.tracking.is_member(id);
        let listed_before = || {
            let whole = ResourceId::collection(&id.target, &id.group, &id.kind);
            let collection = self.state().resources.get(self.bystander.collection_of(id).unwrap_or(&whole));
            sighting.listing.is_none() || collection.is_some_and(|collection| collection.live.is_some())
        };
        // One that has been managed is known from then, however little is left of that.
        let appeared = is_member
            && resource.live.is_none()
            && resource.last_write.is_none()
            && found.is_some()
            && listed_before();
        let going = found.as_ref().is_none_or(object::is_terminating) && resource.is_ours();
        let seen_live = found
            .as_ref()
            .filter(|_| sighting.listing.is_none() && self.bystander.collection_of(id).is_some());
        let owner = seen_live.and_then(|found| self.owner_cause(id, resource, found));
        Some(
            Draft::about(id, Fact::Observed { gap, appeared })
                .with(document)
                .because(resource.deletion_accepted.filter(|_| going))
                .because(owner),
        )
    }

    fn gap(&self, id: &ResourceId, resource: &Resource, listing: Listing, was_current: bool) -> Option<Gap> {
        // An object that is new to us was not in the last listing of its collection.
        let collection = self.bystander.collection_of(id).filter(|_| resource.desired.is_none());
        let listed = collection.and_then(|collection| self.state().resources.get(collection));
        let known = if resource.live.is_some() { resource } else { listed? };
        let recorded = known.live.as_ref()?.time;
        let watched_until = match collection {
            _ if was_current => listing.watched_until,
            _ if listed.unwrap_or(resource).unreadable.is_some() => None,
            Some(collection) => {
                listing.watched_until.or(self.tracking.last_seen.get(&collection_key(collection)))
            }
            None => self.tracking.last_seen.get(&id.target).filter(|_| resource.desired.is_some()),
        };
        Some(Gap { since: watched_until.map_or(recorded, |until| until.max(recorded)) })
    }

    /// What may be kept of a live object: no secrets, and of one that we don't manage only what is read.
    pub(super) fn for_the_record(&self, id: &ResourceId, mut object: Value) -> Value {
        object::trim_for_record(&mut object);
        let desired = self.state().resources.get(id).and_then(|resource| resource.desired.as_ref());
        let mut declared = desired.map(|desired| desired.policy.sensitive.clone()).unwrap_or_default();
        let mut sent = Vec::new();
        if stack::is_stack(id) {
            // The deployed template may not mark NoEcho what ours does.
            declared.extend(
                desired.iter().flat_map(|ours| secrets::sensitive_paths(id, &ours.document.value(), &[])),
            );
            sent = self.secrets_of(id);
        }
        secrets::mask_live(&self.vault, id, &mut object, &declared, &sent);
        if desired.is_some() {
            return object;
        }
        secrets::mask_copies(&self.vault, &mut object);
        if id.is_collection() || id.group == kinds::OUR_GROUP || self.bystander.collection_of(id).is_some() {
            return object;
        }
        let is_read = source::readers(self.state(), id).next().is_some();
        match (is_read, self.planner.needs_watching(id)) {
            (true, true) => object,
            (true, false) => source::needed(id, &object),
            (false, _) => health_fields(&object),
        }
    }
}

fn health_fields(object: &Value) -> Value {
    let pick = |from: &Value, keep: &dyn Fn(&str, &Value) -> bool| -> Value {
        let members = from.as_object().into_iter().flatten().filter(|(key, value)| keep(key, value));
        members.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let named = |from: &Value, keys: &[&str]| pick(from, &|key, _| keys.contains(&key));
    let mut status =
        pick(&object["status"], &|key, value| value.is_number() || matches!(key, "phase" | "loadBalancer"));
    status["conditions"] = (object::items(object, "/status/conditions").iter())
        .map(|condition| named(condition, &["type", "status", "reason", "observedGeneration"]))
        .collect();
    json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": named(&object["metadata"], &["name", "namespace", "uid", "generation", "deletionTimestamp"]),
        "spec": named(&object["spec"], &["replicas", "type", "updateStrategy"]),
        "status": status,
    })
}
