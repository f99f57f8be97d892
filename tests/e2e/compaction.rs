//! `compact`, and the other commands after it.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::audit::redact;
use crate::support::manifests::*;
use crate::support::{Project, Sandbox, eventually, linger};

fn paint(project: &Project, colour: &str) {
    project.apply(&[deployment("web"), config_map("settings", colour)], "--target dir:out --set s").exits(0);
}

fn painted(colours: &[&str]) -> Project {
    let project = Project::without_cluster();
    colours.iter().for_each(|colour| paint(&project, colour));
    project
}

fn head(project: &Project) -> u64 {
    project.json("verify")["head"]["seq"].as_u64().unwrap()
}

fn answers(project: &Project, flags: &str) -> Vec<Value> {
    let queries =
        ["show cm/settings", "blame cm/settings", "blame deploy/web", "why cm/settings", "why deploy/web"];
    let status = project.json(&format!("status {flags}"))["resources"].take();
    queries.iter().map(|query| project.json(&format!("{query} {flags}"))).chain([status]).collect()
}

#[test]
fn commands_work_on_what_is_kept_and_say_where_it_ends() {
    let project = painted(&["red", "green", "blue", "pink"]);
    let (cut, old_head) = (head(&project), project.json("verify")["head"]["hash"].take());
    paint(&project, "grey");
    let (before, ends) = (answers(&project, ""), format!("the history up to event {cut} "));
    assert_eq!(project.json(&format!("compact --before {}", cut + 1))["compacted"]["through"], cut);
    assert_eq!(answers(&project, ""), before);
    project.run("verify").exits(0).says("its archive are intact").says("is the fold");
    project.write("whole.jsonl", &project.ok("export --archived"));
    project.run("replay whole.jsonl").exits(0).never_says("snapshot");

    fs::remove_dir_all(project.path("state/archive")).unwrap();
    fs::remove_dir_all(project.path("state/index")).unwrap();
    assert_eq!(answers(&project, ""), before);
    for command in ["verify", "replay", "export", "log", "log cm/settings --actor 0", "why --event 3"] {
        project.run(command).exits(0).says(&ends);
    }
    for command in ["status --at 5", "show cm/settings --at 1h", "diff --from 5", "rollback --to 5"] {
        project.run(command).exits(2).says(&ends);
    }
    project.run(&format!("log --since {}", cut + 1)).exits(0).never_says(&ends);
    assert_eq!(project.events()[0]["seq"], cut + 1);
    assert_eq!(project.json("report")["compacted"]["through"], cut);
    project.run(&format!("diff --from {cut}")).exits(0).says("pink → grey");
    project.run(&format!("verify --head {}", old_head.as_str().unwrap())).exits(5).says("the snapshot");
    project.run("export --archived").exits(1).says("are not in");

    project.write("history.jsonl", &project.ok("export"));
    project.ok("import history.jsonl --state copy");
    assert_eq!(answers(&project, "--state copy"), before);
    assert_eq!(project.ok("export --state copy"), project.read("history.jsonl"));
    project.run("plan -f app.yaml --set s --check").exits(0);
    project.run(&format!("rollback --to {cut}")).exits(0).says("1 updated");
    assert!(project.read("out/default/configmap/settings.yaml").contains("pink"));
}

#[test]
fn what_is_gone_is_let_go_and_can_come_back() {
    let project = painted(&["red", "green", "blue"]);
    project.ok("delete cm/settings");
    project.ok("pause deploy/web -m later");
    project.ok("compact --before 0s");
    project.run("export").exits(0).never_says("green");
    project.run("why cm/settings").exits(0).says("deleted").says("what led to it was compacted");
    project.run("blame cm/settings").exits(2).says("its last form is not kept");
    paint(&project, "pink");
    project.run("why cm/settings").exits(0).says("was created");
    project.run("blame cm/settings").exits(0).never_says("unknown");
}

#[test]
fn a_daemon_goes_on_repairing_and_explaining() {
    let sandbox = Sandbox::new("compaction");
    let daemon = sandbox.daemon();
    for colour in ["red", "green", "blue"] {
        sandbox.apply(&[config_map("settings", colour)], &format!("-m paint-{colour}")).exits(0);
    }
    sandbox.run("compact --before 0s").exits(0).says("Compacted");
    sandbox.run("compact --before 0s").exits(0).says("Nothing to compact");
    sandbox.recolour("cm/settings", "black");
    sandbox.turns("cm/settings", "blue");
    sandbox.reaches("cm/settings", "in-sync");
    sandbox.run("why cm/settings data.colour").exits(0).says("repair of drift").says("paint-blue");
    daemon.stop();
    sandbox.run("verify").exits(0).says("is the fold");
}

#[test]
fn with_a_retention_the_daemon_compacts_by_itself() {
    let project = painted(&["red", "green"]);
    let (before, last) = (answers(&project, ""), head(&project));
    project.ok("backup copy");
    let inactive = project.daemon_with("--retention 1s --state copy");
    let daemon = project.daemon_with("--retention 1s");
    eventually("a compaction of everything", || {
        project.run(&format!("status --at {}", last - 1)).code == Some(2)
    });
    assert_eq!(answers(&project, ""), before);
    linger();
    project.ok("status --at 1 --state copy");
    inactive.stop();
    daemon.stop();
    project.run("verify").exits(0).says("is the fold");
}

#[test]
fn kills_during_compactions_lose_nothing() {
    let project = painted(&["red"]);
    for round in 0..12 {
        paint(&project, &format!("shade-{round}"));
        let before = project.json("blame cm/settings");
        let mut compacting = project.command("compact --before 0s").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(12 * round));
        compacting.kill().unwrap();
        compacting.wait().unwrap();
        project.run("verify").exits(0).never_says("Nothing earlier");
        assert_eq!(project.json("blame cm/settings"), before);
    }
    project.ok("compact --before 0s");
    project.run("verify").exits(0).says("is the fold");
}

#[test]
fn redaction_reaches_the_snapshot_and_the_archive_or_says_so() {
    let project = painted(&["red", "hunter2"]);
    project.ok("compact --before 0s");
    paint(&project, "blue");
    project.run("export").says("hunter2");
    fs::rename(project.path("state/archive"), project.path("away")).unwrap();
    redact(&project, "hunter2").exits(0).says("Events 1 to").says("not reached");
    project.run("export").exits(0).never_says("hunter2");
    project.run("why cm/settings").exits(0).says("<redacted> → blue");

    fs::rename(project.path("away"), project.path("state/archive")).unwrap();
    project.run("export --archived").exits(0).says("hunter2");
    project.run("verify").exits(0).says("is the fold");
    redact(&project, "hunter2").exits(0).says("Erased").never_says("not reached");
    project.run("export --archived").exits(0).never_says("hunter2");
    project.ok("compact --before 0s");
    project.run("verify").exits(0).says("is the fold");
    let snapshots =
        project.files("state/journal").into_iter().filter(|file| file.ends_with("00000000000000000001.seg"));
    assert_eq!(snapshots.count(), 1);
}

#[test]
fn nothing_is_compacted_while_the_archives_disk_is_missing() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    std::os::unix::fs::symlink("unmounted", project.path("state/archive")).unwrap();
    project.run("compact --before 0s").exits(1).says("is a link that leads nowhere");
    assert_eq!(project.events()[0]["seq"], 1);
}
