//! Which name a template gets, and which copies stay, whatever is in the cluster and wherever the daemon dies.

use std::process::Stdio;

use serde_json::json;

use crate::app::{App, FILE};
use crate::cluster_api::{WORKERS, workers};
use crate::cluster_api_crds::cluster_with_stub_crds;
use crate::support::eventually;

fn machine_template(name: &str) -> String {
    WORKERS.split("---\n").nth(1).unwrap().replace("batch-1", name)
}

#[test]
fn rotated_worker_groups_are_adopted_with_no_rollout() {
    // A tool that writes through Go types leaves out a plain `false`.
    let declared = WORKERS.replace("[busybox]", "[busybox]\n      privileged: false");
    let app = App::new(cluster_with_stub_crds(), "adopted", &declared);
    app.create_externally(&WORKERS.replace("batch-1", "batch-7"));
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("3 to adopt");
    app.apply().exits(0).says("3 adopted");
    assert_eq!(app.group("batch"), "batch-7 batch-7, updates: 0");
    assert_eq!(app.names("dockermachinetemplates,kubeadmconfigtemplates"), "batch-7 batch-7");

    app.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(app.group("batch"), "batch-8 batch-7, updates: 1");
}

/// The group `batch`, and a group `gpu` whose templates have the names that those of `batch` get next.
fn two_groups() -> (String, String) {
    let gpu = WORKERS.replace("batch-1", "NEXT").replace("batch", "gpu").replace("v1.33.1", "v1.33.0");
    (WORKERS.into(), gpu.replace("NEXT", "batch-2"))
}

#[test]
fn a_group_that_uses_the_declared_name_of_another_is_adopted_with_no_rollout() {
    let (batch, gpu) = two_groups();
    let app = App::new(cluster_with_stub_crds(), "shifted", &format!("{batch}---\n{gpu}"));
    app.create_externally(&batch.replace("batch-1", "batch-2"));
    app.create_externally(&gpu.replace("batch-2", "batch-3"));
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("6 to adopt");
    app.apply().exits(0).says("6 adopted");
    app.apply().exits(0).says("6 in sync");
    assert_eq!(app.group("batch"), "batch-2 batch-2, updates: 0");
    assert_eq!(app.group("gpu"), "batch-3 batch-3, updates: 0");

    app.change("node:v1.33.0", "node:gpu");
    assert_eq!(app.group("batch"), "batch-2 batch-2, updates: 0");
    assert_eq!(app.group("gpu"), "batch-4 batch-3, updates: 1");
    app.project.ok("replay");
}

#[test]
fn adoption_is_held_only_if_a_new_template_takes_the_object_that_a_group_uses() {
    let (batch, gpu) = two_groups();
    // The bootstrap templates differ, so the new one goes for another name.
    let gpu = gpu.replace("v1.33.0", "v1.33.1");
    let app = App::new(cluster_with_stub_crds(), "claimed", &format!("{batch}---\n{gpu}"));
    app.create_externally(&batch.replace("batch-1", "batch-2"));
    app.apply().says("which another manifest declares");
    assert_eq!(app.group("batch"), "batch-2 batch-2, updates: 0");
    app.apply_with("--replace dockermachinetemplate/batch-1").exits(0);
    assert_eq!(app.group("batch"), "batch-1 batch-2, updates: 1");
}

#[test]
fn a_taken_name_is_used_only_if_it_has_the_same_content() {
    let app = workers("taken");
    app.create_externally(&machine_template("batch-2").replace("v1.33.1", "theirs"));
    app.create_externally(
        &machine_template("batch-3").replace("v1.33.1", "v1.33.2\n      more: than we declare"),
    );
    app.create_externally(&machine_template("batch-4").replace("v1.33.1", "v1.33.2"));
    let theirs = app.get("dockermachinetemplate/batch-2");
    app.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(app.group("batch"), "batch-4 batch-1, updates: 1");
    assert_eq!(app.get("dockermachinetemplate/batch-2"), theirs);
}

#[test]
fn a_siblings_name_is_never_taken() {
    let app = workers("siblings");
    // The sibling has the very content that the rename needs, and doesn't exist yet.
    app.project.write(FILE, &format!("{WORKERS}---\n{}", machine_template("batch-2")));
    app.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(app.group("batch"), "batch-3 batch-1, updates: 1");
    assert_eq!(app.names("dockermachinetemplates"), "batch-1 batch-2 batch-3");
}

#[test]
fn a_manifest_may_start_to_use_the_new_name() {
    let app = workers("caught-up");
    app.edit("\"60\"", "\"90\"");
    app.change("node:v1.33.1", "node:v1.33.2");
    let writes = app.writes();
    app.change("batch-1", "batch-2").says("3 in sync");
    assert_eq!(app.writes(), writes);

    app.change("node:v1.33.2", "node:v1.33.3");
    assert_eq!(app.group("batch"), "batch-3 batch-2, updates: 2");
    for name in ["batch-1", "batch-2", "batch-3"] {
        app.project.run(&format!("why dockermachinetemplate/{name}")).exits(0).says("renamed to batch-3");
    }
}

#[test]
fn clean_up_spares_the_newest_the_declared_and_what_a_machine_set_uses() {
    let app = workers("cleaned");
    let reference = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "DockerMachineTemplate", "name": "batch-3"});
    let set = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineSet",
        "metadata": {"name": "old"},
        "spec": {"template": {"spec": {"infrastructureRef": reference}}},
    });
    app.create_externally(&set.to_string());
    let daemon = app.project.daemon();
    for patch in 1..=9 {
        app.change(&format!("node:v1.33.{patch}"), &format!("node:v1.33.{}", patch + 1));
    }
    let copies = || app.names("dockermachinetemplates").replace("batch-", "");
    eventually("the unused copies are gone", || copies() == "1 10 3 5 6 7 8 9");

    // A restart looks for users at once.
    daemon.stop();
    app.cluster.kubectl(&["delete", "machineset/old", "-n", "cleaned"]);
    let _daemon = app.project.daemon();
    eventually("the machine set's copy is gone", || copies() == "1 10 5 6 7 8 9");
}

#[test]
fn a_daemon_killed_during_rotations_makes_each_once() {
    let app = workers("killed");
    for round in 1..=6 {
        let daemon = app.project.daemon();
        app.edit(&format!("node:v1.33.{round}"), &format!("node:v1.33.{}", round + 1));
        app.edit(&format!("\"{}\"", 59 + round), &format!("\"{}\"", 60 + round));
        let mut apply = app.project.command(&format!("apply -f {FILE}"));
        let mut client = apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // The daemon's log has a line for each decision and each result, so the kill moves through the rotation.
        let lines =
            || app.project.read("daemon.log").rsplit("listening").next().unwrap().matches("batch").count();
        while lines() < round && client.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        drop(daemon);
        client.wait().unwrap();
        for (name, kind) in app.group("batch").split([' ', ',']).zip(["dockermachine", "kubeadmconfig"]) {
            assert!(app.cluster.get(&format!("{kind}template/{name}"), "killed").is_some());
        }

        app.apply().exits(0);
        assert_eq!(app.group("batch"), format!("batch-{0} batch-{0}, updates: {round}", round + 1));
        assert_eq!(app.list("dockermachinetemplates,kubeadmconfigtemplates").len(), 2 * (round + 1));
    }
    app.project.ok("verify");
}

#[test]
fn an_unrelated_template_under_the_new_name_is_no_edit() {
    let app = workers("unrelated");
    app.change("node:v1.33.1", "node:v1.33.2");
    app.project.write("other.yaml", &machine_template("batch-2").replace("v1.33.1", "unrelated"));
    for command in ["plan", "apply"] {
        app.project.run(&format!("{command} -f other.yaml")).exits(0).says("as batch-3");
    }
    assert_eq!(app.group("batch"), "batch-2 batch-1, updates: 1");
}
