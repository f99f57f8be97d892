//! The event that an observation calls for, if it says anything new.

use jiff::Timestamp;
use serde_json::Value;
use wherefore_core::compose::declared_composers;
use wherefore_core::join_keys::{self, ManagerTimes};
use wherefore_core::state::{Resource, State};
use wherefore_core::{recording, secrets};
use wherefore_model::provider::{Listing, ObservedState, WriteResult};
use wherefore_model::{Document, EventKind, Gap, NewEvent, Outcome, ResourceId, object};

use super::Observer;
use super::arrival::Arrival;
use crate::ledger::Ledger;

impl Observer {
    /// What may be kept of a live object.
    pub fn recorded_form(&self, ledger: &mut Ledger, id: &ResourceId, object: Value) -> Value {
        let is_observed = self.kinds.collection_of(id).is_some();
        let (planner, vault) = ledger.planner_and_vault();
        recording::recorded_form(planner, vault, id, object, is_observed)
    }

    /// The event for a write's result, which reached us at `arrived`.
    pub fn result_event(
        &self,
        ledger: &mut Ledger,
        id: &ResourceId,
        result: &mut WriteResult,
        arrived: Timestamp,
    ) -> NewEvent {
        // A webhook may quote the Secret of another resource, or a value that this one no longer has.
        if let Outcome::Failed(error) = &mut result.outcome
            && !ledger.state().is_aws(&id.target)
        {
            secrets::remove_quotes(ledger.vault(), &mut error.message);
        }
        result.warnings.iter_mut().for_each(|warning| secrets::remove_quotes(ledger.vault(), warning));
        let mut event = NewEvent::about(id, EventKind::Finished(result.outcome.clone()));
        if result.outcome == Outcome::Cancelled {
            return event;
        }
        let times = result.object.as_ref().map(ManagerTimes::of).unwrap_or_default();
        let recorded = result.object.take().map(|object| self.recorded_form(ledger, id, object));
        event.document = recorded.as_ref().map(Document::new);
        let recorded = recorded.as_ref().map(|object| (object, &times));
        event.join_keys = Some(join_keys::of_result(ledger.state(), id, arrived, result.version, recorded));
        event
    }

    pub(super) fn observation_event(
        &self,
        ledger: &mut Ledger,
        id: &ResourceId,
        Arrival { observation, time }: Arrival,
        was_current: bool,
    ) -> Option<NewEvent> {
        let (nothing_known, listing) = (Resource::default(), observation.listing);
        let (mut times, mut version) = (ManagerTimes::default(), observation.version);
        let found = match observation.found {
            ObservedState::Unreadable(reason) => {
                let is_known = ledger
                    .state()
                    .resources
                    .get(id)
                    .unwrap_or(&nothing_known)
                    .observed
                    .unreadable
                    .as_ref()
                    .is_some_and(|(_, known)| was_current || *known == reason);
                return (!is_known).then(|| NewEvent::about(id, EventKind::Unreadable { reason }));
            }
            ObservedState::Members { .. } => return None,
            ObservedState::Absent => {
                // A listing has its own version, and not the deletion's.
                if listing.is_some() {
                    version = None;
                }
                None
            }
            ObservedState::Object(object) => {
                times = ManagerTimes::of(&object);
                Some(self.recorded_form(ledger, id, object))
            }
        };
        let document = found.as_ref().map(Document::new);
        let has_changed =
            |resource: &Resource| recording::has_changed(resource, found.as_ref().zip(document.as_ref()));
        // What an earlier run recorded may differ only in how it is masked. So may a stack.
        let may_be_masked_otherwise = |known: &Resource| {
            (!was_current || recording::is_masked_by_history(id))
                && (known.object().is_some() || known.ownership.baseline.is_some())
                && has_changed(known)
        };
        if ledger.state().resources.get(id).is_some_and(may_be_masked_otherwise)
            || (!was_current && ledger.needs_remask(id))
        {
            ledger.remask(id);
        }
        let state = ledger.state();
        let resource = state.resources.get(id).unwrap_or(&nothing_known);
        if !has_changed(resource) {
            return resource.observed.unreadable.is_some().then(|| NewEvent::about(id, EventKind::Readable));
        }
        let gap =
            listing.and_then(|listing| self.gap(state, id, resource, listing, was_current, ledger.now()));
        let was_listed_before = || {
            let whole = ResourceId::collection(&id.target, &id.group, &id.kind);
            let collection = state.resources.get(self.kinds.collection_of(id).unwrap_or(&whole));
            // An earlier listing may have been made for another composer, which kept none of its members.
            let was_kept = self.kinds.collection_of(id).is_some()
                || declared_composers::readers(state, id)
                    .filter_map(|reader| state.resources[reader].wanted())
                    .any(|reader| reader.unapplied.is_empty());
            listing.is_none()
                || (was_kept && collection.is_some_and(|collection| collection.observed.live.is_some()))
        };
        // One that has been managed is known from then, however little is left of that.
        let is_unknown = resource.observed.live.is_none() && resource.ownership.last_write.is_none();
        let appeared =
            self.subscriptions.is_member(id) && is_unknown && found.is_some() && was_listed_before();
        let mut event = NewEvent::about(id, EventKind::Observed { gap, appeared }).with(document);
        let recorded = found.as_ref().map(|object| (object, &times));
        event.join_keys = Some(join_keys::of_observation(state, id, time, version, recorded));
        if found.as_ref().is_none_or(object::is_terminating) && resource.is_ours() {
            event = event.because(resource.ownership.deletion_accepted);
        }
        Some(event)
    }

    fn gap(
        &self,
        state: &State,
        id: &ResourceId,
        resource: &Resource,
        listing: Listing,
        was_current: bool,
        now: Timestamp,
    ) -> Option<Gap> {
        let is_managed = resource.desired.declared.is_some();
        // An object that is new to us was not in the last listing of its collection.
        let collection = if is_managed { None } else { self.kinds.collection_of(id) };
        let listed = collection.and_then(|collection| state.resources.get(collection));
        let known = if resource.observed.live.is_some() { resource } else { listed? };
        let recorded = known.observed.live.as_ref()?.time;
        let watched_until = match collection {
            _ if was_current => listing.watched_until,
            _ if listed.unwrap_or(resource).observed.unreadable.is_some() => None,
            Some(collection) => listing.watched_until.or(self.last_seen.of_collection(collection)),
            None if is_managed => self.last_seen.of_target(&id.target),
            None => None,
        };
        // A time that is still to come is from a wrong clock, and narrows nothing.
        let past = watched_until.into_iter().chain([recorded]).filter(|time| *time <= now);
        Some(Gap { since: past.max().unwrap_or(recorded) })
    }
}
