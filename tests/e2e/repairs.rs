//! A repair destroys nothing and runs nothing again, and neither does an unchanged apply.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::manifests::*;

#[test]
fn an_outside_edit_of_something_immutable_is_undone_only_by_name() {
    let sandbox = Sandbox::new("unasked-replacement");
    let documents = [annotated(config_map("a", "red"), "on-change", "recreate")];
    sandbox.apply(&documents, "").exits(0);
    let uid = sandbox.uid("cm/a");
    sandbox.recolour("cm/a", "blue");

    for flags in ["", "", "--allow-cascade"] {
        sandbox.apply(&documents, flags).exits(1).says("--replace configmap/unasked-replacement/a");
    }
    let labelled = [documents[0].replace("  name: a\n", "  name: a\n  labels: {tier: web}\n")];
    sandbox.apply(&labelled, "").exits(1).says("a repair would replace it");
    assert_eq!(sandbox.uid("cm/a"), uid);

    sandbox.apply(&documents, "--replace cm/b").exits(2).says("no part of this change");
    sandbox.apply(&documents, "--replace cm/a").exits(0).says("recreated");
    sandbox.recolour("cm/a", "blue");
    sandbox.apply(&documents, "").exits(1);
    assert_eq!(sandbox.deletions().len(), 1);
}

#[test]
fn what_runs_once_is_not_run_again_in_any_state() {
    let sandbox = Sandbox::new("run-once");
    let pod = "{restartPolicy: Never, containers: [{name: migrate, image: 'migrate:1'}]}";
    let documents = [
        format!(
            "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: job}}, spec: {{template: {{spec: {pod}}}}}}}\n"
        ),
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{name: pod}}, spec: {pod}}}\n"),
    ];
    sandbox.kubectl_stdin("apply -f -", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    let _daemon = sandbox.daemon();
    sandbox.apply(&documents, "").exits(0);
    sandbox.kubectl("delete job/job pod/pod");
    for resource in ["job/job", "pod/pod"] {
        sandbox.comes_to_say(&format!("status {resource}"), "a repair would run it again");
    }
    sandbox.apply(&documents, "").exits(1).says("2 held");
    assert!(!sandbox.exists("job/job") && !sandbox.exists("pod/pod"));

    sandbox.apply(&documents, "--replace job/job").exits(1).says("1 created, 1 held");
    assert!(sandbox.exists("job/job") && !sandbox.exists("pod/pod"));
}

#[test]
fn machines_are_not_removed_or_rolled_to_undo_an_outside_edit() {
    let sandbox = Sandbox::on(crate::cluster_api_crds::cluster_with_stub_crds(), "machine-repairs");
    let (documents, workers) = ([machine_deployment("workers", 3)], "machinedeployment/workers");
    let _daemon = sandbox.daemon();
    sandbox.apply(&documents, "").exits(0);

    sandbox.patch(workers, json!({"spec": {"replicas": 10}}));
    sandbox.comes_to_say("status md/workers", "a repair would delete 7 of its 10 machines");
    sandbox.apply(&documents, "").exits(1);
    assert_eq!(sandbox.replicas(workers), 10);
    sandbox.apply(&documents, "--replace md/workers").exits(0).says("this deletes 7 of its 10 machines");

    sandbox.patch(workers, json!({"spec": {"replicas": 1}}));
    crate::support::eventually("machines are added by a repair", || sandbox.replicas(workers) == 3);

    sandbox.patch(workers, json!({"spec": {"template": {"spec": {"version": "v1.34.0"}}}}));
    sandbox.comes_to_say("status md/workers", "a repair would replace its machines");
    sandbox
        .apply(&[documents[0].replace("v1.33.1", "v1.34.1")], "")
        .exits(0)
        .says("this replaces 3 machines, 1 at a time");
}
