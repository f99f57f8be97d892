//! What somebody sees follows what they may get now.

use serde_json::{Value, json};

use super::Team;
use super::two_teams::{MARKER, TwoTeams};
use crate::support::eventually;
use crate::support::manifests::*;

#[test]
fn a_hidden_object_looks_absent_and_is_in_no_count() {
    let teams = TwoTeams::shared();
    let member = &teams.member;
    for route in ["why", "show", "status", "log", "blame", "history", "versions", "graph", "object"] {
        let ask = |namespace: &str| {
            let answer = member.get(&format!("/v1/{route}?resource=cm/settings&namespace={namespace}"));
            (answer.status, answer.body.replace(namespace, "NAMESPACE"))
        };
        assert_eq!(ask(MARKER), ask("nowhere"), "{route}");
    }
    let managed = member.json("status")["resources"].as_array().unwrap().len();
    let overview = member.get("/v1/overview").json();
    assert_eq!(
        (managed, &overview["targets"][0]["managed"], &overview["sets"]["total"]),
        (3, &json!(3), &json!(1))
    );
    assert_eq!(member.json("sets")["summaries"][0]["size"], 2);
    let now = teams.owner.events().len();
    let counts = member.get(&format!("/v1/activity?at={now}")).json()["events"].take();
    let is_counted = |event: &&Value| {
        event["seq"].as_u64() <= Some(now as u64)
            && event["resource"]["name"].as_str().is_some_and(|name| name != "/")
    };
    let listed = member.events().iter().filter(is_counted).count() as u64;
    assert_eq!(counts.as_array().unwrap().iter().map(|count| count.as_u64().unwrap()).sum::<u64>(), listed);
}

#[test]
fn a_chain_ends_at_what_is_hidden_and_names_no_other_cause_in_its_place() {
    let teams = TwoTeams::shared();
    let hidden = "an object that you may not see";
    teams.member.run("why cm/waiting").exits(0).says(&format!("is waiting for {hidden} to complete"));
    teams.owner.run("why deploy/web spec.replicas -n shop").exits(0).says("zebra-autoscaler");
    teams.member.run("why deploy/web spec.replicas").exits(0).says(&format!("because {hidden}"));

    let of_pods = teams.server.member(&teams.cluster, "shop", "pods-only");
    of_pods.account.allow(&teams.cluster, "shop", "get", "pods");
    let why = format!("why {}", teams.pod());
    of_pods
        .run(&why)
        .exits(0)
        .says(&format!("because {hidden}"))
        .never_says("Deployment")
        .never_says("not observed");
    teams.member.run(&why).exits(0).says("because ReplicaSet");
}

#[test]
fn a_rule_for_one_name_shows_that_object_and_no_other() {
    let team = Team::start("team-by-name");
    team.apply(&[config_map("mine", "red"), config_map("other", "red"), namespace(team.name)], "--set names")
        .exits(0);
    let member = team.server.member(team.cluster, team.name, "member");
    member.account.allow(team.cluster, team.name, "get", "configmaps/mine,namespaces");
    let listed = member.json("status")["resources"].take();
    let names = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| it["resource"].as_str().unwrap()));
    assert_eq!(names, ["ConfigMap team-by-name/mine", "Namespace team-by-name"]);
    member.run("why cm/other").exits(2).never_says("red");
    team.ok("delete cm/mine");
    member.run("why cm/mine").exits(0).says("was deleted");
}

#[test]
fn a_revoked_right_ends_the_past_too_and_a_revoked_token_ends_a_stream() {
    let team = Team::start("team-revoked");
    team.apply(&[config_map("a", "red")], &team.place()).exits(0);
    let member = team.server.member(team.cluster, team.name, "member");
    let binding = member.account.allow(team.cluster, team.name, "get", "configmaps");
    let (past, mut stream) = (format!("show cm/a --at {}", team.events().len()), team.server.connect());
    team.apply(&[config_map("a", "blue")], &team.place()).exits(0);
    member.run(&past).exits(0).says("red");
    assert_eq!(stream.ask("GET /v1/log/stream", &[&member.authorization()], "").status, 200);

    team.cluster.kubectl(&["delete", "rolebinding", &binding, "-n", team.name]);
    eventually("the right is gone", || member.run(&past).code == Some(2));
    team.apply(&[config_map("a", MARKER)], &team.place()).exits(0);
    team.cluster.kubectl(&["delete", "serviceaccount", "member", "-n", team.name]);
    let streamed = String::from_iter(std::iter::from_fn(|| stream.chunk()));
    assert!(streamed.contains("blue") && !streamed.contains(MARKER));
}

#[test]
fn a_compacted_history_hides_the_same() {
    let teams = TwoTeams::start(false);
    teams.owner.ok(&format!("compact --before {}", teams.owner.events().len()));
    for command in [
        "why deploy/web",
        &format!("why {}", teams.pod()),
        "why cm/waiting",
        "blame deploy/web",
        "history",
        "log",
        "status",
        "report",
    ] {
        teams.member.run(command).exits(0).never_says(MARKER);
    }
    teams.member.run("why cm/zebrb-gone").exits(2).never_says(MARKER);
}
