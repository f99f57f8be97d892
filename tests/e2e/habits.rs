//! What fingers have learnt from kubectl works here.

use crate::support::manifests::*;
use crate::support::stacks::{cluster_config, stack};
use crate::support::{Aws, FakeAws, Project, Sandbox};

fn labelled(name: &str, tier: &str) -> String {
    config_map(name, "red").replace("\nmetadata:\n", &format!("\nmetadata:\n  labels: {{tier: {tier}}}\n"))
}

fn tiers() -> Project {
    let project = Project::without_cluster();
    project.apply(&[labelled("a", "web"), labelled("b", "db")], "--target dir:out --set app").exits(0);
    project
}

#[test]
fn a_kind_may_be_followed_by_its_name() {
    let project = tiers();
    for command in ["status", "show", "why", "log", "blame", "graph", "history", "diff --from 0"] {
        let [spaced, slashed] =
            [" ", "/"].map(|between| project.ok(&format!("{command} cm{between}a -o json")));
        assert_eq!(spaced, slashed, "{command}");
        assert!(!spaced.contains("default/b") || command == "history", "{command}: {spaced}");
    }
    assert_eq!(project.json("why cm a data.colour"), project.json("why cm/a data.colour"));
    project.run("status cm/a cm/b").exits(2).says("this takes one resource");
    project.run("forget cm a b").exits(0).says("2 forgotten");
}

#[test]
fn a_selector_narrows_and_never_widens() {
    let project = tiers();
    project.run("status -l tier=web").says("default/a").never_says("default/b");
    project.run("status -l tier!=web").says("default/b").never_says("default/a");
    project.run("apply -f app.yaml --target dir:out --set app --prune -l tier=web").never_says("deleted");
    project.run("delete -l tier=none").never_says("deleted");
    project.run("delete -l tier=(").exits(2);
    assert_eq!(project.files("out/default").len(), 2);
    project.run("delete -l tier=db").exits(0).says("1 deleted");
}

#[test]
fn a_kubeconfig_and_a_context_can_be_named() {
    let sandbox = Sandbox::new("named-kubeconfig");
    std::fs::rename(sandbox.path("kubeconfig"), sandbox.path("other")).unwrap();
    sandbox.apply(&[config_map("a", "red")], "--kubeconfig other --context absent").exits(2).says("absent");
    sandbox.apply(&[config_map("a", "red")], "--kubeconfig other --context test").exits(0);
    assert!(sandbox.exists("cm/a"));
}

#[test]
fn a_short_name_of_a_crd_is_understood() {
    let (sandbox, group) = (Sandbox::new("short-names"), "short.example.com");
    let definition = widget_definition(group).replace("plural: widgets", "plural: widgets, shortNames: [wg]");
    sandbox.apply(&[definition, widget(group, "w")], "").exits(0);
    sandbox.run("why wg/w").exits(0).says("Widget short-names/w");
}

#[test]
fn a_time_can_be_typed_as_it_is_printed() {
    let project = tiers();
    let status = project.ok("log cm/a");
    let printed = regex_lite::Regex::new(r"\d{4}-\d\d-\d\dT[\d:]+Z").unwrap().find(&status).unwrap().as_str();
    for time in [printed, &printed[..10], &printed[11..16]] {
        project.run(&format!("log --since {time}")).exits(0).says("default/a");
    }
}

#[test]
fn a_flag_that_would_be_ignored_is_refused() {
    let project = tiers();
    for command in
        ["verify -n x", "replay --context x", "sets -n x", "pause --all -m why -n x", "version --target kube"]
    {
        project.run(command).exits(2).says("does not take --");
    }
    project.run("status -o markdown").exits(2);
}

#[test]
fn completions_offer_resources_and_sets() {
    let project = tiers();
    assert_eq!(project.ok("__complete why con"), "configmap/a\nconfigmap/b\n");
    assert_eq!(project.ok("__complete pause --set a"), "app\n");
    assert_eq!(project.ok("__complete why cm/"), "cm/a\ncm/b\n");
    project.write("completions", &project.ok("completions bash"));
    let script = r#"source completions; COMP_WORDS=("$0" delete cm ""); COMP_CWORD=3; _wherefore "$0" "" cm; echo "${COMPREPLY[@]}""#;
    let mut bash = crate::support::command::isolated("bash", &project.path(""));
    bash.args(["-c", script])
        .arg(crate::support::command::program())
        .env("WHEREFORE_STATE", project.path("state"));
    assert_eq!(String::from_utf8(bash.output().unwrap().stdout).unwrap(), "a b\n");
}

#[test]
fn version_names_the_daemon_too() {
    let project = Project::without_cluster();
    project.run("version").exits(0).says(env!("CARGO_PKG_VERSION"));
    let _daemon = project.daemon();
    assert_eq!(project.ok("version").matches(env!("CARGO_PKG_VERSION")).count(), 2);
    assert_eq!(project.ok("version --client").matches(env!("CARGO_PKG_VERSION")).count(), 1);
}

#[test]
fn a_label_that_the_manifest_lacks_deletes_nothing() {
    let sandbox = Sandbox::new("stale-label");
    sandbox.apply(&[config_map("db", "red")], "").exits(0);
    sandbox.kubectl("label cm/db cleanup=yes");
    sandbox.ok("apply -f app.yaml");
    sandbox.kubectl("label cm/db cleanup-");
    sandbox.run("delete -l cleanup=yes").says("delete it by name");
    assert!(sandbox.exists("cm/db"));
}

#[test]
fn a_nodegroup_is_named_as_in_eksctl() {
    let project = Aws::eksctl_cluster("habit");
    project.apply(&[cluster_config("habit", &["name: web", "name: db"])], "").exits(0);
    for command in ["status nodegroup/web", "why nodegroup web", "pause ng/web -m why"] {
        project.run(command).exits(0).says("eksctl-habit-nodegroup-web").never_says("nodegroup-db");
    }
}

#[test]
fn credentials_that_only_the_shell_has_are_said_to_be_missing_in_the_daemon() {
    let (aws, project) = (FakeAws::start(), Project::without_cluster());
    let daemon = project.daemon();
    let project = aws.serving(project);
    project.apply(&[stack("shop", "red")], "").exits(1).says("the daemon").says("AWS credentials");
    daemon.stop();
    project.ok("apply -f app.yaml");
}
