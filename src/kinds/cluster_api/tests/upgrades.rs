use serde_json::json;

use super::{CORE, id, object};
use crate::cluster_api::upgrades::{
    ControlPlaneVersions, KubernetesVersion, reported_version, with_machines_of,
};

fn version(text: &str) -> KubernetesVersion {
    KubernetesVersion::parse(text).unwrap()
}

fn control_plane(reported: &str, wanted: &str) -> ControlPlaneVersions {
    ControlPlaneVersions {
        wanted: KubernetesVersion::parse(wanted),
        reported: KubernetesVersion::parse(reported),
    }
}

#[test]
fn a_group_waits_only_for_a_version_that_its_control_plane_is_going_to() {
    for (reported, wanted, group, waits) in [
        ("v1.31.4", "v1.32.1", "v1.32.1", true),
        ("v1.31.4", "v1.31.5", "v1.31.5", true),
        ("v1.31.4", "v1.32.1", "v1.32.0", true),
        ("v1.31.4+rke2r1", "v1.31.4+rke2r2", "v1.31.4+rke2r2", true),
        ("v1.31", "1.32", "v1.32.3", true),
        ("v1.32.1", "v1.32.1", "v1.32.1", false),
        ("v1.31.4", "v1.32.1", "v1.31.2", false),
        ("v1.32.1-eks-5d632ec", "v1.32", "v1.32.3", false),
        ("v1.32.0", "v1.32.0", "v1.32.3", false),
        ("", "v1.32.1", "v1.32.1", false),
    ] {
        assert_eq!(
            control_plane(reported, wanted).is_behind(&version(group)),
            waits,
            "{reported} {wanted} {group}"
        );
    }
}

#[test]
fn a_kubelet_is_never_newer_and_at_most_three_minor_versions_older() {
    for (reported, wanted, group, is_allowed) in [
        ("v1.31.4", "v1.32.1", "v1.32.9", true),
        ("v1.31.4", "v1.31.4", "v1.28.0", true),
        ("v1.26.0", "v1.26.0", "v1.24.0", true),
        ("v1.27.0", "v1.27.0", "v1.24.0", false),
        ("v1.31.4", "v1.31.4", "v1.27.9", false),
        ("v1.31.4", "v1.31.4", "v1.32.0", false),
        ("v1.31.4", "v1.31.4", "v11.31.4", false),
        ("", "v1.31.4", "v1.33.0", false),
        ("", "", "v1.33.0", true),
    ] {
        let skew = control_plane(reported, wanted).skew_of_group(&version(group));
        assert_eq!(skew.is_none(), is_allowed, "{reported} {wanted} {group}");
    }
    let group = id(&object(CORE, "MachineDeployment", json!({})));
    assert_eq!(control_plane("v1.31.4", "v1.32.1").skew_beside(&group, &version("v1.29.0")), None);
    assert!(control_plane("v1.31.4", "v1.32.1").skew_beside(&group, &version("v1.28.0")).is_some());
}

#[test]
fn a_control_plane_goes_up_one_minor_version_at_a_time() {
    for (wanted, is_allowed) in [
        ("v1.31.2", true),
        ("v1.32.0", true),
        ("1.32", true),
        ("v1.33.0", false),
        ("v1.30.9", false),
        ("v2.31.4", false),
        ("v0.31.4", false),
    ] {
        assert_eq!(control_plane("v1.31.4", wanted).skew_of_step(None).is_none(), is_allowed, "{wanted}");
    }
    assert_eq!(control_plane("", "v1.33.0").skew_of_step(None), None);
    assert!(control_plane("v1.31.4", "v1.31.4").skew_of_step(Some(&version("v1.32.1"))).is_some());
}

#[test]
fn a_control_plane_runs_the_oldest_version_that_it_lists() {
    let status = json!({"versions": [{"version": "v1.31.4"}, {"version": "v1.32.1"}]});
    assert_eq!(reported_version(&json!({"status": status})), Some(version("v1.31.4")));
    assert_eq!(reported_version(&json!({"status": {"version": "v1.32.1"}})), Some(version("v1.32.1")));
    assert_eq!(reported_version(&json!({"status": {"version": "latest"}})), None);
}

#[test]
fn scaling_leaves_behind_all_that_would_roll_a_group() {
    let old = json!({"spec": {"replicas": 3, "template": {"spec": {"version": "v1.31.4"}}}});
    let new = json!({"spec": {
        "replicas": 5, "rolloutAfter": "now", "rollout": {"after": "now"}, "template": {"spec": {"version": "v1.32.1"}},
    }});
    assert_eq!(
        with_machines_of(&new, &old),
        json!({"spec": {"replicas": 5, "template": old["spec"]["template"]}})
    );
}
