//! Whether a plan needs approval under the rule `destructive`. What cannot be told counts as destructive.

use wherefore_model::request::{ActionReport, CommandResult, Report};
use wherefore_model::review::HeldBack;
use wherefore_model::{ActionKind, Health, Reason, ResourceAction};

/// Why it does, if it does.
pub fn destruction(plan: &Report) -> Option<&'static str> {
    let summary = &plan.summary;
    let signs = [
        (!summary.deletions.is_empty(), "it deletes something"),
        (!summary.replacements.is_empty(), "it replaces something"),
        (!summary.machines.is_empty(), "it replaces machines"),
        (!summary.restarts.is_empty(), "it restarts pods"),
        (!plan.actions.iter().all(is_known_to_be_harmless), "its plan cannot show that it destroys nothing"),
    ];
    signs.into_iter().find_map(|(is_so, words)| is_so.then_some(words))
}

fn is_known_to_be_harmless(action: &ActionReport) -> bool {
    let is_new = action.health != Some(Health::Unknown)
        && action.premises.as_ref().is_some_and(|it| it.uid.is_none() && it.previously_declared.is_none());
    match (&action.held_back, action.result) {
        (Some(held_back), _) => only_edits(held_back),
        _ if is_new => true,
        (None, CommandResult::Done) => {
            // Where drift is only reported, or nothing is updated, an edit would be carried out later.
            let is_put_off = action.action == ActionKind::Skip
                && action.reason != Reason::InSync
                && action.premises.as_ref().is_some_and(|it| it.declared != it.previously_declared);
            !is_put_off
                && action.unchecked.is_empty()
                && action.stack_resources.iter().all(|change| change.action != ResourceAction::Unchecked)
        }
        (None, _) => false,
    }
}

fn only_edits(HeldBack { action, problem, stack_resources, impact, .. }: &HeldBack) -> bool {
    matches!(action, ActionKind::Create | ActionKind::Update)
        && problem.is_none()
        && impact.is_none()
        && stack_resources.iter().all(|it| matches!(it.action, ResourceAction::Add | ResourceAction::Modify))
}
