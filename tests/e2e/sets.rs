//! A set is named as a whole, and has rules of its own.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Project, Sandbox, eventually, linger};

/// The set `one` has `a` and `b`, and `two` has `c`.
fn two_sets() -> Project {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red"), config_map("b", "red")], "--target dir:out --set one").exits(0);
    project.apply(&[config_map("c", "red")], "--target dir:out --set two").exits(0);
    project
}

#[test]
fn a_command_for_a_set_touches_no_other() {
    let project = two_sets();
    for query in ["status --set one", "diff --from 0 --set one", "log --set one"] {
        project.run(query).exits(0).says("default/b").never_says("default/c");
    }
    project.run("forget --set one").exits(0).says("2 forgotten");
    assert_eq!(project.files("out/default").len(), 3);
    project.run("delete --set two").exits(0).says("1 deleted");
    assert_eq!(project.files("out/default").len(), 2);
}

#[test]
fn a_misspelt_set_is_refused() {
    let project = two_sets();
    let events = project.events();
    for command in
        ["status", "diff --from 0", "pause -m why", "resume", "forget", "delete", "rollback --previous"]
    {
        project.run(&format!("{command} --set on")).exits(2).says("one");
    }
    assert_eq!(project.events(), events);
}

#[test]
fn previous_undoes_the_last_change_of_that_set_alone() {
    let project = two_sets();
    project.apply(&[config_map("a", "blue")], "--target dir:out --set one").exits(0);
    project.apply(&[config_map("c", "blue")], "--target dir:out --set two").exits(0);
    // An apply that changes nothing is no change to undo.
    project.apply(&[config_map("a", "blue")], "--target dir:out --set one").exits(0);
    let is_red = |name| project.read(&format!("out/default/configmap/{name}.yaml")).contains("red");
    project.ok("rollback --set one --previous");
    assert_eq!(["a", "c"].map(is_red), [true, false]);
    project.ok("rollback --set one --previous");
    assert!(!is_red("a"));
    let head = project.events().len();
    project
        .run(&format!("rollback --set one --to {head}"))
        .exits(2)
        .says("that is the present")
        .says("--previous");
}

#[test]
fn a_rule_leaves_a_field_to_others_until_it_is_rolled_back() {
    let sandbox = Sandbox::new("set-rule");
    let _daemon = sandbox.daemon();
    sandbox.apply(&[deployment("web-1"), deployment("db")], "--set app").exits(0);
    sandbox.ok("configure --set app --rule deployment/web-*:ignore-fields=spec.replicas -m Scaled");
    sandbox.kubectl("scale deploy/web-1 deploy/db --replicas 5");
    eventually("db is repaired", || sandbox.replicas("deploy/db") == 2);
    sandbox.ok("apply -f app.yaml --set app");
    assert_eq!(sandbox.replicas("deploy/web-1"), 5);
    sandbox.run("why set/app").says("Scaled");
    sandbox.run("diff --from 0 --set app --desired").says("ignore-fields");

    sandbox.ok("rollback --set app --previous");
    eventually("web-1 is repaired", || sandbox.replicas("deploy/web-1") == 2);
    sandbox.run("configure --set app").never_says("ignore-fields");
}

#[test]
fn an_annotation_wins_over_a_rule() {
    let sandbox = Sandbox::new("set-annotation");
    let _daemon = sandbox.daemon();
    let documents = [config_map("plain", "red"), annotated(config_map("own", "red"), "on-drift", "repair")];
    sandbox.apply(&documents, "--set app").exits(0);
    sandbox.ok("configure --set app --on-drift report");
    ["cm/plain", "cm/own"].iter().for_each(|name| sandbox.recolour(name, "blue"));
    sandbox.turns("cm/own", "red");
    linger();
    assert_eq!(sandbox.colour("cm/plain"), "blue");
    sandbox.ok("configure --set app --unset on-drift");
    sandbox.turns("cm/plain", "red");
}

#[test]
fn no_rule_writes_over_drift_that_is_only_reported() {
    let sandbox = Sandbox::new("set-rule-report");
    sandbox.apply(&[deployment("web"), deployment("gone")], "--set app").exits(0);
    sandbox.ok("configure --set app --on-drift report");
    sandbox.kubectl("set image deploy/web app=nginx:hotfix");
    sandbox.kubectl("delete deploy/gone");
    let (writes, rule) = (sandbox.writes(), "deploy/*:ignore-fields");
    let leaves_it = |command: &str, sync: &str| {
        sandbox.ok(command);
        assert_eq!((sandbox.writes(), &sandbox.status("deploy/web")["sync"]), (writes.clone(), &json!(sync)));
    };
    leaves_it(&format!("configure --set app --rule {rule}=spec.replicas"), "drift-reported");
    leaves_it(&format!("configure --set app --rule {rule}=spec.replicas,spec.template.spec"), "in-sync");
    sandbox.kubectl("scale deploy/web --replicas 9");
    leaves_it("apply -f app.yaml --set app", "in-sync");
    leaves_it(&format!("configure --set app --rule {rule}=spec.template.spec"), "drift-reported");
    sandbox.ok(&format!("configure --set app --unset on-drift --unset {rule}"));
    assert_eq!(sandbox.replicas("deploy/web"), 2);
}

#[test]
fn a_rule_runs_no_job_again_and_restarts_nothing() {
    let sandbox = Sandbox::new("set-rule-job");
    sandbox.apply(&[workload("Job", "migrate", "app:1"), deployment("web")], "--set app").exits(0);
    let identities =
        || [sandbox.uid("job/migrate"), sandbox.live("deploy/web")["metadata"]["generation"].clone()];
    let before = identities();
    sandbox.ok("configure --set app --on-drift strict --rule job/*:ignore-fields=spec.backoffLimit");
    sandbox.ok("configure --set app --rule job/*:on-change=recreate");
    sandbox.ok("apply -f app.yaml --set app");
    assert_eq!((identities(), sandbox.deletions()), (before, Vec::new()));
}

#[test]
fn an_on_change_rule_lets_an_unedited_manifest_be_recreated() {
    let sandbox = Sandbox::new("set-on-change");
    sandbox.apply(&[immutable(config_map("a", "red"))], "--set app").exits(0);
    sandbox.ok("configure --set app --rule cm/a:on-change=recreate");
    sandbox.apply(&[immutable(config_map("a", "blue"))], "--set app").exits(0).says("1 recreated");
    assert_eq!(sandbox.live("cm/a")["data"], json!({"colour": "blue"}));
}

#[test]
fn a_bad_rule_records_nothing() {
    let project = two_sets();
    let events = project.events();
    for (flags, problem) in [
        ("--rule cm/a:colour=red", "colour"),
        ("--rule cm/a:on-change=explode", "explode"),
        ("--rule ignore-fields=data", "KIND/NAME"),
        ("--unset on-drift", "on-drift"),
        ("--max-rolling 0", "max-rolling"),
    ] {
        project.run(&format!("configure --set one {flags}")).exits(2).says(problem);
    }
    assert_eq!(project.events(), events);
}

#[test]
fn rules_and_pauses_outlast_a_compaction() {
    let project = two_sets();
    project.ok("configure --set one --on-drift report");
    project.ok("pause --set two --for 1h -m freeze");
    project.ok(&format!("compact --before {}", project.events().len()));
    std::fs::remove_dir_all(project.path("state/index")).unwrap();
    assert_eq!(project.ok("configure --set one"), "on-drift=report\n");
    project.run("status cm/c").says("freeze").says("until");
    project.run("sets").exits(0).says("1 paused");
    project.write("out/default/configmap/a.yaml", &config_map("a", "blue"));
    project.apply(&[config_map("a", "red")], "--set one").exits(0);
    assert_eq!(project.status("cm/a")["sync"], "drift-reported");
}
