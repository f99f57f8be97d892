use serde_json::{Value, json};
use wherefore_model::ResourceId;

use crate::kubernetes::health::{assess, fields};
use crate::kubernetes::reports;
use crate::test_support::damaged_copies;

/// `kind` has the first word of its group before it, if it is a provider's.
fn object(kind: &str, spec: Value, status: Value) -> (ResourceId, Value) {
    let (family, kind) = kind.split_at(kind.find('.').map_or(0, |dot| dot + 1));
    let group = format!("{family}cluster.x-k8s.io");
    let object = json!({
        "apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"generation": 2},
        "spec": spec, "status": status,
    });
    (ResourceId::new("kube", &group, kind, "fleet", "edge"), object)
}

/// Also checks that what is kept of a watched object is judged alike.
#[track_caller]
fn health(kind: &str, spec: Value, status: Value) -> String {
    let (id, object) = object(kind, spec, status);
    assert_eq!(assess(&id, &fields(&object)), assess(&id, &object));
    assess(&id, &object).to_string()
}

fn condition(kind: &str, status: &str) -> Value {
    json!({"type": kind, "status": status})
}

const EKS: &str = "controlplane.AWSManagedControlPlane";

#[test]
fn a_managed_control_plane_needs_no_generation_and_is_not_healthy_while_it_updates() {
    let with = |status| health(EKS, json!({}), status);
    assert_eq!(with(json!({"ready": true})), "healthy");
    assert_eq!(with(json!({"initialization": {"controlPlaneInitialized": true}})), "healthy");
    assert_eq!(with(Value::Null), "progressing: its controller has not reported it ready");
    assert_eq!(with(json!({"ready": false, "initialized": true})), "progressing: it is not ready");
    assert_eq!(
        with(json!({"ready": true, "observedGeneration": 1})),
        "progressing: its controller has not seen generation 2"
    );
    let updating = |status| {
        let conditions = [condition("Ready", "True"), condition("EKSControlPlaneUpdating", status)];
        with(json!({"ready": true, "conditions": conditions}))
    };
    assert_eq!(updating("True"), "progressing: EKSControlPlaneUpdating is True");
    assert_eq!(updating("False"), "healthy");
}

#[test]
fn a_control_plane_is_upgraded_once_it_reports_its_version() {
    for (kind, replicas, wanted, reported, is_done) in [
        (EKS, None, "v1.32", "v1.31", false),
        (EKS, None, "v1.32", "1.32", true),
        (EKS, None, "v1.32.4", "v1.32", true),
        (EKS, None, "v1.32", "v1.32.1-eks-abc", true),
        (EKS, None, "v1.32.4", "v1.32.1-eks-abc", true),
        (EKS, None, "v1.32", "v1.31.9-eks-abc", false),
        ("infrastructure.AzureManagedControlPlane", None, "v1.32.10", "v1.32.9", false),
        ("infrastructure.AzureManagedControlPlane", None, "v1.32.1", "v1.32.3", true),
        ("controlplane.KamajiControlPlane", Some(2), "1.32.1", "v1.32.1", true),
        ("controlplane.TalosControlPlane", Some(3), "v1.32.1", "v1.32.3", false),
        ("controlplane.RKE2ControlPlane", Some(3), "v1.32.1+rke2r2", "v1.32.1+rke2r1", false),
        ("controlplane.RKE2ControlPlane", Some(3), "v1.32.1+rke2r2", "v1.32.1", true),
        ("controlplane.KubeadmControlPlane", Some(3), "v1.32.1", "v1.31.4", false),
    ] {
        let status = json!({"observedGeneration": 2, "ready": true, "version": reported});
        let behind = format!("progressing: it runs {reported}, and not yet {wanted}");
        let found = health(kind, json!({"version": wanted, "replicas": replicas}), status);
        assert_eq!(found, if is_done { "healthy" } else { &behind }, "{kind}");
    }
}

#[test]
fn a_group_is_healthy_with_all_its_machines_ready_and_up_to_date() {
    for (kind, mut status, expected) in [
        ("MachineDeployment", json!({"replicas": 3, "readyReplicas": 3}), "0 of 3 updated"),
        ("MachineDeployment", json!({"replicas": 4, "updatedReplicas": 3}), "old machines are still running"),
        ("MachineDeployment", json!({"replicas": 3, "upToDateReplicas": 3}), "0 of 3 ready"),
        ("MachineDeployment", json!({"replicas": 3, "upToDateReplicas": 3, "readyReplicas": 3}), ""),
        ("MachineDeployment", json!({}), "its controller has not reported it ready"),
        ("MachineSet", json!({"replicas": 3, "upToDateReplicas": 0, "readyReplicas": 3}), ""),
        ("MachinePool", json!({"replicas": 3, "readyReplicas": 2}), "2 of 3 ready"),
        ("MachinePool", json!({"replicas": 3, "phase": "ScalingUp"}), "it is in the phase ScalingUp"),
        ("MachinePool", json!({"readyReplicas": 3, "upToDateReplicas": 1}), "1 of 3 updated"),
        ("MachinePool", json!({"replicas": 3, "readyReplicas": 3}), ""),
        (
            "MachinePool",
            json!({"versions": [{"version": "v1.31.0"}]}),
            "it runs v1.31.0, and not yet v1.32.0",
        ),
        ("controlplane.TalosControlPlane", json!({"ready": true, "replicas": 3, "readyReplicas": 3}), ""),
        ("controlplane.RKE2ControlPlane", json!({"ready": true, "updatedReplicas": 2}), "2 of 3 updated"),
    ] {
        status["observedGeneration"] = 2.into();
        let found =
            health(kind, json!({"replicas": 3, "template": {"spec": {"version": "v1.32.0"}}}), status);
        assert_eq!(
            found.trim_start_matches("healthy").trim_start_matches("progressing: "),
            expected,
            "{kind}"
        );
    }
    assert_eq!(
        health("MachineDeployment", json!({"replicas": 0}), json!({"observedGeneration": 2})),
        "healthy"
    );
}

#[test]
fn a_cluster_that_is_available_may_still_be_upgrading() {
    let with = |other: Value| {
        let available = condition("Available", "True");
        let v1beta2 = json!({"observedGeneration": 2, "conditions": [available, other]});
        let v1beta1 =
            json!({"observedGeneration": 2, "conditions": [available], "v1beta2": {"conditions": [other]}});
        let found = health("Cluster", json!({}), v1beta2);
        assert_eq!(health("Cluster", json!({}), v1beta1), found);
        found
    };
    for (kind, status) in
        [("RollingOut", "True"), ("TopologyReconciled", "False"), ("WorkerMachinesUpToDate", "False")]
    {
        assert_eq!(with(condition(kind, status)), format!("progressing: {kind} is {status}"));
    }
    assert_eq!(with(condition("WorkerMachinesUpToDate", "Unknown")), "healthy");
    let broken = json!({"type": "TopologyReconciled", "status": "False", "reason": "ReconcileFailed"});
    assert_eq!(with(broken), "failed: TopologyReconciled is False (ReconcileFailed)");
    assert_eq!(with(condition("UpdatesAvailable", "False")), "healthy");
    let dated = |kind| with(json!({"type": kind, "status": "True", "observedGeneration": 1}));
    assert_eq!(dated("TopologyReconciled"), "progressing: its controller has not seen generation 2");
    assert_eq!(dated("ControlPlaneInitialized"), "healthy");

    let in_phase = |phase| health("Cluster", json!({}), json!({"observedGeneration": 2, "phase": phase}));
    assert_eq!(in_phase("Provisioning"), "progressing: it is in the phase Provisioning");
    assert_eq!(in_phase("Failed"), "failed: it is in the phase Failed");
    assert_eq!(in_phase("Provisioned"), "healthy");
    assert_eq!(
        health("Cluster", json!({"paused": true}), json!({"observedGeneration": 1})),
        "progressing: its controller has not seen generation 2; it is paused"
    );
}

#[test]
fn a_failure_comes_with_its_message() {
    let with = |status| health("infrastructure.OpenStackCluster", json!({}), status);
    let terminal = json!({"failureReason": "CreateError", "failureMessage": "no quota"});
    assert_eq!(with(terminal.clone()), "failed: CreateError: no quota");
    assert_eq!(with(json!({"deprecated": {"v1beta1": terminal}})), "failed: CreateError: no quota");
    let recovered = json!({"deprecated": {"v1beta1": terminal}, "conditions": [condition("Ready", "True")]});
    assert_eq!(with(recovered), "healthy");

    let not = |kind, severity, reason| {
        let found = json!({"type": kind, "status": "False", "severity": severity, "reason": reason, "message": "* a\n  * b"});
        with(json!({"ready": true, "conditions": [found]}))
    };
    assert_eq!(not("Ready", "Error", "R"), "failed: Ready is False (R): a b");
    assert_eq!(not("Ready", "Warning", "R"), "progressing: Ready is False (R): a b");
    assert!(not("TopologyReconciled", "", "ReconcileFailed").starts_with("progressing"));
    assert_eq!(not("ResourcesApplied", "Error", "R"), "progressing: ResourcesApplied is False (R): a b");
}

#[test]
fn only_what_a_controller_reports_on_needs_a_status() {
    for (kind, is_healthy) in [
        ("infrastructure.AWSCluster", false),
        ("infrastructure.AWSMachinePool", false),
        ("etcdcluster.EtcdadmCluster", false),
        ("infrastructure.AWSMachineTemplate", true),
        ("controlplane.KubeadmControlPlaneTemplate", true),
        ("infrastructure.AzureClusterIdentity", true),
        ("ClusterClass", true),
        ("MachineHealthCheck", true),
        ("MachineDrainRule", true),
    ] {
        assert_eq!(health(kind, json!({}), Value::Null) == "healthy", is_healthy, "{kind}");
        let (id, object) = object(kind, json!({}), Value::Null);
        assert_eq!(reports::is_unreported(&id, &object, &[]), !is_healthy, "{kind}");
    }
}

#[test]
fn a_status_from_before_a_write_neither_ends_an_upgrade_nor_fails_it() {
    let after_upgrade = |kind, earlier: &Value, now: &Value| {
        let (id, before) = object(kind, json!({"version": "v1.31"}), earlier.clone());
        let [answer, now] = [earlier, now].map(|it| object(kind, json!({"version": "v1.32"}), it.clone()).1);
        reports::assess_since(&id, &now, &reports::outdated(&id, &before, &answer)).to_string()
    };
    let ready = json!({"ready": true});
    assert_eq!(after_upgrade(EKS, &ready, &ready), "progressing: its status is from before the last change");
    assert_eq!(after_upgrade(EKS, &ready, &json!({"ready": true, "version": "v1.32"})), "healthy");

    let kubeadm = "controlplane.KubeadmControlPlane";
    let failed = |seen, reason| json!({"observedGeneration": seen, "failureReason": reason});
    let earlier = failed(1, "Old");
    assert_eq!(after_upgrade(kubeadm, &earlier, &earlier), "progressing: Old, from before the last change");
    assert_eq!(after_upgrade(kubeadm, &earlier, &failed(2, "Old")), "failed: Old");
    assert_eq!(after_upgrade(kubeadm, &earlier, &failed(1, "New")), "failed: New");
}

#[test]
fn a_malformed_object_is_judged_alike_when_it_is_only_watched() {
    let status =
        json!({"observedGeneration": 2, "version": "v1.32.0", "conditions": [condition("Ready", "True")]});
    for status in damaged_copies(&status) {
        health("controlplane.KubeadmControlPlane", json!({"version": "v1.32.0", "replicas": 1}), status);
    }
}
