//! Whether a dry run has failed for want of something that the same plan would have made by then.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use wherefore_core::plan::{Link, Planner, is_schema_error, misfit};
use wherefore_core::state::State;
use wherefore_model::provider::WriteResult;
use wherefore_model::{FailureReason, Outcome, ProviderError, ResourceId, Retry};

#[derive(Default)]
pub struct ChangedDependencies {
    pub(super) created: HashSet<ResourceId>,
    /// The CRDs that are new, or have another spec, as they would be.
    definitions: HashMap<ResourceId, Value>,
}

pub enum Verdict {
    /// The target would answer the same after the plan's earlier writes.
    Stands,
    Fails(ProviderError),
    /// With the reason.
    Unchecked(String),
}

impl ChangedDependencies {
    /// To be called before the result is recorded.
    pub fn note(&mut self, state: &State, id: &ResourceId, result: &WriteResult) {
        let (Some(resource), Outcome::Applied, Some(after)) =
            (state.managed(id), &result.outcome, &result.object)
        else {
            return;
        };
        if resource.object().is_none() {
            self.created.insert(id.clone());
        }
        if resource.wanted().is_some_and(|desired| desired.defines.is_some())
            && resource.object().is_none_or(|live| live.document.value()["spec"] != after["spec"])
        {
            self.definitions.insert(id.clone(), after.clone());
        }
    }

    pub fn judge(
        &self,
        planner: &Planner,
        id: &ResourceId,
        outcome: &Outcome,
        request: impl Fn() -> Option<Value>,
    ) -> Verdict {
        let changed =
            Vec::from_iter(planner.graph().dependencies(id).filter(|(other, _)| planner.is_assumed(other)));
        let linked = |wanted| changed.iter().find(|(_, link)| *link == wanted).map(|(other, _)| *other);
        let definition = linked(Link::Definition).and_then(|crd| self.definitions.get(crd));
        if let Some(problem) = definition.and_then(|crd| misfit(crd, &request()?)) {
            return Verdict::Fails(ProviderError::because(FailureReason::Invalid, problem));
        }
        let Outcome::Failed(error) = outcome else { return Verdict::Stands };
        if changed.is_empty() || !error.is_explained() || request().is_none() {
            return Verdict::Stands;
        }
        let message = &error.message;
        // What the user may do does not depend on what exists.
        let is_denied = message.contains("is forbidden: User ");
        let lacks_something =
            (error.is_forbidden() && !is_denied) || error.is_not_found() || error.retry == Retry::Limited;
        let is_blamed = |(other, link): &&(&ResourceId, Link)| match link {
            _ if planner.state().is_aws(&id.target) => true,
            Link::Namespace => message.contains("PodSecurity"),
            Link::Definition => false,
            // The server names no role when it finds that a binding would grant too much.
            _ => message.contains(&other.name) || message.contains("attempting to grant RBAC"),
        };
        Verdict::Unchecked(match definition {
            Some(_) if error.reason == Some(FailureReason::NotServed) => {
                "its CRD is part of this plan, so only the names and types of its fields were checked".into()
            }
            Some(_) if is_schema_error(error) => {
                format!("its CRD changes in this plan; by the old one: {message}")
            }
            _ if is_schema_error(error) || error.reason == Some(FailureReason::NotServed) => {
                return Verdict::Stands;
            }
            _ if linked(Link::Namespace).is_some_and(|namespace| self.created.contains(namespace)) => {
                "its namespace is yet to be made, and it could not be tried in another".into()
            }
            _ => match changed.iter().find(is_blamed).filter(|_| lacks_something) {
                Some((other, _)) => format!("it needs {other} as this plan leaves it; until then: {message}"),
                None => return Verdict::Stands,
            },
        })
    }
}
