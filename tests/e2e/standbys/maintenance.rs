//! Compacting and redacting every mirror, and moving a history in and out.

use super::{Pair, catches_up, comes_to_be};
use crate::audit::redact;
use crate::support::manifests::*;
use crate::support::postgres::Postgres;
use crate::support::{Project, eventually, linger};

fn sealed(project: &Project) -> usize {
    project.read("state/secrets/sealed").matches("<secret").count()
}

#[test]
fn compact_and_redact_reach_the_database_and_each_mirror_also_one_that_was_away() {
    let pair = Pair::new("mirrors-redacted");
    let ((_leader, _standby), away, new) = (pair.start(""), pair.twin(), pair.twin());
    let apply = |colour, password| {
        drop(pair.apply(&[config_map("a", colour), secret("s", password)], "--set s").exits(0))
    };
    let daemon = away.daemon_on(&pair.database, "");
    apply("zebra-archived", "hunter2");
    catches_up(&away, &pair);
    daemon.stop();
    apply("red", "hunter3");
    apply("zebra-kept", "hunter4");
    catches_up(&pair.second, &pair);
    let before = pair.events().len() - 1;
    let compaction = pair.json(&format!("compact --before {before}"));
    assert_eq!(compaction["removed_secrets"], 2);
    assert_eq!(
        pair.database.sql("SELECT min(first) - 1 FROM commits"),
        compaction["compacted"]["through"].to_string()
    );
    apply("zebra-recent", "hunter4");
    redact(&pair, "zebra").exits(2).says("still has the value");
    pair.comes_to_lead();
    apply("blue", "hunter4");
    redact(&pair.second, "zebra").exits(1).says("is a standby");
    redact(&pair, "zebra").exits(0).says("Erased the documents");

    let _daemons = [&away, &new].map(|project| project.daemon_on(&pair.database, ""));
    pair.comes_to_lead();
    let export = pair.ok("export");
    assert!(!export.contains("zebra") && export.contains("\"snapshot\""));
    for mirror in [&pair.second, &away, &new] {
        catches_up(mirror, &pair);
        eventually("it is rebuilt", || mirror.ok("export") == export && sealed(mirror) == 1);
        mirror.run("why cm/a").exits(0);
    }
    pair.second.run("export --archived").exits(0).never_says("zebra");
    assert_eq!(pair.second.json("verify")["archive"], pair.json("verify")["archive"]);
    assert_eq!(
        pair.database.sql("SELECT count(*), (SELECT count(DISTINCT hash) FROM snapshots) FROM sealed"),
        "1|1"
    );

    // What it had before the gap is kept, and is a journal by itself.
    let (aside, alone) = (away.files("state/archive").remove(0), Project::without_cluster());
    assert!(aside.to_str().unwrap().contains("archive/through-"));
    alone.write("damaged", "");
    alone.write("state/journal/head", "");
    std::fs::copy(&aside, alone.path("state/journal").join(aside.file_name().unwrap())).unwrap();
    alone.run("export --salvage").says("\"redacted\":true").never_says("zebra");
}

#[test]
fn a_history_moves_in_with_its_secrets_and_snapshot_and_out_again() {
    let pair = Pair::new("moving-in");
    for colour in ["red", "blue"] {
        pair.apply(&[config_map("a", colour), secret("login", "hunter2")], "--set s").exits(0);
    }
    pair.ok(&format!("compact --before {}", pair.events().len() - 1));
    let (export, data) = (pair.ok("export"), pair.live("secret/login")["data"].take());
    let repairs = || {
        pair.kubectl("delete secret login");
        eventually("it is back", || pair.live("secret/login")["data"] == data);
    };
    pair.run(&format!("daemon {}", pair.journal_flags(&pair.database))).exits(2).says("state/secrets/key");
    for project in [&**pair, &pair.second] {
        std::fs::copy(pair.path("state/secrets/key"), project.path("key")).unwrap();
    }
    let (leader, standby) = pair.start("");
    assert_eq!(pair.second.ok("export"), export);
    leader.stop();
    repairs();
    standby.stop();

    let (outside, stranger) = (pair.twin(), pair.twin());
    pair.second.ok("backup copy");
    outside.ok(&format!("restore {}", pair.second.path("copy").display()));
    assert_eq!(outside.head(), pair.second.head());
    outside.ok("activate --yes");
    let daemon = outside.daemon();
    repairs();
    daemon.stop();

    // Neither a history that has gone on by itself nor another one is mixed into the database's.
    stranger.apply(&[config_map("b", "red")], "--target dir:out").exits(0);
    std::fs::remove_dir_all(stranger.path("state/secrets")).unwrap();
    for (project, says) in [(&outside, "that the database lacks"), (&stranger, "another history")] {
        std::fs::copy(pair.path("key"), project.path("key")).unwrap();
        project.run(&format!("daemon {}", project.journal_flags(&pair.database))).exits(2).says(says);
        project.ok("pause --all -m Still-mine");
    }
}

#[test]
fn an_imported_history_acts_only_after_one_activation_though_its_cluster_has_had_later_terms() {
    let pair = Pair::new("moving-again");
    for _ in 0..4 {
        let daemon = pair.daemon_on(&pair.database, "");
        pair.apply(&[config_map("a", "red")], "").exits(0);
        daemon.stop();
    }
    pair.second.write("export.jsonl", &pair.ok("export"));
    pair.second.ok("import export.jsonl");
    pair.recolour("cm/a", "blue");
    let (database, third) = (Postgres::shared().database(), pair.twin());
    let (leader, _standby) = (pair.second.daemon_on(&database, ""), third.daemon_on(&database, ""));
    leader.stop();
    pair.second.run("activate --yes").exits(1).says("is a mirror");
    third.comes_to_lead();
    comes_to_be(&third, "inert");
    third.run("status --check").exits(3).says("imported or restored");
    linger();
    assert_eq!(pair.colour("cm/a"), "blue");
    third.ok("activate --yes");
    assert_eq!(pair.colour("cm/a"), "red");
    comes_to_be(&third, "ready");
}
