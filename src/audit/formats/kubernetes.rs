//! The API server's own format. AKS's table has the same under other names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use wherefore_kinds::causes::users;
use wherefore_model::object::text;

use super::{Record, answer, body, member, tool_of};
use crate::entry::{Entry, Verb};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditEvent<'a> {
    #[serde(borrow, rename = "auditID", alias = "AuditId")]
    audit_id: Cow<'a, str>,
    #[serde(borrow, default, alias = "Level")]
    level: Cow<'a, str>,
    #[serde(borrow, alias = "Stage")]
    stage: Cow<'a, str>,
    #[serde(borrow, default, rename = "requestURI", alias = "RequestUri")]
    request_uri: Cow<'a, str>,
    #[serde(borrow, alias = "Verb")]
    verb: Cow<'a, str>,
    #[serde(borrow, alias = "User")]
    user: Option<&'a RawValue>,
    #[serde(borrow)]
    impersonated_user: Option<&'a RawValue>,
    #[serde(alias = "UserAgent")]
    user_agent: Option<String>,
    #[serde(borrow, alias = "ObjectRef")]
    object_ref: Option<&'a RawValue>,
    #[serde(borrow, alias = "ResponseStatus")]
    response_status: Option<&'a RawValue>,
    #[serde(borrow, alias = "RequestObject")]
    request_object: Option<&'a RawValue>,
    #[serde(borrow, alias = "ResponseObject")]
    response_object: Option<&'a RawValue>,
    #[serde(alias = "RequestReceivedTime")]
    request_received_timestamp: Timestamp,
    #[serde(alias = "StageReceivedTime")]
    stage_timestamp: Timestamp,
    #[serde(borrow, alias = "Annotations")]
    annotations: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectReference {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
    uid: Option<String>,
    resource_version: Option<String>,
}

/// Without its message, which can echo a Secret.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u16,
    details: StatusDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusDetails {
    uid: Option<String>,
}

/// Returns whether it is such an entry.
pub fn read(json: &str, visit: &mut dyn FnMut(Record)) -> bool {
    let Ok(event) = serde_json::from_str::<AuditEvent>(json) else { return false };
    match write_in(&event) {
        Some(entry) => answer::complete(entry, body(event.response_object), visit),
        None => visit(Record::Other(event.stage_timestamp)),
    }
    true
}

fn write_in(event: &AuditEvent) -> Option<Entry> {
    let verb = Verb::parse(&event.verb).filter(|_| event.stage == "ResponseComplete")?;
    let (status, object): (ResponseStatus, ObjectReference) =
        (member(event.response_status), member(event.object_ref));
    let query = event.request_uri.split_once('?').map_or("", |(_, query)| query);
    let parameter = |wanted: &str| {
        form_urlencoded::parse(query.as_bytes())
            .find(|(name, value)| name == wanted && !value.is_empty())
            .map(|(_, value)| value)
    };
    if !matches!(status.code, 200..300 | 500..) || parameter("dryRun").is_some() {
        return None;
    }
    let (annotations, user_agent): (BTreeMap<String, String>, _) =
        (member(event.annotations), event.user_agent.as_deref().unwrap_or_default());
    let mut person = users::person(&member(event.user), user_agent)?;
    person.tool = parameter("fieldManager").map(Into::into).or_else(|| tool_of(user_agent));
    // A leader impersonates itself, to carry its term.
    let impersonated = member::<Value>(event.impersonated_user)["username"].take();
    let is_other = |name: &&str| member::<Value>(event.user)["username"] != *name;
    person.acted_as = impersonated.as_str().filter(is_other).map(Into::into);
    let request = body(event.request_object);
    // A deletion need not have a body, so the level says whether one would be here.
    let has_options = request.is_some()
        || (event.level.starts_with("Request")
            && !annotations.contains_key("audit.k8s.io/truncated")
            && event.request_object.is_none_or(|skipped| !skipped.get().contains("skipped")));
    let mut entry = Entry {
        id: event.audit_id.to_string(),
        received: event.request_received_timestamp,
        completed: event.stage_timestamp.max(event.request_received_timestamp),
        verb,
        group: object.api_group,
        resource: object.resource,
        subresource: object.subresource,
        namespace: object.namespace,
        name: object.name,
        person,
        tool_is_manager: true,
        has_created: status.code == 201,
        is_in_doubt: status.code >= 500,
        label_selector: parameter("labelSelector").map(Into::into),
        request,
        webhooks: webhooks(&annotations),
        ..Entry::default()
    };
    entry.may_be_dry_run = entry.is_deletion() && !has_options;
    match verb {
        Verb::Update => {
            entry.replaced = object.resource_version.and_then(|version| version.parse().ok());
            entry.uid = object.uid;
        }
        Verb::Delete => (entry.has_removed, entry.uid) = (status.details.uid.is_some(), status.details.uid),
        _ => {}
    }
    Some(entry)
}

/// The values in a patch are never kept.
pub fn webhooks(annotations: &BTreeMap<String, String>) -> Vec<(String, Vec<String>)> {
    let read = |text: &String| serde_json::from_str::<Value>(text).unwrap_or_default();
    let mut found = BTreeMap::new();
    for (key, mutation) in annotations {
        let Some(place) = key.strip_prefix("mutation.webhook.admission.k8s.io/") else { continue };
        let mutation = read(mutation);
        if mutation["mutated"] != true {
            continue;
        }
        let patch =
            annotations.get(&format!("patch.webhook.admission.k8s.io/{place}")).map(read).unwrap_or_default();
        let operations =
            patch["patch"].as_array().into_iter().flatten().filter(|operation| operation["op"] != "test");
        let pointers = operations.map(|operation| text(operation, "/path").to_owned()).collect();
        let order = Vec::from_iter(place.split('_').filter_map(|number| number.parse::<u32>().ok()));
        found.insert(order, (text(&mutation, "/webhook").to_owned(), pointers));
    }
    found.into_values().collect()
}
