//! Follows a field that is marked as sensitive to where others move it, and to where controllers copy it.

use serde_json::Value;
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_reference};
use wherefore_kinds::kubernetes::pod_templates;
use wherefore_model::token::{TOKEN_PREFIX, is_token};
use wherefore_model::{Document, FieldPath, ResourceId, Segment, ownership};

use super::found::{last_key, seal_texts};
use super::mask::{each_string, secrets_in, unseal};
use super::outline::is_data;
use crate::state::{Desired, State};
use crate::storage::Vault;

fn goes_by_position(path: &FieldPath) -> bool {
    path.0.iter().any(|segment| matches!(segment, Segment::Index(_)))
}

/// The marked paths. One that goes by position comes by name too, since anyone can insert an item before it.
pub fn marked_paths(vault: &dyn Vault, desired: &Desired) -> Vec<FieldPath> {
    let mut paths = desired.policy.sensitive.clone();
    if paths.iter().any(goes_by_position) {
        // A sealed item hides its name.
        let mut declared = desired.document.value();
        unseal(vault, &mut declared, &desired.document);
        let by_position = desired.policy.sensitive.iter().filter(|path| goes_by_position(path));
        paths.extend(by_position.flat_map(|path| path.find(&declared)).map(|(by_name, _)| by_name));
    }
    paths
}

/// Follows marked values to where they are not marked: an item with no name, such as an argument, may have moved,
/// and an undone rollout brings back a variable under its old name. `last` is what was last seen of the object.
pub fn mask_moved_texts(vault: &dyn Vault, desired: &Desired, last: Option<&Document>, object: &mut Value) {
    let last = last.filter(|last| last.text().contains(TOKEN_PREFIX));
    if desired.policy.sensitive.is_empty() && last.is_none() {
        return;
    }
    let documents = || [&desired.document].into_iter().chain(last);
    let mut secrets = Vec::from_iter(documents().flat_map(|document| secrets_in(vault, document)));
    secrets.retain(|secret| secret.as_str().is_some_and(|text| text.len() >= TELLTALE_LENGTH / 2));
    // What is also in the clear must stay comparable.
    for document in documents() {
        each_string(&mut document.value(), &mut |plain| secrets.retain(|secret| secret != plain));
    }
    for (_, member) in object.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
        each_string(member, &mut |value| {
            if secrets.contains(value) {
                *value = vault.token(value).into();
            }
        });
    }
}

/// Masks what a managed workload marks in its pod template, in an object that was made from that template. This
/// goes by place, so it also covers values that we never saw, such as one set by hand.
pub fn mask_template_copy(vault: &mut dyn Vault, state: &State, id: &ResourceId, object: &mut Value) {
    for origin in origins(vault, state, id, object) {
        let managed = state.managed(state.identify(&origin));
        let Some(desired) = managed.and_then(|resource| resource.desired.declared.as_ref()) else { continue };
        let marked = marked_paths(vault, desired);
        let paths =
            Vec::from_iter(marked.iter().flat_map(|path| pod_templates::paths_in_copy(&origin, path, id)));
        for path in &paths {
            let key = last_key(path);
            path.edit(object, &mut |value| {
                // To a list or map, webhooks add what differs for each pod.
                if value.is_string() {
                    seal_texts(vault, key, value);
                }
                mask_data(vault, key, value);
            });
        }
        if !paths.is_empty() {
            ownership::drop_unmatched(object);
        }
    }
}

fn origins(vault: &dyn Vault, state: &State, id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    let mut origins = pod_templates::origins(id, object);
    let is_named = origins.iter().any(|origin| state.managed(state.identify(origin)).is_some());
    if !is_named && let Some(like) = pod_templates::unnamed_origin(id, object) {
        let alike = state.in_namespace(&like, &id.namespace).filter(|(origin, resource)| {
            let marking =
                resource.desired.declared.as_ref().filter(|desired| !desired.policy.sensitive.is_empty());
            marking.is_some_and(|desired| {
                // A sealed container hides its name.
                let mut declared = desired.document.value();
                unseal(vault, &mut declared, &desired.document);
                pod_templates::has_containers_of((origin, &declared), (id, object))
            })
        });
        origins.extend(alike.map(|(origin, _)| origin.clone()));
    }
    origins
}

/// Names and references stay readable, as in other copies.
fn mask_data(vault: &dyn Vault, parent: &str, value: &mut Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let may_be_data = is_data(parent, key) && (has_free_keys(parent) || !is_reference(key));
                if may_be_data || member.is_object() || member.is_array() {
                    mask_data(vault, key, member);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_data(vault, "", item)),
        Value::String(_) if !is_token(value) => *value = vault.token(value).into(),
        _ => {}
    }
}
