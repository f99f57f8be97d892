//! What a write's bodies say of the object, in any format.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use wherefore_model::object::items;

use super::Record;
use crate::entry::{Answer, Entry, Verb};

/// The others, such as `exec` and `token`, change no object.
const STORED_SUBRESOURCES: [&str; 9] =
    ["", "status", "scale", "eviction", "binding", "finalize", "ephemeralcontainers", "resize", "approval"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head<'a> {
    api_version: String,
    kind: String,
    metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    details: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: Option<String>,
    resource_version: String,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: Option<f64>,
    finalizers: Option<Vec<String>>,
}

fn parsed(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

fn head(json: &RawValue) -> Head<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

/// Adds the response, and passes the entry on unless it stored nothing. A `deletecollection` gives one for each item.
pub fn complete(mut entry: Entry, response: Option<Box<RawValue>>, visit: &mut dyn FnMut(Record)) {
    // The older route by which a scheduler binds a Pod.
    if entry.group.is_empty() && entry.resource == "bindings" {
        (entry.resource, entry.subresource) = ("pods".into(), "binding".into());
    }
    let options = parsed(entry.request.as_deref().filter(|_| entry.is_deletion()));
    let is_dry_run = ["/dryRun", "/deleteOptions/dryRun"].iter().any(|at| !items(&options, at).is_empty());
    let is_stored = STORED_SUBRESOURCES.contains(&&*entry.subresource)
        && !entry.resource.is_empty()
        && !(entry.resource.ends_with("reviews") && entry.group.ends_with(".k8s.io"));
    if is_dry_run || !is_stored {
        return visit(Record::Other(entry.completed));
    }
    // The log counts a Namespace as being inside itself.
    if entry.group.is_empty() && entry.resource == "namespaces" {
        entry.namespace.clear();
    }
    let response = response.filter(|_| !entry.is_in_doubt);
    let found = response.as_deref().map(head).unwrap_or_default();
    if entry.verb == Verb::DeleteCollection && found.kind.ends_with("List") {
        visit(Record::Other(entry.completed));
        let listed: Vec<&RawValue> =
            found.items.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default();
        return listed
            .into_iter()
            .filter_map(|item| of_item(&entry, &found, item))
            .for_each(|item| visit(Record::Write(item.into())));
    }
    if found.kind == "Status" && entry.verb == Verb::Delete {
        entry.has_removed = true;
        entry.uid = entry.uid.or_else(|| parsed(found.details)["uid"].as_str().map(Into::into));
    } else if found.metadata.uid.is_some() && !entry.is_eviction() {
        entry.answer = match (&*entry.subresource, &*found.kind) {
            ("scale", _) => Answer::Scale,
            (_, "PartialObjectMetadata") => Answer::Metadata,
            _ => Answer::Object,
        };
        entry.has_removed = entry.answer != Answer::Scale && is_gone(&entry, &found);
        entry.kind = Some(found.kind).filter(|kind| entry.answer == Answer::Object && !kind.is_empty());
        entry.version = found.metadata.resource_version.parse().ok();
        (entry.uid, entry.name) = (found.metadata.uid, found.metadata.name);
        entry.response = response;
    } else if entry.name.is_empty() && entry.verb == Verb::Create {
        entry.name = entry.request.as_deref().map(head).unwrap_or_default().metadata.name;
    }
    visit(Record::Write(entry.into()));
}

fn is_gone(entry: &Entry, found: &Head) -> bool {
    let Metadata { deletion_timestamp, deletion_grace_period_seconds, finalizers, .. } = &found.metadata;
    if deletion_timestamp.is_none() {
        return entry.verb == Verb::Delete;
    }
    let is_held = finalizers.as_ref().is_some_and(|finalizers| !finalizers.is_empty())
        || deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0.0)
        || (entry.resource == "namespaces"
            && (entry.answer == Answer::Metadata || !items(&parsed(found.spec), "/finalizers").is_empty()));
    !is_held
}

fn of_item(entry: &Entry, list: &Head, item: &RawValue) -> Option<Entry> {
    let (Metadata { name, namespace, uid, .. }, mut object) = (head(item).metadata, parsed(Some(item)));
    let kind = list.kind.strip_suffix("List").filter(|kind| *kind != "PartialObjectMetadata");
    if let Some((kind, members)) = kind.zip(object.as_object_mut()) {
        members
            .extend([("apiVersion".into(), list.api_version.as_str().into()), ("kind".into(), kind.into())]);
    }
    Some(Entry {
        name,
        namespace,
        uid: Some(uid?),
        kind: kind.map(Into::into),
        answer: Answer::Before,
        response: serde_json::value::to_raw_value(&object).ok(),
        ..entry.clone()
    })
}
