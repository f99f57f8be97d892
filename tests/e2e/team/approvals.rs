//! A change to a gated set waits until somebody else has approved its plan.

use std::process::Stdio;

use serde_json::{Value, json};

use super::Team;
use crate::support::manifests::*;
use crate::support::{Cluster, Project, Run, eventually};

const WAITS: &str = "waits for approval";

/// Its ConfigMaps `a` and `b` are blue, and were red before.
fn gated(name: &'static str, rule: &str) -> Team {
    let team = Team::start(name);
    for colour in ["red", "blue"] {
        team.apply(&[config_map("a", colour), config_map("b", colour)], &team.place()).exits(0);
    }
    team.ok(&format!("configure --set {name} --approval {rule}"));
    team
}

/// Those that could change what a set declares, or how.
fn changes_in(project: &Project) -> Vec<Value> {
    let types = ["declared", "withdrawn", "forgotten", "resumed", "configured", "rules-changed"];
    project.events().into_iter().filter(|event| types.iter().any(|kind| event["type"] == *kind)).collect()
}

#[test]
fn no_changing_command_gets_past_over_https_on_the_socket_or_without_a_daemon() {
    let mut team = gated("gate-all", "always");
    let (admin, place) = (team.member("admin", "get,plan,apply,admin"), team.place());
    admin.account.allow(team.cluster, "", "admin", "sets");
    for pause in ["cm/b", "--set gate-all", "--all"] {
        admin.ok(&format!("pause {pause} -m looking"));
    }
    let before = changes_in(&team);
    let red = &before[2]["seq"];
    let try_each = |project: &Project| {
        project.write("app.yaml", &config_map("a", "green"));
        project.write("b.yaml", &config_map("b", "blue"));
        project.write("new.yaml", &config_map("new", "green"));
        project.run(&format!("plan -f app.yaml {place} --out plan.json")).says("every change needs it");
        let commands = [
            &format!("apply -f app.yaml {place}"),
            &format!("apply -f new.yaml {place} --only-new"),
            &format!("apply -f b.yaml {place} --prune --max-prune 9"),
            "apply --plan plan.json",
            "delete cm/a",
            "delete --set gate-all",
            "forget cm/a",
            "forget --set gate-all",
            &format!("rollback --set gate-all --to {red}"),
            "resume cm/b",
            "resume --set gate-all",
            "resume --all",
        ];
        for command in commands {
            project.run(command).exits(1).says(WAITS);
        }
    };
    try_each(&admin);
    for rule in ["--approval never", "--unset approval", "--pause-by-annotation true"] {
        admin.run(&format!("configure --set gate-all {rule}")).exits(1).says(WAITS);
    }
    try_each(&team);
    team.daemon.take().unwrap().stop();
    try_each(&team);
    team.run(&format!("apply -f app.yaml {place} --wait")).exits(1).says(WAITS);
    team.run("apply -f app.yaml --set another").exits(2).says("belongs to set gate-all");
    let other = Cluster::start();
    team.write("other", &other.kubeconfig(&other.admin(), "other", None).to_string());
    team.run("move --set gate-all --kubeconfig other --context other").exits(1).says(WAITS);

    assert_eq!(changes_in(&team), before);
    assert_eq!(
        (team.colour_of("a").unwrap(), team.colour_of("new"), team.proposals().len()),
        ("blue".into(), None, 1)
    );
    team.ok("configure --set gate-all --approval never");
    team.ok("resume --all");
}

#[test]
fn each_kind_of_change_is_carried_out_when_it_is_approved() {
    let team = gated("gate-kinds", "always");
    let (admin, approver) = (team.member("admin", "get,plan,apply,admin"), team.approver());
    let approved = |command: &str| {
        admin.run(command).exits(1).says(WAITS);
        approver.run(&team.approval()).exits(0).says("approved by system:serviceaccount:gate-kinds:releaser");
    };
    admin.write("app.yaml", &[config_map("a", "green"), config_map("b", "blue")].concat());
    approved(&format!("apply -f app.yaml {} -m Repaint", team.place()));
    for question in
        ["why cm/a", "history", "log cm/a", "history --actor system:serviceaccount:gate-kinds:releaser"]
    {
        admin
            .run(question)
            .says("Repaint")
            .says("gate-kinds:admin")
            .says("approved by system:serviceaccount:gate-kinds:releaser");
    }
    approved("rollback --set gate-kinds --previous");
    assert_eq!(team.colour_of("a").unwrap(), "blue");
    admin.ok("pause cm/a -m looking");
    approved("resume cm/a");
    approved("forget cm/a");
    approved("delete cm/b");
    assert_eq!((team.colour_of("a").unwrap(), team.colour_of("b")), ("blue".into(), None));
    approved("configure --set gate-kinds --approval never");
    admin.ok(&format!("apply -f app.yaml {}", team.place()));
    team.ok("verify");
    team.run("replay").exits(0).says("with no difference");
}

#[test]
fn repairs_go_on_from_the_old_state_and_the_annotation_pauses_nothing() {
    let team = gated("gate-repairs", "always");
    team.apply(&[config_map("a", "green")], &team.place()).exits(1);
    let edit =
        r#"{"metadata": {"annotations": {"wherefore.dev/paused": "mine"}}, "data": {"colour": "pink"}}"#;
    team.cluster.kubectl(&["patch", "cm/a", "-n", team.name, "-p", edit]);
    eventually("it is repaired", || team.colour_of("a").unwrap() == "blue");
    team.apply(&[config_map("a", "blue")], &team.place()).exits(0);
}

#[test]
fn only_another_signed_in_user_who_may_see_it_all_approves() {
    let team = gated("gate-who", "always");
    let (author, approver) = (team.member("author", "get,apply,approve"), team.approver());
    let claim = format!("{} --actor {}", team.place(), approver.user);
    author.apply(&[config_map("a", "green"), secret("login", "hunter2-zebra")], &claim).exits(1);
    let (approval, id) = (team.approval(), team.proposals()[0]);
    author.account.allow(team.cluster, team.name, "get", "secrets");
    eventually("the right counts", || !author.ok(&format!("proposals {id}")).contains("may not see"));
    author
        .run(&format!("proposals {id}"))
        .says("It is your own")
        .says("+ kind: Secret")
        .never_says("not proven");
    author.run(&approval).exits(1).says("is your own");
    team.run(&format!("{approval} --actor somebody")).exits(2);
    team.run(&approval).exits(1).says("only a signed-in user approves");
    let (deployer, outsider) = (team.deployer(), team.member("outsider", ""));
    for command in [&approval, &format!("reject {id}")] {
        deployer.run(command).exits(1).says("may not approve");
        outsider.run(command).exits(2).says("there is no proposal").never_says(team.name);
    }
    assert_eq!(outsider.json("proposals"), json!({"proposals": []}));
    approver
        .run(&format!("proposals {id}"))
        .says("blue → green")
        .says("objects that you may not get")
        .never_says("login");
    approver.run(&approval).exits(1).says("objects that you may not get");
    assert_eq!(team.colour_of("a").unwrap(), "blue");

    approver.account.allow(team.cluster, team.name, "get", "secrets");
    eventually("it is approved", || approver.run(&approval).code == Some(0));
    let login = team.cluster.get("secret/login", team.name).unwrap().to_string();
    assert!(login.contains("aHVudGVyMi16ZWJyYQ=="), "{login}");
    team.run("export").never_says("hunter2").never_says("aHVudGVyMi16ZWJyYQ");
    approver.run(&approval).exits(1).says("was approved by");

    // An unchanged Secret is no obstacle.
    team.apply(&[config_map("a", "pink"), secret("login", "hunter2-zebra")], &team.place()).exits(1);
    let other = team.member("other", "get,approve");
    other.run(&format!("proposals {}", team.proposals()[0])).says("not proven");
    assert_eq!(other.json("proposals")["proposals"][0]["author_proven"], false);
    other.ok(&team.approval());
}

#[test]
fn an_approval_is_for_one_plan_and_a_stale_one_is_planned_again() {
    let mut team = gated("gate-stale", "always");
    let (deployer, approver, place) = (team.deployer(), team.approver(), team.place());
    let propose =
        |colour| deployer.apply(&[config_map("a", "green"), config_map("new", colour)], &place).exits(1);
    propose("red");
    let (first, ids) = (team.approval(), team.proposals());
    propose("red");
    assert_eq!(team.proposals(), ids);
    propose("pink");
    let second = team.approval();
    approver.run(&first).exits(1).says("superseded");
    let (id, old_digest) = (team.proposals()[0], first.rsplit(' ').next().unwrap());
    approver.run(&format!("approve {id} --digest {old_digest}")).exits(1).says("not the digest");

    team.daemon.take().unwrap().stop();
    team.ok(&format!("compact --before {}", team.events().len()));
    let _daemon = team.daemon_with(&team.server.flags());
    team.cluster.kubectl(&["create", "configmap", "new", "-n", team.name, "--from-literal=colour=theirs"]);
    approver.run(&second).exits(1).says("was stale").says("theirs");
    approver.run(&second).exits(1).says("not the digest");
    assert_eq!((team.colour_of("a").unwrap(), team.proposals()), ("blue".into(), vec![id]));
    approver.ok(&team.approval());
    assert_eq!(["a", "new"].map(|name| team.colour_of(name).unwrap()), ["green", "pink"]);
}

#[test]
fn with_wait_the_proposer_hears_how_it_ends() {
    let team = gated("gate-wait", "always");
    let (deployer, approver) = (team.deployer(), team.approver());
    let apply = format!("apply -f app.yaml {} --wait", team.place());
    let ended_by = |colour, end: &dyn Fn()| {
        deployer.write("app.yaml", &config_map("a", colour));
        let waiting = deployer.command(&apply).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("it is proposed", || !team.proposals().is_empty());
        end();
        Run::from(waiting.wait_with_output().unwrap())
    };
    ended_by("green", &|| drop(approver.ok(&team.approval())))
        .exits(0)
        .says("blue → green")
        .says("1 updated");
    let reject = || drop(approver.ok(&format!("reject {} -m Ugly", team.proposals()[0])));
    ended_by("pink", &reject).exits(1).says("was rejected by").says("Ugly");
    deployer.run(&format!("{apply} --timeout 2s")).exits(1).says(WAITS);
    assert_eq!(team.colour_of("a").unwrap(), "green");
}

#[test]
fn under_destructive_only_what_is_known_to_be_harmless_goes_ahead() {
    let team = gated("gate-destructive", "destructive");
    team.account.allow(team.cluster, team.name, "create,patch,delete", "deployments");
    let (place, admin) = (team.place(), team.member("admin", "get,apply,admin"));
    let frozen = |colour| annotated(immutable(config_map("frozen", colour)), "on-change", "recreate");
    team.apply(&[config_map("a", "green"), deployment("web"), frozen("red")], &place).exits(0);
    team.apply(&[deployment("web").replace("nginx:1", "nginx:2")], &place).exits(1).says("it restarts pods");
    team.apply(&[frozen("blue")], &place).exits(1).says("it replaces something");
    team.apply(&[deployment("web").replace("replicas: 2", "replicas: 0")], &place).exits(1).says("to zero");
    let uid = team.cluster.get("cm/b", team.name).unwrap()["metadata"]["uid"].take();
    let owner =
        format!("metadata:\n  ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: b, uid: {uid}}}]\n");
    team.apply(&[config_map("a", "green").replace("metadata:\n", &owner)], &place).exits(1).says("an owner");
    team.run("delete cm/a").exits(1).says("it deletes something");
    team.run("forget cm/a").exits(1).says(WAITS);
    admin.run("configure --set gate-destructive --approval never").exits(1).says(WAITS);

    team.ok("pause deploy/web -m looking");
    team.apply(&[deployment("web").replace("nginx:1", "nginx:3")], &place).exits(1).says(WAITS);
    team.ok("resume deploy/web");
    team.ok(&format!("rollback --set gate-destructive --to {}", changes_in(&team)[2]["seq"]));
    team.run("configure --set gate-destructive").says("destructive");
    assert_eq!(team.colour_of("a").unwrap(), "red");
}

#[test]
fn what_is_not_written_now_is_shown_all_the_same() {
    let team = gated("gate-unwritten", "always");
    let (place, approver) = (team.place(), team.approver());
    let shown = |documents: &[String], flags: &str| {
        team.apply(documents, &format!("{place} {flags}")).exits(1).says(WAITS);
        approver.run(&format!("proposals {}", team.proposals()[0]))
    };
    shown(&[config_map("refused", "zebra").replace("colour", "bad key")], "")
        .says("would fail")
        .says("+   bad key: zebra");
    shown(&[annotated(config_map("a", "zebra"), "on-change", "never")], "--adopt")
        .says("not written now")
        .says("→ zebra")
        .says("proposed with --adopt");
    team.ok("pause --set gate-unwritten -m looking");
    shown(&[config_map("new", "zebra"), secret("login", "long-password")], "").never_says("long-password");
    shown(&[config_map("new", "zebra")], "").says("held back").says("+   colour: zebra");

    let waiting = team.proposals()[0];
    team.apply(&[config_map("new", "pink")], &place).says(&format!("This supersedes proposal {waiting}"));
    team.apply(&[config_map("a", "blue")], &place)
        .says(&format!("proposal {} still waits", team.proposals()[0]));
}
