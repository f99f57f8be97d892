//! What must happen before an action: dependencies, and the end of a hold after a failure.

use wherefore_kinds::composer::ComposerKind;
use wherefore_kinds::kubernetes::hooks;
use wherefore_model::{ClusterState, Health, Hold, NewEvent, ResourceId, Seq, Skip, Until, Verb, Wait};

use super::{DecisionContext, Link, has_run};
use crate::state::Resource;

/// Whether the target has what is declared of this resource, as far as its policy asks.
fn is_applied(resource: &Resource) -> bool {
    let exists = resource.object().is_some();
    match resource.skip() {
        Some(Skip::Completed | Skip::Hook) => true,
        Some(
            Skip::InSync | Skip::CreateOnly | Skip::DriftReported | Skip::Contested | Skip::OtherHistory,
        ) => exists,
        // It holds back only repairs.
        Some(Skip::Held(Hold::Cluster { state: ClusterState::Paused, .. })) => exists,
        Some(Skip::Paused) => exists && resource.wanted().is_some_and(|desired| desired.unapplied.is_empty()),
        _ => resource
            .attempt
            .pending
            .as_ref()
            .is_some_and(|pending| resource.served_verb(&pending.action) == Verb::Retire),
    }
}

impl DecisionContext<'_> {
    /// The dependencies that are not ready, sorted.
    pub(super) fn blockers(&self) -> Vec<Wait> {
        let unmet = self
            .graph
            .dependencies(self.id)
            .filter_map(|(other, link)| Some((other, link, self.unmet(other, link)?)));
        let (mut earlier, needed): (Vec<_>, Vec<_>) = unmet.partition(|(_, link, _)| *link == Link::After);
        // A hook can wait for a whole release. One is named, so that the answer changes seldom: one in trouble, if any is.
        let is_in_trouble = |id| {
            self.state
                .managed(id)
                .is_some_and(|other| other.is_stuck() || matches!(other.health(), Health::Failed(_)))
        };
        earlier.sort_by_cached_key(|(other, ..)| (is_in_trouble(other), *other));
        let binds = |(other, link, _): &(&ResourceId, Link, Until)| self.graph.binds(self.id, other, *link);
        let mut waits: Vec<_> = (needed.into_iter().filter(binds).chain(earlier.into_iter().rfind(binds)))
            .map(|(other, _, until)| Wait { resource: other.clone(), until })
            .collect();
        waits.sort_by(|a, b| a.resource.cmp(&b.resource));
        waits
    }

    fn unmet(&self, id: &ResourceId, link: Link) -> Option<Until> {
        let resource = self.state.resources.get(id);
        let wanted = resource.filter(|resource| resource.wanted().is_some());
        let healthy = || {
            self.planner.assumed_healthy.contains(id)
                || resource.is_some_and(|found| found.health() == Health::Healthy)
        };
        match link {
            Link::Former | Link::Yields | Link::ComposedBy | Link::Input => None,
            Link::Declared if ComposerKind::of(id).is_some() => {
                (wanted.and_then(Resource::skip) != Some(&Skip::InSync)).then_some(Until::Applied)
            }
            Link::Declared => (!wanted.is_none_or(is_applied) || !healthy()).then_some(Until::Healthy),
            Link::After => {
                let (other, is_hook) = (wanted?, self.desired.declaration.hook.is_some());
                if !has_run(id, other) && !self.planner.is_assumed(id) {
                    Some(Until::Completed)
                } else if is_hook && other.wanted()?.declaration.hook.is_none() && hooks::must_be_healthy(id)
                {
                    (!is_applied(other) || !healthy()).then_some(Until::Healthy)
                } else {
                    (!is_applied(other)).then_some(Until::Applied)
                }
            }
            Link::Definition => (!is_applied(wanted?) || !healthy()).then_some(Until::Established),
            Link::Namespace | Link::Output | Link::Reference => {
                (!is_applied(wanted?)).then_some(Until::Applied)
            }
        }
    }

    /// Taking away what a write waits for, such as a failed migration, is no word that it may go ahead without.
    pub(super) fn lost_its_turn(&self) -> Option<Hold> {
        let is_called_off = |id: &&ResourceId| {
            self.state
                .resources
                .get(id)
                .and_then(Resource::wanted)
                .is_none_or(|other| other.declaration.is_idle_hook())
        };
        let earlier = self
            .desired
            .declaration
            .after
            .iter()
            .filter(|_| !self.desired.unapplied.is_empty())
            .find(is_called_off)?;
        Some(Hold::blocked(
            format!("it was to come after {earlier}, which has been called off"),
            "apply your manifests again",
        ))
    }

    /// Whether something that it refers to may be about to get a new name. Until that is settled the resource
    /// cannot count as in sync, or one change could roll its dependents twice.
    pub(super) fn awaits_a_name(&self, blockers: &[Wait]) -> bool {
        blockers.iter().filter_map(|wait| self.planner.context(&wait.resource)).any(|other| {
            self.desired.refers_to.contains(other.id)
                && !is_applied(other.resource)
                && other.renames()
                && !matches!(other.resource.skip(), Some(Skip::Held(Hold::NeedsReplace { .. })))
        })
    }

    pub(super) fn wait(&self, on: Vec<Wait>, causes: impl IntoIterator<Item = Seq>) -> NewEvent {
        self.skip(Skip::Waiting { on }, causes)
    }

    /// `action`, unless the last attempt failed and nothing has happened since that could help.
    pub(super) fn unless_failed(&self, action: NewEvent) -> NewEvent {
        let waited =
            self.resource.attempt.skip.as_ref().filter(|(_, skip)| matches!(skip, Skip::Waiting { .. }));
        let action = action.because(waited.map(|(seq, _)| *seq)).because(self.resource.desired.resumed);
        let Some(failure) = &self.resource.attempt.failure else { return action };
        let dependency_changed = (self.graph.dependencies(self.id))
            .filter_map(|(other, _)| self.state.resources.get(other)?.ownership.last_write)
            .filter(|written| *written > failure.seq)
            .max();
        match failure.lifted_by.or(dependency_changed) {
            Some(lifted) => action.because([failure.seq, lifted]),
            None if failure.verb == Verb::Retire && self.resource.desired.withdrawal.is_none() => action,
            None if failure.is_retried() => self.skip(Skip::Retrying, [failure.seq]),
            None => self.skip(Skip::Held(Hold::Refused), [failure.seq]),
        }
    }
}
