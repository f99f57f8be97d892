//! A refused write is not sent again until something changes. A completed deletion can be that something.

use std::collections::BTreeSet;

use wherefore_kinds::kubernetes::conflicts::{may_cause, may_pass};
use wherefore_model::{
    Action, Document, Event, EventKind, Hold, NewEvent, Outcome, ResourceId, Seq, Skip, Verb,
};

use super::Planner;
use crate::state::State;

#[derive(Clone, Default)]
pub(super) struct Refusals {
    /// The resources whose last write failed.
    failed: BTreeSet<ResourceId>,
    retries: Vec<NewEvent>,
}

impl Refusals {
    pub fn of(state: &State) -> Self {
        let failed = state.all_managed().filter(|(_, resource, _)| resource.attempt.failure.is_some());
        Self { failed: failed.map(|(id, ..)| id.clone()).collect(), retries: Vec::new() }
    }

    pub fn follow(&mut self, state: &State, event: &Event) {
        let Some(id) = &event.resource else { return };
        match event.kind {
            EventKind::Finished(Outcome::Failed(_)) => drop(self.failed.insert(id.clone())),
            EventKind::Finished(Outcome::Applied)
            | EventKind::Forgotten
            | EventKind::Skipped(Skip::NotOurs) => drop(self.failed.remove(id)),
            EventKind::Skipped(Skip::Gone) => {
                self.failed.remove(id);
                let retry = |refused| {
                    NewEvent::about(refused, EventKind::RetryAfterDeletion { of: id.clone() })
                        .because([event.seq])
                };
                let retries = Vec::from_iter(self.caused_by(state, id).map(retry));
                for retry in retries {
                    if self.retries.iter().all(|earlier| earlier.resource != retry.resource) {
                        self.retries.push(retry);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn take_retries(&mut self) -> Vec<NewEvent> {
        std::mem::take(&mut self.retries)
    }

    pub fn caused_by<'a>(
        &'a self,
        state: &'a State,
        other: &'a ResourceId,
    ) -> impl Iterator<Item = &'a ResourceId> {
        self.failed.iter().filter_map(move |id| {
            let resource = state.managed(id).filter(|resource| resource.wanted().is_some())?;
            let failure =
                resource.attempt.failure.as_deref().filter(|failure| failure.lifted_by.is_none())?;
            may_cause(other, id, &failure.fault.message).then_some(id)
        })
    }
}

impl Planner {
    /// The failure, if the write was refused for a reason that may lie outside its manifest.
    pub fn passing_refusal(&self, id: &ResourceId) -> Option<Seq> {
        let resource = self.state.managed(id).filter(|_| self.state.is_cluster(&id.target))?;
        let failure = resource.attempt.failure.as_ref().filter(|failure| failure.fault.code.is_some())?;
        let is_held =
            resource.skip() == Some(&Skip::Held(Hold::Refused)) && self.state.pause_of(resource).is_none();
        let was_accepted_before = !self.context(id)?.is_edited();
        (is_held && (was_accepted_before || may_pass(&failure.fault.message))).then_some(failure.seq)
    }

    /// The write that it would be tried with, and its request if that is not the declared document.
    pub fn refused_write(&self, id: &ResourceId) -> Option<(Action, Option<Document>)> {
        let context = self.context(id)?;
        let proposed = match context.resource.desired.withdrawal {
            Some(withdrawal) => context.remove(withdrawal)?,
            None => context.converge()?,
        };
        let EventKind::Decided(action) = proposed.kind else { return None };
        (!matches!(action.verb, Verb::Follow | Verb::Claim)).then_some((action, proposed.document))
    }
}
