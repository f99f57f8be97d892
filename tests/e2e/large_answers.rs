//! A target that answers without end, or needs too many connections, is unreadable. Nothing is taken to be gone.

use std::convert::Infallible;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};

use crate::support::command::{isolated, program};
use crate::support::manifests::*;
use crate::support::{Cluster, Daemon, Project, Proxy, Run, Sandbox, eventually};

fn endless(start: &'static str, repeated: String) -> Response {
    let chunks = stream::iter([Bytes::from(start)]).chain(stream::repeat(Bytes::from(repeated)));
    Body::from_stream(chunks.map(Ok::<_, Infallible>)).into_response()
}

fn endless_text(start: &'static str) -> Response {
    endless(start, "x".repeat(1 << 16))
}

fn endless_neighbours() -> Response {
    let item = json!({"metadata": {"name": "other"}, "data": {"filler": "x".repeat(1 << 20)}});
    endless(r#"{"kind": "ConfigMapList", "items": ["#, format!("{item},"))
}

fn is_listing(request: &str) -> bool {
    request.contains("/configmaps?limit=")
}

#[track_caller]
fn is_unreadable(namespace: &'static str, problem: &str, rule: fn(&str) -> Option<Response>) {
    let sandbox = Sandbox::new(namespace);
    let proxy = Proxy::before(&sandbox);
    sandbox.apply(&[config_map("kept", "red")], "").exits(0);
    let writes = sandbox.writes();
    proxy.intercept(rule);
    let _daemon = sandbox.daemon();
    sandbox.reaches("cm/kept", "unreadable");
    sandbox.comes_to_say("log", &format!("beyond a limit: {problem}"));
    sandbox.run("why cm/kept").never_says("was deleted");
    assert_eq!(sandbox.writes(), writes);
    proxy.pass_all();
    sandbox.reaches("cm/kept", "in-sync");
}

const TOO_LONG: &str = "an answer is larger than 16 MiB";

#[test]
fn a_watch_whose_line_never_ends() {
    is_unreadable("endless-line", TOO_LONG, |request| {
        request.contains("watch=true").then(|| endless_text(""))
    });
}

#[test]
fn a_listed_object_that_never_ends() {
    is_unreadable("endless-item", TOO_LONG, |request| {
        is_listing(request).then(|| endless_text(r#"{"items": [{"data": ""#))
    });
}

#[test]
fn an_error_that_never_ends() {
    is_unreadable("endless-error", TOO_LONG, |request| {
        is_listing(request).then(|| (StatusCode::BAD_GATEWAY, endless_text("")).into_response())
    });
}

#[test]
fn a_listing_whose_pages_never_end() {
    static PAGES: AtomicUsize = AtomicUsize::new(0);
    is_unreadable("endless-pages", "a listing has more than 1000 pages", |request| {
        let metadata = json!({"continue": PAGES.fetch_add(1, Ordering::Relaxed).to_string()});
        is_listing(request).then(|| Json(json!({"kind": "List", "metadata": metadata})).into_response())
    });
}

#[test]
fn discovery_that_never_ends_fails_the_command() {
    let sandbox = Sandbox::new("endless-discovery");
    let proxy = Proxy::before(&sandbox);
    proxy.intercept(|request| (request == "GET /apis/apps/v1").then(|| endless_text("")));
    sandbox.apply(&[deployment("web")], "").exits(1).says(TOO_LONG);
}

#[test]
fn a_page_that_is_too_large_is_asked_for_in_smaller_ones() {
    let sandbox = Sandbox::new("smaller-pages");
    let proxy = Proxy::before(&sandbox);
    proxy.intercept(|request| request.contains("/configmaps?limit=500").then(endless_neighbours));
    let documents = Vec::from_iter((0..8).map(|number| config_map(&format!("c{number}"), "red")));
    sandbox.apply(&documents, "").exits(0).says("8 created");
}

/// With these soft and hard limits on open files.
fn with_limits(project: &Project, limits: &str, arguments: &str) -> Command {
    let mut command = isolated("prlimit", &project.path(""));
    command.arg(format!("--nofile={limits}")).arg(program()).args(arguments.split(' '));
    command.env("WHEREFORE_STATE", project.path("state"));
    command
}

fn daemon_with_limits(project: &Project, limits: &str) -> Daemon {
    Daemon::start(&mut with_limits(project, limits, "daemon"), &project.path("daemon.log"))
}

#[test]
fn a_credential_plugin_has_the_usual_limit_on_files_and_a_limit_on_its_output() {
    let sandbox = Sandbox::new("endless-plugin");
    sandbox.write("app.yaml", &config_map("a", "red"));
    let arguments = ["-c", "echo files: $(ulimit -Sn) >&2; exec yes"];
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": arguments});
    let mut kubeconfig: Value = sandbox.read("kubeconfig").parse().unwrap();
    kubeconfig["users"][0]["user"] = json!({"exec": exec});
    sandbox.write("kubeconfig", &kubeconfig.to_string());
    let run = Run::from(with_limits(&sandbox, "100:700", "apply -f app.yaml").output().unwrap());
    run.exits(1).says("printed 1 MiB or more: files: 100");
}

#[test]
fn the_soft_limit_on_open_files_is_raised_to_the_hard_one() {
    let project = Project::without_cluster();
    let daemon = daemon_with_limits(&project, "100:700");
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", daemon.id())).unwrap();
    let line = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(Vec::from_iter(line.split_whitespace()), ["700", "700", "files"]);
}

#[test]
fn under_a_low_hard_limit_fewer_watches_keep_everything_in_line() {
    let (cluster, sandbox) = (Cluster::shared(), Sandbox::new("few-files"));
    let namespaces = Vec::from_iter((0..8).map(|number| format!("few-files-{number}")));
    let kinds = "ConfigMap Secret ServiceAccount LimitRange ResourceQuota Endpoints";
    let mut documents = Vec::from_iter(namespaces.iter().map(|name| namespace(name)));
    for (kind, namespace) in kinds.split(' ').flat_map(|kind| namespaces.iter().map(move |name| (kind, name)))
    {
        let metadata = json!({"name": "app", "namespace": namespace});
        documents.push(format!("---\n{}\n", json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})));
    }
    sandbox.apply(&documents, "").exits(0);
    let _daemon = daemon_with_limits(&sandbox, "64:64");
    for namespace in [&namespaces[0], &namespaces[7]] {
        for kind in ["configmap", "serviceaccount"] {
            cluster.kubectl(&["delete", kind, "app", "-n", namespace, "--wait=false"]);
            eventually("it is put back", || cluster.get(&format!("{kind}/app"), namespace).is_some());
        }
    }
    sandbox.run("log").exits(0).never_says("open files");
}
