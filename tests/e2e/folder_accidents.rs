//! A state folder whose disk is full, or whose files are lost, outdated or removed under their writer.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::monitoring::{LISTEN, becomes, metric};
use crate::support::manifests::*;
use crate::support::{Project, Run, eventually};

pub const APPLY: &str = "apply -f app.yaml --target dir:out --reveal-secrets";

pub fn paint(project: &Project, colour: &str) -> Run {
    project.write("app.yaml", &[config_map("a", colour), secret("login", "hunter2")].concat());
    project.run(APPLY)
}

pub fn painted() -> Project {
    let project = Project::without_cluster();
    paint(&project, "red").exits(0);
    project
}

pub fn contents(project: &Project, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    project.files(folder).into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

/// Runs `command` through a program such as `prlimit`, whose own arguments are split at spaces.
pub fn through(wrapper: &str, command: &Command) -> Run {
    let mut words = wrapper.split(' ');
    let mut wrapped = Command::new(words.next().unwrap());
    wrapped.args(words).arg(command.get_program()).args(command.get_args()).env_clear();
    wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped.current_dir(command.get_current_dir().unwrap()).output().unwrap().into()
}

fn copy(project: &Project, from: &str, to: &str) {
    assert!(
        Command::new("cp").arg("-a").args([project.path(from), project.path(to)]).status().unwrap().success()
    );
}

fn remove(project: &Project, name: &str) {
    fs::remove_file(project.path(name)).or_else(|_| fs::remove_dir_all(project.path(name))).unwrap();
}

#[track_caller]
fn every_command_refuses(project: &Project, message: &str) {
    project.write("damaged", "");
    let before = contents(project, "state");
    for command in [
        "status",
        "log",
        "verify",
        "export",
        "replay",
        "backup copy",
        "compact --before 0s",
        "redact",
        "daemon",
        APPLY,
    ] {
        project.run(command).exits(1).says(message).says("wherefore restore");
    }
    assert!(contents(project, "state") == before && !project.path("copy").exists());
}

#[test]
fn queries_are_answered_however_little_room_the_index_gets() {
    let (project, mut random) = (Project::without_cluster(), fastrand::Rng::with_seed(1));
    let mut noise = || String::from_iter((0..6_000).map(|_| random.alphabetic()));
    let documents = Vec::from_iter((0..130).map(|number| config_map(&format!("c{number}"), &noise())));
    project.apply(&documents, "--target dir:out").exits(0);
    let answer = project.ok("log cm/c0 -o json");
    for limit in [0, 100_000, 400_000] {
        remove(&project, "state/index");
        let query = through(&format!("prlimit --fsize={limit}"), &project.command("log cm/c0 -o json"));
        assert_eq!(query.exits(0).says("WARN cannot").stdout, answer);
    }
}

#[test]
fn a_compaction_moves_segments_without_copying_them_and_keeps_a_reserve() {
    use std::os::unix::fs::MetadataExt;
    let project = painted();
    // With a segment that ends at the cut, nothing has to be split.
    let next = format!("state/journal/{:020}.seg", project.events().len() + 1);
    project.write(&next, "wherefore journal 2\n");
    let inode = |folder| project.files(folder)[0].metadata().unwrap().ino();
    let (segment, reserve) = (inode("state/journal"), fs::File::open(project.path("state/reserve")).unwrap());
    assert!(reserve.metadata().unwrap().blocks() * 512 >= 256 << 10);
    project.run("compact --before 0s").exits(0).says("Until then they take as much room");
    assert_eq!((inode("state/archive"), reserve.metadata().unwrap().nlink()), (segment, 0));
    assert!(project.path("state/reserve").exists());
}

#[test]
fn a_query_of_a_folder_that_is_not_there_creates_nothing() {
    let project = Project::without_cluster();
    project.run("status").exits(0).says("Nothing is managed");
    project.ok("log");
    project.ok("report --since 1h");
    project.run("verify").exits(1).says("there is no journal");
    assert!(!project.path("state").exists());
}

#[test]
fn any_one_trace_of_a_history_shows_that_its_journal_is_lost() {
    for kept in ["archive", "index", "secrets"] {
        let project = painted();
        project.ok("compact --before 0s");
        for name in ["journal", "archive", "index", "secrets"].into_iter().filter(|name| *name != kept) {
            remove(&project, &format!("state/{name}"));
        }
        every_command_refuses(
            &project,
            &format!("has lost its journal: what is left of a history is in {kept}/"),
        );
        fs::create_dir(project.path("state/journal")).unwrap();
        every_command_refuses(&project, "has lost its journal");
    }
}

#[test]
fn an_older_journal_is_refused_until_the_evidence_is_moved_away() {
    let project = painted();
    copy(&project, "state/journal", "older");
    let killed = project.daemon();
    paint(&project, "blue").exits(0);
    project.ok("compact --before 0s");
    drop(killed);
    remove(&project, "state/journal");
    copy(&project, "older", "state/journal");
    for evidence in ["index", "archive"] {
        every_command_refuses(&project, &format!("but {evidence}/ shows"));
        remove(&project, &format!("state/{evidence}"));
    }
    project.run("show cm/a").exits(0).says("red");
}

#[test]
fn what_a_kill_or_a_copy_of_secrets_leaves_is_no_loss() {
    let project = painted();
    let head = project.read("state/journal/head");
    paint(&project, "blue").exits(0);
    project.write("state/journal/head", &head);
    project.run("show cm/a").exits(0).says("blue");

    project.write("all.jsonl", &project.ok("export"));
    for folder in ["imported", "seeded", "first-start/journal"] {
        fs::create_dir_all(project.path(folder)).unwrap();
    }
    project.write("first-start/lock", "");
    copy(&project, "state/secrets", "imported");
    copy(&project, "state/secrets", "seeded");
    project.ok("status --state imported");
    project.ok("import all.jsonl --state imported");
    project.run("activate --yes --state imported").exits(0);
    for folder in ["seeded", "first-start"] {
        project.ok(&format!("{APPLY} --state {folder}"));
    }
}

#[test]
fn an_idle_daemon_ends_when_its_files_are_removed_or_replaced() {
    let accidents: [fn(&Project); 5] = [
        |project| remove(project, "state/lock"),
        |project| remove(project, "state/journal"),
        |project| remove(project, "state/journal/00000000000000000001.seg"),
        |project| fs::rename(project.path("state"), project.path("away")).unwrap(),
        |project| copy(project, "older/.", "state/journal"),
    ];
    for accident in accidents {
        let project = painted();
        project.write("damaged", "");
        copy(&project, "state/journal", "older");
        let daemon = project.daemon();
        paint(&project, "blue").exits(0);
        accident(&project);
        daemon.ends_with(1);
        assert!(project.read("daemon.log").contains("was removed or replaced while"));
    }
}

#[test]
fn nothing_is_acknowledged_into_a_removed_journal() {
    let project = painted();
    let _daemon = project.daemon();
    remove(&project, "state/journal");
    paint(&project, "blue").exits(1);
    assert!(project.read("out/default/configmap/a.yaml").contains("red"));
}

#[test]
fn a_second_writer_is_kept_out_though_the_lock_was_removed() {
    let project = Project::without_cluster();
    let first = project.daemon();
    // Suspended, it cannot notice.
    let signal = |name: &str| {
        assert!(Command::new("kill").args([name, &first.id().to_string()]).status().unwrap().success())
    };
    signal("-STOP");
    remove(&project, "state/lock");
    project.run("redact").exits(1).says("is in use");
    signal("-CONT");
    first.ends_with(1);
}

#[test]
fn an_error_after_the_commit_says_that_the_change_may_be_live() {
    let project = Project::without_cluster();
    project.write("app.yaml", &annotated(config_map("a", "red"), "depends-on", "cm/never"));
    let _daemon = project.daemon();
    std::thread::scope(|scope| {
        let applying = scope.spawn(|| project.run(&format!("{APPLY} --wait")));
        eventually("the change is recorded", || !project.events().is_empty());
        remove(&project, "state/lock");
        applying.join().unwrap().exits(1).says("was removed").says("may be live");
    });
    project.write("app.yaml", &config_map("a", "blue"));
    let unprinted = project.command(APPLY).stdout(fs::File::create("/dev/full").unwrap()).output();
    Run::from(unprinted.unwrap()).exits(1).says("may be live");
}

#[test]
fn a_retention_that_keeps_failing_shows_until_it_works() {
    let project = painted();
    project.write("state/archive/00000000000000009999.seg", "");
    let _daemon = project.daemon_with(&format!("{LISTEN} --retention 1s"));
    becomes(&project, "retention-failing");
    assert!(metric(&project, "retention_failures_total") >= Some(3));
    remove(&project, "state/archive");
    becomes(&project, "ready");
}
