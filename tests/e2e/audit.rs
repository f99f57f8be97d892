//! Exports, imports, redaction and replay.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Project, Run, linger};

/// Two changes and a repair, exported to `history.jsonl`.
fn sample_history() -> (Project, Vec<Value>) {
    let project = Project::without_cluster();
    project
        .apply(&[deployment("web"), config_map("settings", "red")], "--target dir:out --set s -m first")
        .exits(0);
    project.edit("app.yaml", "colour: red", "colour: blue");
    project.ok("apply -f app.yaml --set s -m second");
    project.edit("out/default/configmap/settings.yaml", "blue", "green");
    project.ok("apply -f app.yaml --set s");
    let export = project.ok("export");
    project.write("history.jsonl", &export);
    (project, export.lines().map(|line| line.parse().unwrap()).collect())
}

pub fn run_on(project: &Project, command: &str, lines: &[Value]) -> Run {
    project.write("altered.jsonl", &lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    project.run(&format!("{command} altered.jsonl --state nowhere"))
}

/// What a forger would do, following `schema/journal.md`.
pub fn rechain(lines: &mut [Value]) {
    rechain_from(blake3::Hash::from_bytes([0; 32]), lines);
}

pub fn rechain_from(mut hash: blake3::Hash, lines: &mut [Value]) {
    for line in lines {
        let mut body = line.as_object().unwrap().clone();
        body.retain(|key, _| !["hash", "document", "redacted", "end_of_export"].contains(&key.as_str()));
        hash = blake3::hash(
            &[b"wherefore event 1\n", &hash.as_bytes()[..], json!(body).to_string().as_bytes()].concat(),
        );
        line["hash"] = hash.to_hex().as_str().into();
    }
}

fn position(lines: &[Value], action: &str) -> usize {
    lines.iter().position(|line| line["action"] == action).unwrap()
}

#[test]
fn an_export_has_the_journals_chain_however_it_was_saved() {
    let (project, _) = sample_history();
    let head = project.json("verify")["head"].clone();
    project.write(
        "saved.jsonl",
        &format!("\u{feff}{}\r\n", project.read("history.jsonl").replace('\n', "\r\n")),
    );
    for file in ["history.jsonl", "saved.jsonl"] {
        assert_eq!(project.json(&format!("verify {file} --state nowhere"))["head"], head);
        assert_eq!(project.json(&format!("replay {file} --state nowhere"))["difference"], Value::Null);
    }
    assert!(!project.path("nowhere").exists());
}

#[test]
fn changing_removing_or_reordering_any_event_is_reported_with_its_position() {
    let (project, lines) = sample_history();
    for at in 0..lines.len() {
        let [mut changed, mut removed, mut swapped, mut forged] = [(); 4].map(|()| lines.clone());
        changed[at]["time"] = "2001-01-01T00:00:00Z".into();
        removed.remove(at);
        swapped.swap(at, (at + 1) % lines.len());
        forged[at]["document"] = json!({"forged": true});
        let first_swapped = if at + 1 == lines.len() { 0 } else { at };
        for (altered, first) in [(changed, at), (removed, at), (swapped, first_swapped), (forged, at)] {
            run_on(&project, "verify", &altered).exits(1).says(&format!("at event {}:", first + 1));
        }
    }
}

#[test]
fn a_wrong_decision_under_a_recomputed_chain_fails_replay_and_the_kept_head() {
    let (project, mut lines) = sample_history();
    let (at, head) = (position(&lines, "update"), lines.last().unwrap()["hash"].clone());
    lines[at]["action"] = "delete".into();
    rechain(&mut lines);
    run_on(&project, "verify", &lines).exits(0);
    run_on(&project, &format!("verify --head {}", head.as_str().unwrap()), &lines)
        .exits(1)
        .says("no event has the hash");
    run_on(&project, "replay", &lines)
        .exits(1)
        .says(&format!("Event {} does not follow", at + 1))
        .says("action: delete → update");
}

#[test]
fn another_planner_revision_is_told_apart_from_an_alteration() {
    let (project, mut lines) = sample_history();
    lines.iter_mut().filter(|line| line["type"] == "pass").for_each(|pass| pass["revision"] = 0.into());
    rechain(&mut lines);
    run_on(&project, "replay", &lines).exits(0);
    let at = position(&lines, "update");
    lines[at]["action"] = "adopt".into();
    rechain(&mut lines);
    run_on(&project, "replay", &lines).exits(4).says(&format!("would decide event {} otherwise", at + 1));
}

#[test]
fn an_import_gives_the_same_answers_and_acts_on_nothing_until_activated() {
    let (project, _) = sample_history();
    project.run("import history.jsonl").exits(2).says("has a history already");
    project.ok("import history.jsonl --state copy");
    for query in ["status", "why cm/settings", "log", "graph", "show cm/settings --at 12", "verify", "export"]
    {
        assert_eq!(
            project.ok(&format!("{query} -o json --state copy")),
            project.ok(&format!("{query} -o json")),
            "{query}"
        );
    }

    let file = "out/default/configmap/settings.yaml";
    project.edit(file, "blue", "pink");
    let daemon = project.daemon_with("--state copy");
    project.run("apply -f app.yaml --set s --state copy").exits(1).says("wherefore activate");
    project.run("activate --state copy").exits(1).says("pink → blue").says("still inert");
    linger();
    assert!(project.read(file).contains("pink"));
    project.run("activate --yes --state copy").exits(0).says("1 updated");
    assert!(project.read(file).contains("blue"));
    project.run("activate --yes --state copy").exits(2).says("active already");
    daemon.stop();
    project.ok("replay --state copy");
}

#[test]
fn a_damaged_export_imports_nothing() {
    let (project, mut lines) = sample_history();
    lines.pop();
    run_on(&project, "import", &lines).exits(1).says("cut short");
    assert_eq!(project.files("nowhere"), [project.path("nowhere/lock")]);
}

pub fn redact(project: &Project, value: &str) -> Run {
    project.write("value", value);
    project
        .command("redact -m leaked")
        .stdin(File::open(project.path("value")).unwrap())
        .output()
        .unwrap()
        .into()
}

#[test]
fn redaction_erases_a_value_and_keeps_the_chain_and_the_story() {
    let project = Project::without_cluster();
    project
        .apply(&[config_map("settings", "hunter2"), config_map("other", "red")], "--target dir:out --set s")
        .exits(0);
    redact(&project, "hunter2\n").exits(2).says("still has the value");
    project.edit("app.yaml", "hunter2", "blue");
    project.ok("apply -f app.yaml --set s");
    let (head, status) =
        (project.json("verify")["head"]["hash"].clone(), project.json("status")["resources"].clone());

    redact(&project, "hunter2\n").exits(0).says("Erased the documents");
    project.run("export").exits(0).never_says("hunter2");
    project.run("why cm/settings").exits(0).says("<redacted> → blue");
    project.run(&format!("verify --head {}", head.as_str().unwrap())).exits(5).says("is intact");
    assert_eq!(project.json("status")["resources"], status);
    project.run("replay").exits(0).says("keep these passes from being checked");
    project.run("rollback --to 4").exits(2).says("was redacted");
    project.run("apply -f app.yaml --set s").exits(0).says("2 in sync");
    redact(&project, "hunter2").exits(0).says("No stored document");

    let mut lines: Vec<Value> = project.ok("export").lines().map(|line| line.parse().unwrap()).collect();
    run_on(&project, "replay", &lines).exits(0);
    let at = lines.iter().position(|line| line["redacted"] == true).unwrap();
    lines[at]["document"]["data"]["colour"] = "forged".into();
    run_on(&project, "verify", &lines).exits(1).says(&format!("at event {}:", at + 1));
}

#[test]
fn redaction_finds_a_value_inside_base64_and_spares_its_single_lines() {
    let project = Project::without_cluster();
    // "pw=user\nhunter2;"
    let encoded = config_map("encoded", "cHc9dXNlcgpodW50ZXIyOw==");
    project.apply(&[encoded, config_map("other", "user")], "--target dir:out").exits(0);
    project.ok("delete cm/encoded");
    redact(&project, "user\nhunter2").exits(0).says("Erased");
    project.run("export").exits(0).never_says("cHc9").says(r#""colour":"user""#);
}

#[test]
fn redaction_says_where_a_value_cannot_be_erased() {
    let project = Project::without_cluster();
    project.apply(&[config_map("settings", "red")], "--target dir:out -m hunter2").exits(0);
    redact(&project, "hunter2").exits(1).says("which the hash chain covers: 1");
}

#[test]
fn every_recorded_history_replays_and_imports() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/replay");
    for name in ["node-rollout", "drift-fight", "failed-stack", "crash"] {
        let project = Project::without_cluster();
        project.write("history.jsonl", &std::fs::read_to_string(format!("{folder}/{name}.jsonl")).unwrap());
        project.write("released", "");
        let replayed = project.run("replay history.jsonl -o json").json();
        assert!(replayed["decisions"].as_u64() > Some(0) && replayed["difference"].is_null(), "{name}");
        // Only the updates of stacks are decided otherwise today.
        assert_eq!(replayed["revised"].is_null(), name != "failed-stack", "{name}");
        project.ok("import history.jsonl");
        assert_eq!(project.ok("export"), project.read("history.jsonl"), "{name}");
    }
}
