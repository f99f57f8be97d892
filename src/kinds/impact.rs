//! What a change to an object sets off beyond it.

use serde_json::Value;
use wherefore_model::diff::FieldChange;
use wherefore_model::review::Impact;
use wherefore_model::{Action, Document, ResourceId, Verb};

use crate::cluster_api::rollout;
use crate::eksctl::nodegroup;
use crate::loss::{self, Update};
use crate::stack;

/// What these changes set off beyond the object itself. Without an action, they are somebody else's update.
pub fn impact(
    id: &ResourceId,
    action: Option<&Action>,
    changes: &[FieldChange],
    before: Option<&Document>,
    after: Option<&Document>,
) -> Impact {
    let verb = action.map_or(Verb::Update, |action| action.verb);
    if matches!(verb, Verb::Delete | Verb::Recreate)
        && action.is_some_and(|action| !action.orphan)
        && let Some(lost) = loss::by_deletion(id, before)
    {
        return Impact { losses: vec![format!("this also deletes {lost}")], ..Impact::default() };
    }
    let may_lose = matches!(verb, Verb::Update | Verb::Adopt) && loss::can_lose_by_update(id);
    let updated = if may_lose { before.zip(after) } else { None };
    let losses = updated.into_iter().flat_map(|(before, after)| {
        let update =
            Update { live: &before.value(), wanted: &after.value(), written: None, is_removed: &|_| true };
        loss::by_update(id, &update).into_iter().map(|loss| format!("this deletes {}", loss.what))
    });
    let machines = before.zip(after).and_then(|both| rollout::impact(id, action, changes, both.into()));
    let (losses, restarts) = (losses.collect(), restarts(id, action, changes, before, after));
    match stack::is_stack(id) {
        true => Impact { losses, machines: restarts, restarts: None },
        false => Impact { losses, machines, restarts },
    }
}

/// The nodes and pods that are replaced.
fn restarts(
    id: &ResourceId,
    action: Option<&Action>,
    changes: &[FieldChange],
    before: Option<&Document>,
    after: Option<&Document>,
) -> Option<String> {
    let verb = action.map_or(Verb::Update, |action| action.verb);
    let touches = |prefixes: &[&str]| {
        changes.iter().any(|change| prefixes.iter().any(|prefix| change.path.to_string().starts_with(prefix)))
    };
    let on_delete = || {
        let suspect = after.filter(|after| after.text().contains("OnDelete"));
        suspect.is_some_and(|after| after.value()["spec"]["updateStrategy"]["type"] == "OnDelete")
    };
    let rolls_nodes = || {
        let specs = before
            .zip(after)
            .map(|(before, after)| [before, after].map(|stack| stack.value()["spec"].take()));
        let is_nodegroup = |spec: &Value| spec["template"]["Resources"]["ManagedNodeGroup"].is_object();
        specs.is_some_and(|[before, after]| is_nodegroup(&before) && nodegroup::rolls_nodes(&before, &after))
    };
    let impact = match (id.group.as_str(), id.kind.as_str()) {
        _ if action.is_some_and(|action| action.orphan) => match touches(&["spec.template."]) {
            true => "existing claims are kept and not resized; the new template restarts its pods",
            false => {
                "its pods and claims are kept; existing claims are not resized; pods restart if others have changed the template"
            }
        },
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet")
            if touches(&["spec.template."]) || verb == Verb::Recreate =>
        {
            Impact::RESTARTS_PODS
        }
        _ if stack::is_stack(id) && verb == Verb::Rename => {
            return Some(successor_words(action?, &after?.value()));
        }
        _ if stack::is_stack(id) && rolls_nodes() => "its nodes will roll: this replaces them",
        ("batch", "Job") if matches!(verb, Verb::Recreate | Verb::Rename) => "this runs the job again",
        _ => return None,
    };
    Some(if verb != Verb::Recreate && on_delete() {
        format!("{impact}, as each is deleted by hand")
    } else {
        impact.into()
    })
}

fn successor_words(action: &Action, successor: &Value) -> String {
    let group = &successor["spec"]["template"]["Resources"]["ManagedNodeGroup"]["Properties"];
    let start = match action.uid {
        Some(_) => "the earlier group is still whole, and is kept".into(),
        None => format!("the new group starts with {}", group["ScalingConfig"]["DesiredSize"]),
    };
    format!(
        "its nodes will roll: {start}; the labels eks.amazonaws.com/nodegroup and {} become {}, so pods that select \
         the old name cannot move",
        nodegroup::NAME_TAG,
        group["NodegroupName"].as_str().unwrap_or_default()
    )
}
