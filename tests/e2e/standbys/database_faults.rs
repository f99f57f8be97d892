//! A database that is down, that does not answer, or that has lost commits.

use super::{Pair, SHORT_LEASE, catches_up, comes_to_be};
use crate::support::manifests::*;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::tcp_proxy::{Carrying, TcpProxy};
use crate::support::{Project, eventually, linger};

#[test]
fn while_it_is_down_reads_go_on_and_nothing_is_written() {
    let server = Postgres::start();
    let pair = Pair::with(&server, "database-down");
    let (_leader, standby) = pair.start("");
    pair.apply(&[config_map("a", "red")], "-m Open").exits(0);
    catches_up(&pair.second, &pair);
    let (head, writes) = (pair.head(), pair.writes());
    server.stop_server();
    pair.recolour("cm/a", "blue");
    standby.stop();
    let _standby = pair.second.daemon_on(&pair.database, "");
    for project in [&**pair, &pair.second] {
        project.run("why cm/a").exits(0).says("Open");
        comes_to_be(project, "no-database");
        project.run("status --check").exits(3).says("the database cannot be used");
        project.apply(&[config_map("b", "red")], "").exits(1).says("the database cannot be used");
        assert!(project.head() == head && !project.read("daemon.log").contains(PASSWORD));
    }
    assert_eq!(pair.writes(), writes);
    server.start_server();
    pair.turns("cm/a", "red");
    comes_to_be(&pair.second, "ready");
}

#[test]
fn a_commit_whose_answer_is_lost_is_carried_out_once_and_one_that_comes_late_never() {
    let pair = Pair::new("lost-acknowledgement");
    let proxy = TcpProxy::before(pair.database.port);
    let _leader = pair.daemon_on(&pair.database.through(proxy.port), "--lease 1h");
    pair.apply(&[config_map("a", "red")], "").exits(0);
    let changes = |message: &str| pair.events().iter().filter(|event| event["message"] == message).count();

    proxy.carry(Carrying::OnlyRequests);
    pair.apply(&[config_map("a", "blue")], "-m Unanswered").exits(1).says("nothing of this change was sent");
    assert_eq!((changes("Unanswered"), pair.colour("cm/a")), (0, "red".into()));
    proxy.carry(Carrying::Both);
    pair.turns("cm/a", "blue");
    pair.reaches("cm/a", "in-sync");
    assert_eq!(changes("Unanswered"), 1);

    proxy.carry(Carrying::Nothing);
    pair.apply(&[config_map("a", "green")], "-m Late").exits(1);
    // In place of an hour's wait.
    pair.database.sql("UPDATE journal SET lease_until = now()");
    let _next = pair.second.daemon_on(&pair.database, "");
    pair.second.comes_to_lead();
    proxy.carry(Carrying::Both);
    comes_to_be(&pair, "ready");
    catches_up(&pair, &pair.second);
    assert_eq!((changes("Late"), pair.colour("cm/a")), (0, "blue".into()));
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
fn a_database_that_is_damaged_or_empty_alters_no_mirror() {
    let (project, database) = (Project::without_cluster(), Postgres::shared().database());
    let _daemon = project.daemon_on(&database, SHORT_LEASE);
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    let (head, other) = (project.head(), project.twin());
    database.sql("UPDATE commits SET last_hash = previous_hash WHERE first = 1");
    let _standby = other.daemon_on(&database, "");
    other.run("status --check").exits(3).says("damaged at event 1");
    assert_eq!(other.head()["seq"], 0);
    database.sql("DROP TABLE journal, commits");
    eventually("it says so", || project.run("status").stdout.contains("has lost commits: it has no journal"));
    assert_eq!((project.head(), database.sql("SELECT to_regclass('journal')")), (head, String::new()));
}
