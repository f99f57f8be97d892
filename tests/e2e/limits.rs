//! What is too large is refused as it arrives, and what is merely large is served in pages.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::socket::{SOCKET, http};
use crate::support::Project;
use crate::support::manifests::*;

/// The status line of the answer to an apply that declares this length, and never sends more than `start`.
fn answer_to_unfinished(project: &Project, declared: usize, start: &str) -> String {
    let mut stream = UnixStream::connect(project.path(SOCKET)).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    let request = format!("POST /v1/apply HTTP/1.1\r\nHost: x\r\nContent-Length: {declared}\r\n\r\n{start}");
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

fn request(project: &Project, object: &Value) -> Value {
    json!({
        "manifests": [{"object": object, "source": {"file": "app.yaml", "line": 1}}],
        "location": {"kind": "directory", "path": project.path("").canonicalize().unwrap().join("out")},
        "default_namespace": "default",
        "message": "why",
        "options": {"set": "app"},
    })
}

fn small() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
}

#[test]
fn a_request_is_refused_before_it_has_all_arrived() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let document = format!(r#"{{"manifests": [{{"object": {{"data": [{}"#, r#"{"a":1},"#.repeat(400_000));
    let message = format!(r#"{{"message": "{}"#, "m".repeat(200_000));
    for (declared, start) in [(1 << 30, ""), (100 << 20, &document), (100 << 20, &message)] {
        assert_eq!(answer_to_unfinished(&project, declared, start), "HTTP/1.1 400 Bad Request");
    }
    assert_eq!(http(&project, "POST /v1/apply", &request(&project, &small()).to_string()).0, 200);
}

#[test]
fn every_text_that_could_be_recorded_has_a_limit_and_the_engine_goes_on() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    for (member, length, problem) in [
        ("/message", 5 << 20, "message is longer than 128 KiB"),
        ("/message", (128 << 10) + 1, "message is longer than 128 KiB"),
        ("/options/set", 5000, "options.set is longer than 4 KiB"),
        ("/location/path", 5 << 20, "location is larger than 3 MiB"),
        ("/manifests/0/source/file", 5000, "manifests[0].source.file is longer than 4 KiB"),
        ("/manifests/0/object/metadata/name", 5 << 20, "manifests[0]: the document is larger than 3 MiB"),
        ("/manifests/0/object/metadata/name", 5000, "name"),
        ("/manifests/0/object/kind", 5000, "kind"),
        ("/manifests/0/object/apiVersion", 5000, "apiVersion"),
    ] {
        let mut body = request(&project, &small());
        *body.pointer_mut(member).unwrap() = "x".repeat(length).into();
        let (code, answer) = http(&project, "POST /v1/apply", &body.to_string());
        let message = answer["error"]["message"].as_str().unwrap_or_default();
        assert!(code == 400 && message.contains(problem), "{member}: {code} {message:.300}");
    }
    assert_eq!(project.events(), [Value::Null; 0]);
    let mut body = request(&project, &small());
    body["message"] = "m".repeat(128 << 10).into();
    assert_eq!(http(&project, "POST /v1/apply", &body.to_string()).0, 200);
}

#[test]
fn a_file_is_refused_for_its_size_before_the_rest_of_it_is_read() {
    let project = Project::without_cluster();
    let item = format!(r#"{{"a": "{}"}},"#, "x".repeat(1000));
    // Read to its end, it would be refused for its syntax.
    let broken = format!("[{} ]]", item.repeat(3500));
    let refusal = project.apply(&[config_map("a", "red"), config_map("b", &broken)], "--target dir:out");
    refusal.exits(2).says("app.yaml:9: the document is larger than 3 MiB");
}

#[test]
fn large_events_come_in_small_pages_and_commands_still_show_them_all() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    project.apply(&[config_map("small", "red")], "--target dir:out").exits(0);
    // Each character takes six bytes as JSON. An edit is shown with both values, so the last has a page to itself.
    for (escape, length) in [(r"\x01", 100_000), (r"\x02", 360_000), (r"\x03", 360_000)] {
        let text = format!("\"{}\"", escape.repeat(length));
        project.apply(&[config_map("large", &text)], "--target dir:out").exits(0);
    }
    let (mut after, mut paged) = (json!(0), Vec::new());
    loop {
        let (_, page) = http(&project, &format!("GET /v1/log?after={after}"), "");
        let events = page["events"].as_array().unwrap();
        assert!(events.len() == 1 || !events.is_empty() && page.to_string().len() < (4 << 20) + 2000);
        paged.extend(events.iter().map(|event| event["seq"].as_u64().unwrap()));
        if page["more"] == false {
            break;
        }
        after = page["next"].clone();
    }
    let events = project.events();
    assert!(events.iter().any(|event| event.to_string().len() > 4 << 20));
    assert_eq!(paged, Vec::from_iter(1..=events.len() as u64));

    let last = events.iter().rfind(|event| event["type"] == "finished").unwrap();
    let report = project.json(&format!("report --since {}", last["seq"]));
    let steps = report["steps"].as_array().unwrap();
    assert!(
        steps.iter().any(|step| step["event"].as_u64() < last["seq"].as_u64()),
        "no cause is in the report"
    );
}
