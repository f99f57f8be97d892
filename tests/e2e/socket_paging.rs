//! An auditor with only curl can read all of the history, in pages or as it grows, and check it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::Value;

use crate::schemas::conforms;
use crate::socket::{SOCKET, http};
use crate::support::manifests::*;
use crate::support::{Daemon, Project};

/// Keeps five ConfigMaps.
fn served() -> (Daemon, Project) {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project
        .apply(&["a", "b", "c", "d", "e"].map(|name| config_map(name, "red")), "--target dir:out")
        .exits(0);
    (daemon, project)
}

#[track_caller]
fn get(project: &Project, query: &str) -> Value {
    let (code, answer) = http(project, &format!("GET /v1/{query}"), "");
    assert_eq!(code, 200, "{answer}");
    answer
}

fn numbers(page: &Value) -> Vec<u64> {
    page["events"].as_array().unwrap().iter().map(|event| event["seq"].as_u64().unwrap()).collect()
}

/// The ids of the events that the stream sends.
fn follow(project: &Project, query: &str, headers: &str) -> impl Iterator<Item = u64> + use<> {
    let mut stream = UnixStream::connect(project.path(SOCKET)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    write!(stream, "GET /v1/log/stream?{query} HTTP/1.0\r\n{headers}\r\n").unwrap();
    BufReader::new(stream).lines().filter_map(|line| line.unwrap().strip_prefix("id: ")?.parse().ok())
}

#[test]
fn a_refusal_says_by_its_status_what_is_wrong() {
    let (_daemon, project) = served();
    project.apply(&[in_namespace(config_map("a", "red"), "other")], "--target dir:out").exits(0);
    for (request, expected) in [
        ("GET /v1/why?resource=cm/typo", 404),
        ("GET /v1/status?set=typo", 404),
        ("GET /v1/nothing", 404),
        ("GET /v1/why?resource=cm/a", 409),
        ("GET /v1/why?resource=cm/b&limit=1", 400),
        ("GET /v1/log?after=9999", 400),
        ("GET /v1/log/stream?after=9999", 400),
        ("GET /v1/log?type=typo", 400),
        ("PUT /v1/status", 405),
        ("POST /v1/apply", 400),
    ] {
        let (code, answer) = http(&project, request, "");
        assert_eq!(code, expected, "{request}: {answer}");
        conforms("error", [&answer]);
    }
}

#[test]
fn the_log_pages_backwards_through_every_event() {
    let (_daemon, project) = served();
    let mut all = numbers(&get(&project, "log?type=declared"));
    assert_eq!(all.len(), 5);
    all.reverse();
    let mut paged = numbers(&get(&project, "log?type=declared&limit=2"));
    while paged.len() < all.len() {
        let page =
            numbers(&get(&project, &format!("log?type=declared&limit=2&before={}", paged.last().unwrap())));
        assert!(matches!(page.len(), 1 | 2));
        paged.extend(page);
    }
    assert_eq!(paged, all);
}

#[test]
fn status_pages() {
    let (_daemon, project) = served();
    let (mut names, mut query) = (String::new(), Some("status?limit=2".to_owned()));
    while let Some(page) = query.map(|query| get(&project, &query)) {
        names.extend(
            page["resources"].as_array().unwrap().iter().map(|it| it["id"]["name"].as_str().unwrap()),
        );
        names.push(' ');
        query = page["continue"].as_str().map(|token| format!("status?limit=2&continue={token}"));
    }
    assert_eq!(names, "ab cd e ");
}

#[test]
fn the_stream_goes_on_with_new_events_and_resumes_without_a_gap() {
    let (_daemon, project) = served();
    let mut stream = follow(&project, "type=declared", "");
    let mut seen = Vec::from_iter(stream.by_ref().take(5));
    project.apply(&[config_map("a", "blue"), config_map("b", "blue")], "--target dir:out").exits(0);
    seen.extend(stream.next());
    seen.extend(follow(&project, "type=declared", &format!("Last-Event-ID: {}\r\n", seen[5])).next());
    assert_eq!(seen, numbers(&get(&project, "log?type=declared")));
}

#[test]
fn the_chain_is_verified_against_a_head_kept_earlier() {
    let (_daemon, project) = served();
    let earlier = get(&project, "verify");
    conforms("verify", [&earlier]);
    project.apply(&[config_map("a", "blue")], "--target dir:out").exits(0);
    assert_ne!(
        get(&project, &format!("verify?head={}", earlier["head"]["hash"].as_str().unwrap()))["head"],
        earlier["head"]
    );
    let (code, answer) = http(&project, &format!("GET /v1/verify?head={}", "ab".repeat(32)), "");
    assert_ne!(code, 200);
    conforms("error", [&answer]);
}
