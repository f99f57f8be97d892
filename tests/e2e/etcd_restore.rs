//! Objects that were pruned, and come back with a restore of etcd.

use crate::support::manifests::*;
use crate::support::{Cluster, Project, linger};

const CAME_BACK: &str = "it came back after wherefore had deleted it";
const PRUNE: &str = "--set shop --prune";

/// No Secret is left to watch. `remade` is somebody else's in the backup, under a name that was ours.
fn pruned_after_a_backup(cluster: &Cluster) -> Project {
    let project = Project::on(cluster, "shop");
    let (kept, old, login) =
        (config_map("kept", "red"), config_map("old", "red"), secret("login", "hunter2"));
    project.apply(&[kept.clone(), old.clone(), login.clone(), config_map("remade", "red")], PRUNE).exits(0);
    project.apply(&[kept.clone(), old, login], PRUNE).exits(0).says("1 deleted");
    cluster.kubectl(&["create", "configmap", "remade", "-n", "shop"]);
    cluster.back_up_etcd();
    project.apply(std::slice::from_ref(&kept), PRUNE).exits(0).says("2 deleted");
    // The backup has its first life.
    project.apply(&[kept.clone(), config_map("old", "pink")], PRUNE).exits(0);
    project.apply(&[kept], PRUNE).exits(0).says("1 deleted");
    project
}

#[test]
fn a_daemon_reports_what_came_back_and_deletes_it_only_by_name() {
    let cluster = Cluster::start();
    let project = pruned_after_a_backup(&cluster);
    let daemon = project.daemon();
    project.reaches("cm/kept", "in-sync");
    linger();
    cluster.restore_etcd();
    project.reaches("cm/old", "held");
    project.reaches("secret/login", "held");
    project.run("status").says(CAME_BACK).never_says("remade");
    project.run("why cm/old").says("was found again");
    project.run("export").never_says("hunter2").never_says("aHVudGVyMg");

    project.run(&format!("apply -f app.yaml {PRUNE}")).exits(0).says(CAME_BACK).says("wherefore delete");
    project.ok("compact --before 0s");
    daemon.stop();
    let daemon = project.daemon();
    project.reaches("cm/old", "held");
    assert!(cluster.get("cm/old", "shop").is_some());

    project.run("delete cm/old").exits(0).says("1 deleted");
    assert!(cluster.get("cm/old", "shop").is_none());
    project.ok("forget secret/login");
    daemon.stop();
    project.run(&format!("apply -f app.yaml {PRUNE}")).exits(0).never_says(CAME_BACK);
    assert!(cluster.get("secret/login", "shop").is_some());
    project.ok("verify");
}

#[test]
fn without_a_daemon_a_prune_reports_it_and_a_manifest_takes_it_back() {
    let cluster = Cluster::start();
    let project = pruned_after_a_backup(&cluster);
    cluster.restore_etcd();
    let (uid, events) = (cluster.get("cm/old", "shop").unwrap()["metadata"]["uid"].take(), project.events());
    project.run(&format!("plan -f app.yaml {PRUNE}")).says(CAME_BACK);
    assert_eq!(project.events(), events);
    project.run(&format!("apply -f app.yaml {PRUNE}")).exits(0).says(CAME_BACK).never_says("remade");
    project.run("status").says(CAME_BACK);

    project.apply(&[config_map("kept", "red"), config_map("old", "blue")], PRUNE).exits(0);
    let live = cluster.get("cm/old", "shop").unwrap();
    assert_eq!((&live["metadata"]["uid"], &live["data"]["colour"]), (&uid, &"blue".into()));
}
