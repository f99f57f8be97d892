//! Whether a command can stop waiting for a resource.

use std::collections::BTreeSet;

use super::Engine;
use super::request::Ending;
use crate::compose::source;
use crate::model::health::Health;
use crate::model::{Persistence, ResourceId, Skip, Until, Wait};
use crate::projection::Failure;

/// Attempts after which a command reports a passing fault. A daemon goes on trying.
const ATTEMPTS_AWAITED: u32 = 4;

impl Engine {
    /// With `thorough`, done means healthy, or wholly gone.
    pub(super) fn ending(&self, id: &ResourceId, thorough: bool) -> Ending {
        if let Some(ending) = self.composed_ending(id) {
            return ending;
        }
        match self.state().managed(id).and_then(|resource| resource.skip()) {
            Some(Skip::Waiting { on }) if self.is_decided(id) && self.is_blocked(on) => Ending::Held,
            _ => self.own_ending(id, thorough),
        }
    }

    /// How it stands with a composer, unless all is well there.
    pub(super) fn composed_ending(&self, id: &ResourceId) -> Option<Ending> {
        let resource = self.state().resources.get(id)?;
        // A release that cannot be offered is shown by `status`, but fails no command.
        if resource.problem.is_some() && !source::is(id, source::RELEASE) {
            return Some(Ending::Failed);
        }
        let condition = resource
            .condition
            .as_ref()
            .filter(|condition| !condition.is_met && self.acts_on(&condition.by))?;
        let is_paused = |id| self.state().resources.get(id).is_some_and(|resource| resource.paused.is_some());
        (!is_paused(id) && !is_paused(&condition.by)).then(|| self.after_failure(condition.failure.as_ref()))
    }

    fn after_failure(&self, failure: Option<&Failure>) -> Ending {
        let has_given_up = |failure: &Failure| {
            let tried_enough =
                failure.fault.persistence == Persistence::Passing && failure.attempts >= ATTEMPTS_AWAITED;
            failure.lifted_by.is_none() && (tried_enough || !failure.is_retried() || self.is_preview())
        };
        if failure.is_some_and(has_given_up) { Ending::Failed } else { Ending::Unfinished }
    }

    pub(super) fn is_decided(&self, id: &ResourceId) -> bool {
        !self.dispatch.is_busy(id)
            && !self.surveys.is_running(id)
            && self.planner.inputs(id).iter().all(|input| self.tracking.is_current(input))
    }

    fn own_ending(&self, id: &ResourceId, thorough: bool) -> Ending {
        let Some(resource) = self.state().managed(id) else { return Ending::Done };
        let Some(skip) = resource.skip().filter(|_| self.is_decided(id)) else { return Ending::Unfinished };
        let health = resource.health();
        match skip {
            Skip::Completed if thorough && health != Health::Healthy => Ending::Held,
            Skip::InSync if resource.failure.is_some() => self.after_failure(resource.failure.as_deref()),
            Skip::InSync | Skip::CreateOnly if thorough => match health {
                Health::Healthy => Ending::Done,
                Health::Failed(_) => Ending::Failed,
                _ => Ending::Unfinished,
            },
            Skip::InSync | Skip::CreateOnly | Skip::Completed | Skip::DriftReported | Skip::Paused => {
                Ending::Done
            }
            Skip::Gone | Skip::NotOurs | Skip::Yielding { .. } => Ending::Done,
            Skip::Waiting { .. } | Skip::MaybeInUse | Skip::Busy => Ending::Unfinished,
            Skip::BeingDeleted
                if resource.withdrawal.is_some() && !thorough && health == Health::Terminating =>
            {
                Ending::Done
            }
            Skip::BeingDeleted if resource.withdrawal.is_some() || resource.deletion_accepted.is_some() => {
                Ending::Unfinished
            }
            Skip::Retrying => self.after_failure(resource.failure.as_deref()),
            Skip::Unreadable | Skip::Held(crate::model::Hold::Refused) => Ending::Failed,
            Skip::BeingDeleted | Skip::Contested | Skip::Held(_) => Ending::Held,
        }
    }

    /// Whether the wait leads to something that will not end without a person.
    fn is_blocked(&self, waits: &[Wait]) -> bool {
        let (mut open, mut seen) = (Vec::from_iter(waits), BTreeSet::new());
        while let Some(Wait { resource: id, until }) = open.pop() {
            let Some(resource) = self.state().resources.get(id).filter(|_| seen.insert(id)) else { continue };
            let only_health_is_missing = matches!(until, Until::Healthy | Until::Established)
                && resource.object().is_some()
                && resource.wanted().is_none_or(|desired| desired.unapplied.is_empty());
            let blocked = match (resource.skip(), self.own_ending(id, false)) {
                _ if resource.desired.is_none() => {
                    let was_ours = resource.health() == Health::Missing && resource.last_write.is_some();
                    was_ours
                        || resource.unreadable.is_some()
                        || matches!(resource.health(), Health::Failed(_))
                }
                _ if !self.acts_on(id) => {
                    !only_health_is_missing || matches!(resource.health(), Health::Failed(_))
                }
                (Some(Skip::Waiting { on }), _) => {
                    open.extend(on.iter().filter(|_| self.is_decided(id)));
                    false
                }
                (Some(Skip::BeingDeleted), Ending::Done) | (_, Ending::Unfinished) => false,
                (Some(Skip::InSync | Skip::CreateOnly), Ending::Done) if *until != Until::Repointed => {
                    matches!(resource.health(), Health::Failed(_))
                }
                (_, Ending::Done) => !only_health_is_missing,
                (_, Ending::Failed | Ending::Held) => true,
            };
            if blocked {
                return true;
            }
        }
        false
    }
}
