//! The withdrawals of one change, each with what was allowed for it and what it must not go without.

use std::collections::BTreeSet;

use wherefore_core::plan::{Belonging, Planner, Teardown};
use wherefore_model::{EventKind, Hold, NewEvent, ResourceId, Skip};

use super::Accepted;
use super::flags::Named;

#[derive(Clone, Copy, PartialEq)]
pub enum Asked<'a> {
    /// A person named it, or its manifest.
    ByName,
    /// It is missing from an input. In the `lapsed` sets, what an earlier prune was allowed no longer counts.
    ByPrune { lapsed: &'a BTreeSet<String> },
}

impl Accepted {
    pub(super) fn withdraw(&mut self, planner: &Planner, ids: &[ResourceId], allowed: &Named, asked: Asked) {
        let belonging = Belonging::among(planner, ids);
        let teardown = Teardown::among(planner, ids);
        let contained: BTreeSet<_> =
            ids.iter().filter(|id| allowed.has(id)).flat_map(|id| belonging.contents_of(id)).collect();
        for id in ids {
            let Some(resource) = planner.state().managed(id) else { continue };
            let earlier = resource.desired.withdrawal.filter(|earlier| !earlier.has_returned);
            let set = resource.desired.declared.as_ref().map(|desired| &desired.declaration.set);
            let has_lapsed =
                matches!((asked, set), (Asked::ByPrune { lapsed }, Some(set)) if lapsed.contains(set));
            let allow_cascade = allowed.has(id)
                || contained.contains(id)
                || earlier.is_some_and(|earlier| earlier.allow_cascade && !(earlier.pruned && has_lapsed));
            let pruned = asked != Asked::ByName && earlier.is_none_or(|earlier| earlier.pruned);
            let part_of = belonging.wholes_of(id);
            let deletion = teardown.deletion_of(id, earlier);

            let is_recorded = earlier.is_some_and(|earlier| {
                (earlier.allow_cascade, earlier.pruned, earlier.deletion) == (allow_cascade, pruned, deletion)
            }) && resource.desired.part_of == part_of;
            let needs_asking_again = resource.attempt.failure.is_some()
                || matches!(resource.skip(), Some(Skip::Held(Hold::Blocked { .. })));
            if !is_recorded || needs_asking_again {
                self.new_events.push(NewEvent::about(
                    id,
                    EventKind::Withdrawn { allow_cascade, adopt: false, pruned, part_of, deletion },
                ));
            }
            self.awaited.push(id.clone());
            self.targets.insert(id.target.clone());
            self.retried.extend(planner.refused_because_of(id));
        }
    }
}
