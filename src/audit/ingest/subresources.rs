//! What the API server does to an object for a request whose answer is not the object.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wherefore_model::object::{self, items, text};

use crate::Entry;

const DEFAULT_GRACE_SECONDS: i64 = 30;

fn request(entry: &Entry) -> Value {
    entry.request.as_ref().and_then(|body| serde_json::from_str(body.get()).ok()).unwrap_or_default()
}

/// Returns whether the object has its replicas where a Scale usually puts them.
pub fn scale(object: &mut Value, entry: &Entry, answer: &Value) -> bool {
    // A Scale leaves out a zero.
    let replicas = Value::from(answer["spec"]["replicas"].as_i64().unwrap_or(0));
    let Some(own) = object.pointer_mut("/spec/replicas") else { return false };
    if std::mem::replace(own, replicas.clone()) == replicas {
        return true;
    }
    if let Some(generation) = object.pointer_mut("/metadata/generation") {
        *generation = generation.as_i64().unwrap_or(0).saturating_add(1).into();
    }
    let version = object["apiVersion"].clone();
    if let Some(Value::Array(managers)) = object.pointer_mut("/metadata/managedFields") {
        managers.retain(|manager| manager["subresource"] != "scale");
        managers.iter_mut().for_each(|manager| _ = object::remove(manager, "/fieldsV1/f:spec", "f:replicas"));
        managers.push(json!({
            "manager": entry.tool(), "operation": "Update", "subresource": "scale", "apiVersion": version,
            "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:replicas": {}}},
        }));
    }
    object::trim_for_record(object);
    true
}

pub fn bind(pod: &mut Value, entry: &Entry) {
    let binding = request(entry);
    if let Some((spec, node)) = pod["spec"].as_object_mut().zip(binding["target"]["name"].as_str()) {
        spec.insert("nodeName".into(), node.into());
    }
}

/// For an eviction or a `deletecollection`. Returns whether the object stays, marked.
pub fn delete(object: &mut Value, entry: &Entry, is_pod: bool) -> bool {
    let options = request(entry);
    let options = options.get("deleteOptions").unwrap_or(&options);
    let is_running = is_pod
        && !text(object, "/spec/nodeName").is_empty()
        && !matches!(text(object, "/status/phase"), "Succeeded" | "Failed");
    let asked =
        options["gracePeriodSeconds"].as_i64().or(object["spec"]["terminationGracePeriodSeconds"].as_i64());
    let grace = if is_running { asked.unwrap_or(DEFAULT_GRACE_SECONDS) } else { 0 };
    let waits = matches!(text(options, "/propagationPolicy"), "Foreground" | "Orphan");
    if grace == 0 && !waits && items(object, "/metadata/finalizers").is_empty() {
        return false;
    }
    if !object::is_terminating(object) {
        let due = entry.completed.checked_add(SignedDuration::from_secs(grace)).unwrap_or(entry.completed);
        object["metadata"]["deletionTimestamp"] = due.strftime("%FT%TZ").to_string().into();
        object["metadata"]["deletionGracePeriodSeconds"] = grace.into();
    }
    true
}

/// Whether this request is what marked the object.
pub fn has_marked(entry: &Entry, object: &Value) -> bool {
    let grace =
        SignedDuration::from_secs(object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0));
    let marked = text(object, "/metadata/deletionTimestamp")
        .parse::<Timestamp>()
        .ok()
        .and_then(|due| due.checked_sub(grace).ok());
    // A kubelet only ends what others have begun.
    entry.is_deletion()
        && !entry.person.user.starts_with("system:node:")
        && marked.is_none_or(|marked| entry.received.duration_since(marked).as_secs() < 1)
}

pub fn unmarked(mut object: Value) -> Value {
    for member in ["deletionTimestamp", "deletionGracePeriodSeconds"] {
        object::remove(&mut object, "/metadata", member);
    }
    object
}
