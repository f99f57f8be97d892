//! Whether the version that a status reports is the one that the spec asks for.

use std::cmp::Ordering;

use serde_json::Value;
use wherefore_model::object::{items, text};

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
    let mut reported = [text(object, "/status/version")]
        .into_iter()
        .chain(listed("/status/versions"))
        .chain(listed("/status/controlPlane/versions"));
    reported.try_for_each(|reported| {
        let has_arrived = match compare(reported, wanted) {
            Ordering::Less => false,
            Ordering::Equal => !is_exact || !is_another_build(reported, wanted),
            Ordering::Greater => !is_exact,
        };
        require(has_arrived, &format!("it runs {reported}, and not yet {wanted}"))
    })
}

/// By the numbers that both have, so `1.32` equals `v1.32.4`, and what is no version equals any.
pub fn compare(reported: &str, wanted: &str) -> Ordering {
    // EKS chooses the patch itself.
    let length = if reported.contains("-eks") { 2 } else { 3 };
    let mut orders = numbers(reported).zip(numbers(wanted)).take(length).map(|(one, other)| one.cmp(&other));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn numbers(version: &str) -> impl Iterator<Item = u64> {
    let release = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    release.split('.').map_while(|number| number.parse().ok())
}

/// Such as `+rke2r1` and `+rke2r2`.
fn is_another_build(reported: &str, wanted: &str) -> bool {
    reported.split_once('+').zip(wanted.split_once('+')).is_some_and(|((_, one), (_, other))| one != other)
}
