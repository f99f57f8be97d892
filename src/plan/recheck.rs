//! Which objects are worth a dry run now and then: those that the server did not store as they were declared.

use serde_json::Value;

use super::intent::Intent;
use super::{Case, Planner, equivalence};
use crate::model::{Location, ResourceId, Skip};

impl Planner {
    /// What an update would send, if the object is at rest and its last write was rewritten.
    pub fn request_to_recheck(&self, id: &ResourceId) -> Option<Value> {
        let case = self.case(id)?;
        let resource = case.resource;
        let is_at_rest = matches!(resource.skip(), Some(Skip::InSync | Skip::DriftReported))
            && resource.paused.is_none()
            && resource.drift.is_empty()
            && resource.is_ours();
        let in_cluster = matches!(self.state.targets.get(&id.target), Some(Location::Kubernetes { .. }));
        // Only an apply replaces an object, so for such a one nothing could come of the answer.
        if !is_at_rest || !in_cluster || case.renames() || (case.recreates() && !case.orphans()) {
            return None;
        }
        let (intent, live) = (case.intent().ok()?, resource.object()?);
        case.is_rewritten(&intent, &case.baseline_of(&intent)?.answer.value())
            .then(|| case.desired.policy.scope.request(&case.as_named(&intent), &live.document.value()))
    }

    pub fn is_rewritten(&self, id: &ResourceId, answer: &Value) -> bool {
        self.case(id).is_some_and(|case| case.intent().is_ok_and(|intent| case.is_rewritten(&intent, answer)))
    }
}

impl Case<'_> {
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
