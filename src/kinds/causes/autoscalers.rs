//! What a HorizontalPodAutoscaler scales, and within which limits.

use serde_json::Value;
use wherefore_model::ResourceId;

use crate::kubernetes::autoscaling::scale_target;

pub const HPA: (&str, &str) = ("autoscaling", "HorizontalPodAutoscaler");

pub fn scales(autoscaler: &Value, id: &ResourceId) -> bool {
    scale_target(autoscaler) == (&id.kind, &id.name)
}

/// The limit that alone makes it go from one size to another, if any does.
pub fn forcing_limit(autoscaler: &Value, from: i64, to: i64) -> Option<&'static str> {
    let limit = |name: &str| autoscaler["spec"][name].as_i64();
    if from < to && limit("minReplicas").unwrap_or(1) == to {
        return Some("minReplicas");
    }
    (from > to && limit("maxReplicas") == Some(to)).then_some("maxReplicas")
}
