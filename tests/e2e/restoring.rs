//! A restored state folder is brought up to date before it acts.

use std::fs;

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Cluster, Kubelet, Project, Sandbox, linger};

const PRUNE: &str = "--set shop --prune";
const WAITS: &str = "the change waits for `wherefore activate`";

fn lose_and_restore(project: &Project) {
    fs::remove_dir_all(project.path("state")).unwrap();
    project.ok("restore backup");
}

#[test]
fn todays_manifests_are_recorded_and_activation_then_changes_nothing() {
    let cluster = Cluster::shared_with_workloads();
    let (sandbox, _kubelet) = (Sandbox::on(cluster, "forward"), Kubelet::in_namespace(cluster, "forward"));
    let release = |version: u32| {
        let (image, colour) = (format!("app:{version}"), format!("v{version}"));
        let hook =
            with_annotations(workload("Job", "hook", &image), "helm.sh/hook: 'pre-install,pre-upgrade'");
        let job = workload("Job", &format!("migrate-{version}"), &image);
        let recreated = annotated(immutable(config_map("fixed", &colour)), "on-change", "recreate");
        let renamed = annotated(immutable(config_map("settings", &colour)), "on-change", "rename");
        [hook, job, workload("Deployment", "web", &image), secret("login", &colour), recreated, renamed]
    };
    let flags = format!("{PRUNE} --allow-cascade");
    sandbox.apply(&release(1), &flags).exits(0);
    sandbox.ok("backup backup");
    sandbox.apply(&release(2), &flags).exits(0);
    let objects = || {
        let names = "job/hook job/migrate-1 job/migrate-2 deploy/web secret/login cm/fixed cm/settings-1 cm/settings-2";
        let live = names.split(' ').map(|name| sandbox.live(name));
        Vec::from_iter(live.map(|live| json!([live["metadata"]["uid"], live["spec"], live["data"]])))
    };
    let (deployed, writes) = (objects(), sandbox.writes());
    lose_and_restore(&sandbox);

    let stale = sandbox.run("activate").exits(1).says("This takes back").says("app:2 → app:1");
    stale.says("  Deployment forward/web").says("today's manifests");
    let daemon = sandbox.daemon();
    sandbox.apply(&release(2), PRUNE).exits(1).says(WAITS).says("app:1 → app:2");
    sandbox.apply(&release(2), PRUNE).exits(1).says(WAITS);
    linger();
    assert_eq!(sandbox.writes(), writes);

    sandbox.run("activate --yes").exits(0).never_says("This takes back").never_says("This starts");
    sandbox.apply(&release(2), PRUNE).exits(0);
    assert_eq!(objects(), deployed);
    sandbox.apply(&release(3), &flags).exits(0);
    assert_eq!(sandbox.live("job/hook")["spec"]["template"]["spec"]["containers"][0]["image"], "app:3");
    daemon.stop();
}

#[test]
fn every_change_is_recorded_exits_1_and_is_made_by_the_activation() {
    let project = Project::without_cluster();
    let exists = |name| project.path(&format!("out/default/configmap/{name}.yaml")).exists();
    project.apply(&["deleted", "paused"].map(|name| config_map(name, "red")), "--target dir:out").exits(0);
    project.ok("backup backup");
    lose_and_restore(&project);
    project.write("new.yaml", &(config_map("new", "red") + &workload("Job", "migrate", "app:1")));
    project.edit("out/default/configmap/paused.yaml", "red", "pink");

    project.run("plan -f new.yaml --target dir:out").exits(0).says("2 to create");
    for change in ["apply -f new.yaml --target dir:out", "delete cm/deleted", "pause cm/paused -m hold"] {
        let report = project.run(&format!("{change} -o json")).exits(1).json();
        assert_eq!(
            (&report["needs_activation"], &report["actions"][0]["result"]),
            (&json!(true), &json!("held"))
        );
        assert!(report["change"].is_u64(), "{change}");
    }
    assert!(exists("deleted") && !exists("new"));

    let plan = project.run("activate -o json").exits(1).json();
    assert_eq!(plan["activation"]["runs_again"][0]["name"], "migrate");
    assert_eq!(plan["activation"]["takes_back"], json!([]));
    project.run("activate --yes").says("This starts these");
    assert!(!exists("deleted") && exists("new"));
    assert!(project.read("out/default/configmap/paused.yaml").contains("pink"));
}

#[test]
fn a_backup_takes_no_change() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    project.ok("backup backup");
    let history = project.ok("export --state backup");
    project.edit("app.yaml", "red", "blue");
    for change in [
        "apply -f app.yaml --target dir:out",
        "delete cm/a",
        "pause cm/a -m hold",
        "forget cm/a",
        "rollback --to 4",
        "compact --before 0s",
    ] {
        project.run(&format!("{change} --state backup")).exits(1).says("this folder is a backup");
    }
    assert_eq!(project.ok("export --state backup"), history);
    lose_and_restore(&project);
}

#[test]
fn a_manifest_under_a_new_key_does_not_get_past_the_check_for_lost_secrets() {
    let project = Project::without_cluster();
    let flags = "--target dir:out --reveal-secrets";
    project.apply(&[annotated(immutable(secret("login", "hunter2")), "on-change", "rename")], flags).exits(0);
    project.write("all.jsonl", &project.ok("export"));
    project.ok("import all.jsonl --state copy");
    project.run(&format!("apply -f app.yaml {flags} --state copy")).exits(1).says(WAITS);
    project.run("activate --yes --state copy").exits(1).says("lacks the secret values");
}

#[test]
fn a_renamed_object_goes_on_under_the_name_that_its_user_has_now() {
    let sandbox = Sandbox::new("renamed-since");
    let release = |colour| {
        let settings = annotated(immutable(config_map("settings", colour)), "keep-copies", "0");
        [settings, secret("login", "hunter2"), deployment("web")]
    };
    sandbox.apply(&release("red"), PRUNE).exits(0);
    sandbox.ok("backup backup");
    for colour in ["green", "pink", "blue"] {
        sandbox.apply(&release(colour), PRUNE).exits(0);
    }
    assert!(sandbox.exists("cm/settings-3") && !sandbox.exists("cm/settings-1"));
    let deployed = sandbox.live("deploy/web")["spec"].take();
    lose_and_restore(&sandbox);

    sandbox.apply(&release("blue"), PRUNE).exits(1).says(WAITS);
    sandbox.run("activate --yes").exits(0).never_says("restarts").never_says("This takes back");
    assert_eq!(sandbox.live("deploy/web")["spec"], deployed);
    assert!(!sandbox.exists("cm/settings-1"));
    sandbox.run(&format!("plan -f app.yaml {PRUNE} --check")).exits(0);
    sandbox.apply(&release("grey"), PRUNE).exits(0).says("settings-4");
}

#[test]
fn an_older_release_is_shown_as_taking_back_and_what_was_forgotten_is_not_pruned() {
    let sandbox = Sandbox::new("stale-checkout");
    sandbox.apply(&[config_map("a", "first"), config_map("handed", "red")], PRUNE).exits(0);
    sandbox.ok("backup backup");
    sandbox.ok("forget cm/handed");
    sandbox.apply(&[config_map("a", "third")], PRUNE).exits(0);
    lose_and_restore(&sandbox);

    sandbox.apply(&[config_map("a", "second")], PRUNE).exits(1).says(WAITS);
    let plan = sandbox.run("activate -o json").exits(1).json();
    assert_eq!(plan["activation"]["takes_back"][0]["name"], "a");
    sandbox.run("activate --yes").exits(1).says("as after `forget`");
    assert!(sandbox.exists("cm/handed"));
}
