//! A database that has gone back to an earlier moment.

use super::{Pair, SHORT_LEASE, catches_up, comes_to_be};
use crate::support::manifests::*;
use crate::support::postgres::{Database, Postgres};
use crate::support::{Cluster, Project, eventually, linger};

/// As `pg_basebackup` makes it, so nothing in it says that it is a copy.
fn physical_copy(server: &Postgres, database: &Database) -> (Postgres, Database) {
    let copy = server.replica(false);
    copy.promote();
    let database = copy.database_named(&database.name);
    (copy, database)
}

#[test]
fn lost_commits_are_noticed_stop_every_daemon_and_cost_no_mirror_its_files() {
    let pair = Pair::new("lost-commits");
    let (_leader, standby) = pair.start(SHORT_LEASE);
    pair.apply(&[config_map("a", "red")], "").exits(0);
    let dump = pair.database.dump();
    standby.stop();
    pair.apply(&[config_map("a", "blue"), secret("login", "hunter2")], "-m Lost").exits(0);
    let export = pair.ok("export");
    pair.database.sql(&dump);
    comes_to_be(&pair, "lost-commits");
    pair.run("status --check").exits(3).says("has lost commits").says("`backup`");
    let behind = pair.second.daemon_on(&pair.database, "");
    pair.second.comes_to_lead();
    pair.second.run("status").says("has lost commits");
    linger();
    assert_eq!(pair.colour("cm/a"), "blue");

    // However far the database goes on without them.
    for round in 0..10 {
        pair.second.apply(&[config_map("b", &format!("c{round}"))], "").exits(1).says("activate");
    }
    pair.second.ok(&format!("compact --before {}", pair.second.events().len()));
    linger();
    comes_to_be(&pair, "lost-commits");
    assert_eq!(pair.ok("export"), export);
    behind.stop();

    let (recovered, database) = (pair.twin(), Postgres::shared().database());
    pair.ok("backup copy");
    recovered.ok(&format!("restore {}", pair.path("copy").display()));
    let _daemon = recovered.daemon_on(&database, "");
    recovered.comes_to_lead();
    pair.kubectl("delete secret login");
    recovered.ok("activate --yes");
    assert!(pair.exists("secret/login"));
}

#[test]
fn a_restored_database_whose_mirrors_are_all_gone_waits_for_activation() {
    let pair = Pair::new("restored-database");
    let daemon = pair.daemon_on(&pair.database, "");
    pair.apply(&[config_map("a", "red")], "").exits(0);
    daemon.stop();
    let (dump, copy) = (pair.database.dump(), Postgres::shared().database());
    let daemon = pair.daemon_on(&pair.database, "");
    pair.apply(&[config_map("a", "blue")], "").exits(0);
    copy.sql(&dump);
    let _of_copy = pair.second.daemon_on(&copy, "");
    pair.second.comes_to_say("status", "the database was copied");
    // The original goes on.
    pair.apply(&[config_map("a", "green")], "").exits(0);
    daemon.stop();

    // As after a recovery to a point in time, which only the cluster can tell.
    let third = pair.twin();
    pair.database.sql("UPDATE journal SET term = 0");
    let _daemon = third.daemon_on(&pair.database, "");
    third.comes_to_say("status", "a leader that this database does not know");
    assert_eq!(pair.colour("cm/a"), "green");
}

#[test]
fn a_change_that_was_lost_within_a_term_is_not_undone_by_a_daemon_that_never_had_it() {
    let server = Postgres::start();
    let (applied, paused) = (Pair::with(&server, "lost-apply"), Pair::with(&server, "lost-pause"));
    let daemons = [&applied, &paused].map(|pair| {
        let daemon = pair.daemon_on(&pair.database, "--lease 10s");
        pair.apply(&[config_map("a", "red")], "--set s").exits(0);
        daemon
    });
    let (copy, _) = physical_copy(&server, &applied.database);
    paused.ok("pause --set s -m Hotfix");
    let history = crate::socket::http(&paused, "GET /v1/head", "").1["history"].take();
    let (name, pause) = (format!("cm/term-{}", history.as_str().unwrap()), paused.events().len().to_string());
    eventually("the cluster has been told", || {
        Cluster::shared_with_fence().get(&name, "wherefore-terms").unwrap()["data"]["event"] == pause
    });
    paused.recolour("cm/a", "blue");
    applied.apply(&[config_map("a", "blue")], "--set s").exits(0);
    drop(daemons);

    for pair in [&applied, &paused] {
        let restored = copy.database_named(&pair.database.name);
        restored.sql("UPDATE journal SET lease_until = now()");
        // It cannot reach the cluster, and so takes the terms past the cluster's.
        let blind = Project::without_cluster();
        for _ in 0..usize::from(std::ptr::eq(pair, &paused)) * 2 {
            let daemon = blind.daemon_on(&restored, "");
            blind.comes_to_lead();
            daemon.stop();
        }
        let _daemon = pair.second.daemon_on(&restored, "");
        pair.second.comes_to_say("status", "that this database does not know");
        comes_to_be(&pair.second, "inert");
        pair.second.comes_to_lead();
        linger();
        assert_eq!(pair.colour("cm/a"), "blue");
        pair.second.ok("activate --yes");
        pair.turns("cm/a", "red");
        comes_to_be(&pair.second, "ready");
    }
}

#[test]
fn a_mirror_that_has_lost_commits_is_told_from_one_that_lags_after_a_compaction() {
    let (server, ahead) = (Postgres::start(), Project::without_cluster());
    let (database, behind, next) = (server.database(), ahead.twin(), ahead.twin());
    let apply = |project: &Project, colour: &str| {
        project
            .apply(&[config_map("a", colour)], &format!("--target dir:{}", ahead.path("out").display()))
            .exits(0);
    };
    let (leader, standby) = (ahead.daemon_on(&database, ""), behind.daemon_on(&database, ""));
    apply(&ahead, "red");
    catches_up(&behind, &ahead);
    standby.stop();
    let (_copy, restored) = physical_copy(&server, &database);
    apply(&ahead, "lost");
    leader.stop();
    let export = ahead.ok("export");

    restored.sql("UPDATE journal SET lease_until = now()");
    let _leader = next.daemon_on(&restored, "");
    next.comes_to_lead();
    (0..5).for_each(|round| apply(&next, &format!("c{round}")));
    next.ok(&format!("compact --before {}", next.events().len()));
    let _lagging = behind.daemon_on(&restored, "");
    catches_up(&behind, &next);
    let _aside = ahead.daemon_on(&restored, "");
    comes_to_be(&ahead, "lost-commits");
    ahead.run("status").says("no leader is known");
    assert_eq!(ahead.ok("export"), export);
    next.comes_to_say("status", "a mirror has an event");
}
