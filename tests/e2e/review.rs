//! A plan shows what matters, in one order, and says what it could not check.

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Project, Sandbox};

const FOLDER: &str = "--target dir:out --set app";

fn names(plan: &Value) -> Vec<&str> {
    plan["actions"].as_array().unwrap().iter().map(|action| action["resource"].as_str().unwrap()).collect()
}

fn with_text(name: &str, lines: impl Iterator<Item = String>) -> String {
    config_map(name, &json!(String::from_iter(lines.map(|line| line + "\n"))).to_string())
}

#[test]
fn the_order_is_the_same_whatever_that_of_the_input_or_of_the_answers() {
    let sandbox = Sandbox::new("plan-order");
    let mut documents = Vec::from_iter((0..20).map(|n| config_map(&format!("c{n}"), "red")));
    documents.extend([deployment("web"), secret("login", "one")]);
    sandbox.write("app.yaml", &documents.concat());
    let (text, json) = (sandbox.ok("plan -f app.yaml"), sandbox.json("plan -f app.yaml"));
    documents.reverse();
    sandbox.write("app.yaml", &documents.concat());
    assert_eq!(sandbox.ok("plan -f app.yaml"), text);
    assert_eq!(names(&sandbox.json("plan -f app.yaml")), names(&json));
}

#[test]
fn the_longest_edits_of_text_are_counted_and_the_short_ones_shown() {
    let project = Project::without_cluster();
    let documents = |word: &str| {
        [("long", 400), ("short", 3)]
            .map(|(name, n)| with_text(name, (0..n).map(|n| format!("{name} {word} {n}"))))
    };
    project.apply(&documents("old"), FOLDER).exits(0);
    project.write("app.yaml", &documents("new").concat());
    project
        .run(&format!("plan -f app.yaml {FOLDER}"))
        .says("text in data.colour: 400 lines removed, 400 added")
        .says("+ short new 2")
        .never_says("long new");
    project.run(&format!("plan -f app.yaml {FOLDER} --full")).says("+ long new 399");
}

#[test]
fn no_value_is_cut() {
    let (project, value) = (Project::without_cluster(), "x".repeat(3000) + "end");
    project.apply(&[config_map("a", "red")], FOLDER).exits(0);
    let before = project.events().len();
    project.write("app.yaml", &config_map("a", &value));
    for command in [
        &format!("plan -f app.yaml {FOLDER}"),
        &format!("apply -f app.yaml {FOLDER}"),
        "why cm/a",
        "log cm/a",
    ] {
        project.run(command).exits(0).says(&value);
    }
    project.run(&format!("diff --from {before}")).says(&value);
}

#[test]
fn what_goes_into_a_new_namespace_is_checked_in_another() {
    let sandbox = Sandbox::new("plan-new-namespace");
    let inside = |document| [namespace("plan-unmade"), in_namespace(document, "plan-unmade")].concat();
    sandbox.write("app.yaml", &inside(deployment("web")));
    sandbox.run("plan -f app.yaml").exits(0).never_says("Not checked");
    sandbox.edit("app.yaml", "replicas: 2", "replicas: -2");
    sandbox.run("plan -f app.yaml").exits(1).says("would fail").says("spec.replicas");
    assert!(sandbox.writes().is_empty());
}

#[test]
fn an_object_is_checked_although_its_dependency_changes() {
    let sandbox = Sandbox::new("plan-dependency");
    sandbox.apply(&[config_map("settings", "red"), deployment("web")], "").exits(0);
    sandbox.edit("app.yaml", "red", "blue");
    sandbox.edit("app.yaml", "replicas: 2", "replicas: -2");
    sandbox.run("plan -f app.yaml").exits(1).says("1 to fail");
}

#[test]
fn an_object_of_a_kind_that_is_yet_to_come_is_said_to_be_unchecked() {
    let (sandbox, group) = (Sandbox::new("plan-new-kind"), "unchecked.example.com");
    sandbox.write("app.yaml", &[widget_definition(group), widget(group, "w")].concat());
    sandbox.run("plan -f app.yaml").exits(0).says("Not checked:\n  Widget plan-new-kind/w");
}

#[test]
fn a_long_outcome_keeps_what_was_deleted_and_overwritten() {
    let sandbox = Sandbox::new("brief-outcome");
    let documents = |colour| Vec::from_iter((0..30).map(|n| config_map(&format!("c{n}"), colour)));
    sandbox.apply(&documents("red"), "--set app").exits(0).never_says("c17");
    sandbox.recolour("cm/c5", "theirs");
    sandbox
        .apply(&documents("blue")[1..], "--set app --prune")
        .exits(0)
        .says("ConfigMap brief-outcome/c0")
        .says("theirs")
        .never_says("c17");
}

#[test]
fn users_text_stays_text_in_markdown() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], FOLDER).exits(0);
    project.write(
        "app.yaml",
        &with_text("a", ["````", "</details>", "# Approved"].map(String::from).into_iter()),
    );
    let page = project.ok(&format!("plan -f app.yaml {FOLDER} -o markdown"));
    let fences = Vec::from_iter(page.lines().enumerate().filter(|(_, line)| line.starts_with("`````")));
    let heading = page.lines().position(|line| line.contains("# Approved")).unwrap();
    assert!(matches!(fences[..], [(open, _), (close, _)] if open < heading && heading < close), "{page}");
}

#[test]
fn the_summary_has_lost_fields_and_overwritten_values() {
    let sandbox = Sandbox::new("plan-losses");
    sandbox.apply(&[widget_definition("losses.example.com"), config_map("a", "red")], "").exits(0);
    sandbox.recolour("cm/a", "hotfix");
    sandbox.edit("app.yaml", ", x-kubernetes-preserve-unknown-fields: true", "");
    let summary = sandbox.json("plan -f app.yaml")["summary"].take();
    assert_eq!(summary["deletions"][0]["detail"], "its objects lose the fields *");
    assert_eq!(
        summary["overwritten"],
        json!([{"resource": "ConfigMap plan-losses/a", "detail": "data.colour"}])
    );
}
