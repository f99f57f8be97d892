//! What the engine tells the metrics and the health routes.

use std::collections::BTreeMap;

use wherefore_core::plan::Planner;
use wherefore_core::state::{Resource, State};
use wherefore_model::ResourceId;
use wherefore_query::SyncStatus;

use crate::metrics::{EngineStats, Readability};
use crate::observer::Observer;

/// A copy of all that the figures are worked out from, which is done away from the engine's thread.
pub struct StatsView {
    state: State,
    listed: Vec<ResourceId>,
    has_listed: bool,
    needs_activation: bool,
}

impl StatsView {
    pub fn new(planner: &Planner, observer: &Observer, needs_activation: bool) -> Self {
        // Nobody has to grant the right to read those.
        let listed = observer.listed().filter(|id| !planner.is_read_for_cluster(id)).cloned().collect();
        Self { state: planner.state().clone(), listed, has_listed: observer.all_current(), needs_activation }
    }

    /// It watches nothing.
    pub fn of_standby(state: State, needs_activation: bool) -> Self {
        Self { state, listed: Vec::new(), has_listed: true, needs_activation }
    }

    pub fn stats(&self) -> EngineStats {
        let (mut resources, mut targets) = (BTreeMap::new(), BTreeMap::new());
        let is_counted = |(_, resource): &(_, &Resource)| {
            resource.desired.declared.is_some()
                || resource.desired.condition.as_ref().is_some_and(|condition| condition.contested.is_some())
        };
        for (id, resource) in self.state.resources.iter().filter(is_counted) {
            // The rest of a default set's name is its target's, which may hold an account or a path.
            let set = resource
                .desired
                .declared
                .iter()
                .flat_map(|desired| desired.declaration.set.split('@'))
                .next();
            let labels = (
                set.unwrap_or_default(),
                SyncStatus::of(&self.state, id, resource).reason,
                resource.health().word(),
            );
            *resources.entry(labels).or_default() += 1;
        }
        for (id, resource) in self.listed.iter().filter_map(|id| self.state.resources.get_key_value(id)) {
            let readability = if resource.observed.unreadable.is_some() {
                Readability::Unreadable
            } else {
                Readability::Readable
            };
            let so_far = targets.entry(&id.target).or_insert(readability);
            if *so_far != readability {
                *so_far = Readability::PartlyReadable;
            }
        }
        EngineStats {
            head: self.state.seq,
            needs_activation: self.needs_activation,
            has_listed: self.has_listed,
            resources: resources
                .into_iter()
                .map(|((set, sync, health), count)| ((set.into(), sync, health), count))
                .collect(),
            targets: targets.into_values().collect(),
        }
    }
}
