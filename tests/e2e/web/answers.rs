//! The routes that the screens ask, on the socket.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::apply;
use crate::socket::http;
use crate::support::manifests::*;
use crate::support::{Project, Sandbox};

#[track_caller]
fn get(project: &Project, route: &str) -> Value {
    let (code, answer) = http(project, &format!("GET /v1/{route}"), "");
    assert_eq!(code, 200, "{answer}");
    answer
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn the_newest_rows_come_from_the_newest_events_and_say_what_they_may_lack() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    ["red", "green"].iter().for_each(|colour| apply(&project, colour));
    let many = Vec::from_iter((0..130).map(|number| config_map(&format!("c{number}"), "red")));
    project.apply(&many, "--target dir:out -m many").exits(0);

    let newest = get(&project, "history?limit=2");
    assert_eq!(
        (each(&newest["rows"], "/message"), &newest["more"]),
        (json!(["green", "many"]), &json!(true))
    );
    assert_eq!([&newest["rows"][1]["partial"], &newest["read_since"]], [&Value::Null; 2]);
    let shallow = get(&project, "history?depth=200");
    assert_eq!(each(&shallow["rows"], "/partial"), json!([true]));
    assert!(shallow["read_since"].is_string() && shallow["rows"][0]["key"] == newest["rows"][1]["key"]);

    let row = &newest["rows"][1];
    let effects = format!("effects?roots={}&since={}&until={}", row["event"], row["span"][0], row["span"][1]);
    let first = get(&project, &effects);
    let second = get(&project, &format!("{effects}&after={}", first["next"]));
    let summaries = [each(&first["effects"], "/summary"), each(&second["effects"], "/summary")];
    let summaries =
        Vec::from_iter(summaries.iter().flat_map(|page| page.as_array().unwrap()).map(Value::to_string));
    assert_eq!((summaries.len(), &second["next"]), (131, &Value::Null), "the command, and each write once");
    assert_eq!(summaries.iter().filter(|summary| summary.ends_with("was created\"")).count(), 130);

    let counts = get(&project, "activity")["events"].take();
    assert_eq!(
        counts.as_array().unwrap().iter().map(|count| count.as_u64().unwrap()).sum::<u64>(),
        newest["last"]
    );
}

#[test]
fn text_finds_a_changed_value_and_a_time_in_the_zone_that_is_named() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    for colour in ["crimson", "Turquoise"] {
        project.apply(&[config_map("a", colour)], "--target dir:out").exits(0);
    }
    let rows = get(&project, "history?text=configmap/a+TURQ")["rows"].take();
    assert_eq!(
        (each(&rows, "/matched/path"), &rows[0]["matched"]["value"]),
        (json!(["data.colour"]), &json!("Turquoise"))
    );
    let time: Timestamp = rows[0]["time"].as_str().unwrap().parse().unwrap();
    let in_india = (time + SignedDuration::from_mins(330)).strftime("%F+%T");
    let found = |zone| {
        get(&project, &format!("history?text=turq+{in_india}&zone={zone}"))["rows"].as_array().unwrap().len()
    };
    assert_eq!(["Asia/Calcutta", "UTC"].map(found), [1, 0]);
    assert_eq!(http(&project, "GET /v1/history?text=a&zone=Mars/Olympus", "").0, 400);
}

#[test]
fn search_finds_names_that_are_gone_and_fields_but_no_secret() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let documents = [
        config_map("web-settings", "red"),
        config_map("old", "red"),
        deployment("web"),
        secret("login", "hunter2"),
    ];
    project.apply(&documents, "--target dir:out --reveal-secrets").exits(0);
    let before = get(&project, "head")["seq"].take();
    project.ok("delete cm/old");
    project.apply(&[config_map("later", "red")], "--target dir:out").exits(0);
    let search = |text: &str| get(&project, &format!("search?text={text}"))["matches"].take();

    assert_eq!(each(&search("web"), "/id/name"), json!(["web", "web-settings"]));
    assert_eq!(each(&search("cm/web"), "/id/name"), json!(["web-settings"]));
    let image = json!([[{"path": "spec.template.spec.containers[name=app].image", "value": "nginx:1"}]]);
    assert_eq!(each(&search("deploy+NGINX:1"), "/fields"), image);
    assert_eq!(
        [each(&search("old"), "/exists"), each(&search(&format!("old&at={before}")), "/exists")],
        [json!([false]), json!([true])]
    );
    assert_eq!([search("hunter2"), search(&format!("later&at={before}"))], [json!([]), json!([])]);
}

#[test]
fn the_overview_tells_problems_from_what_waits_for_someone() {
    let sandbox = Sandbox::new("overview");
    let _daemon = sandbox.daemon_with("--observe events -n overview");
    sandbox.kubectl("create cm theirs --from-literal colour=red");
    sandbox.kubectl("label cm theirs app.kubernetes.io/managed-by=Helm");
    sandbox.kubectl(
        "annotate cm theirs meta.helm.sh/release-name=theirs meta.helm.sh/release-namespace=overview",
    );
    sandbox.apply(&[config_map("a", "red"), config_map("b", "red")], "--set calm").exits(0);
    sandbox.apply(&[deployment("web"), config_map("theirs", "blue")], "--set troubled").exits(1);
    sandbox.ok("pause cm/a -m looking");
    let overview = get(&sandbox, "overview");
    assert_eq!(each(&overview["problems"]["items"], "/id/name"), json!(["web"]));
    assert_eq!(each(&overview["waiting"]["items"], "/id/name"), json!(["a", "theirs"]));
    assert_eq!(each(&overview["sets"]["items"], "/name"), json!(["troubled", "calm"]));
    assert_eq!(overview["targets"][0]["problems"], sandbox.json("status")["problems"]);

    // The Event that tells of a repair is no root cause.
    sandbox.recolour("cm/b", "blue");
    sandbox.comes_to_say("log --type observed", "Event overview/");
    sandbox.run("history").says("put back").never_says("Event");
}
