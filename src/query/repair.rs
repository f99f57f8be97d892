//! What a repair says of itself to those who have only kubectl. Others can read that, so it quotes no text.

use serde_json::Value;
use wherefore_core::state::{Resource, State};
use wherefore_model::diff::FieldChange;
use wherefore_model::object::PAUSED;
use wherefore_model::text::first_few;
use wherefore_model::{Action, ResourceId, Verb};

use crate::sync_status::drift;

/// `None` unless the action undoes what somebody else did.
pub fn repair_words(state: &State, id: &ResourceId, resource: &Resource, action: &Action) -> Option<String> {
    let set = &resource.wanted()?.declaration.set;
    if !resource.is_repaired_by(action) || (resource.observed.drift.is_empty() && !action.strict) {
        return None;
    }
    let put_back = |change: &FieldChange| match &change.from {
        Some(value @ (Value::Number(_) | Value::Bool(_))) => format!("{} (to {value})", change.path),
        _ => change.path.to_string(),
    };
    let done = match (action.verb, &Vec::from_iter(drift(resource).iter().map(put_back))[..]) {
        (Verb::Create, _) => "created it again".into(),
        (Verb::Update, []) if action.strict => "removed what others had added".into(),
        (Verb::Update, fields @ [_, ..]) => format!("put back {}", first_few(fields)),
        _ => return None,
    };
    let pause = match state.pauses_by_annotation(set) {
        false => format!("wherefore pause {} -m REASON", id.as_argument()),
        true => format!("kubectl annotate {} {PAUSED}=REASON", id.named(&action.name).as_argument()),
    };
    Some(format!("wherefore {done}, as it is declared. To keep a change, first pause the object: {pause}"))
}
