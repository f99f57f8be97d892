//! The socket, and who holds the state folder.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Project, eventually};

pub const SOCKET: &str = "state/wherefore.sock";

/// The status code and JSON body of the answer to a request such as `GET /v1/status`.
pub fn http(project: &Project, request: &str, body: &str) -> (u16, Value) {
    let (code, body) = exchange(UnixStream::connect(project.path(SOCKET)).unwrap(), request, body);
    (code, body.parse().unwrap())
}

pub fn exchange(mut stream: impl Read + Write, request: &str, body: &str) -> (u16, String) {
    let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

#[test]
fn the_state_is_private() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    project.apply(&[secret("login", "hunter2")], "--target dir:out --reveal-secrets").exits(0);
    let mode = |name| project.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["state", SOCKET, "state/secrets/key"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn plain_http_asks_and_changes_as_the_peer() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    assert_eq!(http(&project, "GET /v1/status", ""), (200, project.json("status")));
    assert_eq!(http(&project, "GET /v1/why?resource=cm/a", ""), (200, project.json("why cm/a")));

    let request = json!({"resources": [{"resource": "cm/a"}], "message": "by hand"});
    let (code, report) = http(&project, "POST /v1/pause", &request.to_string());
    assert_eq!(code, 200, "{report}");
    let change = project.events().into_iter().find(|event| event["seq"] == report["change"]).unwrap();
    assert_eq!(change["actor"]["uid"], nix::unistd::getuid().as_raw());
    assert_eq!(change["message"], "by hand");
}

#[test]
fn a_bad_request_gets_a_json_error_and_records_nothing() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    for (request, body, expected) in [
        ("POST /v1/apply", "{", 400),
        ("POST /v1/apply", "{}", 400),
        ("GET /v1/status?at=soon", "", 400),
        ("GET /v1/why", "", 400),
        ("GET /v1/nothing", "", 404),
    ] {
        let (code, answer) = http(&project, request, body);
        assert_eq!((code, &answer["error"]["class"]), (expected, &json!("input")), "{request}: {answer}");
    }
    assert!(project.events().is_empty());
}

#[test]
fn a_folder_has_one_daemon_and_sigterm_frees_it() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.run("daemon").exits(1).says("already running");
    assert_eq!(http(&project, "GET /v1/status", "").0, 200);
    daemon.stop();
    assert!(!project.path(SOCKET).exists());
    assert!(project.read("daemon.log").contains("stopped"));
    project.daemon().stop();
}

#[test]
fn sigterm_answers_a_waiting_command() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    let gated = [annotated(config_map("a", "red"), "depends-on", "cm/gate")];
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| project.apply(&gated, "--target dir:out"));
        eventually("it waits", || project.ok("status").contains("waiting"));
        daemon.stop();
        waiting.join().unwrap().exits(1).says("stays recorded").never_says("the daemon goes on");
    });
}

#[test]
fn the_socket_of_a_killed_daemon_does_not_block_commands() {
    let project = Project::without_cluster();
    drop(project.daemon());
    assert!(project.path(SOCKET).exists());
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0).says("1 created");
}

#[test]
fn several_commands_at_once_take_turns_without_a_daemon() {
    apply_six_at_once(&Project::without_cluster());
}

#[test]
fn several_commands_at_once_share_a_daemon() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    apply_six_at_once(&project);
}

fn apply_six_at_once(project: &Project) {
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            scope.spawn(move || {
                project.write(name, &config_map(name, "red"));
                project.run(&format!("apply -f {name} --target dir:out")).exits(0).says("1 created");
                assert_eq!(project.status(&format!("cm/{name}"))["sync"], "in-sync");
            });
        }
    });
    assert_eq!(project.files("out").len(), 6);
    project.run("verify").exits(0);
}

#[test]
fn a_daemon_makes_its_socket_again() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    std::fs::remove_file(project.path("state/wherefore.sock")).unwrap();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    daemon.stop();
}
