//! `apply --plan` does what `plan --out` showed, or nothing.

use serde_json::{Value, json};

use crate::schemas::conforms;
use crate::support::manifests::*;
use crate::support::{Project, Sandbox};

/// Has `a` and `b` in red, and the plan `p.json` to make `a` blue.
fn planned(namespace: &'static str) -> Sandbox {
    let sandbox = Sandbox::new(namespace);
    sandbox.apply(&[config_map("a", "red"), config_map("b", "red")], "--set app").exits(0);
    sandbox.write("next.yaml", &[config_map("a", "blue"), config_map("b", "red")].concat());
    sandbox.ok("plan -f next.yaml --set app --prune --out p.json");
    sandbox
}

#[track_caller]
fn is_stale(sandbox: &Sandbox, difference: &str) {
    let writes = sandbox.writes();
    sandbox.run("apply --plan p.json").exits(1).says("the plan is stale").says(difference);
    assert_eq!(sandbox.writes(), writes);
}

#[test]
fn it_needs_no_other_file_and_holds_no_secret_in_the_clear() {
    let sandbox = Sandbox::new("saved-sealed");
    sandbox.write("app.yaml", &secret("login", "hunter2-hunter2"));
    sandbox.ok("plan -f app.yaml --set app --out p.json --full");
    let file = sandbox.read("p.json");
    conforms("saved-plan", [&file.parse().unwrap()]);
    assert!(!file.contains("hunter2") && !file.contains("aHVudGVyMi1odW50ZXIy"), "{file}");
    std::fs::remove_file(sandbox.path("app.yaml")).unwrap();
    sandbox.run("apply --plan p.json -m Reviewed").exits(0).says("1 created");
    assert_eq!(sandbox.live("secret/login")["data"]["password"], "aHVudGVyMi1odW50ZXIy");
    sandbox.run("why secret/login").says("app.yaml:").says("Reviewed");
}

#[test]
fn what_it_did_not_show_may_change() {
    let sandbox = planned("saved-unrelated");
    sandbox.kubectl("label cm/a team=shop");
    sandbox.apply(&[config_map("other", "red")], "--set other").exits(0);
    let _daemon = sandbox.daemon();
    sandbox.ok("apply --plan p.json");
    assert_eq!(sandbox.colour("cm/a"), "blue");
    is_stale(&sandbox, "ConfigMap saved-unrelated/a");
}

#[test]
fn an_edit_in_the_cluster_makes_it_stale() {
    let sandbox = planned("saved-edited");
    sandbox.recolour("cm/a", "green");
    is_stale(&sandbox, r#"now data.colour: "green" → "blue""#);
}

#[test]
fn a_member_that_has_joined_is_not_pruned() {
    let sandbox = planned("saved-joined");
    sandbox.apply(&[config_map("c", "red")], "--set app").exits(0);
    is_stale(&sandbox, "ConfigMap saved-joined/c: it was no part of the plan");
}

#[test]
fn a_pause_makes_it_stale() {
    let sandbox = planned("saved-paused");
    sandbox.ok("pause --set app -m incident");
    is_stale(&sandbox, "ConfigMap saved-paused/a");
}

#[test]
fn another_history_or_an_altered_file_is_refused() {
    let (ours, theirs) = (Project::without_cluster(), Project::without_cluster());
    for project in [&ours, &theirs] {
        project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    }
    ours.edit("app.yaml", "red", "blue");
    ours.ok("plan -f app.yaml --target dir:out --out p.json");
    let file = ours.read("p.json");
    theirs.write("p.json", &file);
    theirs.run("apply --plan p.json").exits(2).says("another history");

    let mut harmless: Value = file.parse().unwrap();
    harmless["plan"]["actions"][0]["changes"] = json!([]);
    ours.write("p.json", &harmless.to_string());
    ours.run("apply --plan p.json").exits(2).says("altered");
    ours.write("p.json", &file[..file.len() / 2]);
    ours.run("apply --plan p.json").exits(2).says("p.json");
    ours.run("apply --plan p.json --prune").exits(2);
    assert!(ours.read("out/default/configmap/a.yaml").contains("red"));

    ours.write("p.json", &format!("\u{feff}{}", file.replace('\n', "\r\n")));
    ours.run("apply --plan p.json").exits(0).says("1 updated");
}
