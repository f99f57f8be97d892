//! What in a change calls for a second look.

use wherefore_kinds::is_crd;
use wherefore_model::request::{ActionReport, CommandResult};
use wherefore_model::review::{Impact, Summary, SummaryItem};
use wherefore_model::text::first_few;
use wherefore_model::{ActionKind, Reason, ResourceAction};

use super::schemas::lost_fields;

/// What has failed, or is held with no write, does nothing and so is left out.
pub fn summary(actions: &[ActionReport]) -> Summary {
    let mut summary = Summary::default();
    for action in actions {
        let item = |detail: Option<String>| SummaryItem { resource: action.resource.clone(), detail };
        let items =
            |details: &[String]| Vec::from_iter(details.iter().map(|detail| item(Some(detail.clone()))));
        summary.unchecked.extend(items(&action.unchecked));
        let is_refused = action.result == CommandResult::Failed
            && matches!(action.reason, Reason::Failed | Reason::Retrying);
        if action.action == ActionKind::Skip || is_refused {
            continue;
        }
        let Impact { losses, machines, restarts } = &action.impact_parts;
        let losses = Some(losses.join("; ")).filter(|losses| !losses.is_empty());
        match action.action {
            ActionKind::Delete if action.reason == Reason::Superseded => {
                summary.deletions.push(item(Some(action.message.clone())))
            }
            ActionKind::Delete => summary.deletions.push(item(losses)),
            _ => summary.deletions.extend(losses.map(|losses| item(Some(losses)))),
        }
        let lost = if is_crd(&action.id) { lost_fields(&action.changes) } else { Vec::new() };
        let overwritten = Vec::from_iter(action.overwritten.iter().map(|change| change.path.to_string()));
        if !lost.is_empty() {
            summary.deletions.push(item(Some(format!("its objects lose the fields {}", first_few(&lost)))));
        }
        summary.overwritten.extend((!overwritten.is_empty()).then(|| item(Some(first_few(&overwritten)))));
        match (action.action, &action.name) {
            (ActionKind::Recreate, _) => {
                summary.replacements.push(item(Some("deleted and created anew".into())))
            }
            (ActionKind::Rename, name) => summary
                .replacements
                .push(item(Some(format!("by {}", name.as_ref().unwrap_or(&action.id.name))))),
            _ => {}
        }
        summary
            .restarts
            .extend(restarts.clone().map(|words| item(Some(words).filter(|it| it != Impact::RESTARTS_PODS))));
        summary.machines.extend(machines.clone().map(|words| item(Some(words))));
        summary.rights.extend((!action.rights.is_empty()).then(|| item(Some(action.rights.join("; ")))));
        for change in &action.stack_resources {
            let section = match change.action {
                // The stack's own line stands for all that goes with it.
                ResourceAction::Remove if action.action == ActionKind::Delete || change.retained => continue,
                ResourceAction::Remove => &mut summary.deletions,
                ResourceAction::Replace | ResourceAction::MayReplace => &mut summary.replacements,
                ResourceAction::Unchecked => &mut summary.unchecked,
                ResourceAction::Add | ResourceAction::Modify | ResourceAction::LeftBehind => continue,
            };
            section.push(item(Some(change.to_string())));
        }
    }
    summary
}
