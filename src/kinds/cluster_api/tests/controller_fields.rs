use serde_json::{Value, json};
use wherefore_model::diff::diff;

use super::{CORE, INFRASTRUCTURE, id, object};
use crate::cluster_api::controller_fields::{ControllerFields, is_controllers_change};

fn cluster(spec: Value) -> Value {
    object(CORE, "Cluster", spec)
}

fn left(declared: Value, written: Option<Value>) -> Vec<String> {
    let (declared, written) = (cluster(declared), written.map(cluster));
    let fields = ControllerFields { declared: &declared, written: written.as_ref() };
    fields.left_to_others().iter().map(ToString::to_string).collect()
}

#[test]
fn only_an_edit_sends_an_endpoint_and_never_an_empty_one() {
    let host = |host: &str| json!({"controlPlaneEndpoint": {"host": host}});
    let path = ["spec.controlPlaneEndpoint.host"];
    assert_eq!(left(host("a"), Some(host("a"))), path);
    assert_eq!(left(host("a"), None), path);
    assert_eq!(left(host(""), Some(host("a"))), path);
    assert!(left(host("b"), Some(host("a"))).is_empty());
}

#[test]
fn a_pause_is_sent_when_it_is_written() {
    let paused = |paused: bool| json!({"paused": paused});
    assert_eq!(left(paused(false), Some(paused(false))), ["spec.paused"]);
    assert_eq!(left(paused(false), None), ["spec.paused"]);
    assert!(left(paused(true), None).is_empty());
    assert!(left(paused(false), Some(paused(true))).is_empty());
}

#[test]
fn a_request_keeps_the_version_that_a_reference_was_moved_to() {
    let refers = |version: &str, name: &str| {
        let api_version = format!("infrastructure.cluster.x-k8s.io/{version}");
        cluster(json!({"infrastructureRef": {"apiVersion": api_version, "kind": "AnyCluster", "name": name}}))
    };
    let sent = |declared: Value| {
        let (mut request, written) = (declared.clone(), refers("v1beta1", "a"));
        let fields = ControllerFields { declared: &declared, written: Some(&written) };
        fields.follow_live(&id(&declared), &mut request, &refers("v1beta2", "a"));
        request
    };
    assert_eq!(sent(refers("v1beta1", "b")), refers("v1beta2", "b"));
    assert_eq!(sent(refers("v1beta3", "a")), refers("v1beta3", "a"));
}

#[test]
fn other_changes_are_drift() {
    let is_theirs = |kind: &str, before: Value, after: Value| {
        let [before, after] = [before, after].map(|spec| object(INFRASTRUCTURE, kind, spec));
        diff(&before, &after).iter().all(|change| is_controllers_change(&before, change))
    };
    let refers = |api_version: &str| json!({"ref": {"apiVersion": api_version}});
    assert!(is_theirs("AnyCluster", refers("a.io/v1"), refers("a.io/v2")));
    assert!(is_theirs("AnyCluster", json!({"paused": true}), json!({})));
    assert!(!is_theirs("AnyCluster", refers("a.io/v1"), refers("b.io/v1")));
    assert!(!is_theirs("AnyTemplate", refers("a.io/v1"), refers("a.io/v2")));
    assert!(!is_theirs("AnyCluster", json!({"controlPlaneEndpoint": {"host": "a"}}), json!({})));
}
