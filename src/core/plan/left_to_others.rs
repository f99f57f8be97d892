//! The declared fields that a controller is meant to own: an autoscaled workload's replicas, placeholders, and those
//! that Cluster API's contracts name.

use serde_json::Value;
use wherefore_kinds::cluster_api::controller_fields::ControllerFields;
use wherefore_kinds::kubernetes::autoscaling::{replicas, replicas_path};
use wherefore_kinds::kubernetes::placeholders::placeholders;
use wherefore_model::FieldPath;

use super::DecisionContext;

impl DecisionContext<'_> {
    /// Not those that a person has just edited, which are sent once.
    pub(super) fn left_to_others(&self) -> Vec<FieldPath> {
        if self.state.is_directory(&self.id.target) {
            return Vec::new();
        }
        let (declared, written) = (self.desired.document.value(), self.written());
        let mut paths = placeholders(&declared);
        paths.retain(|path| {
            let before = written.as_ref().and_then(|written| path.get(written));
            before.is_none() || before == path.get(&declared)
        });
        if self.resource.autoscaler().is_some() && !self.is_number_edited(&declared, written.as_ref()) {
            paths.push(replicas_path());
        }
        let by_contract = ControllerFields { declared: &declared, written: written.as_ref() };
        paths.extend(by_contract.left_to_others());
        if self.is_strict() {
            paths.extend(by_contract.undeclared());
        }
        paths
    }

    /// For the controller's fields that can't simply be left out of a request.
    pub(super) fn follow_controllers(&self, request: &mut Value, live: &Value) {
        if wherefore_kinds::is_cluster_api(&self.id.group) && !self.state.is_directory(&self.id.target) {
            let (declared, written) = (self.desired.document.value(), self.written());
            ControllerFields { declared: &declared, written: written.as_ref() }
                .follow_live(self.id, request, live);
        }
    }

    /// Whether a write would change the number of replicas, though nobody has written a new one.
    pub(super) fn may_undo_scaling(&self) -> bool {
        let Some(live) =
            self.resource.object().filter(|live| live.document.text().contains(r#""replicas":"#))
        else {
            return false;
        };
        let scope = &self.desired.policy.scope;
        let Some(has) = replicas(&scope.select(&live.document.value())) else { return false };
        let (declared, written) = (self.desired.document.value(), self.written());
        match replicas(&declared) {
            Some(number) => number != has && !self.is_number_edited(&declared, written.as_ref()),
            // Once a dropped number has gone, we have no hold on the field but by strictness.
            None => {
                has != 1
                    && (self.is_strict()
                        || written.as_ref().is_none_or(|written| replicas(written).is_some()))
            }
        }
    }

    /// A rollback brings back a number that nobody has looked at.
    fn is_number_edited(&self, declared: &Value, written: Option<&Value>) -> bool {
        !self.desired.declaration.restored
            && replicas(declared).is_some()
            && written.is_some_and(|written| replicas(written) != replicas(declared))
    }

    fn written(&self) -> Option<Value> {
        self.resource.ownership.baseline.as_ref().map(|baseline| baseline.declared.value())
    }
}
