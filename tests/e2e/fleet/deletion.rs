//! What a cluster stands on is guarded, and goes last.

use serde_json::json;

use super::{ApiVersion, Fleet, eventually, of_kind};
use crate::support::Daemon;

#[test]
fn a_held_cluster_keeps_all_its_parts() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "held-cluster");
    fleet.declare(&[&fleet.cluster("edge").with_pool(1)], "--wait").exits(0);
    for deletion in ["delete -f app.yaml", "delete cluster/edge --with-parts"] {
        fleet.run(deletion).exits(1).says("all of its machines");
        assert_eq!(fleet.deletions(), [""; 0]);
        fleet.run("apply -f app.yaml").exits(0);
    }
    fleet.run("delete cluster/edge --with-parts --allow-cascade=cluster/edge").exits(0);
    assert!(!fleet.exists("dockermachinepool/edge-mp-0") && !fleet.exists("secret/edge-credentials"));
}

#[test]
fn what_a_live_cluster_stands_on_is_not_deleted() {
    let fleet = Fleet::start(ApiVersion::V1Beta2, "stood-on");
    let (edge, core) = (fleet.cluster("edge"), fleet.cluster("core").with_topology("small"));
    fleet.apply(&[edge.yaml(), core.class_yaml(), core.yaml()], "").exits(0);
    for needed in
        ["secret/edge-credentials", "dockercluster/edge", "clusterclass/small", "secret/small-credentials"]
    {
        fleet.run(&format!("delete {needed}")).exits(1).says("--allow-cascade");
        fleet
            .run(&format!("delete {needed} --allow-cascade"))
            .exits(1)
            .says("is still declared, and needs it");
        fleet.run("apply -f app.yaml").exits(0);
    }
    assert_eq!(fleet.deletions(), [""; 0]);
}

#[test]
fn credentials_and_classes_outlast_their_clusters() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "outlasting");
    let core = fleet.cluster("core").with_topology("small");
    let unnamed = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "named-by-nothing"}});
    fleet
        .declare_objects(
            &[fleet.cluster("edge").objects(), core.class_objects(), core.objects(), vec![unnamed]].concat(),
            "--wait",
        )
        .exits(0);
    let _daemon = fleet.daemon();
    for cluster in ["edge", "core"] {
        fleet.controllers.hold_deletion(cluster);
    }
    fleet.run("delete -f app.yaml --allow-cascade --timeout 1s").exits(1);
    fleet.reaches("cluster/core", "being-deleted");
    let needed = [
        "secret/edge-credentials",
        "secret/small-credentials",
        "secret/named-by-nothing",
        "clusterclass/small",
    ];
    for resource in needed {
        fleet.reaches(resource, "waiting");
    }
    for cluster in ["edge", "core"] {
        fleet.controllers.release_deletion(cluster);
    }
    eventually("all is gone", || !needed.iter().any(|resource| fleet.exists(resource)));
    assert!(!fleet.exists("cluster/edge") && !fleet.exists("cluster/core"));
}

#[test]
fn a_cluster_does_not_take_along_what_others_use() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "shared-parts");
    let (edge, mut core) = (fleet.cluster("edge").objects(), fleet.cluster("core").objects());
    of_kind(&mut core, "DockerCluster")["spec"]["identityRef"]["name"] = "edge-credentials".into();
    fleet.declare_objects(&[edge, core].concat(), "--wait").exits(0);
    fleet.run("delete cluster/edge --with-parts --allow-cascade").exits(0);
    assert!(!fleet.exists("cluster/edge"));
    fleet.run("status cluster/core --with-parts").says("Secret shared-parts/edge-credentials");
}

#[test]
fn a_dry_run_of_a_deletion_ends_by_itself() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "dry-deletion");
    fleet.running("edge");
    let mut deletion =
        fleet.command("delete cluster/edge --with-parts --allow-cascade --dry-run --timeout 24h");
    Daemon::spawn(deletion.stdout(std::process::Stdio::null())).ends_well();
    assert!(fleet.exists("cluster/edge"));
}

#[test]
fn a_cluster_that_is_never_pruned_keeps_its_parts() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "never-pruned");
    let (mut edge, core) = (fleet.cluster("edge").objects(), fleet.cluster("core").objects());
    edge[0]["metadata"]["annotations"] = json!({"wherefore.dev/prune": "never"});
    fleet.declare_objects(&[edge, core.clone()].concat(), "--set fleet").exits(0);
    let pruned = fleet.declare_objects(&core, "--set fleet --prune --allow-cascade").exits(0);
    pruned.says("kept with Cluster never-pruned/edge");
    assert_eq!(fleet.deletions(), [""; 0]);
}

#[test]
fn a_cluster_is_not_deleted_in_the_middle_of_its_move() {
    let fleet = Fleet::start(ApiVersion::V1Beta1, "deleted-in-move");
    fleet.running("edge");
    let marked = json!({"clusterctl.cluster.x-k8s.io/delete-for-move": ""});
    fleet.patch("cluster/edge", json!({"metadata": {"annotations": marked}, "spec": {"paused": true}}));
    fleet.run("delete cluster/edge --with-parts --allow-cascade").exits(1).says("is being moved");
    assert_eq!(fleet.deletions(), [""; 0]);
}
