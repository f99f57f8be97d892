//! The report of a fight over the condition that a composer keeps on an object.

use wherefore_core::state::Resource;
use wherefore_model::{Reason, ResourceId, Seq};

use crate::SyncStatus;
use crate::describe::contested_condition_words;

impl SyncStatus {
    /// With the event since which repairs of the condition are slowed. `None` if they are not.
    pub fn of_contested_condition(id: &ResourceId, resource: &Resource) -> Option<(Seq, Self)> {
        let since = resource.desired.condition.as_ref()?.contested?;
        // Who writes a status is not recorded.
        let hint = Some(format!(
            "have that writer keep the conditions of others, or leave this object out with the composer's \
            spec.selector; to find the writer: kubectl get {} -o yaml --show-managed-fields",
            id.as_argument()
        ));
        let (drift, notes, stack_resources) = Default::default();
        let message = contested_condition_words();
        Some((since, Self { reason: Reason::Contested, message, hint, drift, notes, stack_resources }))
    }
}
