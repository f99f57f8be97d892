//! A cluster that is paused, being moved, terminating or gone is left alone.

use serde_json::json;

use super::{ApiVersion, Fleet, eventually, of_kind};

const GROUP: &str = "machinedeployment/edge-md-0";

#[test]
fn a_pause_stops_repairs_and_lets_edits_through() {
    let pause = json!({"spec": {"paused": true}});
    let annotate = json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}});
    let lift =
        json!({"spec": {"paused": null}, "metadata": {"annotations": {"cluster.x-k8s.io/paused": null}}});
    let fleet = Fleet::start(ApiVersion::V1Beta1, "paused-cluster");
    let (edge, _daemon) = (fleet.running("edge"), fleet.daemon());
    for (paused, sign) in [("cluster/edge", &pause), ("cluster/edge", &annotate), (GROUP, &annotate)] {
        fleet.patch(paused, sign.clone());
        fleet.comes_to_say(&format!("status {paused}"), "paused in Cluster API");
        fleet.patch(GROUP, json!({"spec": {"replicas": 1}}));
        fleet.comes_to_say(&format!("status {GROUP}"), "so this is not repaired");
        fleet.run("plan -f app.yaml").exits(1).says("is paused in Cluster API");
        fleet.run("apply -f app.yaml").exits(1);
        assert_eq!(fleet.replicas(GROUP), 1);
        fleet.patch(paused, lift.clone());
        fleet.comes_to(GROUP, "/spec/replicas", 2);
    }
    fleet.patch("cluster/edge", pause);
    fleet.declare(&[&edge.replicas(3, 4)], "").exits(0);
    assert_eq!(fleet.replicas(GROUP), 4);
}

#[test]
fn a_cluster_that_others_manage_stops_the_repair_of_our_parts_too() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "others-cluster");
    let mut objects = fleet.cluster("edge").objects();
    let cluster = objects.remove(0);
    fleet.kubectl_stdin("create -f -", &cluster.to_string());
    fleet.declare_objects(&objects, "--wait").exits(0);
    fleet.controllers.move_away("edge");
    // Nothing was watching, so no mark was seen.
    fleet.run("apply -f app.yaml").exits(1).says("Cluster others-cluster/edge has vanished");
    assert!(!fleet.exists(GROUP) && !fleet.exists("kubeadmcontrolplane/edge"));
}

#[test]
fn no_step_of_a_move_is_undone() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "moved-topology");
    let edge = fleet.cluster("edge").with_topology("small");
    fleet.apply(&[edge.class_yaml(), edge.yaml()], "--wait").exits(0);
    let (_daemon, writes) = (fleet.daemon(), fleet.writes());
    let mut the_move = fleet.controllers.prepare_move("edge");
    the_move.run_through("mark Cluster/edge");
    the_move.finish();
    for moved in ["cluster/edge", "clusterclass/small", "dockermachinetemplate/small-md-0"] {
        fleet.comes_to_say(&format!("status {moved}"), "was moved away by clusterctl");
    }
    fleet.run("why cluster/edge").says("`clusterctl move` had marked it").never_says("by whom is unknown");
    fleet.run("apply -f app.yaml").exits(1);
    assert_eq!(fleet.writes(), writes);

    fleet.run("apply -f app.yaml --replace cluster/edge --wait").exits(0).says("7 created");
}

#[test]
fn a_cluster_that_somebody_deletes_stays_gone_until_a_person_names_it() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "vanished-cluster");
    let edge = fleet.running("edge");
    let (daemon, writes) = (fleet.daemon(), fleet.writes());
    fleet.controllers.hold_deletion("edge");
    fleet.kubectl("delete cluster/edge --wait=false");
    fleet.reaches("cluster/edge", "being-deleted");
    fleet.kubectl("delete secret/edge-credentials");
    fleet.comes_to_say("status secret/edge-credentials", "Cluster vanished-cluster/edge is terminating");
    fleet.kubectl("create secret generic edge-credentials");
    fleet.controllers.release_deletion("edge");
    eventually("all is gone", || {
        !fleet.exists("cluster/edge") && !fleet.exists("kubeadmconfigtemplate/edge-md-0")
    });
    fleet.comes_to_say(&format!("status {GROUP}"), "has vanished");
    daemon.stop();

    fleet.declare(&[&edge.replicas(3, 4)], "").exits(1).says("--replace cluster/vanished-cluster/edge");
    fleet.run(&format!("apply -f app.yaml --replace {GROUP}")).exits(1);
    assert_eq!(fleet.writes(), writes);
    fleet.run("apply -f app.yaml --replace cluster/edge --wait").exits(0);
    assert_eq!(fleet.replicas(GROUP), 4);
}

#[test]
fn a_part_that_somebody_deletes_from_a_live_cluster_comes_back() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "lost-part");
    fleet.running("edge");
    fleet.kubectl(&format!("delete {GROUP}"));
    fleet.run("apply -f app.yaml").exits(0).says("1 created");
}

#[test]
fn a_cluster_is_shown_paused_and_resumed_with_its_own_parts() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "with-parts");
    let (edge, mut core) = (fleet.cluster("edge").objects(), fleet.cluster("core").objects());
    of_kind(&mut core, "DockerCluster")["spec"]["identityRef"]["name"] = "edge-credentials".into();
    fleet.declare_objects(&[edge, core].concat(), "").exits(0);
    let status = fleet.json("status cluster/edge --with-parts");
    assert_eq!(status["resources"].as_array().unwrap().len(), 7);
    assert_eq!(status["resources"][0]["resource"], "Cluster with-parts/edge");
    fleet
        .run("pause cluster/edge --with-parts -m repairs")
        .exits(0)
        .says("7 paused")
        .never_says("credentials");
    fleet.run("resume cluster/edge --with-parts").exits(0).says("7 resumed");
    fleet.run(&format!("status {GROUP} --with-parts")).exits(2).says("is no Cluster");
    fleet.run("status --with-parts").exits(2);
}

#[test]
fn forgetting_a_vanished_cluster_alone_brings_none_of_its_parts_back() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "forgotten-alone");
    let objects = fleet.cluster("edge").objects();
    // Nothing watches, so the labels and owners that the parts get are never seen.
    fleet.declare_objects(&objects, "").exits(0);
    fleet.comes_to("machinedeployment/edge-md-0", "/status/readyReplicas", 2);
    fleet.controllers.move_away("edge");
    fleet.run("forget cluster/edge").exits(0);
    fleet.declare_objects(&objects[1..], "").exits(1).says("has vanished");
    assert!(!fleet.exists("kubeadmcontrolplane/edge") && !fleet.exists("dockercluster/edge"));
    fleet.run("forget cluster/edge --with-parts").exits(0).says("7 forgotten");
}
