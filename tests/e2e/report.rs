//! `report`: its data, and the page as Chromium shows it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Project, Run};

const WORKERS: &str = include_str!("../../examples/workers/workers.yaml");
const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>{nonce}";
const MARKUP_AS_TEXT: &str = "&lt;/script&gt;&lt;!--&lt;img src=x onerror=alert(1)&gt;{nonce}";

/// A new image rolls the machines.
fn rollout() -> Project {
    let project = Project::without_cluster();
    project.write("workers.yaml", WORKERS);
    project.ok("apply -f workers.yaml --target dir:out -m first");
    project.edit("workers.yaml", "node:v1.33.1", "node:v1.33.4");
    project.ok("apply -f workers.yaml --target dir:out -m patch");
    project
}

/// Markup in a name, a key, a value, a file's name and a message.
fn markup() -> Project {
    let project = Project::without_cluster();
    for value in ["plain", MARKUP] {
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "<img src=y>"},
            "notes": {MARKUP: value},
        });
        project.write("<img>.json", &role.to_string());
        let mut apply = project.command("apply -f <img>.json --target dir:out -m");
        Run::from(apply.arg(MARKUP).output().unwrap()).exits(0);
    }
    project
}

fn events(report: &Value) -> &[Value] {
    report["events"].as_array().unwrap()
}

#[track_caller]
fn last<'a>(report: &'a Value, summary: &str) -> &'a Value {
    let is_meant = |event: &&Value| event["summary"].as_str().unwrap().contains(summary);
    events(report).iter().rfind(is_meant).unwrap_or_else(|| panic!("no `{summary}` in {report:#}"))
}

#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}"));
    rest.split_once(end).unwrap().0
}

#[test]
fn a_rollout_stands_out_from_bookkeeping() {
    let project = rollout();
    let report = project.json("report");
    assert_eq!(events(&report).len(), project.events().len());
    let update = last(&report, "updated");
    assert_eq!([&update["category"], &update["impact"]], ["write", "this replaces 3 machines, 1 at a time"]);
    assert_eq!(report["resources"][update["resource"].as_u64().unwrap() as usize]["name"], "batch");
    assert_eq!(update["changes"][0]["to"], "batch-2");
    assert_eq!(last(&report, "patch")["category"], "command");
    for summary in ["in sync", "planner revision", "waiting for", "decided on"] {
        assert_eq!(last(&report, summary)["category"], "bookkeeping");
    }
}

#[test]
fn outside_edits_and_failures_stand_out() {
    let project = Project::without_cluster();
    let file = "out/default/configmap/a.yaml";
    let apply = || project.apply(&[config_map("a", "red")], "--target dir:out");
    apply().exits(0);
    project.edit(file, "red", "blue");
    apply().exits(0);
    fs::remove_file(project.path(file)).unwrap();
    apply().exits(0);
    let report = project.json("report");
    let edit = last(&report, "changed outside");
    assert_eq!([&edit["category"], &edit["changes"][0]["to"]], ["outside", "blue"]);
    assert!(edit["note"].as_str().unwrap().contains("while nothing was watching"));
    assert_eq!(last(&report, "deleted outside")["category"], "outside");
    fs::remove_file(project.path(file)).unwrap();
    fs::create_dir(project.path(file)).unwrap();
    apply().exits(1);
    assert_eq!(last(&project.json("report"), "failed: ")["category"], "failure");
}

#[test]
fn causes_from_before_since_are_included_and_marked() {
    let project = rollout();
    let since = last(&project.json("report"), "updated")["seq"].clone();
    let report = project.json(&format!("report --since {since}"));
    assert_eq!(last(&report, "updated")["beyond"], Value::Null);
    assert_eq!(last(&report, "renamed to batch-2")["beyond"], "since");
    assert_eq!(last(&report, "patch")["beyond"], "since");
    assert!(events(&report).iter().all(|event| event["summary"] != "created"));
    assert!(events(&project.json("report --since 2999-01-01T00:00:00Z")).is_empty());
}

#[test]
fn a_namespace_keeps_the_commands_that_changed_it() {
    let project = Project::without_cluster();
    let documents = ["a", "b"].map(|name| in_namespace(config_map(name, "red"), name));
    project.apply(&documents, "--target dir:out -m both").exits(0);
    let report = project.json("report -n a");
    assert_eq!(report["resources"].as_array().unwrap().len(), 1);
    assert_eq!(last(&report, "both")["beyond"], Value::Null);
}

#[test]
fn a_history_of_several_pages_is_whole() {
    let project = Project::without_cluster();
    let documents = Vec::from_iter((0..250).map(|number| config_map(&format!("c{number}"), "red")));
    project.apply(&documents, "--target dir:out -m many").exits(0);
    let count = project.events().len();
    assert!(count > 1_000);
    assert_eq!(events(&project.json("report")).len(), count);
    assert_eq!(last(&project.json(&format!("report --since {count}")), "many")["beyond"], "since");
}

#[test]
fn the_page_embeds_the_json_and_no_markup_of_users() {
    let project = markup();
    let page = project.ok("report");
    let embedded: Value = between(&page, r#"type="application/json">"#, "</script>").parse().unwrap();
    assert_eq!(embedded, project.json("report"));
    assert_eq!(last(&embedded, "updated")["changes"][0]["to"], MARKUP);
    assert!(page.contains("default-src 'none'") && !page.contains("<img") && !page.contains("<!--"));
}

/// scripts/test chooses these by the module's name.
mod in_chromium {
    use super::*;

    /// The body after its scripts have run, without them.
    fn shown(project: &Project, page: &str, fragment: &str) -> String {
        project.write("report.html", page);
        let mut chromium = Command::new("chromium");
        // The sandbox is not available to root, which CI runs as.
        chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]);
        chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]);
        chromium.args(["--enable-logging=stderr", "--window-size=1400,900", "--dump-dom"]);
        chromium.arg(format!("--user-data-dir={}", project.path("chromium").display()));
        chromium.arg(format!("file://{}#{fragment}", project.path("report.html").display()));
        let run = Run::from(chromium.env("HOME", project.path("")).output().unwrap()).exits(0);
        // Exceptions and violations of the content security policy go to the console.
        assert!(!run.stderr.contains(":CONSOLE"), "{}", run.stderr);
        between(&run.stdout, "<body>", r#"<script id="data""#).into()
    }

    /// Adds a script that the page's policy allows, which presses keys.
    fn pressing(page: &str, keys: &[&str]) -> String {
        let nonce = between(page, "'nonce-", "'");
        let press = "document.dispatchEvent(new KeyboardEvent('keydown', { key }))";
        let keys = json!(keys);
        format!(r#"{page}<script type="module" nonce="{nonce}">for (const key of {keys}) {press}</script>"#)
    }

    fn rows(body: &str) -> usize {
        body.matches(r#"<a class="row"#).count()
    }

    #[test]
    #[ignore = "needs chromium"]
    fn a_link_opens_an_event_with_its_causes_and_effects() {
        let project = rollout();
        let report = project.json("report");
        let since = &last(&report, "renamed to")["seq"];
        let body = shown(&project, &project.ok(&format!("report --since {since}")), &since.to_string());
        assert!(between(&body, "<h2", "</h2>").contains("DockerMachineTemplate"));
        assert!(body.contains("kindest/node:v1.33.<mark>4</mark>"), "{body}");
        let causes = between(&body, r#"id="causes""#, "</section>");
        assert!(causes.contains("\"patch\"") && causes.contains("before this report"), "{causes}");
        assert!(
            between(&body, r#"id="effects""#, "</section>").contains("this replaces 3 machines, 1 at a time")
        );
    }

    #[test]
    #[ignore = "needs chromium"]
    fn it_opens_on_the_rollout_and_keys_move_on() {
        let project = rollout();
        let page = project.ok("report");
        let body = shown(&project, &pressing(&page, &["f"]), "");
        assert!(between(&body, "<h2", "</h2>").contains("MachineDeployment"));
        let origins = between(&body, r#"id="origins""#, "</section>");
        assert!(origins.contains("\"patch\"") && !origins.contains("\"first\""), "{origins}");
        assert_eq!(rows(&body), 5, "the command, the declaration, the wait, the rename and the update");
        let body = shown(&project, &pressing(&page, &["k", "h"]), "");
        assert!(between(&body, r#"class="lead""#, "</p>").contains("declared at workers.yaml"));
    }

    #[test]
    #[ignore = "needs chromium"]
    fn markup_is_shown_and_found_as_text() {
        let project = markup();
        let seq = last(&project.json("report"), "updated")["seq"].clone();
        let body = shown(&project, &project.ok("report"), &format!("{seq}?q=%3C/script%3E+updated"));
        assert_eq!(rows(&body), 1);
        let detail = between(&body, "<main", "</main>");
        assert!(between(detail, "<h2", "</h2>").contains("&lt;img src=y&gt;"));
        assert!(between(detail, "<ins", "</ins>").contains(MARKUP_AS_TEXT));
        assert!(between(detail, r#"id="origins""#, "</section>").contains(MARKUP_AS_TEXT));
        assert!(detail.contains("&lt;img&gt;.json") && !detail.contains("<img"), "{detail}");
    }

    #[test]
    #[ignore = "needs chromium"]
    fn of_ten_thousand_events_only_those_in_sight_are_drawn() {
        let project = Project::without_cluster();
        let documents = Vec::from_iter((0..2_000).map(|number| config_map(&format!("c{number}"), "red")));
        project.apply(&documents, "--target dir:out -m many").exits(0);
        let report = project.json("report");
        assert!(events(&report).len() > 10_000);
        let page = project.ok("report");
        let body = shown(&project, &page, &last(&report, "many")["seq"].to_string());
        assert!(body.contains("2,000 resources") && body.contains(" more</button>"), "{body}");
        assert!((1..60).contains(&rows(&body)) && body.matches(r#"<div class="lane"#).count() < 60);
        assert_eq!(rows(&shown(&project, &page, "?q=configmap/c1999")), 2);
    }
}
