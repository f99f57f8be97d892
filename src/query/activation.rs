//! What the plan for activating a copy would undo or repeat. The copy knows nothing of what happened after it was made.

use wherefore_core::state::State;
use wherefore_kinds::runs_to_completion;
use wherefore_model::request::{ActionReport, ActivationRisks};
use wherefore_model::{ActionKind, Reason};

pub fn risks(state: &State, plan: &[ActionReport]) -> ActivationRisks {
    let mut risks = ActivationRisks::default();
    for action in plan {
        let Some(resource) = state.managed(&action.id) else { continue };
        let creates = matches!(action.action, ActionKind::Create | ActionKind::Recreate | ActionKind::Rename)
            && !action.takes_over_copy;
        let alters = creates
            || action.action == ActionKind::Delete
            || !(action.changes.is_empty() || action.takes_over_copy);
        if creates
            && resource.wanted().is_some_and(|desired| runs_to_completion(&action.id, &desired.document))
        {
            risks.runs_again.push(action.id.clone());
        } else if (action.reason == Reason::Drift || action.has_drifted) && alters {
            risks.takes_back.push(action.id.clone());
        }
    }
    risks
}
