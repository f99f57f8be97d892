//! The fold of the end of a pause, and of the annotation that asks for one.

use serde_json::Value;
use wherefore_model::{Seq, Skip, object};

use super::{Fold, condition, lift_failure};
use crate::state::{Resource, State};

/// What had failed or was contested gets a fresh start.
pub(super) fn resume(resource: &mut Resource, seq: Seq) {
    (resource.desired.resumed, resource.attempt.repairs) = (Some(seq), None);
    condition::end_fight(resource);
    lift_failure(resource, seq);
}

impl State {
    /// A pause of a set is recorded once, so its end is a cause only for the members that it has held up.
    pub(super) fn resume_members(&mut self, set: &str, seq: Seq) {
        let held = self.members_of(set).filter(|(_, member, _)| {
            member.skip() == Some(&Skip::Paused) || member.attempt.failure.is_some() || member.is_stuck()
        });
        for id in Vec::from_iter(held.map(|(id, ..)| id.clone())) {
            resume(self.resources.get_or_insert_with(&id, Resource::default), seq);
        }
    }
}

impl Fold<'_> {
    pub(super) fn follow_pause_annotation(&self, resource: &mut Resource, live: Option<&Value>) {
        let counts = resource.desired.declared.is_some() && !self.in_directory;
        if counts && live.and_then(object::pause_annotation).is_some() {
            resource.observed.paused.get_or_insert(self.event.seq);
        } else if resource.observed.paused.take().is_some() && resource.skip() == Some(&Skip::Paused) {
            resume(resource, self.event.seq);
        }
    }
}
