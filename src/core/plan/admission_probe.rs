//! Which objects are worth a dry run now and then: those that the server did not store as they were declared.

use serde_json::Value;
use wherefore_kinds::kubernetes::equivalence;
use wherefore_model::{ResourceId, Skip};

use super::intent::Intent;
use super::{DecisionContext, Planner};

impl Planner {
    /// What an update would send, if the object is at rest and its last write was rewritten.
    pub fn request_to_probe(&self, id: &ResourceId) -> Option<Value> {
        let context = self.context(id)?;
        let resource = context.resource;
        let is_at_rest = matches!(resource.skip(), Some(Skip::InSync | Skip::DriftReported))
            && self.state.pause_of(resource).is_none()
            && resource.observed.drift.is_empty()
            && resource.is_ours();
        let in_cluster = self.state.is_cluster(&id.target);
        // Only an apply replaces an object, so for such a one nothing could come of the answer.
        if !is_at_rest
            || !in_cluster
            || !context.left_to_others().is_empty()
            || context.renames()
            || (context.recreates() && !context.orphans())
        {
            return None;
        }
        let (intent, live) = (context.intent().ok()?, resource.object()?);
        context
            .is_rewritten(&intent, &context.baseline_of(&intent)?.answer.value())
            .then(|| context.desired.policy.scope.request(&context.as_named(&intent), &live.document.value()))
    }

    pub fn is_rewritten(&self, id: &ResourceId, answer: &Value) -> bool {
        self.context(id)
            .is_some_and(|context| context.intent().is_ok_and(|intent| context.is_rewritten(&intent, answer)))
    }
}

impl DecisionContext<'_> {
    fn as_named(&self, intent: &Intent) -> Value {
        let mut object = intent.document.value();
        object["metadata"]["name"] = self.name().into();
        object
    }

    fn is_rewritten(&self, intent: &Intent, answer: &Value) -> bool {
        let scope = &self.desired.policy.scope;
        equivalence::is_rewritten(&scope.select(&self.as_named(intent)), &scope.select(answer))
    }
}
