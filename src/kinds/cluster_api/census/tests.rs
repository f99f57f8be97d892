use serde_json::{Value, json};

use super::Census;

const UNKNOWN: [Option<u64>; 4] = [None; 4];
const NONE: [Option<u64>; 4] = [Some(0); 4];

fn numbers(census: Census) -> [Option<u64>; 4] {
    [census.desired, census.current, census.ready, census.up_to_date]
}

fn group(version: &str, status: Value) -> Value {
    let api_version = format!("cluster.x-k8s.io/{version}");
    json!({"apiVersion": api_version, "metadata": {"generation": 2}, "spec": {"replicas": 3}, "status": status})
}

fn summary() -> Value {
    json!({"desiredReplicas": 9, "replicas": 10, "readyReplicas": 8, "upToDateReplicas": 7})
}

#[test]
fn a_group_is_read_in_either_version() {
    let of = |version, status| numbers(Census::of_workers(&Value::Null, &[&group(version, status)]));
    let rolling = [3, 4, 3, 1].map(Some);
    assert_eq!(of("v1beta1", json!({"replicas": 4, "readyReplicas": 3, "updatedReplicas": 1})), rolling);
    assert_eq!(of("v1beta2", json!({"replicas": 4, "readyReplicas": 3, "upToDateReplicas": 1})), rolling);
    assert_eq!(of("v1beta1", json!({"replicas": 3})), [Some(3), Some(3), Some(0), None]);
    assert_eq!(of("v1beta2", json!({"replicas": 3})), [Some(3), Some(3), None, None]);
    assert_eq!(of("v1beta1", Value::Null), [Some(3), None, None, None]);
}

#[test]
fn a_status_of_an_earlier_spec_does_not_say_what_is_up_to_date() {
    let stale = group("v1beta2", json!({"observedGeneration": 1, "replicas": 3, "upToDateReplicas": 3}));
    assert_eq!(Census::of_control_plane(&Value::Null, &stale).up_to_date, None);
    let cluster = json!({"status": {"workers": summary()}});
    assert_eq!(numbers(Census::of_workers(&cluster, &[&stale])), [Some(9), Some(10), Some(8), None]);
    let cluster = group("v1beta2", json!({"observedGeneration": 1, "workers": summary()}));
    assert_eq!(Census::of_workers(&cluster, &[]).up_to_date, None);
}

#[test]
fn a_clusters_own_sums_cover_what_has_not_been_seen() {
    let status = json!({"controlPlane": summary(), "workers": summary()});
    let one_of_them = group("v1beta2", json!({"replicas": 3, "readyReplicas": 3, "upToDateReplicas": 3}));
    for cluster in [json!({"status": status}), json!({"status": {"v1beta2": status}})] {
        assert_eq!(numbers(Census::of_control_plane(&cluster, &Value::Null)), [9, 10, 8, 7].map(Some));
        assert_eq!(numbers(Census::of_workers(&cluster, &[&one_of_them])), [9, 10, 8, 7].map(Some));
    }
}

#[test]
fn having_no_machines_is_told_from_not_knowing() {
    let silent = json!({"status": {"phase": "Provisioned"}});
    assert_eq!(numbers(Census::of_control_plane(&silent, &Value::Null)), UNKNOWN);
    assert_eq!(numbers(Census::of_workers(&silent, &[])), UNKNOWN);

    let mut empty = json!({"status": {"controlPlane": {}, "workers": {}}});
    assert_eq!(numbers(Census::of_workers(&empty, &[])), NONE);
    assert_eq!(numbers(Census::of_control_plane(&empty, &Value::Null)), UNKNOWN);
    empty["status"]["initialization"] = json!({"controlPlaneInitialized": true});
    assert_eq!(numbers(Census::of_control_plane(&empty, &Value::Null)), NONE);

    assert_eq!(numbers(Census::of_control_plane(&silent, &json!({"status": {"ready": true}}))), NONE);
    let hosted = group("v1beta2", json!({"externalManagedControlPlane": true, "replicas": 2}));
    assert_eq!(numbers(Census::of_control_plane(&silent, &hosted)), NONE);
}

#[test]
fn some_of_a_topologys_groups_do_not_stand_for_all() {
    let cluster =
        json!({"spec": {"topology": {"workers": {"machineDeployments": [{}], "machinePools": [{}]}}}});
    let seen = group("v1beta2", json!({"replicas": 3, "readyReplicas": 2, "upToDateReplicas": 1}));
    assert_eq!(numbers(Census::of_workers(&cluster, &[&seen])), UNKNOWN);
    assert_eq!(numbers(Census::of_workers(&cluster, &[&seen, &seen])), [6, 6, 4, 2].map(Some));
}
