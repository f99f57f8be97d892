//! The rules for objects, in a cluster or a folder. A write to one is answered at once.

use wherefore_model::{Action, Digest, Hold, NewEvent, Seq, Skip, Verb};

use super::DecisionContext;
use super::converge::{PlannedWrite, Proposal};
use super::intent::Intent;
use super::rules::Rules;
use crate::state::{LiveObject, Superseded};

pub(super) struct ObjectRules;

impl Rules for ObjectRules {
    fn resume(&self, _: &DecisionContext) -> Option<NewEvent> {
        None
    }

    fn served_intent(&self, _: &DecisionContext, _: &[Seq]) -> Option<Digest> {
        None
    }

    fn create(&self, context: &DecisionContext) -> Result<PlannedWrite, Hold> {
        Ok(PlannedWrite::new(Verb::Create, context.name()))
    }

    fn before_comparing(&self, _: &DecisionContext, _: &Intent, _: &LiveObject) -> Option<Proposal> {
        None
    }

    fn change(&self, context: &DecisionContext, intent: &Intent, live: &LiveObject) -> Proposal {
        context.update_or_replace(intent, live)
    }

    fn prepare(&self, _: &DecisionContext, proposed: NewEvent) -> NewEvent {
        proposed
    }

    fn withhold(&self, _: &DecisionContext, _: &Action) -> Option<Skip> {
        None
    }

    fn copy_to_retire<'a>(&self, context: &DecisionContext<'a>) -> Option<(&'a Superseded, Option<Seq>)> {
        if context.resource.attempt.failure.as_ref().is_some_and(|failure| failure.lifted_by.is_none()) {
            return None;
        }
        let rename = &context.resource.rename;
        let (reference_scan, unused) = rename.unused.as_ref()?;
        let copy = rename.superseded.iter().find(|copy| unused.contains(&copy.name))?;
        Some((copy, Some(*reference_scan)))
    }

    fn loses_by_recreating(&self) -> bool {
        true
    }

    fn complete(&self, context: &DecisionContext, action: &mut Action) {
        action.users = context.users_reached_by(action).map(Box::new);
    }
}
