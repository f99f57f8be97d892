//! Whether a plan needs approval under the rule `destructive`. What cannot be told counts as destructive.

use wherefore_kinds::kubernetes::autoscaling::replicas_path;
use wherefore_model::diff::FieldChange;
use wherefore_model::request::{ActionReport, CommandResult, Report};
use wherefore_model::review::HeldBack;
use wherefore_model::{ActionKind, FieldPath, Health, Reason, ResourceAction};

/// Why it does, if it does.
pub fn destruction(plan: &Report) -> Option<&'static str> {
    let summary = &plan.summary;
    let changes = || {
        plan.actions.iter().flat_map(|action| {
            let written = action.changes.iter().filter(|_| action.action != ActionKind::Skip);
            written.chain(action.held_back.iter().flat_map(|held_back| &held_back.changes))
        })
    };
    let signs = [
        (!summary.deletions.is_empty(), "it deletes something"),
        (!summary.replacements.is_empty(), "it replaces something"),
        (!summary.machines.is_empty(), "it replaces machines"),
        (!summary.restarts.is_empty(), "it restarts pods"),
        (changes().any(scales_to_zero), "it scales something to zero"),
        (changes().any(gives_owner), "it gives something an owner, with which it would be deleted"),
        (!plan.actions.iter().all(is_known_to_be_harmless), "its plan cannot show that it destroys nothing"),
    ];
    signs.into_iter().find_map(|(is_so, words)| is_so.then_some(words))
}

fn scales_to_zero(FieldChange { path, from, to, .. }: &FieldChange) -> bool {
    from.is_some() && to.as_ref().is_some_and(|to| *to == 0) && *path == replicas_path()
}

fn gives_owner(change: &FieldChange) -> bool {
    change.to.is_some() && change.path.0.starts_with(&FieldPath::literal("metadata.ownerReferences").0)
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
