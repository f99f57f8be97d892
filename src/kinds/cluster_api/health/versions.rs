//! Whether the version that a status reports is the one that the spec asks for.

use std::cmp::Ordering;

use serde_json::Value;
use wherefore_model::object::{items, text};

use crate::cluster_api::upgrades::KubernetesVersion;
use crate::kubernetes::health::{Check, require};

pub fn check(object: &Value) -> Check {
    let listed = |pointer| items(object, pointer).iter().map(|entry| text(entry, "/version"));
    let wanted = ["/spec/version", "/spec/template/spec/version", "/spec/topology/version"]
        .into_iter()
        .map(|pointer| text(object, pointer))
        .find(|version| !version.is_empty())
        .unwrap_or_default();
    // A cloud upgrades what it manages by itself. What has replicas of its own runs exactly what it is told to.
    let is_exact = object["spec"]["replicas"].is_number() && object["spec"]["version"].is_string();
    let reported = [text(object, "/status/version")]
        .into_iter()
        .chain(listed("/status/versions"))
        .chain(listed("/status/controlPlane/versions"));
    let Some(wanted) = KubernetesVersion::parse(wanted) else { return Ok(()) };
    reported.filter_map(KubernetesVersion::parse).try_for_each(|reported| {
        let has_arrived = match reported.compare(&wanted) {
            Ordering::Less => false,
            Ordering::Equal => !is_exact || reported.has_reached(&wanted),
            Ordering::Greater => !is_exact,
        };
        require(has_arrived, &format!("it runs {reported}, and not yet {wanted}"))
    })
}

/// By the numbers that both have, so `1.32` does not differ from `v1.32.4`, nor what is no version from any.
pub fn differ(one: &str, other: &str) -> bool {
    KubernetesVersion::parse(one)
        .zip(KubernetesVersion::parse(other))
        .is_some_and(|(one, other)| one.compare(&other).is_ne())
}
