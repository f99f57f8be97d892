//! Field changes as people are shown them.

use serde_json::Value;
use wherefore_core::secrets;
use wherefore_core::state::{Desired, Resource};
pub use wherefore_kinds::impact;
use wherefore_kinds::kubernetes::bookkeeping::is_bookkeeping;
use wherefore_kinds::kubernetes::leftovers;
use wherefore_kinds::stack;
use wherefore_model::diff::{FieldChange, diff};
use wherefore_model::ownership::{MANAGER, Managers};
use wherefore_model::request::Leftover;
use wherefore_model::{Action, Document, ResourceChange, ResourceId, Verb, object};

/// Nothing, unless both exist.
pub fn between(before: Option<&Document>, after: Option<&Document>) -> Vec<FieldChange> {
    let Some((before, after)) = before.zip(after) else { return Vec::new() };
    between_values(&before.value(), &after.value())
}

pub fn between_values(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = object::changes(before, after);
    changes.extend(in_stack_status(before, after));
    credited(changes, after)
}

fn in_stack_status(before: &Value, after: &Value) -> Vec<FieldChange> {
    let settings = stack::parts::settings_in_status(before).zip(stack::parts::settings_in_status(after));
    settings.map(|(before, after)| diff(&before, &after)).unwrap_or_default()
}

/// What a write to a stack does to each of its resources.
pub fn stack_resources(
    id: &ResourceId,
    action: &Action,
    before: Option<&Document>,
    after: Option<&Document>,
) -> Vec<ResourceChange> {
    if !stack::is_stack(id) || action.token.is_none() {
        return Vec::new();
    }
    let [before, after] = [before, after].map(|stack| stack.map(Document::value).unwrap_or_default());
    stack::changes::of_write(action, &before, &after)
}

/// Names the field manager of each new value. The server names none for a removal.
pub fn credited(mut changes: Vec<FieldChange>, after: &Value) -> Vec<FieldChange> {
    let managers = Managers::of(after);
    for change in &mut changes {
        if change.to.is_some() && !change.reordered {
            change.manager = managers.sole(&change.path).map(Into::into);
        }
        secrets::conceal(change);
    }
    changes
}

/// The answer to a write also shows what others did just before it, which is not our doing.
pub fn of_our_write(before: Option<&Document>, after: Option<&Document>) -> Vec<FieldChange> {
    let mut changes = between(before, after);
    changes.retain_mut(|change| change.manager.take().is_none_or(|manager| manager == MANAGER));
    // What controllers had noted on the old copy is still there. The new one has just not got it yet.
    let is_note = |change: &FieldChange| change.to.is_none() && is_bookkeeping(&change.path, false);
    let uid = |document: Option<&Document>| Some(object::uid(&document?.value()).to_owned());
    if changes.iter().any(is_note) && uid(before) != uid(after) {
        changes.retain(|change| !is_note(change));
    }
    changes
}

/// What a write that was just answered changed. `declared` is what the write before it served.
pub fn of_write(
    id: &ResourceId,
    verb: Verb,
    desired: Option<&Desired>,
    declared: Option<&Document>,
    [before, after]: [Option<&Document>; 2],
) -> Vec<FieldChange> {
    // A nodegroup's config says in a line what its template says in many, and a secret parameter
    // reads the same in a live stack whatever its value. Nor does a live stack show its template's URL.
    let manifest_says_more = |desired: &Desired| {
        let has_unseen_inputs = |manifest: Value| {
            stack::secret_parameters(&manifest).next().is_some()
                || manifest["spec"]["templateURL"].is_string()
        };
        (desired.lookups.is_some() || (stack::is_stack(id) && has_unseen_inputs(desired.document.value())))
            && declared.is_some_and(|last| *last != desired.document)
    };
    let wanted = desired.map(|desired| &desired.document);
    match verb {
        Verb::Retire | Verb::SetCondition | Verb::Delete => Vec::new(),
        _ if desired.is_some_and(manifest_says_more) => {
            let mut changes = between(declared, wanted);
            if let Some((before, after)) = before.zip(after).filter(|_| verb != Verb::Rename) {
                changes.extend(in_stack_status(&before.value(), &after.value()));
            }
            changes
        }
        Verb::Recreate => {
            let mut changes = between(declared.or(before), wanted);
            // What only somebody else's object has is mostly the server's defaults, which the new one gets too.
            changes.retain(|change| declared.is_some() || change.to.is_some());
            changes
        }
        _ => of_our_write(before, after),
    }
}

/// What the update that was just answered should have removed, and did not. `earlier` answered the write before.
pub fn leftovers(resource: &Resource, earlier: &Document) -> Vec<Leftover> {
    let Some((live, desired)) = resource.object().zip(resource.wanted()) else { return Vec::new() };
    leftovers::leftovers(&earlier.value(), &live.document.value(), &desired.policy.scope)
}
