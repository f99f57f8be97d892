//! What the engine tells the metrics and the health routes.

use std::collections::BTreeMap;

use super::Engine;
use crate::metrics::{self, Reach, Vitals};
use crate::model::{Action, Outcome, ResourceId};
use crate::query::Standing;

impl Engine {
    /// To be called before the answer is folded in, which clears the drift.
    pub(super) fn count_answer(&self, id: &ResourceId, action: &Action, outcome: &Outcome) {
        if !self.is_daemon() {
            return;
        }
        let drifted = self.state().managed(id).filter(|resource| !resource.drift.is_empty());
        if *outcome == Outcome::Applied && drifted.is_some_and(|resource| resource.is_repaired_by(action)) {
            metrics::count_repair();
        }
        metrics::count_action(action.verb, outcome);
    }

    /// Looks at every resource, and so is worked out only when it is asked for.
    pub(super) fn vitals(&self) -> Vitals {
        let state = self.state();
        let (mut resources, mut reaches) = (BTreeMap::new(), BTreeMap::new());
        for (id, resource) in state.resources.iter() {
            if resource.desired.is_some() {
                let labels = (Standing::of(state, id, resource).reason, resource.health().word());
                *resources.entry(labels).or_default() += 1;
            }
            // When a collection can't be read, its members are not marked.
            if self.tracking.is_current(id) && !self.tracking.is_member(id) {
                let reach = if resource.unreadable.is_some() { Reach::Unreadable } else { Reach::Readable };
                let so_far = reaches.entry(&id.target).or_insert(reach);
                if *so_far != reach {
                    *so_far = Reach::PartlyReadable;
                }
            }
        }
        Vitals {
            head: state.seq,
            is_inert: self.is_inert,
            has_listed: self.tracking.all_current(),
            resources,
            targets: reaches.into_values().collect(),
        }
    }
}
