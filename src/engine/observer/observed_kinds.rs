//! `daemon --observe`: kinds that are recorded whole, and never written to.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::time::{Duration, Instant};

use wherefore_core::recording::follows_others;
use wherefore_model::ResourceId;
use wherefore_model::provider::{Observation, ObservedState};

use super::Arrival;

/// Each kind has its own watch. An owned object's observation waits this long, so that its owner's is logged first.
pub const OWNER_HEAD_START: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct ObservedKinds {
    collections: BTreeSet<ResourceId>,
    /// With the time at which each is due.
    delayed: VecDeque<(Instant, Arrival)>,
}

impl ObservedKinds {
    pub fn add(&mut self, collection: ResourceId) {
        self.collections.insert(collection);
    }

    pub fn collections(&self) -> impl Iterator<Item = &ResourceId> {
        self.collections.iter()
    }

    pub fn contains(&self, collection: &ResourceId) -> bool {
        self.collections.contains(collection)
    }

    /// The observed collection that has this object.
    pub fn collection_of(&self, id: &ResourceId) -> Option<&ResourceId> {
        self.collections.iter().find(|all| all.covers(id))
    }

    pub fn must_wait(&self, observation: &Observation) -> bool {
        let object = if let ObservedState::Object(object) = &observation.found { Some(object) } else { None };
        let follows_another = follows_others(&observation.object, object);
        let is_next_in_line =
            || self.delayed.iter().any(|(_, earlier)| earlier.observation.object == observation.object);
        self.collection_of(&observation.object).is_some()
            && (follows_another && observation.listing.is_none() || is_next_in_line())
    }

    pub fn delayed_objects(&self) -> HashSet<&ResourceId> {
        self.delayed.iter().map(|(_, arrival)| &arrival.observation.object).collect()
    }

    pub fn delay(&mut self, arrival: Arrival, now: Instant) {
        self.delayed.push_back((now + OWNER_HEAD_START, arrival));
    }

    pub fn take_delayed_of(&mut self, collection: &ResourceId) -> Vec<Arrival> {
        let (own, others): (VecDeque<_>, _) =
            self.delayed.drain(..).partition(|(_, one)| collection.covers(&one.observation.object));
        self.delayed = others;
        own.into_iter().map(|(_, one)| one).collect()
    }

    pub fn take_delayed(&mut self, is_due: impl Fn(Instant) -> bool) -> Vec<Arrival> {
        std::iter::from_fn(|| self.delayed.pop_front_if(|(due, _)| is_due(*due)))
            .map(|(_, one)| one)
            .collect()
    }
}
