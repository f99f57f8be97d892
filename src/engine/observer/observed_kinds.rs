//! `daemon --observe`: kinds that are recorded whole, and never written to.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::time::{Duration, Instant};

use serde_json::Value;
use wherefore_core::recording::may_quote_others;
use wherefore_core::state::{Resource, State};
use wherefore_model::object::{self, group_of, items, text};
use wherefore_model::ownership::Managers;
use wherefore_model::provider::{Observation, ObservedState};
use wherefore_model::{FieldPath, ResourceId, Seq};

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
        let is_owned =
            matches!(&observation.found, ObservedState::Object(object) if controller_of(object).is_some());
        let follows_another = is_owned || may_quote_others(&observation.object);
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

    pub fn take_delayed(&mut self, is_due: impl Fn(Instant) -> bool) -> Vec<Arrival> {
        std::iter::from_fn(|| self.delayed.pop_front_if(|(due, _)| is_due(*due)))
            .map(|(_, one)| one)
            .collect()
    }
}

fn controller_of(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

/// The owner's last change, if the object's own controller made this one and the two agree.
pub fn owner_cause(state: &State, id: &ResourceId, resource: &Resource, found: &Value) -> Option<Seq> {
    if resource.desired.declared.is_some() {
        return None;
    }
    let reference = controller_of(found)?;
    let named = |namespace| {
        let group = group_of(text(reference, "/apiVersion"));
        let owner =
            ResourceId::new(&id.target, group, text(reference, "/kind"), namespace, text(reference, "/name"));
        state.resources.get(state.identify(&owner))
    };
    let owner = named(&id.namespace).or_else(|| named(""))?;
    let live = owner.object().filter(|live| reference["uid"] == live.uid)?.document.value();
    let follows = match resource.object().map(|before| object::changes(&before.document.value(), found)) {
        // A new ReplicaSet or MachineSet has the template of the change that called for it.
        None => {
            let [own, owners] = [found, &live].map(|object| &object["spec"]["template"]["spec"]);
            own.is_null() || owners.is_null() || own == owners
        }
        Some(changes) => {
            let managers = Managers::of(found);
            let controller = managers.sole(&FieldPath::literal("metadata.ownerReferences"));
            let mut in_spec = changes.iter().filter(|change| change.path.starts_with_key("spec")).peekable();
            in_spec.peek().is_some()
                && in_spec.all(|change| controller.is_some() && managers.sole(&change.path) == controller)
        }
    };
    if follows { owner.observed.last_change } else { None }
}
