//! Workloads whose number of replicas an autoscaler sets.

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, ResourceId, ownership};

pub(crate) const SCALED_OBJECT: (&str, &str) = ("keda.sh", "ScaledObject");
/// Groups and kinds. KEDA scales through a HorizontalPodAutoscaler, but deletes that while it is paused.
pub const AUTOSCALERS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), SCALED_OBJECT];

pub fn replicas_path() -> FieldPath {
    FieldPath::literal("spec.replicas")
}

pub fn replicas(workload: &Value) -> Option<i64> {
    workload["spec"]["replicas"].as_i64()
}

pub fn is_autoscaler(id: &ResourceId) -> bool {
    AUTOSCALERS.iter().any(|(group, kind)| id.is(group, kind))
}

/// The kind and name of what it scales. The group is left out, since old manifests still say `extensions`.
pub fn scale_target(autoscaler: &Value) -> (&str, &str) {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    (target["kind"].as_str().unwrap_or("Deployment"), text(target, "/name"))
}

/// The cluster autoscaler takes a group of machines that has both limits.
pub fn has_size_annotations(group: &Value) -> bool {
    let annotations = group["metadata"]["annotations"].as_object();
    let has = |limit| annotations.is_some_and(|all| all.keys().any(|key| key.ends_with(limit)));
    has("/cluster-api-autoscaler-node-group-min-size") && has("/cluster-api-autoscaler-node-group-max-size")
}

/// What a group's own annotations say sets its replicas.
pub fn named_by_annotations(group: &Value) -> Option<&'static str> {
    let managed_by = group["metadata"]["annotations"]["cluster.x-k8s.io/replicas-managed-by"].as_str();
    match managed_by {
        _ if has_size_annotations(group) => Some("the cluster autoscaler"),
        None | Some("false") => None,
        Some(_) => Some("an external autoscaler"),
    }
}

/// Whether an autoscaler's controller set the number last. For when autoscalers can't be listed.
pub fn was_autoscaled(workload: &Value) -> bool {
    ownership::entries(workload).iter().any(|entry| {
        matches!(text(entry, "/manager"), "kube-controller-manager" | "keda")
            && entry["fieldsV1"]["f:spec"]["f:replicas"].is_object()
    })
}
