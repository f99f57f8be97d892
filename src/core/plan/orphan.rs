//! Recreating an object around what it owns, which the new one takes over.

use serde_json::Value;
use wherefore_kinds::kubernetes::stateful_sets;
use wherefore_model::Hold;
use wherefore_model::policy::OnChange;

use super::DecisionContext;
use super::intent::Intent;
use crate::state::LiveObject;

impl DecisionContext<'_> {
    pub(super) fn orphans(&self) -> bool {
        self.desired.policy.on_change == Some(OnChange::OrphanAndRecreate)
    }

    /// The part of an object in which a change calls for a replacement.
    pub(super) fn fixed_part(&self, whole: &Value) -> Value {
        let mut part = self.desired.policy.scope.select(whole);
        self.left_to_others().iter().for_each(|path| path.remove(&mut part));
        wherefore_kinds::drop_implied_defaults(self.id, &mut part);
        if self.orphans() {
            stateful_sets::remove_changeable(&mut part);
        }
        part
    }

    /// Why the new object would not keep what the old one owns.
    pub(super) fn threat_to_orphans(&self, intent: &Intent, live: &LiveObject) -> Option<Hold> {
        let (wanted, live) = self.orphans().then(|| (intent.document.value(), live.document.value()))?;
        let written = self.resource.ownership.baseline.as_ref().map(|baseline| baseline.declared.value());
        stateful_sets::threat_to_pods(&wanted, &live, written.as_ref(), &self.desired.policy.scope)
    }
}
