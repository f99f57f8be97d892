//! A manifest that goes back to the content of a kept copy goes back to that copy.

use crate::app::{App, FILE};
use crate::cluster_api::{WORKERS, workers};
use crate::cluster_api_crds::cluster_with_stub_crds;
use crate::support::manifests::*;
use crate::support::{Project, Sandbox};

#[test]
fn a_group_goes_back_to_its_old_templates_and_counts_on_from_the_newest() {
    let app = workers("returned");
    let first = app.get("dockermachinetemplate/batch-1")["metadata"]["uid"].take();
    // This update makes the bootstrap template's defaults ours.
    app.change("KubeadmConfigTemplate\nmetadata:\n", "KubeadmConfigTemplate\nmetadata:\n  labels: {a: b}\n");
    app.edit("\"60\"", "\"90\"");
    app.change("node:v1.33.1", "node:typo");

    app.project.write(FILE, &WORKERS.replace("team: data", "team: search"));
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("to batch-1, which existed");
    app.apply().exits(0).says("2 renamed, 1 updated");
    assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 2");
    let metadata = app.get("dockermachinetemplate/batch-1")["metadata"].take();
    assert_eq!((&metadata["uid"], &metadata["labels"]["team"]), (&first, &"search".into()));
    assert_eq!(
        app.project.status("dockermachinetemplate/batch-1")["superseded"],
        serde_json::json!(["batch-2"])
    );

    app.change("node:v1.33.1", "node:v1.33.2");
    assert_eq!(app.group("batch"), "batch-3 batch-1, updates: 3");
    app.project.ok(&format!("delete -f {FILE} --allow-cascade"));
    assert_eq!(app.names("dockermachinetemplates,kubeadmconfigtemplates"), "");
}

#[test]
fn a_rollback_takes_a_control_plane_back_to_its_old_template() {
    let manifests = include_str!("fixtures/control-plane-v1beta2.yaml");
    let app = App::applied(cluster_with_stub_crds(), "returned-control", manifests);
    let (_daemon, then) = (app.project.daemon(), app.project.json("status")["seq"].take());
    app.change("node:v1.33.1", "node:typo");
    app.project.ok(&format!("rollback --to {then}"));
    let owner = app.get("kubeadmcontrolplane/demo");
    assert_eq!(owner["spec"]["machineTemplate"]["spec"]["infrastructureRef"]["name"], "control");
    assert_eq!(app.names("dockermachinetemplates"), "control control-1");
}

#[test]
fn a_copy_that_was_edited_is_passed_over_and_one_that_was_deleted_is_made_again() {
    let app = workers("returned-touched");
    app.change("node:v1.33.1", "node:v1.33.2");
    app.change("node:v1.33.2", "node:v1.33.3");
    let kubectl = |arguments: &[&str]| app.cluster.kubectl(&[arguments, &["-n", &app.namespace]].concat());
    let patch = r#"{"spec": {"template": {"spec": {"spot": true}}}}"#;
    kubectl(&["patch", "dockermachinetemplate/batch-1", "--type=merge", "-p", patch]);
    kubectl(&["delete", "dockermachinetemplate/batch-2"]);
    app.change("node:v1.33.3", "node:v1.33.1").says("to batch-4");
    app.change("node:v1.33.1", "node:v1.33.2").says("to batch-2");
    let spec = app.get("dockermachinetemplate/batch-2")["spec"].take();
    assert_eq!(spec["template"]["spec"]["customImage"], "kindest/node:v1.33.2");
}

#[test]
fn a_workload_goes_back_to_its_old_config_map_and_secret() {
    let sandbox = Sandbox::new("returned-data");
    let app = |value| {
        [immutable(config_map("settings", value)), immutable(secret("login", value)), deployment("web")]
    };
    sandbox.apply(&app("red"), "").exits(0);
    let template = sandbox.live("deployment/web")["spec"]["template"].take();
    sandbox.apply(&app("blue"), "").exits(0);
    sandbox.apply(&app("red"), "").exits(0);
    assert_eq!(sandbox.live("deployment/web")["spec"]["template"], template);
    assert!(!sandbox.exists("cm/settings-2") && !sandbox.exists("secret/login-2"));
    sandbox.run("apply -f app.yaml").exits(0).says("3 in sync");
}

#[test]
fn a_job_that_goes_back_runs_again_under_a_new_name() {
    let project = Project::without_cluster();
    let job = |image| [annotated(workload("Job", "migrate", image), "on-change", "rename")];
    for (image, said) in [("a", "1 created"), ("b", "to migrate-1"), ("a", "to migrate-2")] {
        project.apply(&job(image), "--target dir:out").exits(0).says(said);
    }
}
