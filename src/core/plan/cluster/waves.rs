//! Under `--max-rolling`, a Cluster replaces machines only in its turn.

use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::parts::{is_class, is_control_plane};
use wherefore_model::{Action, Hold, Seq, Skip, Until, Verb, Wait, Waves, object};

use crate::plan::DecisionContext;
use crate::plan::intent::Intent;

impl DecisionContext<'_> {
    pub(super) fn out_of_turn(&self, verb: Verb, intent: &Intent) -> Option<Skip> {
        let is_limited = |waves: &Waves| {
            let users = self.planner.membership.clusters_on(self.id);
            waves.classes.contains(self.id) || waves.waiting.iter().any(|cluster| users.contains(cluster))
        };
        if is_class(self.id) && self.state.waves.values().any(is_limited) && self.rolls(verb, intent) {
            return Some(Skip::Held(Hold::blocked(
                "this would replace the machines of all its Clusters at once, whatever --max-rolling says",
                "declare the change as a new class, and move the Clusters to it; or apply without --max-rolling, once none of them waits for its turn",
            )));
        }
        let cluster = self.cluster().filter(|cluster| self.state.waves_awaited_by(cluster).is_some())?;
        self.rolls(verb, intent)
            .then(|| Skip::Waiting { on: vec![Wait { resource: cluster.clone(), until: Until::Turn }] })
    }

    /// Marks a write that uses its Cluster's turn, and returns the event that began that.
    pub(in crate::plan) fn take_turn(&self, action: &mut Action) -> Option<Seq> {
        let turn = self.state.waves.values().find_map(|waves| waves.turn_of(self.cluster()?))?;
        if action.intent.is_none() || !self.rolls(action.verb, &self.intent().ok()?) {
            return None;
        }
        action.turn_of = Some(turn.cluster.clone());
        Some(turn.seq)
    }

    /// Whether the write would replace machines, or may. A hosted control plane has none, and can't be downgraded either.
    pub(super) fn rolls(&self, verb: Verb, intent: &Intent) -> bool {
        let Some(live) = self.resource.object().filter(|_| kinds::is_cluster_api(&self.id.group)) else {
            return false;
        };
        match verb {
            Verb::Update | Verb::Adopt => {
                let current = live.document.value();
                let mut wanted = self.desired.policy.scope.overlay(&intent.document.value(), &current);
                wanted["metadata"]["name"] = self.name().into();
                // What only the live object has goes only if a manifest has dropped it.
                let mut changes = object::changes(&current, &wanted);
                let written =
                    self.resource.ownership.baseline.as_ref().map(|baseline| baseline.declared.value());
                changes.retain(|change| {
                    change.to.is_some()
                        || written.as_ref().is_some_and(|written| change.path.get(written).is_some())
                });
                kinds::replaces_machines(self.id, &changes).is_some()
                    || (is_control_plane(self.id) && self.new_version(intent).is_some())
            }
            Verb::Recreate | Verb::Rename => {
                kinds::loss::by_deletion(self.id, Some(&live.document)).is_some()
            }
            _ => false,
        }
    }
}
