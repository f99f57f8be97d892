//! The socket does what `schema/openapi.json` says, as judged by schemathesis.

use std::io::copy;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;

use serde_json::Value;

use crate::socket::{SOCKET, http};
use crate::support::command::tool;
use crate::support::manifests::*;
use crate::support::{Project, Run, in_repository};

/// Schemathesis only speaks TCP.
fn on_loopback(socket: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let daemon = UnixStream::connect(&socket).unwrap();
            client.set_nodelay(true).unwrap();
            let (from_client, to_daemon) = (client.try_clone().unwrap(), daemon.try_clone().unwrap());
            thread::spawn(move || {
                (copy(&mut &from_client, &mut &to_daemon), to_daemon.shutdown(Shutdown::Write))
            });
            thread::spawn(move || (copy(&mut &daemon, &mut &client), client.shutdown(Shutdown::Both)));
        }
    });
    url
}

#[test]
fn the_document_that_is_served_is_the_published_one_and_each_of_its_routes_exists() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let published: Value =
        std::fs::read_to_string(in_repository("schema/openapi.json")).unwrap().parse().unwrap();
    assert_eq!(http(&project, "GET /v1/openapi.json", ""), (200, published.clone()));
    for (path, methods) in published["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let (code, answer) = http(&project, &format!("{} {path}?stray=1", method.to_uppercase()), "");
            assert!(code == 400 && answer.to_string().contains("stray"), "{method} {path}: {code} {answer}");
        }
    }
}

#[test]
fn schemathesis_finds_nothing() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    project.apply(&[config_map("a", "red"), deployment("web")], "--target dir:out --set app").exits(0);
    let url = on_loopback(project.path(SOCKET));
    let mut schemathesis = tool("schemathesis", &project.path(""));
    schemathesis.arg("run").arg(in_repository("schema/openapi.json")).args(["--url", &url]);
    schemathesis.args(["--phases", "fuzzing", "--max-examples", "8", "--seed", "1", "--no-shrink"]);
    // A request can fit the schema and still make no sense.
    schemathesis.args(["--checks", "all", "--exclude-checks", "positive_data_acceptance"]);
    // The stream never ends. The others write to a location, and a made-up one could be any folder, account or host.
    schemathesis.args(["--exclude-path-regex", "/(log/stream|apply|move|delete|add-source)$"]);
    schemathesis.args(["--suppress-health-check", "all", "--generation-database", "none"]);
    Run::from(schemathesis.output().unwrap()).exits(0);
}
