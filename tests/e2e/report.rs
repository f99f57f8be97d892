//! `report`: its data, and the page as Chromium shows it.

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Project, Run, in_repository};

const WORKERS: &str = include_str!("../../examples/workers/workers.yaml");
const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>{nonce}";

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

/// The step as `why` gives it, without its changes.
fn chain(report: &Value, position: &Value) -> Value {
    let mut step = report["steps"][position.as_u64().unwrap() as usize].clone();
    let links = step["links"].as_array().cloned().unwrap_or_default();
    json!([
        step["event"],
        step["summary"].take(),
        step["person"],
        Vec::from_iter(links.iter().map(|link| chain(report, &link[0])))
    ])
}

fn chain_of_why(step: &Value) -> Value {
    let earlier =
        ["because", "after"].into_iter().flat_map(|list| step[list].as_array().into_iter().flatten());
    json!([step["event"], step["summary"], step["person"], Vec::from_iter(earlier.map(chain_of_why))])
}

fn rows(report: &Value) -> Vec<&str> {
    report["rows"].as_array().unwrap().iter().map(|it| it["row"]["what"].as_str().unwrap()).collect()
}

#[test]
fn its_rows_and_chains_are_those_of_history_and_why() {
    let project = Project::without_cluster();
    project.ok(&format!("ingest {}", in_repository("examples/incident/audit.log.gz").display()));
    let report = project.json("report");
    let embedded = Value::from_iter(report["rows"].as_array().unwrap().iter().map(|it| it["row"].clone()));
    assert_eq!(embedded, project.json("history")["rows"]);
    assert_eq!(report["events"].as_object().unwrap().len(), project.events().len());
    let drain = report["rows"][2]["effects"].as_array().unwrap();
    assert!(drain.len() > 4);
    for event in drain.iter().map(|effect| effect[0].to_string()) {
        let why = project.json(&format!("why --event {event}"));
        assert_eq!(chain(&report, &report["events"][&event]), chain_of_why(&why["explanation"]));
    }
}

#[test]
fn causes_from_before_since_are_included() {
    let project = rollout();
    let update = project.json("why machinedeployment/batch")["last_change"].take();
    let report = project.json(&format!("report --since {}", update["event"]));
    assert_eq!(chain(&report, &report["events"][update["event"].to_string()]), chain_of_why(&update));
    assert!(report["events"][update["because"][0]["event"].to_string()].is_null());
    assert!(rows(&report).len() == 1 && report["rows"][0]["row"]["partial"] == true);
    assert_eq!(project.json("report --since 2999-01-01T00:00:00Z")["events"], json!({}));
}

#[test]
fn a_namespace_keeps_the_commands_that_changed_it_and_nothing_of_the_others() {
    let project = Project::without_cluster();
    let documents = ["ours", "theirs"].map(|name| in_namespace(config_map(name, "red"), name));
    project.apply(&documents, "--target dir:out --set app -m both").exits(0);
    let report = project.json("report -n ours");
    assert_eq!(rows(&report), [r#""both": 1 created (ConfigMap ours/ours)"#]);
    assert!(report["rows"][0]["sets"] == json!(["app"]) && !report.to_string().contains("theirs"));
}

#[test]
fn the_largest_diffs_make_way_and_say_so_unless_all_is_asked_for() {
    let project = Project::without_cluster();
    for version in 0..4 {
        let data = format!("{version}\n  large: {}", format!("word{version} ").repeat(140_000));
        project.apply(&[config_map("a", &format!("colour-{data}"))], "--target dir:out").exits(0);
    }
    let report = project.json("report");
    let last = &report["steps"][report["events"][project.json("why cm/a")["last_change"]["event"].to_string()]
        .as_u64()
        .unwrap() as usize];
    assert_eq!(last["left_out"], 1);
    assert_eq!(report["changes"][last["changed"][0].as_u64().unwrap() as usize]["path"], "data.colour");
    assert!(report.to_string().len() < 100_000 && project.ok("report --full").len() > 5_000_000);
}

#[test]
fn the_page_embeds_the_json_and_no_markup_of_users() {
    let project = markup();
    let page = project.ok("report");
    let embedded =
        page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    assert_eq!(embedded.parse::<Value>().unwrap(), project.json("report"));
    assert_eq!(project.json("report")["rows"][1]["row"]["message"], MARKUP);
    assert!(page.contains("default-src 'none'") && !page.contains("<img") && !page.contains("<!--"));
}

/// scripts/test chooses these by the module's name.
mod in_chromium {
    use super::*;
    use crate::support::browser::Browser;

    fn opened(project: &Project, arguments: &str) -> Browser {
        project.write("report.html", &project.ok(arguments));
        let browser = Browser::start();
        browser.open(&format!("file://{}", project.path("report.html").display()));
        browser
    }

    #[test]
    #[ignore = "needs chromium"]
    fn it_has_the_history_and_the_chains_and_a_number_links_to_an_event() {
        let project = rollout();
        let browser = opened(&project, "report");
        browser
            .comes_to_have(2, ".row")
            .click(".row button", "patch")
            .shows(".effect", "this replaces 3 machines");
        browser.check_accessibility();
        browser
            .click(".effect:last-child a", "Why")
            .shows(".card", "renamed to batch-2")
            .shows(".file", "workers.yaml:40");
        browser.click("button", "Evidence").shows(".evidence", "wherefore why --event").check_accessibility();
        browser.back().back().shows(".effect", "batch-2");
        browser
            .press("/")
            .fill("#filter-text", "batch-2")
            .comes_to_have(1, ".row")
            .shows(".matched", "batch-2");
        browser.fill("#filter-kind", "Secret").press("Enter").shows(".empty", "No change matches");

        let update = project.json("why machinedeployment/batch")["last_change"]["event"].take();
        let browser = opened(&project, &format!("report --since {update}"));
        browser.open_view(&update.to_string());
        browser.shows(".card", "outside this report").shows(".person", "patch");
        browser.open_view("1");
        browser.shows(".failed", "Event 1 is not in this report");
    }

    #[test]
    #[ignore = "needs chromium"]
    fn markup_is_shown_and_found_as_text() {
        let project = markup();
        let browser = opened(&project, "report");
        browser.open_view(&format!("{}?q=%3C/script%3E+plain", project.json("history")["rows"][1]["event"]));
        browser.comes_to_have(1, ".row").shows(".what mark", "</script>").shows(".effect .good", MARKUP);
        browser
            .click(".effect:last-child a", "Why")
            .shows(".file", "<img>.json")
            .shows(".lead", "<img src=y>");
        browser.comes_to_have(0, "img");
    }
}
