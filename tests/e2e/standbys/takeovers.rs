//! One leader, and standbys that answer and take over.

use super::{Pair, SHORT_LEASE, catches_up, comes_to_be};
use crate::socket::{exchange, http};
use crate::support::manifests::*;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::stacks::stack;
use crate::support::standbys::KEY;
use crate::support::tcp_proxy::{Carrying, TcpProxy};
use crate::support::{FakeAws, Project, Proxy, eventually, linger};

fn metrics(project: &Project) -> String {
    let stream = std::os::unix::net::UnixStream::connect(project.path("state/wherefore.sock")).unwrap();
    exchange(stream, "GET /metrics", "").1
}

#[test]
fn a_standby_answers_as_the_leader_does_names_it_and_takes_over_at_a_clean_stop() {
    let (pair, lease) = (Pair::new("standby-answers"), "--lease 1h");
    let ((leader, _standby), second) = (pair.start(lease), &pair.second);
    pair.apply(&[config_map("a", "red"), secret("login", "hunter2")], "--set s -m Open").exits(0);
    catches_up(second, &pair);
    for query in ["export", "why cm/a -o json", "history -o json", "replay"] {
        assert_eq!(second.ok(query), pair.ok(query), "{query}");
    }
    let (folder, seq) = (pair.path("state").display().to_string(), pair.events().len());
    pair.run("status --check").exits(0).says(&format!("role: leader in term 1, at event {seq}"));
    second
        .run("status --check")
        .exits(0)
        .says(&format!("role: standby, at event {seq}; the leader is"))
        .says(&folder);
    crate::schemas::conforms("status", [&second.json("status")]);
    for (project, role) in [(&**pair, "leader"), (second, "standby")] {
        let (code, readiness) = http(project, "GET /readyz", "");
        assert_eq!((code, &readiness["role"]), (200, &role.into()));
        assert_eq!(http(project, "GET /v1/head", "").1["leadership"]["role"], role);
        assert!(metrics(project).contains(&format!("wherefore_role{{role=\"{role}\"}} 1")));
    }
    second.apply(&[config_map("a", "blue")], "--set s").exits(1).says("is a standby").says(&folder);
    for change in ["pause --set s -m No", "delete cm/a", "compact --before 2", "rollback --set s --previous"]
    {
        second.run(change).exits(1).says(&folder);
    }
    assert_eq!(second.events().len(), seq);

    leader.stop();
    second.comes_to_lead();
    pair.kubectl("delete secret login");
    eventually("it is back", || pair.exists("secret/login"));
    second.ok("apply -f app.yaml --set s");
    assert_eq!(pair.colour("cm/a"), "blue");
}

#[test]
fn a_mirror_with_no_daemon_answers_queries_and_refuses_every_change() {
    let pair = Pair::new("standby-alone");
    let daemon = pair.daemon_on(&pair.database, "");
    pair.apply(&[config_map("a", "red"), config_map("b", "red")], "--set s").exits(0);
    daemon.stop();
    pair.run("why cm/a").exits(0).says("this mirror has no daemon and ends at event");
    pair.write("export.jsonl", &pair.ok("export"));
    pair.write("app.yaml", &secret("login", "hunter2"));
    pair.write("audit.log", "");
    crate::support::Repository::init(pair.path("repo")).write("a.yaml", "").commit("Begin");
    let (head, writes) = (pair.head(), pair.writes());
    for change in [
        "apply -f app.yaml --set s --prune",
        "delete cm/a",
        "forget cm/a",
        "pause --set s -m No",
        "configure --set s --approval always",
        "rollback --to 2 --set s",
        "source add app --git ./repo --branch main --path .",
        "compact --before 3",
        "import export.jsonl",
        "redact",
        "daemon",
    ] {
        pair.run(change).exits(1).says("is a mirror");
    }
    assert_ne!(pair.run("ingest audit.log").code, Some(0));
    pair.run("why cm/a").exits(0).says("app.yaml");
    pair.run("plan -f app.yaml --set s").exits(0).says("login");
    assert_eq!((pair.head(), pair.writes()), (head, writes));
}

#[test]
fn after_a_kill_a_standby_repairs_and_a_restarted_leader_need_not_wait() {
    let pair = Pair::new("standby-kill");
    let leader = pair.daemon_on(&pair.database, SHORT_LEASE);
    let standby = pair.second.daemon_on(&pair.database, "--lease 1h");
    pair.apply(&[config_map("a", "red")], "").exits(0);
    drop(leader);
    pair.recolour("cm/a", "blue");
    pair.turns("cm/a", "red");
    let _returned = pair.daemon_on(&pair.database, "");
    assert_eq!(pair.leadership()["role"], "standby");

    drop(standby);
    let _restarted = pair.second.daemon_on(&pair.database, "");
    assert_eq!(pair.second.leadership()["role"], "leader");
    catches_up(&pair, &pair.second);
}

#[test]
fn a_leader_whose_lease_has_run_out_sends_nothing_more_to_aws() {
    let (aws, database) = (FakeAws::start(), Postgres::shared().database());
    let (project, proxy) = (aws.project(), TcpProxy::before(database.port));
    let _daemon = project.daemon_on(&database.through(proxy.port), SHORT_LEASE);
    // Once it is answered, the calls that follow it need no commit.
    aws.fail("CreateStack", crate::support::fake_aws::Fault::BlockRequest);
    project.apply(&[stack("leased", "red")], "--timeout 0s");
    aws.awaits_call("CreateStack");
    proxy.carry(Carrying::Nothing);
    comes_to_be(&project, "no-database");
    let calls = aws.calls().len();
    aws.restore("CreateStack");
    linger();
    assert_eq!(aws.calls().len(), calls);
    proxy.carry(Carrying::Both);
    project.reaches("stack/leased", "in-sync");
}

#[test]
fn a_write_that_was_under_way_at_a_takeover_leads_back_to_its_command() {
    for (namespace, method, name, change) in [
        ("unanswered-create", "PATCH", "/b", "apply -f new.yaml --set t"),
        ("unanswered-update", "PATCH", "/a", "apply -f app.yaml --set s"),
        ("unanswered-delete", "DELETE", "/a", "delete cm/a"),
    ] {
        let pair = Pair::new(namespace);
        let proxy = Proxy::before(&pair);
        let leader = pair.daemon_on(&pair.database, "");
        pair.apply(&[config_map("a", "red")], "--set s").exits(0);
        pair.edit("app.yaml", "red", "blue");
        pair.write("new.yaml", &config_map("b", "red"));
        let held = proxy.hold(&format!("{method} /api/v1/namespaces/{namespace}/configmaps{name}"));
        pair.run(&format!("{change} -m Unanswered --timeout 0s"));
        held.arrives();
        assert!(held.release().starts_with("20"));
        drop(leader);
        pair.database.sql("UPDATE journal SET lease_until = now()");
        let _next = pair.second.daemon_on(&pair.database, "");
        pair.second.comes_to_say("log", "interrupted");
        let seen = pair.second.events().into_iter().rfind(|event| event["gap"].is_object()).unwrap();
        let why = pair.second.run(&format!("why --event {}", seen["seq"])).exits(0);
        if method == "DELETE" {
            why.says("wherefore had decided to delete it").never_says("because");
        } else {
            why.says("probably because").says("Unanswered").never_says("admission");
            pair.second.run("history").exits(0).never_says("unknown");
        }
    }
}

#[test]
fn a_copy_of_the_leaders_folder_stands_by_and_what_a_mirror_lacks_is_fetched_again() {
    let (first, database) = (Project::without_cluster(), Postgres::shared().database());
    let (copy, _leader) = (first.twin(), first.daemon_on(&database, "--lease 1h"));
    first.apply(&[secret("login", "hunter2")], "--target dir:out --reveal-secrets").exits(0);
    // One commit of more than a page, however it is compressed.
    let noise = |_| String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(500_000));
    let large =
        Vec::from_iter((0..4).map(noise).enumerate().map(|(n, text)| config_map(&format!("n{n}"), &text)));
    first.apply(&large, "--target dir:out --set large").exits(0);
    assert_eq!(database.sql("SELECT max(octet_length(records)) > 1 << 20 FROM commits"), "t");
    copy.write("state/mirror.json", &first.read("state/mirror.json"));
    let standby = copy.daemon_on(&database, "");
    catches_up(&copy, &first);
    assert_eq!((&first.leadership()["role"], &first.leadership()["term"]), (&"leader".into(), &1.into()));

    standby.stop();
    std::fs::remove_dir_all(copy.path("state/secrets")).unwrap();
    copy.write("key", &KEY.to_uppercase());
    copy.run(&format!("daemon {}", copy.journal_flags(&database))).exits(2).says("wrong key");
    copy.write("key", KEY);
    let _standby = copy.daemon_on(&database, "");
    assert_eq!(copy.read("state/secrets/sealed"), first.read("state/secrets/sealed"));
    first.run(&format!("daemon {}", database.url())).exits(2).says("--journal").never_says(PASSWORD);
}
