//! The routes at the web view's address, with a daemon and without one.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{SignedIn, apply, read};
use crate::support::{Project, in_repository};

#[test]
fn commands_and_daemons_come_and_go_beside_it() {
    let project = Project::without_cluster();
    apply(&project, "red");
    let client = SignedIn::to(project.web_view("--actor the-page"));
    let head = |query: &str| client.json(&format!("GET /v1/head{query}"), "");
    let awaiting = |known: &Value| {
        client.send(&format!("GET /v1/head?after={}&daemon={}", known["seq"], known["daemon"]), "")
    };
    assert_eq!(client.json("GET /v1/why?resource=cm/a", ""), project.json("why cm/a"));

    let waiting = awaiting(&head(""));
    apply(&project, "blue");
    assert_eq!(read(waiting).code, 200);
    assert_eq!(client.json("GET /v1/show?resource=cm/a", "")["data"]["colour"], "blue");
    assert_eq!(read(client.send("GET /v1/daemon", "")).code, 503);

    let daemon = project.daemon();
    assert_eq!(head("")["daemon"], true);
    client.json("POST /v1/pause", &json!({"resources": [{"set": "app"}], "message": "look"}).to_string());
    daemon.stop();
    assert_eq!(head("")["daemon"], false);
    client.json("POST /v1/resume", &json!({"resources": [{"set": "app"}]}).to_string());
    let rows = project.json("history")["rows"].take();
    assert_eq!([&rows[2]["person"]["claimed"], &rows[3]["person"]["claimed"]], ["the-page"; 2]);

    for (request, code) in
        [("GET /v1/status?stray=1", 400), ("GET /v1/nothing", 404), ("GET /v1/verify", 200)]
    {
        assert_eq!(read(client.send(request, "")).code, code, "{request}");
    }
}

#[test]
fn a_history_that_begins_after_the_view_shows_at_once() {
    let project = Project::without_cluster();
    let client = SignedIn::to(project.web_view(""));
    assert_eq!(client.json("GET /v1/head", "")["seq"], 0);
    apply(&project, "red");
    assert_eq!(client.json("GET /v1/show?resource=cm/a", "")["data"]["colour"], "red");
}

#[test]
fn the_stream_misses_nothing_while_a_daemon_comes_and_goes() {
    let project = Project::without_cluster();
    apply(&project, "red");
    let client = SignedIn::to(project.web_view(""));
    let mut lines =
        BufReader::new(client.send("GET /v1/log/stream?type=change", "")).lines().map(Result::unwrap);
    let mut next_message = || {
        let data = lines.find_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());
        data.unwrap()["message"].take()
    };
    assert_eq!(next_message(), "red");
    apply(&project, "green");
    assert_eq!(next_message(), "green");
    let daemon = project.daemon();
    apply(&project, "blue");
    assert_eq!(next_message(), "blue");
    daemon.stop();
    apply(&project, "white");
    assert_eq!(next_message(), "white");
}

#[test]
fn an_export_is_shown_from_a_folder_that_goes_with_the_view() {
    let mut project = Project::without_cluster();
    project.write("temporary/kept", "");
    project.environment.push(("TMPDIR".into(), project.path("temporary").display().to_string()));
    let export = in_repository("replay/drift-fight.jsonl");
    let client = SignedIn::to(project.web_view(&format!("--import {}", export.display())));
    assert_eq!(client.json("GET /v1/head", "")["needs_activation"], true);
    let rows = client.json("GET /v1/history?fights=true", "")["rows"].take();
    assert_eq!(rows.as_array().unwrap().len(), 3);
    assert_eq!(
        rows[1]["what"],
        "changed spec.replicas of Deployment shop/web 11 times (to 6); put back 10 times"
    );
    assert_eq!(rows[1]["fight"]["against"], json!([{"who": "unknown (autoscaler)", "edits": 11}]));
    client.view.process.stop();
    assert_eq!(project.files("temporary").len(), 1);
    assert!(!project.path("state").exists());
}
