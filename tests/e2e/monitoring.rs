//! Metrics and health, on the socket and on TCP.

use std::fs;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;

use serde_json::Value;

use crate::socket::{SOCKET, exchange, http};
use crate::support::manifests::*;
use crate::support::{Cluster, Project, eventually, linger};

pub const LISTEN: &str = "--listen 127.0.0.1:0";

fn connect(project: &Project) -> TcpStream {
    let log = project.read("daemon.log");
    let (_, address) = log.rsplit_once("serving metrics and health on ").unwrap();
    TcpStream::connect(address.lines().next().unwrap()).unwrap()
}

fn get(project: &Project, route: &str) -> (u16, String) {
    exchange(connect(project), &format!("GET {route}"), "")
}

#[track_caller]
pub fn becomes(project: &Project, state: &str) {
    eventually(&format!("the daemon is {state}"), || {
        let (code, answer) = get(project, "/readyz");
        let answer: Value = answer.parse().unwrap();
        assert_eq!(code, if answer["state"] == "ready" { 200 } else { 503 });
        answer["state"] == state
    });
}

pub fn metric(project: &Project, series: &str) -> Option<u64> {
    let prefix = format!("wherefore_{series} ");
    get(project, "/metrics").1.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
}

#[test]
fn metrics_count_what_happened_name_only_sets_and_record_nothing() {
    let project = Project::without_cluster();
    let _daemon = project.daemon_with(LISTEN);
    let documents = |colour| [config_map("alpha", colour), config_map("beta", "red")];
    project.apply(&documents("red"), "--target dir:outpost").exits(0);
    project.write("app.yaml", &documents("blue").concat());
    project.ok("plan -f app.yaml --target dir:outpost");
    project.ok("apply -f app.yaml --target dir:outpost");
    let file = "outpost/default/configmap/beta.yaml";
    project.write("edited", &project.read(file).replace("red", "green"));
    fs::rename(project.path("edited"), project.path(file)).unwrap();
    eventually("the repair is counted", || metric(&project, "drift_repairs_total") == Some(1));
    project.ok("pause cm/alpha -m hold");

    let head = project.events().len() as u64;
    let bytes = project.files("state/journal").iter().map(|file| file.metadata().unwrap().len()).sum();
    for (series, expected) in [
        ("ready", 1),
        (r#"actions_total{action="create",outcome="applied"}"#, 2),
        (r#"actions_total{action="update",outcome="applied"}"#, 2),
        (r#"actions_total{action="update",outcome="failed"}"#, 0),
        ("drift_repairs_total", 1),
        (r#"resources{sync="in-sync",health="healthy",set="default"}"#, 1),
        (r#"resources{sync="paused",health="healthy",set="default"}"#, 1),
        (r#"targets{state="readable"}"#, 1),
        ("journal_head", head),
        ("journal_bytes", bytes),
    ] {
        assert_eq!(metric(&project, series), Some(expected), "{series}");
    }
    let commits = metric(&project, "commit_seconds_count").unwrap();
    assert!((4..head).contains(&commits));
    let (_, text) = exchange(UnixStream::connect(project.path(SOCKET)).unwrap(), "GET /metrics", "");
    assert!(text.contains(&format!("wherefore_commit_seconds_count {commits}\n")), "{text}");
    assert!(["alpha", "beta", "outpost"].iter().all(|name| !text.contains(name)), "{text}");
    assert_eq!(project.events().len() as u64, head);
}

#[test]
fn tcp_is_opened_only_when_asked_and_never_serves_the_api() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    assert_eq!(["GET /healthz", "GET /readyz"].map(|request| http(&project, request, "").0), [200, 200]);
    assert!(!project.read("daemon.log").contains("serving"));
    daemon.stop();

    let _daemon = project.daemon_with(LISTEN);
    assert_eq!(get(&project, "/healthz").0, 200);
    for request in ["GET /v1/status", "GET /v1/log", "GET /v1/daemon", "POST /v1/apply", "GET /"] {
        assert_eq!(exchange(connect(&project), request, "").0, 404, "{request}");
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let run = project.run(&format!("daemon --state other --listen {address}"));
    run.exits(1).says(&format!("cannot listen on {address}"));
}

#[test]
fn idle_tcp_connections_cannot_use_up_the_daemons_files() {
    let project = Project::without_cluster();
    let daemon = project.daemon_with(LISTEN);
    daemon.limit("--nofile=200:");
    let mut idle: Vec<_> = (0..300).map(|_| connect(&project)).collect();
    becomes(&project, "ready");
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    assert!(!project.read("daemon.log").contains("failed"));
    daemon.stop();
}

#[test]
fn on_a_full_disk_it_is_alive_but_not_ready_and_its_counters_go_on() {
    let project = Project::without_cluster();
    let daemon = project.daemon_with(LISTEN);
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    // There is room to open the state folder, and none for what hardly compresses.
    daemon.limit("--fsize=900000:");
    let noise: String = std::iter::repeat_with(fastrand::alphabetic).take(2_000_000).collect();
    project.apply(&[config_map("b", &noise)], "--target dir:out").exits(1).says("cannot write");
    eventually("a restart is put off", || project.read("daemon.log").contains("cannot write in"));
    linger();
    becomes(&project, "cannot-write");
    assert_eq!(get(&project, "/healthz").0, 200);
    assert_eq!(["ready", "journal_head"].map(|series| metric(&project, series)), [Some(0), None]);

    daemon.limit("--fsize=unlimited:");
    becomes(&project, "ready");
    project.apply(&[config_map("c", "red")], "--target dir:out").exits(0);
    assert_eq!(metric(&project, r#"actions_total{action="create",outcome="applied"}"#), Some(2));
    assert_eq!(metric(&project, "engine_failures_total"), Some(1));
    assert_eq!(project.read("daemon.log").matches("cannot write in").count(), 1);
}

#[test]
fn imported_state_is_not_ready_until_it_is_activated() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], "--target dir:out --state old").exits(0);
    project.write("history.jsonl", &project.ok("export --state old"));
    project.ok("import history.jsonl");
    let _daemon = project.daemon_with(LISTEN);
    becomes(&project, "inert");
    assert_eq!(metric(&project, r#"state{state="inert"}"#), Some(1));
    project.ok("activate --yes");
    becomes(&project, "ready");
}

#[test]
fn it_is_not_ready_while_a_cluster_is_unlisted_or_unreadable() {
    let project = Project::on(Cluster::shared(), "readiness");
    project.apply(&[config_map("a", "red")], "").exits(0);
    let (working, silent) = (project.read("kubeconfig"), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut kubeconfig: Value = working.parse().unwrap();
    kubeconfig["clusters"][0]["cluster"]["server"] =
        format!("https://{}", silent.local_addr().unwrap()).into();
    project.write("kubeconfig", &kubeconfig.to_string());
    let _daemon = project.daemon_with(LISTEN);
    becomes(&project, "listing");
    drop(silent);
    becomes(&project, "unreadable");
    assert_eq!(metric(&project, r#"targets{state="unreadable"}"#), Some(1));
    project.write("kubeconfig", &working);
    becomes(&project, "ready");
}
