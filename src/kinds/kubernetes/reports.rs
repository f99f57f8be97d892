//! Whether a status speaks of our last write, where no `observedGeneration` says so.

use serde_json::Value;
use wherefore_model::object::{items, text};
use wherefore_model::{Digest, Document, Health, ResourceId};

use super::health::assess;
use crate::cluster_api::health::reports as cluster_api;
use crate::{is_cluster_api, is_custom};

pub use cluster_api::is_change_awaited;

/// Of each part of the status that can be from before a write.
pub fn digests(id: &ResourceId, object: &Value) -> Vec<Digest> {
    if is_cluster_api(&id.group) {
        return cluster_api::digests(object);
    }
    items(object, "/status/conditions").iter().map(digest).collect()
}

fn digest(condition: &Value) -> Digest {
    Document::new(condition).digest()
}

/// Of those parts that this write leaves behind.
pub fn outdated(id: &ResourceId, before: &Value, after: &Value) -> Vec<Digest> {
    if is_cluster_api(&id.group) && before["spec"] != after["spec"] {
        return cluster_api::outdated(id, before, after);
    }
    if outdates_conditions(id, before, after) { digests(id, after) } else { Vec::new() }
}

/// Whether its controller must act on this write, and its conditions say nothing of which write they are about.
fn outdates_conditions(id: &ResourceId, before: &Value, after: &Value) -> bool {
    // A Deployment's controller raises its observedGeneration before it clears a deadline that has passed.
    if id.is("apps", "Deployment") {
        return before["spec"]["template"] != after["spec"]["template"];
    }
    is_custom(id) && before["spec"] != after["spec"] && after["status"]["observedGeneration"].is_null()
}

/// Its health, if no failure counts that is among the `earlier` conditions.
pub fn assess_since(id: &ResourceId, object: &Value, earlier: &[Digest]) -> Health {
    let health = assess(id, object);
    if is_cluster_api(&id.group) {
        return cluster_api::discount(health, object, earlier);
    }
    let Health::Failed(failure) = &health else { return health };
    let mut since = object.clone();
    if let Some(conditions) = since["status"]["conditions"].as_array_mut() {
        conditions.retain(|condition| !earlier.contains(&digest(condition)));
    }
    match assess(id, &since) {
        Health::Healthy if is_custom(id) => {
            Health::Progressing(format!("{failure}, from before the last change"))
        }
        health => health,
    }
}

pub fn has_no_status(object: &Value) -> bool {
    object["status"].as_object().is_none_or(|status| status.is_empty())
}

/// Whether a controller may still have to say its first word on it, or on our last write.
pub fn is_unreported(id: &ResourceId, object: &Value, earlier: &[Digest]) -> bool {
    (has_no_status(object) && !cluster_api::may_have_no_status(id)) || was_ready_earlier(id, object, earlier)
}

/// Whether it has no `observedGeneration`, and only its CRD tells if one is to come.
pub fn may_lack_generation(id: &ResourceId, object: &Value) -> bool {
    cluster_api::has_optional_generation(&id.group, &id.kind)
        && object["status"]["observedGeneration"].is_null()
}

/// What a scan of the CRD finds for an object that [`was_ready_earlier`].
pub const READY_EARLIER: &str = "its conditions are from before the last change";

/// Whether all that calls it ready is among the `earlier` conditions.
pub fn was_ready_earlier(id: &ResourceId, object: &Value, earlier: &[Digest]) -> bool {
    if is_cluster_api(&id.group) {
        return cluster_api::is_unchanged(object, earlier);
    }
    items(object, "/status/conditions").iter().any(|condition| {
        matches!(condition["type"].as_str(), Some("Ready" | "Available"))
            && condition["status"] == "True"
            && condition["observedGeneration"].is_null()
            && earlier.contains(&digest(condition))
    })
}

/// Whether a CRD says that a controller reports on its objects.
pub fn promises_status(crd: &Value) -> bool {
    // A control plane is waited for in any case, so only a generation is news.
    let is_awaited =
        cluster_api::has_optional_generation(text(crd, "/spec/group"), text(crd, "/spec/names/kind"));
    items(crd, "/spec/versions").iter().any(|version| {
        let status = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        version["served"] == true
            && version["subresources"]["status"].is_object()
            && (status["observedGeneration"].is_object() || (status["conditions"].is_object() && !is_awaited))
    })
}

/// The class of a claim that is not bound, and for which no pod has been given a node.
pub fn class_of_unused_claim<'a>(id: &ResourceId, claim: &'a Value) -> Option<&'a str> {
    let is_unused = id.is("", "PersistentVolumeClaim")
        && claim["status"]["phase"] == "Pending"
        && claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null();
    claim["spec"]["storageClassName"].as_str().filter(|_| is_unused)
}
