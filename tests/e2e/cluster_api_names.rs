//! Which name a template gets, and which copies stay, whatever is in the cluster and wherever the daemon dies.

use std::process::Stdio;

use serde_json::json;

use crate::cluster_api::{WORKERS, workers};
use crate::cluster_api_crds::cluster_with_stand_ins;
use crate::rename_site::{FILE, Site};
use crate::support::eventually;

fn machine_template(name: &str) -> String {
    WORKERS.split("---\n").nth(1).unwrap().replace("batch-1", name)
}

#[test]
fn a_rotated_fleet_is_adopted_with_no_rollout() {
    // A tool that writes through Go types leaves out a plain `false`.
    let declared = WORKERS.replace("[busybox]", "[busybox]\n      privileged: false");
    let site = Site::new(cluster_with_stand_ins(), "adopted", &declared);
    site.plant(&WORKERS.replace("batch-1", "batch-7"));
    site.project.run(&format!("plan -f {FILE}")).exits(0).says("3 to adopt");
    site.apply().exits(0).says("3 adopted");
    assert_eq!(site.group("batch"), "batch-7 batch-7, updates: 0");
    assert_eq!(site.names("dockermachinetemplates,kubeadmconfigtemplates"), "batch-7 batch-7");

    site.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(site.group("batch"), "batch-8 batch-7, updates: 1");
}

#[test]
fn a_taken_name_is_used_only_if_it_has_the_same_content() {
    let site = workers("taken");
    site.plant(&machine_template("batch-2").replace("v1.33.1", "theirs"));
    site.plant(&machine_template("batch-3").replace("v1.33.1", "v1.33.2\n      more: than we declare"));
    site.plant(&machine_template("batch-4").replace("v1.33.1", "v1.33.2"));
    let theirs = site.get("dockermachinetemplate/batch-2");
    site.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(site.group("batch"), "batch-4 batch-1, updates: 1");
    assert_eq!(site.get("dockermachinetemplate/batch-2"), theirs);
}

#[test]
fn a_siblings_name_is_never_taken() {
    let site = workers("siblings");
    // The sibling has the very content that the rename needs, and doesn't exist yet.
    site.project.write(FILE, &format!("{WORKERS}---\n{}", machine_template("batch-2")));
    site.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(site.group("batch"), "batch-3 batch-1, updates: 1");
    assert_eq!(site.names("dockermachinetemplates"), "batch-1 batch-2 batch-3");
}

#[test]
fn a_manifest_may_start_to_use_the_new_name() {
    let site = workers("caught-up");
    site.edit("\"60\"", "\"90\"");
    site.change("node:v1.33.1", "node:v1.33.2");
    let writes = site.writes();
    site.change("batch-1", "batch-2").says("3 in sync");
    assert_eq!(site.writes(), writes);

    site.change("node:v1.33.2", "node:v1.33.3");
    assert_eq!(site.group("batch"), "batch-3 batch-2, updates: 2");
    for name in ["batch-1", "batch-2", "batch-3"] {
        site.project.run(&format!("why dockermachinetemplate/{name}")).exits(0).says("renamed to batch-3");
    }
}

#[test]
fn clean_up_spares_the_newest_the_declared_and_what_a_machine_set_uses() {
    let site = workers("cleaned");
    let reference = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "DockerMachineTemplate", "name": "batch-3"});
    let set = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineSet",
        "metadata": {"name": "old"},
        "spec": {"template": {"spec": {"infrastructureRef": reference}}},
    });
    site.plant(&set.to_string());
    let daemon = site.project.daemon();
    for patch in 1..=9 {
        site.change(&format!("node:v1.33.{patch}"), &format!("node:v1.33.{}", patch + 1));
    }
    let copies = || site.names("dockermachinetemplates").replace("batch-", "");
    eventually("the unused copies are gone", || copies() == "1 10 3 5 6 7 8 9");

    // A restart looks for users at once.
    daemon.stop();
    site.cluster.kubectl(&["delete", "machineset/old", "-n", "cleaned"]);
    let _daemon = site.project.daemon();
    eventually("the machine set's copy is gone", || copies() == "1 10 5 6 7 8 9");
}

#[test]
fn a_daemon_killed_during_rotations_makes_each_once() {
    let site = workers("killed");
    for round in 1..=6 {
        let daemon = site.project.daemon();
        site.edit(&format!("node:v1.33.{round}"), &format!("node:v1.33.{}", round + 1));
        site.edit(&format!("\"{}\"", 59 + round), &format!("\"{}\"", 60 + round));
        let mut apply = site.project.command(&format!("apply -f {FILE}"));
        let mut client = apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // The daemon's log has a line for each decision and each result, so the kill moves through the rotation.
        let lines =
            || site.project.read("daemon.log").rsplit("listening").next().unwrap().matches("batch").count();
        while lines() < round && client.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        drop(daemon);
        client.wait().unwrap();
        for (name, kind) in site.group("batch").split([' ', ',']).zip(["dockermachine", "kubeadmconfig"]) {
            assert!(site.cluster.get(&format!("{kind}template/{name}"), "killed").is_some());
        }

        site.apply().exits(0);
        assert_eq!(site.group("batch"), format!("batch-{0} batch-{0}, updates: {round}", round + 1));
        assert_eq!(site.list("dockermachinetemplates,kubeadmconfigtemplates").len(), 2 * (round + 1));
    }
    site.project.ok("verify");
}
