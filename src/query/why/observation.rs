//! Words for what was seen. They name a field manager where the server did, and never call a change drift.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wherefore_kinds::cluster_api::marks::{DELETE_FOR_MOVE, is_marked_for_move};
use wherefore_kinds::stack::parts::our_latest_token;
use wherefore_model::diff::diff;
use wherefore_model::{Event, OUR_GROUP, ResourceId, Result, object, ownership};

use super::Explanation;
use crate::versions::is_first_observation;
use crate::{View, gap_words};

/// Fills in the summary and notes of a step that has its changes.
pub fn describe(view: View, event: &Event, id: &ResourceId, step: &mut Explanation) -> Result<()> {
    let previous = view.history.previous(event)?;
    let [before, after] =
        [previous.as_ref(), Some(event)].map(|event| Some(event?.document.as_ref()?.value()));
    let causes: Vec<_> = event.causes.iter().map(|seq| view.history.event(*seq)).collect::<Result<_>>()?;
    let asked_for = causes.iter().any(|cause| cause.resource == event.resource);
    let by_whom = if asked_for { "" } else { "; by whom is unknown" };
    let is_managed = view.state.managed(id).is_some();
    let managers: BTreeSet<_> = step.changes.iter().filter_map(|change| change.manager.clone()).collect();
    step.summary = match (&before, &after) {
        (None, None) => format!("{id} was found not to exist"),
        (Some(before), None) if is_marked_for_move(before) => {
            step.notes.push(format!("it had the annotation {DELETE_FOR_MOVE}"));
            format!("{id} was deleted, after `clusterctl move` had marked it as moved")
        }
        (Some(_), None) => format!("{id} was deleted{by_whom}"),
        (None, Some(_)) if is_first_observation(event) => {
            format!("{id} was found; its earlier history is unknown")
        }
        (None, Some(after)) => {
            step.notes.extend(writers(after));
            format!("{id} appeared")
        }
        (Some(before), Some(after)) if object::uid(before) != object::uid(after) => {
            format!("{id} was deleted and created anew{by_whom}")
        }
        (Some(before), Some(after)) if object::is_terminating(after) && !object::is_terminating(before) => {
            format!("{id} was marked for deletion{by_whom}")
        }
        _ if step.changes.is_empty() && event.is_redacted => format!("{id} was seen to change"),
        (Some(before), Some(after)) if step.changes.is_empty() => {
            step.changes = diff(&json!({"status": before["status"]}), &json!({"status": after["status"]}));
            format!(
                "the {} of {id} changed",
                if step.changes.is_empty() { "field ownership" } else { "status" }
            )
        }
        (Some(before), Some(after))
            if our_latest_token(after).is_some_and(|token| Some(token) != our_latest_token(before)) =>
        {
            format!("{id} was changed by a request of wherefore's, from this state folder or another")
        }
        _ if managers.is_empty() && is_managed => format!("{id} was changed outside wherefore{by_whom}"),
        _ if managers.is_empty() => format!("{id} was changed{by_whom}"),
        _ => format!("{id} was changed by field manager {}", Vec::from_iter(managers).join(", ")),
    };
    step.notes.extend(gap_words(event));
    let owners = causes.iter().filter_map(|cause| cause.resource.as_ref()).filter(|other| *other != id);
    step.notes.extend(owners.map(|owner| format!("it is owned by {owner}")));
    let tool = after.or(before).and_then(|object| wherefore_kinds::managing_tool(&object, &Value::Null));
    // A look-up is no object, and nothing manages it.
    if !is_managed && id.group != OUR_GROUP {
        step.notes.extend(tool.map(|tool| format!("it is managed by {tool}")));
    }
    Ok(())
}

fn writers(object: &Value) -> Option<String> {
    let managers: BTreeSet<_> =
        ownership::entries(object).iter().filter_map(|entry| entry["manager"].as_str()).collect();
    (!managers.is_empty())
        .then(|| format!("written by field manager {}", Vec::from_iter(managers).join(", ")))
}
