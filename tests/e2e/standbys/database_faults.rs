//! A database that is down, that does not answer, or that is damaged.

use super::{Pair, SHORT_LEASE, catches_up, comes_to_be};
use crate::support::manifests::*;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::tcp_proxy::{Carrying, TcpProxy};
use crate::support::{Project, eventually};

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

#[test]
fn a_lock_that_keeps_every_daemon_from_leading_is_named_for_as_long_as_it_lasts() {
    let (project, database) = (Project::without_cluster(), Postgres::shared().database());
    let _daemon = project.daemon_on(&database, SHORT_LEASE);
    std::thread::scope(|scope| {
        scope.spawn(|| database.sql("BEGIN; UPDATE journal SET term = term; DO $$ BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END $$"));
        let named = crate::support::holds_in_time(|| project.run("status").stdout.contains("holds a lock"));
        let lasts = (0..10).all(|_| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            project.run("status").stdout.contains("the database cannot be used")
        });
        database.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'");
        assert!(named && lasts);
    });
    project.comes_to_lead();
}
