use serde_json::{Value, json};
use wherefore_model::{Document, ResourceId};

use super::*;

fn id(group: &str, kind: &str) -> ResourceId {
    ResourceId::new("kube", group, kind, "shop", "a")
}

fn lost(group: &str, kind: &str, live: Value) -> Option<String> {
    by_deletion(&id(group, kind), Some(&Document::new(&live)))
}

#[test]
fn whatever_stands_for_machines_is_a_loss_and_a_template_is_not() {
    for (group, kind, is_lost) in [
        ("cluster.x-k8s.io", "MachineSet", true),
        ("cluster.x-k8s.io", "Machine", true),
        ("cluster.x-k8s.io", "MachinePool", true),
        ("cluster.x-k8s.io", "MachineHealthCheck", false),
        ("controlplane.cluster.x-k8s.io", "TalosControlPlane", true),
        ("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate", false),
        ("infrastructure.cluster.x-k8s.io", "AWSManagedCluster", true),
        ("infrastructure.cluster.x-k8s.io", "AzureManagedControlPlane", true),
        ("infrastructure.cluster.x-k8s.io", "AWSMachineTemplate", false),
        ("apps", "Deployment", false),
    ] {
        assert_eq!(lost(group, kind, json!({"spec": {"replicas": 3}})).is_some(), is_lost, "{kind}");
    }
}

#[test]
fn a_finalizer_is_a_sign_of_loss_where_it_or_its_kind_speaks_of_data() {
    for (group, kind, finalizer, policy, is_lost) in [
        ("rds.aws.upbound.io", "ParameterGroup", "finalizer.managedresource.crossplane.io", "Delete", true),
        ("s3.aws.upbound.io", "Bucket", "finalizer.managedresource.crossplane.io", "Orphan", false),
        ("storage.example.com", "Bucket", "example.com/empty", "", true),
        ("storage.example.com", "Bucket", "foregroundDeletion", "", false),
        ("keda.sh", "ScaledObject", "finalizer.keda.sh", "", false),
    ] {
        let live = json!({"metadata": {"finalizers": [finalizer]}, "spec": {"deletionPolicy": policy}});
        assert_eq!(lost(group, kind, live).is_some(), is_lost, "{kind} with {finalizer}");
    }
}

fn losses(id: &ResourceId, [live, written, wanted]: [&Value; 3], is_removed: bool) -> Vec<(String, Origin)> {
    let update = Update { live, wanted, written: Some(written), is_removed: &|_| is_removed };
    by_update(id, &update).into_iter().map(|loss| (loss.what, loss.origin)).collect()
}

#[test]
fn a_topology_loses_the_groups_and_numbers_that_it_drops() {
    let cluster = |groups: Value| json!({"spec": {"topology": {"workers": {"machineDeployments": groups}}}});
    let live = cluster(
        json!([{"name": "a", "replicas": 5}, {"name": "b", "replicas": 4}, {"name": "c", "replicas": 3}]),
    );
    let wanted = cluster(json!([{"name": "a", "replicas": 2}, {"name": "b"}]));
    let id = id("cluster.x-k8s.io", "Cluster");
    let lowered = ("3 of group a's 5 machines".into(), Origin::Edit);
    assert_eq!(
        losses(&id, [&live, &live, &wanted], true),
        [
            ("3 of group b's 4 machines".into(), Origin::SideEffect),
            ("3 machines of group c".into(), Origin::SideEffect),
            lowered.clone()
        ]
    );
    assert_eq!(losses(&id, [&live, &live, &wanted], false), [lowered]);
}

#[test]
fn putting_back_the_reclaim_policy_of_a_released_volume_loses_its_data() {
    let volume = |policy, phase| json!({"spec": {"persistentVolumeReclaimPolicy": policy}, "status": {"phase": phase}});
    let (id, ours) = (id("", "PersistentVolume"), volume("Delete", ""));
    assert_eq!(losses(&id, [&volume("Retain", "Released"), &ours, &ours], true)[0].1, Origin::Repair);
    assert_eq!(losses(&id, [&volume("Retain", "Bound"), &ours, &ours], true), []);
}
