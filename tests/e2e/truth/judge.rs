//! What really happened, from the full audit log and from what the users did. It shares no code with the program.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::users::{DECOY, NAMESPACE, Round};

const KINDS: [(&str, &str); 13] = [
    ("configmaps", "ConfigMap"),
    ("cronjobs", "CronJob"),
    ("daemonsets", "DaemonSet"),
    ("deployments", "Deployment"),
    ("horizontalpodautoscalers", "HorizontalPodAutoscaler"),
    ("jobs", "Job"),
    ("namespaces", "Namespace"),
    ("nodes", "Node"),
    ("pods", "Pod"),
    ("replicasets", "ReplicaSet"),
    ("secrets", "Secret"),
    ("statefulsets", "StatefulSet"),
    ("widgets", "Widget"),
];

/// A request that changed an object.
#[derive(Debug)]
pub struct Change {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// The version that it made. `None` for a deletion.
    pub version: Option<String>,
    pub time: Timestamp,
    pub user: String,
    pub tool: String,
    /// It made, deleted or scaled a workload's part, and so has a root.
    pub is_by_controller: bool,
    pub is_decoy: bool,
}

impl Change {
    pub fn is_by_person(&self) -> bool {
        self.user.starts_with("admin-")
    }

    pub fn workload(&self) -> &str {
        if self.name.starts_with("sh.helm.release.v1.cart.") {
            "cart"
        } else if self.namespace == NAMESPACE || self.namespace.is_empty() {
            self.name.split('-').next().unwrap()
        } else {
            &self.namespace
        }
    }
}

pub struct Judge {
    pub changes: Vec<Change>,
    rounds: Vec<Round>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Judge {
    pub fn new(log: &str, rounds: Vec<Round>) -> Self {
        let mut entries = Vec::from_iter(log.lines().filter_map(|line| line.parse::<Value>().ok()));
        // A kubelet may have finished a deletion before the request that began it is answered.
        let is_deletion =
            |entry: &Value| entry["verb"] == "delete" || entry["objectRef"]["subresource"] == "eviction";
        entries.sort_by_key(|entry| {
            text(&entry[if is_deletion(entry) { "requestReceivedTimestamp" } else { "stageTimestamp" }])
        });
        let end = entries
            .iter()
            .position(|entry| entry["requestObject"]["metadata"]["labels"]["written"] == "last")
            .unwrap();
        let (mut changes, mut versions, mut deleted) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut sizes = std::collections::HashMap::new();
        for entry in &entries[..end] {
            let (target, uri, request) =
                (&entry["objectRef"], text(&entry["requestURI"]), &entry["requestObject"]);
            let Some((_, kind)) = KINDS.iter().find(|(plural, _)| target["resource"] == *plural) else {
                continue;
            };
            if entry["responseStatus"]["code"].as_u64() >= Some(300)
                || uri.contains("dryRun")
                || request["dryRun"].is_array()
            {
                continue;
            }
            let (verb, part, answer) =
                (text(&entry["verb"]), text(&target["subresource"]), &entry["responseObject"]);
            let objects = if verb == "deletecollection" {
                answer["items"].as_array().cloned().unwrap_or_default()
            } else {
                vec![answer.clone()]
            };
            for object in objects {
                let namespace = if *kind == "Namespace" { String::new() } else { text(&target["namespace"]) };
                let name = text(object["metadata"].get("name").unwrap_or(&target["name"]));
                let (key, version) =
                    ((*kind, namespace.clone(), name.clone()), text(&object["metadata"]["resourceVersion"]));
                let is_deletion = verb.starts_with("delete") || part == "eviction";
                let is_creation = !is_deletion && part.is_empty() && entry["responseStatus"]["code"] == 201;
                if is_creation {
                    deleted.remove(&key);
                }
                // A write that changes nothing is answered with the version of the one before.
                let is_new = versions.insert(version.clone());
                let is_change =
                    if is_deletion { deleted.insert(key.clone()) } else { is_new && !deleted.contains(&key) };
                let size = (!is_deletion && part != "binding")
                    .then(|| object["spec"]["replicas"].as_u64().unwrap_or(0));
                let is_scaling =
                    size.is_some_and(|size| sizes.insert(key, size).is_some_and(|earlier| earlier != size));
                let time: Timestamp = text(&entry["requestReceivedTimestamp"]).parse().unwrap();
                let is_ours = ["", NAMESPACE, "preview"].contains(&&*namespace) && time >= rounds[0].began;
                if !is_change || !is_ours || !["", "scale", "eviction"].contains(&&*part) {
                    continue;
                }
                let user = text(&entry["user"]["username"]);
                let manager = uri
                    .split_once("fieldManager=")
                    .map(|(_, rest)| rest.split('&').next().unwrap().to_owned());
                changes.push(Change {
                    kind,
                    namespace,
                    name,
                    version: (!is_deletion).then_some(version),
                    time,
                    tool: manager
                        .unwrap_or_else(|| text(&entry["userAgent"]).split('/').next().unwrap().into()),
                    is_by_controller: user.starts_with("system:")
                        && (is_creation || is_deletion || is_scaling),
                    is_decoy: verb == "patch" && request["metadata"]["labels"][DECOY].is_string(),
                    user,
                });
            }
        }
        Self { changes, rounds }
    }

    fn round_at(&self, time: Timestamp) -> &Round {
        self.rounds.iter().rfind(|round| round.began <= time).unwrap()
    }

    /// The user whose work this change follows from. `None` for the schedule's.
    pub fn root_user(&self, change: &Change) -> Option<&str> {
        let changed = &self.round_at(change.time).changed;
        changed.iter().find(|(workload, _)| *workload == change.workload()).map(|(_, user)| &**user)
    }

    pub fn began(&self, change: &Change) -> Timestamp {
        self.round_at(change.time).began
    }

    /// Whether it can be on the way from the root to the effect.
    pub fn leads_to(&self, cause: &Change, effect: &Change) -> bool {
        let is_related = cause.workload() == effect.workload() || cause.kind == "Node";
        let is_of_root = !cause.is_by_person() || self.root_user(effect) == Some(&cause.user);
        let is_in_round = cause.time >= self.began(effect) || effect.workload() == "tick";
        is_related && is_of_root && is_in_round && !cause.is_decoy && cause.time < effect.time
    }
}
