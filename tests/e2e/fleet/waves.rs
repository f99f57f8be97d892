//! `--max-rolling`.

use serde_json::json;

use super::{ApiVersion, ClusterManifests, Fleet, NEW, OLD, eventually, of_kind};
use crate::support::{Proxy, linger};

/// Not in the order of their names.
const NAMES: [&str; 4] = ["west", "east", "south", "north"];

fn manifests(fleet: &Fleet, edit: impl Fn(ClusterManifests) -> ClusterManifests) -> Vec<String> {
    NAMES.map(|name| edit(fleet.cluster(name)).yaml()).into()
}

#[test]
fn the_next_starts_when_any_one_is_healthy_again() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "two-at-a-time");
    fleet.apply(&manifests(&fleet, |cluster| cluster), "--wait").exits(0);
    let _daemon = fleet.daemon();
    fleet.write("app.yaml", &manifests(&fleet, |cluster| cluster.image("node:2")).concat());
    let waves = fleet.json("plan -f app.yaml --max-rolling 2")["waves"].take();
    let names = [0, 1].map(|wave| [0, 1].map(|place| waves[wave][place]["name"].clone()));
    assert_eq!(names.concat(), NAMES);

    NAMES.iter().for_each(|name| fleet.controllers.hold_rollouts(name));
    fleet.run("apply -f app.yaml --max-rolling 2 --timeout 1s").exits(1);
    let waiting = "until one of Cluster two-at-a-time/west, Cluster two-at-a-time/east is healthy again";
    fleet.comes_to_say("status machinedeployment/south-md-0", waiting);
    // The same input again goes on with the waves, whatever its flags.
    fleet.run("apply -f app.yaml --timeout 1s").exits(1);

    fleet.controllers.release_rollouts("east");
    let has_begun =
        |name: &str| fleet.controllers.rollouts().contains(&format!("began MachineDeployment/{name}-md-0"));
    eventually("the third has begun", || has_begun("south"));
    assert!(!has_begun("north"));
    NAMES.iter().for_each(|name| fleet.controllers.release_rollouts(name));
    fleet.run("apply -f app.yaml --wait").exits(0);
    assert_eq!(fleet.controllers.most_rolling_at_once(), 2);
    fleet.run("log cluster/north").says("its turn in the waves began");
}

#[test]
fn a_failure_stops_the_rest_though_there_is_room_until_it_is_left_out() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "stopped-waves");
    let class = fleet.cluster("any").with_topology("small").class_yaml();
    let at = |version| {
        [vec![class.clone()], manifests(&fleet, |cluster| cluster.with_topology("small").version(version))]
            .concat()
    };
    fleet.apply(&at(OLD), "--wait").exits(0);
    let _daemon = fleet.daemon();
    fleet.controllers.fail("west");
    fleet.controllers.hold_rollouts("east");
    fleet
        .apply(&at(NEW), "--max-rolling 2")
        .exits(1)
        .says("the waves have stopped, since Cluster stopped-waves/west");
    fleet.controllers.release_rollouts("east");
    fleet.comes_to_say("log cluster/east", "its turn in the waves ended");
    fleet.run("why cluster/south").says("Cluster stopped-waves/west");
    assert_eq!(fleet.live("cluster/south")["spec"]["topology"]["version"], OLD);

    let edited_class = fleet.cluster("any").with_topology("small").image("node:2").class_yaml();
    fleet.write("class.yaml", &edited_class);
    fleet.run("plan -f class.yaml").exits(1).says("all its Clusters at once");

    fleet.run("apply -f app.yaml --max-rolling 2 --exclude west --wait").exits(0);
    assert_eq!(fleet.live("cluster/north")["spec"]["topology"]["version"], NEW);
}

#[test]
fn what_replaces_no_machine_takes_no_turn() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "no-turns");
    NAMES.iter().for_each(|name| fleet.controllers.hold_rollouts(name));
    fleet.apply(&manifests(&fleet, |cluster| cluster), "--max-rolling 1").exits(0).says("32 created");
    let scaled = fleet.apply(&manifests(&fleet, |cluster| cluster.replicas(3, 4)), "--max-rolling 1 -o json");
    assert_eq!(scaled.exits(0).json()["waves"], json!(null));
    fleet.run("apply -f app.yaml --max-rolling 0").exits(2);
    fleet
        .run("apply -f app.yaml --max-rolling 1 --target dir:out --reveal-secrets")
        .exits(2)
        .says("--max-rolling");
}

#[test]
fn a_class_is_not_edited_under_a_limit_that_it_would_break() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "class-in-waves");
    let topologies = manifests(&fleet, |cluster| cluster.with_topology("small"));
    let with_image = |image| {
        [vec![fleet.cluster("any").with_topology("small").image(image).class_yaml()], topologies.clone()]
            .concat()
    };
    fleet.apply(&with_image("node:1"), "--wait").exits(0);
    fleet.apply(&with_image("node:2"), "--max-rolling 1").exits(1).says("all its Clusters at once");
    assert_eq!(fleet.live("clusterclass/small")["metadata"]["generation"], 1);
    fleet.run("apply -f app.yaml").exits(0);
    assert_eq!(fleet.live("clusterclass/small")["metadata"]["generation"], 2);
}

#[test]
fn a_cluster_keeps_waiting_through_other_edits_until_its_roll_is_taken_back() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "taken-back");
    let (west, east) = (fleet.cluster("west"), fleet.cluster("east"));
    fleet.declare(&[&west, &east], "--wait").exits(0);
    fleet.controllers.fail("west");
    let (new_west, new_east) = (west.version(NEW), east.version(NEW));
    fleet.declare(&[&new_west, &new_east], "--max-rolling 1").exits(1).says("the waves have stopped");
    fleet.declare(&[&new_west, &new_east.replicas(3, 5)], "").exits(1);
    assert_eq!(fleet.replicas("machinedeployment/east-md-0"), 5);
    assert_eq!(fleet.control_plane_version("east"), OLD);

    fleet.declare(&[&east], "").exits(0);
    fleet.declare(&[&east.image("node:2")], "").exits(0).says("2 renamed, 2 updated");
}

#[test]
fn a_held_deletion_or_a_pause_keeps_the_turn_and_stops_the_rest() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "turn-kept");
    let clusters = ["west", "east", "north"].map(|name| fleet.cluster(name));
    fleet.declare(&clusters.each_ref(), "--wait").exits(0);
    let _daemon = fleet.daemon();
    fleet.controllers.hold_rollouts("west");
    let clusters = clusters.map(|cluster| cluster.version(NEW));
    fleet.declare(&clusters.each_ref(), "--max-rolling 1 --timeout 1s").exits(1);
    fleet.comes_to("kubeadmcontrolplane/west", "/spec/version", NEW);

    fleet.patch("cluster/west", json!({"spec": {"paused": true}}));
    fleet.comes_to_say("status kubeadmcontrolplane/east", "Cluster turn-kept/west: paused in Cluster API");
    fleet.patch("cluster/west", json!({"spec": {"paused": null}}));
    fleet.run("delete cluster/west --with-parts").exits(1);
    fleet.comes_to_say("status kubeadmcontrolplane/east", "also deletes");
    // One file again says nothing of the order.
    let again = fleet.declare(&[&clusters[1]], "--max-rolling 1").exits(1);
    again.says("Wave 2: Cluster turn-kept/east").says("Wave 3: Cluster turn-kept/north");
    assert_eq!(fleet.control_plane_version("east"), OLD);
}

#[test]
fn a_cluster_that_rolls_already_counts() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "rolling-already");
    let (west, east) = (fleet.cluster("west"), fleet.cluster("east"));
    fleet.declare(&[&west, &east], "--wait").exits(0);
    let _daemon = fleet.daemon();
    fleet.controllers.hold_rollouts("east");
    fleet.declare(&[&east.image("node:2")], "").exits(0);
    eventually("the rollout has been seen", || {
        fleet.json("show kubeadmcontrolplane/east")["status"]["replicas"] == 4
    });
    let both = [&west.image("node:2"), &east.image("node:2")];
    fleet.declare(&both, "--max-rolling 1 --timeout 1s").exits(1);
    fleet.comes_to_say(
        "status machinedeployment/west-md-0",
        "until Cluster rolling-already/east is healthy again",
    );
    fleet.controllers.release_rollouts("east");
    fleet.declare(&both, "--wait").exits(0);
    assert_eq!(fleet.controllers.most_rolling_at_once(), 1);
}

#[test]
fn a_shared_template_alone_is_not_done_until_its_waves_are() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "template-alone");
    let (west, mut east) = (fleet.cluster("west").objects(), fleet.cluster("east").objects());
    of_kind(&mut east, "MachineDeployment")["spec"]["template"]["spec"]["infrastructureRef"]["name"] =
        "west-md-0".into();
    fleet.declare_objects(&[west, east].concat(), "--wait").exits(0);
    fleet.controllers.fail("east");
    let mut template = fleet.cluster("west").image("node:2").objects();
    template.retain(|object| {
        object["kind"] == "DockerMachineTemplate" && object["metadata"]["name"] == "west-md-0"
    });
    for _ in 0..2 {
        fleet.declare_objects(&template, "--max-rolling 1 --wait").exits(1).says("the waves have stopped");
    }
    fleet.controllers.recover("east");
    fleet.comes_to("machinedeployment/east-md-0", "/status/phase", "Running");
    // The recorded failure must not end the command while a part of that cluster is still being read.
    let proxy = Proxy::before(&fleet);
    proxy.intercept(|request| {
        request.contains("/dockerclusters").then(|| tokio::task::block_in_place(linger));
        None
    });
    fleet.declare_objects(&template, "--max-rolling 1 --wait").exits(0);
    assert_eq!(fleet.live("machinedeployment/west-md-0")["metadata"]["generation"], 2);
}

#[test]
fn a_turn_that_nothing_has_ended_does_not_put_its_cluster_first_in_the_next_change() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "open-turn");
    let declare = |image, flags| {
        fleet.declare(&["west", "east"].map(|name| fleet.cluster(name).image(image)).each_ref(), flags)
    };
    declare("node:1", "--wait").exits(0);
    declare("node:2", "--max-rolling 1").exits(0);
    eventually("both have rolled", || fleet.controllers.rollouts().len() == 8);
    declare("node:3", "--max-rolling 1").exits(0).says("Wave 1: Cluster open-turn/west");
}

#[test]
fn a_sets_rule_is_the_default_and_the_flag_wins() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "waves-by-rule");
    fleet.apply(&manifests(&fleet, |cluster| cluster), "--set fleet --wait").exits(0);
    fleet.ok("configure --set fleet --max-rolling 1");
    fleet.write("app.yaml", &manifests(&fleet, |cluster| cluster.image("node:2")).concat());
    let waves = |flags| {
        fleet.json(&format!("plan -f app.yaml --set fleet {flags}"))["waves"].as_array().unwrap().len()
    };
    assert_eq!(["", "--max-rolling 2"].map(waves), [4, 2]);
    fleet.run("plan -f app.yaml --set fleet").says("Machines:\n  ");
}
