//! Each change needs its verb, names an open set, and can name nothing of the daemon's.

use serde_json::{Value, json};

use super::Team;
use crate::support::eventually;
use crate::support::manifests::*;

fn manifest(name: &str) -> Value {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    json!({"object": object, "source": {"file": "app.yaml", "line": 1}})
}

#[test]
fn a_pipeline_makes_every_kind_of_change_with_no_kubeconfig_and_is_named_as_it_signed_in() {
    let team = Team::start("team-changes");
    let (deployer, place, set) = (team.deployer(), team.place(), team.name);
    deployer.write("kubeconfig", "this is no kubeconfig: [");
    deployer
        .apply(&[config_map("a", "red"), config_map("b", "red")], &format!("{place} -m first --actor ci"))
        .exits(0);
    let by = format!("applied by ci (claimed), {} (signed in) from app.yaml:2 (claimed)", deployer.user);
    deployer.run("why cm/a").exits(0).says(&by);
    team.run("why cm/a").exits(0).says(&by);
    let command = team.events().into_iter().rfind(|event| event["command"] == "apply").unwrap();
    assert_eq!((command["actor"].get("uid"), &command["actor"]["user"]), (None, &json!(deployer.user)));
    assert!(command["actor"]["groups"].as_array().unwrap().contains(&json!("system:serviceaccounts")));

    deployer.write("app.yaml", &config_map("a", "blue"));
    deployer.run(&format!("plan -f app.yaml {place} --prune --out plan.json")).exits(0).says("red → blue");
    deployer.ok("apply --plan plan.json");
    assert!(team.cluster.get("cm/b", set).is_none());
    deployer.ok(&format!("rollback --set {set} --previous"));
    assert_eq!(team.cluster.get("cm/a", set).unwrap()["data"]["colour"], "red");
    for command in ["pause cm/a -m hold", "resume cm/a", "forget cm/b", "delete cm/a", "delete cm/a"] {
        deployer.ok(&format!("{command} -n {set}"));
    }
    assert!(team.cluster.get("cm/a", set).is_none() && team.cluster.get("cm/b", set).is_some());
    assert_eq!(Vec::from_iter(team.cluster.impersonated_by(&team.user)), [team.account.user()]);
    assert_eq!(deployer.json("history")["rows"][0]["what"], "configure: Set team-changes");
}

#[test]
fn each_change_needs_its_own_verb_on_its_own_set() {
    let team = Team::start("team-verbs");
    let (place, set) = (team.place(), team.name);
    team.apply(&[config_map("a", "red")], &place).exits(0);
    team.apply(&[config_map("a", "blue")], &place).exits(0);
    let commands = [
        ("plan", format!("plan -f app.yaml {place}")),
        ("plan", format!("delete cm/a -n {set} --dry-run")),
        ("apply", format!("rollback --set {set} --previous")),
        ("apply", format!("apply -f app.yaml {place}")),
        ("apply", format!("pause --set {set} -m hold")),
        ("apply", format!("resume --set {set}")),
        ("admin", format!("configure --set {set} --on-drift report")),
        ("apply", format!("delete cm/a -n {set}")),
    ];
    let members = ["get", "plan", "apply", "admin"].map(|verb| (verb, team.member(verb, verb)));
    members.iter().for_each(|(_, member)| member.write("app.yaml", &config_map("a", "green")));
    for (needed, command) in commands {
        let head = team.events().len();
        for (_, member) in members.iter().filter(|(verb, _)| *verb != needed) {
            member.run(&command).exits(1).says(&format!("may not {needed} sets.wherefore.dev \"{set}\""));
        }
        assert!(team.events()[head..].iter().all(|event| event["type"] != "change"), "{command}");
        members.iter().find(|(verb, _)| *verb == needed).unwrap().1.ok(&command);
    }
    let (_, admin) = &members[3];
    admin.run("pause --all -m stop").exits(1).says("may not admin sets.wherefore.dev");
    admin.account.allow(team.cluster, "", "admin", "sets");
    admin.ok("pause --all -m stop");
    admin.ok("resume --all");
}

#[test]
fn a_set_that_is_not_open_takes_no_change_and_neither_does_one_through_another() {
    let team = Team::start("team-closed");
    let (deployer, set) = (team.member("pipeline", ""), team.name);
    deployer.account.allow(team.cluster, "", "get,plan,apply,admin", "sets");
    team.apply(&[config_map("theirs", "red")], "--set closed").exits(0);
    let head = team.events().len();
    deployer.apply(&[config_map("theirs", "blue")], &format!("-n {set}")).exits(2).says("--set");
    for command in [
        format!("apply -f app.yaml -n {set} --set closed"),
        format!("plan -f app.yaml -n {set} --set new"),
        format!("delete cm/theirs -n {set}"),
        format!("forget cm/theirs -n {set}"),
        "pause --set closed -m hold".into(),
        "rollback --set closed --previous".into(),
        "configure --set closed --on-drift strict".into(),
    ] {
        deployer.run(&command).exits(1).says("is not open");
    }
    deployer.run(&format!("apply -f app.yaml {}", team.place())).exits(2).says("belongs to set closed");
    deployer.run(&format!("delete cm/theirs {}", team.place())).exits(2).says("no member");
    deployer.run(&format!("delete cm -l a=b -n {set}")).exits(2).says("--set");
    deployer.run("rollback --to 1 --all").exits(2).says("--set");
    assert!(team.events()[head..].iter().all(|event| event["type"] != "change"));

    // A deletion that another set has asked for is not ours to call off.
    team.ok("pause cm/theirs -m hold");
    team.run("delete cm/theirs --timeout 1s").exits(1);
    deployer.run(&format!("apply -f app.yaml {}", team.place())).exits(1).says("which is not in set");
}

#[test]
fn a_request_cannot_name_a_path_a_context_a_credential_or_another_user() {
    let team = Team::start("team-names");
    let (admin, set) = (team.member("admin", "get,plan,apply,admin"), team.name);
    let cluster = team.json("sets")["sets"][set].clone();
    let folder = json!({"kind": "directory", "path": team.path("out")});
    let account = json!({"kind": "aws", "account": "123456789012", "region": "eu-west-1", "credentials": {"profile": "p"}});
    let apply = |more: Value| {
        let mut request =
            json!({"manifests": [manifest("a")], "default_namespace": set, "options": {"set": set}});
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        request
    };
    let context = json!({"set": set, "target": "kube:other", "context": "other", "cluster_endpoint": cluster["identity"]["endpoint"]});
    let head = team.events().len();
    for (route, body) in [
        ("apply", apply(json!({"location": folder}))),
        ("plan", apply(json!({"location": cluster}))),
        ("save-plan", apply(json!({"accounts": [account]}))),
        ("move", json!({"set": set, "location": cluster})),
        ("delete", json!({"resources": [context]})),
        ("delete", json!({"strays": [{"location": account, "cluster": "c", "name": "n", "stack": null}]})),
        ("rollback", json!({"set": set, "previous": true, "caller": {"context": "other"}})),
        ("configure", json!({"set": set, "rules": {"aws-role": "arn:aws:iam::123456789012:role/r"}})),
        ("configure", json!({"set": set, "rules": {"on-drift": "report"}, "location": cluster})),
        ("configure", json!({"set": set, "unset": ["service-account"]})),
        ("add-source", json!({"name": set, "settings": {"git": team.path("repository"), "namespace": set}})),
        (
            "add-source",
            json!({"name": set, "settings": {"git": "https://127.0.0.1:9/a", "location": folder}}),
        ),
    ] {
        let answer = admin.post(&format!("/v1/{route}"), &body);
        assert_eq!(answer.status, 403, "{route} {body}: {}", answer.body);
    }
    assert!(team.events().len() == head && !team.path("out").exists());

    team.apply(&[config_map("b", "red")], "--set other").exits(0);
    team.ok("plan -f app.yaml --set other --out plan.json");
    admin.write("plan.json", &team.read("plan.json"));
    admin.run("apply --plan plan.json").exits(1).says("may not apply");

    let headers =
        [&*admin.authorization(), "wherefore-caller: user=root&role=boss", "impersonate-user: root"];
    assert_eq!(
        team.server.connect().ask("POST /v1/apply", &headers, &apply(json!({})).to_string()).status,
        200
    );
    team.run("why cm/a").exits(0).says(&format!("by {} (signed in)", admin.user)).never_says("boss");
}

#[test]
fn a_chart_is_rendered_for_the_sets_cluster_and_its_secret_is_written_but_not_shown() {
    let team = Team::start("team-chart");
    let deployer = team.deployer();
    deployer.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    deployer.write("chart/templates/a.yaml", &config_map("a", "v{{ .Capabilities.KubeVersion.Minor }}"));
    deployer.write("chart/templates/b.yaml", &secret("login", "p{{ randAlpha 20 }}"));
    deployer.write(
        "chart/templates/test.yaml",
        &with_annotations(workload("Job", "check", "busybox"), "helm.sh/hook: test"),
    );
    let apply = format!("apply -f chart {}", team.place());
    deployer.run(&apply).exits(0).says("Secret team-chart/login").says("the details are left out");
    let password = team.cluster.get("secret/login", team.name).unwrap()["data"].clone();
    deployer.ok(&apply);
    assert_eq!(team.cluster.get("secret/login", team.name).unwrap()["data"], password);
    assert_eq!(team.cluster.get("cm/a", team.name).unwrap()["data"]["colour"], "v34");

    deployer.write("chart/templates/b.yaml", &secret("login", "another"));
    deployer.run(&format!("plan -f chart {} --out plan.json", team.place())).exits(1).says("may not get");
    deployer
        .apply(&[config_map("a", "red")], &format!("{} --prune", team.place()))
        .exits(0)
        .says("an object that you may not see")
        .never_says("login");
    eventually("it is pruned", || team.cluster.get("secret/login", team.name).is_none());
}
