//! A history in which the clock was wrong for a while.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::audit::{rechain, run_on};
use crate::support::Project;
use crate::support::manifests::*;

fn paint(project: &Project, colour: &str) {
    project.apply(&[config_map("a", colour)], "--target dir:out").exits(0);
}

/// `old` was applied ten days ago, and `ahead` under a clock that was a year fast.
fn after_a_fast_clock() -> Project {
    let project = Project::without_cluster();
    paint(&project, "old");
    let sound = project.events().len();
    paint(&project, "ahead");
    let mut lines: Vec<Value> = project.ok("export").lines().map(|line| line.parse().unwrap()).collect();
    for (at, line) in lines.iter_mut().enumerate() {
        let offset = SignedDuration::from_hours(24 * if at < sound { -10 } else { 365 });
        line["time"] =
            (line["time"].as_str().unwrap().parse::<Timestamp>().unwrap() + offset).to_string().into();
    }
    rechain(&mut lines);
    run_on(&project, "verify", &lines).exits(0);
    std::fs::remove_dir_all(project.path("state")).unwrap();
    project.ok("import altered.jsonl");
    project.ok("activate --yes");
    project
}

#[test]
fn later_events_have_their_own_times_and_a_time_in_doubt_is_refused() {
    let project = after_a_fast_clock();
    paint(&project, "good");
    let between = Timestamp::now();
    paint(&project, "bad");
    let last: Timestamp = project.events().last().unwrap()["time"].as_str().unwrap().parse().unwrap();
    assert!(between <= last && last <= Timestamp::now());
    project.run("log").says("the clock had gone back from");

    for command in ["rollback --to 1h", "show cm/a --at 1h", "diff --from 1h"] {
        project.run(command).exits(2).says("the clock was wrong").says("give an event number");
    }
    project.run("log --since 1h").exits(0).says("old → ahead").says("good → bad");
    project.ok(&format!("rollback --to {between}"));
    assert!(project.read("out/default/configmap/a.yaml").contains("good"));
}

#[test]
fn a_compaction_gets_past_the_wrong_times() {
    let project = after_a_fast_clock();
    let wrong = project.json("status")["seq"].as_u64();
    paint(&project, "good");
    assert!(project.json("compact --before 1d")["compacted"]["through"].as_u64() < wrong);
    assert!(project.json("compact --before 0s")["compacted"]["through"].as_u64() > wrong);
}
