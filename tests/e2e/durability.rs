//! The journal survives crashes, refuses damage, and is all that queries need.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::manifests::*;
use crate::support::{Project, Sandbox, eventually};

const LINKS: usize = 60;

/// Each waits for the one before, and the last also for `cm/gate`, so that an apply can't end before its crash.
fn chain() -> Vec<String> {
    let link = |number: usize| {
        let gate = if number == LINKS { ", cm/gate" } else { "" };
        let dependencies = format!("cm/link-{}{gate}", number - 1);
        annotated(config_map(&format!("link-{number}"), "red"), "depends-on", &dependencies)
    };
    [config_map("link-1", "red")].into_iter().chain((2..=LINKS).map(link)).collect()
}

fn check_recovery(sandbox: &Sandbox, acknowledged: &[Value]) {
    sandbox.kubectl("create configmap gate");
    let daemon = sandbox.daemon();
    sandbox.reaches(&format!("cm/link-{LINKS}"), "in-sync");
    sandbox.run("plan -f app.yaml --check").exits(0).says(&format!("{LINKS} in sync"));
    daemon.stop();
    assert_eq!(sandbox.events()[..acknowledged.len()], *acknowledged);
    sandbox.run("verify").exits(0).says("intact");
}

fn events_once_under_way(sandbox: &Sandbox) -> Vec<Value> {
    let mut events = Vec::new();
    eventually("a write is recorded", || {
        events = sandbox.events();
        events.iter().any(|event| event["type"] == "finished")
    });
    events
}

#[test]
fn a_daemon_killed_in_an_apply_converges_after_a_restart() {
    let sandbox = Sandbox::new("killed-daemon");
    let daemon = sandbox.daemon();
    std::thread::scope(|scope| {
        let applying = scope.spawn(|| sandbox.apply(&chain(), ""));
        let acknowledged = events_once_under_way(&sandbox);
        drop(daemon);
        applying.join().unwrap().exits(1);
        check_recovery(&sandbox, &acknowledged);
    });
}

#[test]
fn a_command_killed_in_an_apply_is_finished_by_a_daemon() {
    let sandbox = Sandbox::new("killed-command");
    sandbox.write("app.yaml", &chain().concat());
    let mut applying = sandbox.command("apply -f app.yaml").spawn().unwrap();
    let acknowledged = events_once_under_way(&sandbox);
    applying.kill().unwrap();
    applying.wait().unwrap();
    check_recovery(&sandbox, &acknowledged);
}

#[test]
fn every_query_answers_the_same_without_the_index_or_with_a_damaged_one() {
    let sandbox = Sandbox::new("index");
    let documents = |colour| [config_map("settings", colour), deployment("web"), config_map("gone", "red")];
    sandbox.apply(&documents("red"), "").exits(0);
    let early = sandbox.events().len();
    sandbox.recolour("cm/settings", "green");
    sandbox.apply(&documents("blue"), "").exits(0);
    sandbox.ok("delete cm/gone");
    sandbox.ok("pause deploy/web -m wait");
    let queries = "status; status cm/settings; show cm/settings; show cm/settings --desired; why deploy/web; \
        why cm/settings data.colour; log; log cm/gone; graph";
    let answers = || -> Vec<_> {
        let moments = [String::new(), format!("--at {early}")];
        let ask = |query| moments.each_ref().map(|at| sandbox.ok(&format!("{query} {at} -o json")));
        queries.split(';').flat_map(ask).collect()
    };
    let before = answers();
    fs::remove_dir_all(sandbox.path("state/index")).unwrap();
    assert_eq!(answers(), before);
    sandbox.files("state/index").iter().for_each(|file| fs::write(file, "rubbish").unwrap());
    assert_eq!(answers(), before);
}

/// A project with two changes, its journal's one segment, and that segment's bytes.
fn recorded() -> (Project, PathBuf, Vec<u8>) {
    let project = Project::without_cluster();
    for colour in ["red", "blue"] {
        project.apply(&[config_map("a", colour)], "--target dir:out").exits(0);
    }
    project.write("damaged", "");
    let segment = project.files("state/journal").remove(0);
    let bytes = fs::read(&segment).unwrap();
    (project, segment, bytes)
}

#[test]
fn verify_finds_a_flipped_bit_and_alters_nothing() {
    let (project, segment, intact) = recorded();
    for position in [0, intact.len() / 3, intact.len() / 2, intact.len() - 1] {
        let mut damaged = intact.clone();
        damaged[position] ^= 1;
        fs::write(&segment, &damaged).unwrap();
        project.run("verify").exits(1).says("damaged");
        project.run("log").exits(1).says("damaged");
        assert_eq!(fs::read(&segment).unwrap(), damaged);
    }
}

#[test]
fn a_journal_that_was_cut_short_is_refused() {
    let (project, segment, intact) = recorded();
    fs::write(&segment, &intact[..intact.len() - 10]).unwrap();
    for command in ["verify", "status", "apply -f app.yaml --target dir:out"] {
        project.run(command).exits(1).says("damaged");
    }
}

#[test]
fn a_torn_last_write_is_dropped_and_reported() {
    let (project, segment, intact) = recorded();
    let events = project.events();
    fs::write(&segment, [&intact[..], b"torn"].concat()).unwrap();
    assert!(!project.run("status").exits(0).stderr.is_empty());
    assert_eq!(project.events(), events);
    project.run("verify").exits(0);
}

#[test]
fn verify_tells_whether_the_history_leads_through_a_kept_hash() {
    let [(project, ..), (other, ..)] = [recorded(), recorded()];
    let verify = format!("verify --head {}", project.json("verify")["head"]["hash"].as_str().unwrap());
    project.apply(&[config_map("a", "green")], "--target dir:out").exits(0);
    project.run(&verify).exits(0).says("The given hash is that of event");
    other.run(&verify).exits(1).says("no event has the hash");
}
