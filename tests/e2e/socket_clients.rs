//! Clients that stall or vanish. None holds up another client, the engine or a stop, or loses a recorded change.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::socket::{SOCKET, http};
use crate::support::manifests::*;
use crate::support::{Daemon, Project, eventually};

fn send(project: &Project, bytes: &str) -> UnixStream {
    let mut stream = UnixStream::connect(project.path(SOCKET)).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

#[track_caller]
fn goes_on_and_stops(project: &Project, daemon: Daemon) {
    project.apply(&[config_map("other", "red")], "--target dir:out").exits(0).says("1 created");
    let file = "out/default/configmap/other.yaml";
    project.edit(file, "red", "green");
    eventually("the drift is repaired", || project.read(file).contains("red"));
    assert_eq!(http(project, "GET /readyz", "").0, 200);
    daemon.stop();
    project.run("verify").exits(0);
}

#[test]
fn half_a_request_records_nothing() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    // What has arrived would be a sound request by itself.
    let body = r#"{"resources": [{"resource": "cm/a"}], "message": "never"}"#;
    let request =
        format!("POST /v1/pause HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}", body.len() + 1);
    let _stalled = ["", "POST /v1/pa", &request[..30], &request].map(|part| send(&project, part));
    drop(send(&project, &request));
    goes_on_and_stops(&project, daemon);
    assert_eq!(project.status("cm/a")["sync"], "in-sync");
}

#[test]
fn clients_that_never_finish_their_headers_do_not_keep_the_daemons_files() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    daemon.limit("--nofile=64:");
    let mut stalled: Vec<_> = (0..64).map(|_| send(&project, "GET /v1/status HTTP/1.1\r\nHo")).collect();
    stalled[0].read_to_end(&mut Vec::new()).unwrap();
    goes_on_and_stops(&project, daemon);
}

#[test]
fn an_answer_that_is_never_read_holds_nothing_up() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    // Far more than a socket's buffer takes.
    project.apply(&[config_map("large", &"x".repeat(2_000_000))], "--target dir:large").exits(0);
    let _deaf = [(); 3].map(|()| {
        let mut stream =
            send(&project, &"GET /v1/show?resource=cm/large HTTP/1.1\r\nHost: x\r\n\r\n".repeat(5));
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    });
    goes_on_and_stops(&project, daemon);
}

#[test]
fn an_apply_whose_client_vanishes_is_carried_out() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.write("gated.yaml", &annotated(config_map("a", "red"), "depends-on", "cm/gate"));
    let mut applying = project.command("apply -f gated.yaml --target dir:out -m orphan").spawn().unwrap();
    eventually("it waits", || project.ok("status").contains("waiting"));
    applying.kill().and_then(|()| applying.wait()).unwrap();

    project.apply(&[config_map("gate", "red")], "--target dir:out").exits(0);
    project.reaches("cm/a", "in-sync");
    goes_on_and_stops(&project, daemon);
    project.run("why cm/a").exits(0).says("orphan");
}

#[test]
fn a_follower_that_vanishes_leaves_the_others_every_event() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    let [(mut vanishing, _output), (mut staying, rest)] = [(); 2].map(|()| {
        let mut follower = project.command("log --follow -o json").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        (follower, lines)
    });
    vanishing.kill().and_then(|()| vanishing.wait()).unwrap();
    goes_on_and_stops(&project, daemon);

    let events = project.events();
    let followed: Vec<serde_json::Value> =
        rest.take(events.len() - 1).map(|line| line.unwrap().parse().unwrap()).collect();
    staying.kill().and_then(|()| staying.wait()).unwrap();
    assert_eq!(followed, events[1..]);
}

#[test]
fn a_stalled_client_does_not_keep_a_command_from_ending() {
    let project = Project::without_cluster();
    let gated = [annotated(config_map("a", "red"), "depends-on", "cm/gate")];
    project.write("gated.yaml", &gated.concat());
    let applying =
        Daemon::spawn(project.command("apply -f gated.yaml --target dir:out").stdout(Stdio::null()));
    eventually("it listens", || UnixStream::connect(project.path(SOCKET)).is_ok());
    let _stalled = send(&project, "GET /v1/status HTTP/1.1\r\nHo");
    project.write("out/default/configmap/gate.yaml", &in_namespace(config_map("gate", "red"), "default"));
    applying.ends_well();
    assert_eq!(project.status("cm/a")["sync"], "in-sync");
}
