//! What a head that was kept elsewhere vouches for, and what is said of redacted documents.

use std::fs;

use serde_json::{Value, json};

use crate::audit::{rechain, rechain_from, redact, run_on};
use crate::support::Project;
use crate::support::manifests::*;

fn paint(project: &Project, name: &str, colour: &str) {
    project.apply(&[config_map(name, colour)], "--target dir:out").exits(0);
}

fn head(project: &Project) -> String {
    project.json("verify")["head"]["hash"].as_str().unwrap().into()
}

fn lines(export: &str) -> Vec<Value> {
    export.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_head_vouches_for_no_document_that_was_redacted_after_it() {
    let project = Project::without_cluster();
    paint(&project, "a", "red");
    let early = head(&project);
    paint(&project, "a", "hunter22");
    paint(&project, "a", "blue");
    let before = head(&project);
    let erased = redact(&project, "hunter22").exits(0);
    let after = head(&project);
    paint(&project, "a", "green");

    let verified = project.run(&format!("verify --head {before} -o json")).exits(5).json();
    assert_eq!(verified["unvouched"], json!({"redacted": verified["redacted"]}));
    erased.says(&format!("events {}, ", verified["redacted"][0]));
    project.run(&format!("verify --head {before}")).says("the redacted documents of events");
    for head in [early, after] {
        project.run(&format!("verify --head {head}")).exits(0).says("were redacted");
    }
}

#[test]
fn a_head_vouches_for_a_later_snapshot_only_through_the_archive() {
    let project = Project::without_cluster();
    paint(&project, "a", "red");
    let before = head(&project);
    let voucher = project.json("compact --before 0s")["event"].clone();
    let after = head(&project);
    paint(&project, "a", "blue");
    project.ok(&format!("verify --head {before}"));

    fs::remove_dir_all(project.path("state/archive")).unwrap();
    let verified = project.run(&format!("verify --head {before} -o json")).exits(5).json();
    assert_eq!(verified["unvouched"], json!({"redacted": [], "snapshot": voucher}));
    project.ok(&format!("verify --head {after}"));
}

#[test]
fn a_snapshot_that_calls_its_forgery_a_redaction_is_not_proven_by_the_archive() {
    let project = Project::without_cluster();
    paint(&project, "a", "red-paint");
    let kept = head(&project);
    project.ok("compact --before 0s");
    let mut lines = lines(&project.ok("export"));
    let parts = lines.iter().take_while(|line| line["seq"].is_null()).count();
    for line in lines[..parts].iter_mut().filter(|line| line["state"].is_object()) {
        *line = line.to_string().replace("red-paint", "forged").parse().unwrap();
        line["state"]["redacted"] = true.into();
    }
    rechain(&mut lines[..parts]);
    let last = lines.len() - 1;
    lines[last]["snapshot"] = lines[parts - 1]["hash"].clone();
    let previous = lines[last - 1]["hash"].as_str().unwrap().parse().unwrap();
    rechain_from(previous, &mut lines[last..]);
    project.write("forged.jsonl", &String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
    project.ok("import forged.jsonl --state copy");
    fs::rename(project.path("state/archive"), project.path("copy/archive")).unwrap();

    project.run("show cm/a --state copy").says("forged");
    project.run(&format!("verify --head {kept} --state copy")).exits(5).says("the snapshot");
}

#[test]
fn every_view_of_a_swapped_document_says_that_it_was_redacted() {
    let project = Project::without_cluster();
    paint(&project, "a", "red");
    paint(&project, "a", "open");
    let then = project.json("status")["seq"].clone();
    paint(&project, "a", "blue");
    let (kept, mut lines) = (head(&project), lines(&project.ok("export")));
    let mut erased = Vec::new();
    for line in lines.iter_mut().filter(|line| line["document"]["data"]["colour"] == "open") {
        (line["document"]["data"]["colour"], line["redacted"]) = ("closed".into(), true.into());
        let stand_in = wherefore_model::Document::new(&line["document"]).digest();
        erased.push(json!({"seq": line["seq"], "stand_in": stand_in}));
    }
    let last = lines.last_mut().unwrap().as_object_mut().unwrap();
    let (time, end) = (last["time"].clone(), last.remove("end_of_export"));
    lines.push(json!({"seq": lines.len() + 1, "time": time, "type": "redacted", "events": erased, "end_of_export": end}));
    rechain(&mut lines);
    run_on(&project, &format!("verify --head {kept}"), &lines).exits(5);

    project.ok("import altered.jsonl --state copy");
    for query in [
        format!("show cm/a --at {then}"),
        format!("show cm/a --at {then} --desired -o json"),
        format!("status --at {then}"),
        format!("blame cm/a --at {then}"),
        format!("diff --from {then}"),
        format!("diff --from {then} --desired -o json"),
        format!("log --since {then}"),
        "why cm/a".into(),
        "report -o json".into(),
    ] {
        project.run(&format!("{query} --state copy")).exits(0).says("redacted");
    }
    project.run("show cm/a --state copy").exits(0).never_says("redacted");
    project.run(&format!("rollback --to {then} --state copy")).exits(2).says("was redacted");
}

#[test]
fn a_value_is_redacted_inside_base64_that_is_part_of_a_longer_text() {
    let project = Project::without_cluster();
    // "me:hunter22"
    paint(&project, "registry", r#"'{"blob": "bWU6aHVudGVyMjI=", "host": "example.com"}'"#);
    paint(&project, "registry", "none");
    redact(&project, "hunter22").exits(0).says("Erased");
    project.run("export").exits(0).never_says("aHVudGVyMj").says("example.com");
}

#[test]
fn verify_says_that_an_archive_from_elsewhere_still_has_a_redacted_value() {
    let project = Project::without_cluster();
    paint(&project, "a", "hunter22");
    paint(&project, "a", "blue");
    project.ok("compact --before 0s");
    fs::rename(project.path("state/archive"), project.path("away")).unwrap();
    redact(&project, "hunter22").exits(0);
    fs::rename(project.path("away"), project.path("state/archive")).unwrap();
    project.run("verify").exits(0).says("A redaction did not reach events");
    redact(&project, "hunter22").exits(0);
    project.run("verify").exits(0).never_says("did not reach");
}
