//! Reading live objects: what is recorded of them, and which differences count.

use serde_json::Value;

use super::diff::{FieldChange, diff};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The annotation with the id of the history that last wrote the object.
pub const HISTORY: &str = "wherefore.dev/history";

/// The annotation by which somebody pauses a live object. Its value is their reason.
pub const PAUSED: &str = "wherefore.dev/paused";

/// Annotations in which deployment tools keep a copy of the whole manifest, secrets included.
pub const COPIES: [&str; 3] = [LAST_APPLIED, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"];

/// Metadata that the server keeps, and that no manifest can set.
const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// Stands in for the uid of a file, which has none.
const NO_UID: &str = "-";

/// A pointer is keys as they are, each after a `/`. `Value::pointer` allocates for each to undo escapes.
fn keys(pointer: &str) -> impl Iterator<Item = &str> {
    pointer.split('/').skip(1)
}

fn find<'a>(object: &'a Value, pointer: &str) -> Option<&'a Value> {
    keys(pointer).try_fold(object, Value::get)
}

/// The string at a pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    find(object, pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    find(object, pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Removes a member of the map at a pointer.
pub fn remove(object: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    keys(pointer).try_fold(object, Value::get_mut)?.as_object_mut()?.remove(key)
}

/// Server-side apply refuses some null members that a plain create takes as absent.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Earlier releases recorded no nulls, so such a difference may be nobody's edit.
pub fn differ_only_in_nulls(mut one: Value, mut other: Value) -> bool {
    let differs = one != other;
    drop_nulls(&mut one);
    drop_nulls(&mut other);
    differs && one == other
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or(NO_UID)
}

pub fn history(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][HISTORY].as_str()
}

/// The reason that the annotation gives, if it asks for a pause.
pub fn pause_annotation(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][PAUSED].as_str().filter(|value| !value.eq_ignore_ascii_case("false"))
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Drops the bookkeeping that changes with every write.
pub fn trim_for_record(object: &mut Value) {
    remove(object, "/metadata", "resourceVersion");
    if let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields") {
        entries.retain(|entry| entry["subresource"] != "status");
        for entry in entries.iter_mut() {
            remove(entry, "", "time");
        }
        // The server orders entries by time, so a write that changes nothing else can reorder them.
        entries.sort_by_cached_key(|entry| {
            ["/manager", "/operation", "/subresource"].map(|at| text(entry, at).to_owned())
        });
    }
}

/// Leaves what a manifest could have said.
pub fn strip_to_declarable(object: &mut Value) {
    remove(object, "", "status");
    for key in SERVER_METADATA {
        remove(object, "/metadata", key);
    }
    let copies = COPIES
        .iter()
        .chain([&HISTORY])
        .filter_map(|key| remove(object, "/metadata/annotations", key))
        .count();
    if copies > 0 && object["metadata"]["annotations"].as_object().is_some_and(|rest| rest.is_empty()) {
        remove(object, "/metadata", "annotations");
    }
}

pub fn declarable(object: &Value) -> Value {
    // The managed fields and the status are most of a live object, so they are not even copied.
    fn copy(value: &Value, is_top: bool) -> Value {
        let Some(members) = value.as_object() else { return value.clone() };
        let kept = members.iter().filter(|(key, _)| *key != if is_top { "status" } else { "managedFields" });
        kept.map(|(key, member)| {
            (key.clone(), if is_top && key == "metadata" { copy(member, false) } else { member.clone() })
        })
        .collect()
    }
    let mut object = copy(object, true);
    strip_to_declarable(&mut object);
    object
}

/// The differences that people mean by a change: not status, and not the server's bookkeeping.
pub fn changes(before: &Value, after: &Value) -> Vec<FieldChange> {
    diff(&declarable(before), &declarable(after))
}
