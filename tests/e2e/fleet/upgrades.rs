//! The control plane goes first, and no version leaves the skew policy.

use super::{ApiVersion, Fleet, NEW, OLD, of_kind};

const GROUP: &str = "machinedeployment/edge-md-0";

#[test]
fn groups_are_scaled_at_once_and_upgraded_after_their_control_plane() {
    for api in ApiVersion::ALL {
        let fleet = Fleet::start(api, "in-order");
        let edge = fleet.cluster("edge").with_pool(1);
        fleet.declare(&[&edge], "--wait").exits(0);
        let _daemon = fleet.daemon();
        fleet.controllers.hold_rollouts("edge");
        fleet.write("app.yaml", &edge.version(NEW).image("node:2").replicas(3, 5).with_pool(4).yaml());
        fleet
            .run("plan -f app.yaml")
            .exits(0)
            .never_says("ownerReferences")
            .says("is sent once KubeadmControlPlane in-order/edge has reached it");

        fleet.run("apply -f app.yaml --timeout 1s").exits(1);
        fleet.comes_to(GROUP, "/spec/replicas", 5);
        fleet.comes_to("machinepool/edge-mp-0", "/spec/replicas", 4);
        for group in [GROUP, "machinepool/edge-mp-0", "dockermachinepool/edge-mp-0"] {
            fleet.comes_to_say(
                &format!("status {group}"),
                "KubeadmControlPlane in-order/edge to reach its new version",
            );
        }
        let machines = fleet.live(GROUP)["spec"]["template"]["spec"].take();
        assert_eq!([&machines["version"], &machines["infrastructureRef"]["name"]], [OLD, "edge-md-0"]);

        fleet.controllers.release_rollouts("edge");
        fleet.run("apply -f app.yaml --wait").exits(0);
        assert_eq!(fleet.worker_version("edge"), NEW);
        let rolls = fleet.controllers.rollouts();
        assert_eq!(
            rolls.iter().filter(|roll| *roll == "began MachineDeployment/edge-md-0").count(),
            1,
            "{rolls:?}"
        );
        fleet.run(&format!("why {GROUP} spec.template.spec.version")).says("app.yaml:");
    }
}

#[test]
fn a_group_waits_for_a_control_plane_that_others_manage() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "others-plane");
    let split = |version: &str| {
        let mut theirs = fleet.cluster("edge").version(version).objects();
        let ours = theirs.split_off(5);
        fleet.kubectl_stdin("apply --server-side -f -", &super::ClusterManifests::to_yaml(&theirs));
        ours
    };
    fleet.declare_objects(&split(OLD), "--wait").exits(0);
    fleet.comes_to("kubeadmcontrolplane/edge", "/status/version", OLD);
    fleet.controllers.hold_rollouts("edge");
    let _daemon = fleet.daemon();
    fleet.declare_objects(&split(NEW), "--timeout 1s").exits(1);
    fleet.comes_to_say(&format!("status {GROUP}"), "to reach its new version");
    fleet.controllers.release_rollouts("edge");
    fleet.comes_to(GROUP, "/spec/template/spec/version", NEW);
}

#[test]
fn a_version_outside_the_skew_policy_is_held() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "skewed");
    let edge = fleet.cluster("edge").versions(OLD, "v1.28.9");
    fleet.declare(&[&edge], "--wait").exits(0);
    let writes = fleet.writes();
    for (control_plane, workers, problem) in [
        (OLD, NEW, "v1.32.1 is newer than its control plane's v1.31.4"),
        (OLD, "v1.27.0", "too far behind"),
        (NEW, NEW, "would leave MachineDeployment skewed/edge-md-0 too far behind"),
        ("v1.33.0", "v1.33.0", "would skip a minor version"),
        ("v1.30.9", "v1.28.9", "would take the control plane back"),
    ] {
        fleet
            .declare(&[&edge.versions(control_plane, workers)], "")
            .exits(1)
            .says(problem)
            .says("--allow-skew");
        assert_eq!(fleet.writes(), writes, "{problem}");
    }
    fleet.declare(&[&edge.version("v1.33.0")], "--allow-skew --wait").exits(0);
    assert_eq!(fleet.worker_version("edge"), "v1.33.0");
    fleet.declare(&[&edge.version("v1.35.0")], "").exits(1).says("would skip a minor version");
}

#[test]
fn a_rollback_does_not_downgrade_a_control_plane_unasked() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "downgraded");
    let edge = fleet.cluster("edge").with_topology("small");
    fleet.apply(&[edge.class_yaml(), edge.yaml()], "--wait").exits(0);
    let before = fleet.json("status")["seq"].take();
    fleet.apply(&[edge.class_yaml(), edge.version(NEW).yaml()], "--wait").exits(0);
    fleet
        .run(&format!("rollback --to {before}"))
        .exits(1)
        .says("would take the control plane back from v1.32.1");
    fleet.run(&format!("rollback --to {before} --allow-skew")).exits(0);
    assert_eq!(fleet.live("cluster/edge")["spec"]["topology"]["version"], OLD);
}

#[test]
fn a_pool_without_a_version_gets_its_new_image_after_the_control_plane() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "unversioned-pool");
    let declare = |version, image, flags| {
        let mut objects = fleet.cluster("edge").with_pool(1).versions(version, OLD).objects();
        of_kind(&mut objects, "MachinePool")["spec"]["template"]["spec"]
            .as_object_mut()
            .unwrap()
            .remove("version");
        of_kind(&mut objects, "DockerMachinePool")["spec"]["template"]["customImage"] =
            serde_json::Value::from(image);
        fleet.declare_objects(&objects, flags)
    };
    declare(OLD, "node:1", "--wait").exits(0);
    declare("v1.33.0", "node:3", "").exits(1).says("would skip a minor version");
    assert_eq!(fleet.live("dockermachinepool/edge-mp-0")["spec"]["template"]["customImage"], "node:1");
    declare(NEW, "node:2", "").exits(0).says("2 updated");
}

#[test]
fn spelling_out_what_kubeadm_assumes_rolls_nothing() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "kubeadm-defaults");
    let mut objects = fleet.running("edge").objects();
    let spec = &mut of_kind(&mut objects, "KubeadmConfigTemplate")["spec"]["template"]["spec"];
    spec["format"] = "cloud-config".into();
    spec["joinConfiguration"]["nodeRegistration"]["imagePullPolicy"] = "IfNotPresent".into();
    fleet.declare_objects(&objects, "").exits(0).never_says("renamed");
    of_kind(&mut objects, "KubeadmConfigTemplate")["spec"]["template"]["spec"]["format"] = "ignition".into();
    fleet.declare_objects(&objects, "").exits(0).says("1 renamed");
}
