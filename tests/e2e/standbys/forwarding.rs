//! Changes and hooks that reach a standby over HTTPS.

use super::{Pair, SHORT_LEASE, comes_to_be};
use crate::support::manifests::*;
use crate::support::team::{Account, TeamServer};
use crate::support::{Cluster, eventually};

#[test]
fn a_standby_passes_a_change_on_as_its_caller_also_during_a_takeover() {
    let (pair, cluster, name) = (Pair::new("forwarding"), Cluster::shared_with_fence(), "forwarding");
    // Each has a certificate of its own, which the other has never been told of.
    let (of_leader, of_standby) = (TeamServer::of(&pair), TeamServer::of(&pair.second));
    pair.write("gitlab", "token-of-the-hook");
    let flags = format!("{} {SHORT_LEASE} --gitlab-token-file {}", "{https}", pair.path("gitlab").display());
    let leader = pair.daemon_on(&pair.database, &flags.replace("{https}", &of_leader.flags()));
    let _standby = pair.second.daemon_on(&pair.database, &flags.replace("{https}", &of_standby.flags()));
    Account::create(cluster, name, "deploy").allow(cluster, name, "create,patch,delete", "configmaps,events");
    pair.ok("configure --set shop --service-account forwarding/deploy");
    let [deployer, approver, reader] =
        [("pipeline", "get,plan,apply"), ("releaser", "get,approve"), ("reader", "get")].map(
            |(member, verbs)| {
                let member = of_standby.member(cluster, name, member);
                member.account.allow(cluster, name, "get", "configmaps");
                member.account.allow(cluster, "", verbs, "sets/shop");
                member
            },
        );
    let place = "--set shop -n forwarding";

    deployer.apply(&[config_map("a", "red")], &format!("{place} -m Open")).exits(0);
    deployer.run("why cm/a -n forwarding").exits(0).says("Open").says(&deployer.user);
    reader.apply(&[config_map("a", "blue")], place).exits(1).says("may not apply");
    reader.run("status").exits(0).says("role: standby").never_says(pair.path("").to_str().unwrap());
    let redaction = deployer.post("/v1/redact", &serde_json::json!({"value": "unheard-of"}));
    assert!(redaction.body.contains("is not served over HTTPS"), "{}", redaction.body);
    let forged = of_leader.connect().ask("POST /v1/pause", &["wherefore-session: AAAA"], "{}");
    assert_eq!(forged.status, 401);
    let hook = |token: &str| {
        let payload = r#"{"project": {"path_with_namespace": "team/pushed"}}"#;
        of_standby.connect().ask("POST /hooks/gitlab", &[&format!("x-gitlab-token: {token}")], payload).status
    };
    assert_eq!([hook("wrong"), hook("token-of-the-hook")], [401, 202]);
    eventually("the leader has heard", || pair.read("daemon.log").contains("repository pushed"));

    pair.ok("configure --set shop --approval always");
    deployer.apply(&[config_map("a", "green")], place).says("approv");
    leader.freeze();
    let proposal = approver.json("proposals")["proposals"][0].take();
    approver.ok(&format!("approve {} --digest {}", proposal["id"], proposal["digest"].as_str().unwrap()));
    assert_eq!(pair.colour("cm/a"), "green");
    comes_to_be(&pair.second, "ready");
}

#[test]
fn a_change_is_refused_if_the_leader_serves_no_https() {
    let (pair, cluster, name) = (Pair::new("no-forwarding"), Cluster::shared_with_fence(), "no-forwarding");
    let (server, _leader) = (TeamServer::of(&pair.second), pair.daemon_on(&pair.database, ""));
    // It would wait for longer than that for a leader that may yet come.
    let _standby = pair.second.daemon_on(&pair.database, &format!("{} --lease 1h", server.flags()));
    let member = server.member(cluster, name, "pipeline");
    member.run("pause --set shop -m No").exits(1).says("cannot be reached over HTTPS");
}
