//! Updates that only show that something is alive.

use serde_json::Value;
use wherefore_model::object::{remove, text};

/// Whether two recorded forms differ only in heartbeats and running measurements.
pub fn same_but_for_heartbeats(before: &Value, after: &Value) -> bool {
    let quiet = |object: &Value| {
        let mut object = object.clone();
        match text(&object, "/kind") {
            "Lease" => drop(remove(&mut object, "/spec", "renewTime")),
            "HorizontalPodAutoscaler" => drop(remove(&mut object, "/status", "currentMetrics")),
            _ => {}
        }
        if let Some(status) = object.get_mut("status") {
            blank_times(status);
        }
        object
    };
    quiet(before) == quiet(after)
}

/// Whether its objects are written all the time by controllers, to mirror others.
pub fn is_chatter(id: &wherefore_model::ResourceId) -> bool {
    crate::is_remark(id)
        || id.is("coordination.k8s.io", "Lease")
        || id.is("", "Endpoints")
        || id.is("discovery.k8s.io", "EndpointSlice")
        || id.is("apps", "ControllerRevision")
}

fn blank_times(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(blank_times),
        Value::Array(items) => items.iter_mut().for_each(blank_times),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => text.clear(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_times_in_the_status_are_heartbeats() {
        let at = |time: &str| json!({"status": {"conditions": [{"lastHeartbeatTime": time}]}});
        assert!(same_but_for_heartbeats(&at("2026-01-01T00:00:00Z"), &at("2026-01-01T00:00:10Z")));
        let at = |time: &str| json!({"spec": {"restartedAt": time}});
        assert!(!same_but_for_heartbeats(&at("2026-01-01T00:00:00Z"), &at("2026-01-01T00:00:10Z")));
    }
}
