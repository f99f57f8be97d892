//! What each user asked of the API server, from its audit log.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Cluster;

pub fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [
            // Only its body says whether a deletion is a dry run.
            {"level": "Request", "userGroups": ["audited"], "verbs": ["delete", "deletecollection"]},
            {"level": "Metadata", "userGroups": ["audited"]},
        ],
    })
}

/// Every write by anybody, with both bodies.
pub fn full_policy() -> Value {
    let verbs = ["create", "update", "patch", "delete", "deletecollection"];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "RequestResponse", "verbs": verbs}],
    })
}

impl Cluster {
    pub fn audit_log(&self) -> PathBuf {
        self.path("audit.log")
    }

    /// The user's attempted changes, refused ones too but not dry runs: `patch deployments prod/web`.
    pub fn writes(&self, user: &str) -> Vec<String> {
        self.audit_events(user).iter().filter(|event| is_write(event)).map(describe).collect()
    }

    /// Whom the user's writes impersonated, Events too. One under its own name gives an empty one.
    pub fn impersonated_by(&self, user: &str) -> BTreeSet<String> {
        let is_event =
            |event: &Value| event["verb"] == "create" && event["objectRef"]["resource"] == "events";
        let writes = self.audit_events(user).into_iter().filter(|event| is_write(event) || is_event(event));
        writes
            .map(|event| event["impersonatedUser"]["username"].as_str().unwrap_or_default().into())
            .collect()
    }

    /// All the user's requests, in order of arrival. One that names no resource reads `get /version`.
    pub fn requests(&self, user: &str) -> Vec<String> {
        self.audit_events(user).iter().map(describe).collect()
    }

    /// The latest event of each request. The first is logged before the client can have its answer, and only
    /// the last knows the name in a create.
    fn audit_events(&self, user: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.audit_log()).unwrap();
        let mention = format!(r#""user":{{"username":"{user}""#);
        let mut positions = HashMap::new();
        let mut events = Vec::new();
        // A line without its end is still being written.
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&mention)) {
            let event: Value = serde_json::from_str(line).unwrap();
            let position = *positions.entry(event["auditID"].to_string()).or_insert(events.len());
            match events.get_mut(position) {
                Some(earlier) => *earlier = event,
                None => events.push(event),
            }
        }
        events
    }
}

fn is_write(event: &Value) -> bool {
    matches!(event["verb"].as_str(), Some("create" | "update" | "patch" | "delete" | "deletecollection"))
        && !event["requestURI"].as_str().unwrap().contains("dryRun=All")
        && event["requestObject"]["dryRun"][0] != "All"
        && !event["objectRef"]["resource"].as_str().is_some_and(|resource| resource.ends_with("reviews"))
        // These only tell of a write.
        && !(event["verb"] == "create" && event["objectRef"]["resource"] == "events")
}

fn describe(event: &Value) -> String {
    let verb = event["verb"].as_str().unwrap();
    let Some(target) = event.get("objectRef") else {
        return format!("{verb} {}", event["requestURI"].as_str().unwrap().split('?').next().unwrap());
    };
    let joined = |fields: &[&str]| {
        fields.iter().filter_map(|&field| target[field].as_str()).collect::<Vec<_>>().join("/")
    };
    // The log counts a Namespace as being inside itself.
    let name =
        if target["resource"] == "namespaces" { joined(&["name"]) } else { joined(&["namespace", "name"]) };
    format!("{verb} {} {name}", joined(&["resource", "subresource"])).trim_end().to_owned()
}
