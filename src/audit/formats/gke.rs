//! GKE's entries, as Cloud Logging exports them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use wherefore_kinds::causes::users;
use wherefore_model::object::text;

use super::{Record, answer, kubernetes, tool_of};
use crate::entry::{Entry, Verb};

/// The codes of `google.rpc` for an unknown error, a deadline, an internal error and an outage.
const IN_DOUBT: [u64; 4] = [2, 4, 13, 14];
/// What can follow a Namespace's name in its own path.
const OF_A_NAMESPACE: [&str; 2] = ["status", "finalize"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogEntry {
    insert_id: String,
    timestamp: Timestamp,
    resource: Value,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    operation: Value,
    proto_payload: Value,
}

/// Returns whether it is such an entry. Those of other services are passed over.
pub fn read(json: &str, visit: &mut dyn FnMut(Record)) -> bool {
    let Ok(mut logged) = serde_json::from_str::<LogEntry>(json) else { return false };
    if logged.resource["type"] == "k8s_cluster" {
        match write_in(&mut logged) {
            Some(entry) => answer::complete(entry, body(&mut logged.proto_payload, "response"), visit),
            None => visit(Record::Other(logged.timestamp)),
        }
    }
    true
}

fn body(payload: &mut Value, member: &str) -> Option<Box<RawValue>> {
    let body = payload.get_mut(member)?;
    body.as_object_mut()?.remove("@type");
    to_raw_value(body).ok()
}

fn write_in(logged: &mut LogEntry) -> Option<Entry> {
    let request = body(&mut logged.proto_payload, "request");
    let payload = &logged.proto_payload;
    let verb = Verb::parse(text(payload, "/methodName").rsplit('.').next()?)?;
    let code = payload["status"]["code"].as_u64().unwrap_or(0);
    let has_only_begun = logged.operation["first"] == true && logged.operation["last"] != true;
    if (code != 0 && !IN_DOUBT.contains(&code))
        || has_only_begun
        || logged.labels.contains_key("command.gke.io/dryRun")
    {
        return None;
    }
    let path = Vec::from_iter(text(payload, "/resourceName").split('/'));
    let (namespace, rest) = match path.get(2..)? {
        ["namespaces", namespace, rest @ ..]
            if rest.first().is_some_and(|it| !OF_A_NAMESPACE.contains(it)) =>
        {
            (*namespace, rest)
        }
        rest => ("", rest),
    };
    let part = |at: usize| rest.get(at).copied().unwrap_or_default().to_owned();
    let user_agent = text(payload, "/requestMetadata/callerSuppliedUserAgent");
    let mut person =
        users::person(&json!({"username": payload["authenticationInfo"]["principalEmail"]}), user_agent)?;
    person.tool = tool_of(user_agent);
    // No status code tells an apply that created the object.
    let created = text(payload, "/response/metadata/creationTimestamp").parse::<Timestamp>();
    let is_new = created.is_ok_and(|created| logged.timestamp.duration_since(created).as_secs() < 1);
    let is_apply = verb == Verb::Patch && payload["request"]["kind"].is_string();
    Some(Entry {
        id: logged.insert_id.clone(),
        received: logged.timestamp,
        completed: logged.timestamp,
        verb,
        group: if path[0] == "core" { String::new() } else { path[0].into() },
        resource: part(0),
        name: part(1),
        subresource: part(2),
        namespace: namespace.into(),
        person,
        has_created: is_apply && is_new && payload["response"]["metadata"]["generation"].as_u64() <= Some(1),
        is_in_doubt: code != 0,
        replaced: text(payload, "/request/metadata/resourceVersion")
            .parse()
            .ok()
            .filter(|_| verb == Verb::Update),
        request,
        webhooks: kubernetes::webhooks(&logged.labels),
        ..Entry::default()
    })
}
