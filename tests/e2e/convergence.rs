//! `apply` brings a cluster in line, and then leaves it alone.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Cluster, Project, Sandbox, eventually, linger};

/// Each document comes before what it needs. A second apply must write nothing.
fn converge_from_the_worst_order(project: &Project, name: &str) {
    let (cluster, group) = (Cluster::shared(), format!("{name}.example.com"));
    let documents = [
        deployment("web"),
        widget(&group, "gear"),
        secret("login", "hunter2"),
        config_map("settings", "red"),
        widget_definition(&group),
        namespace(name),
    ];
    project.apply(&documents, "").exits(0).says("6 created");
    for resource in ["deploy/web", &format!("widgets.{group}/gear"), "secret/login", "cm/settings"] {
        assert!(cluster.get(resource, name).is_some(), "{resource} is missing");
    }
    let writes = cluster.writes(&project.user);
    let position = |kind| writes.iter().position(|write| write.split(' ').nth(1) == Some(kind)).unwrap();
    for (first, then) in [
        ("namespaces", "configmaps"),
        ("namespaces", "secrets"),
        ("customresourcedefinitions", "widgets"),
        ("configmaps", "deployments"),
        ("secrets", "deployments"),
    ] {
        assert!(position(first) < position(then), "{writes:#?}");
    }
    assert_eq!(writes.len(), 6, "{writes:#?}");

    project.run("apply -f app.yaml").exits(0).says("6 in sync");
    assert_eq!(cluster.writes(&project.user), writes);
}

#[test]
fn the_worst_order_converges_without_a_daemon_and_a_daemon_then_finds_nothing_to_do() {
    let cluster = Cluster::shared();
    let project = Project::as_user(cluster, &cluster.admin(), "worst-alone");
    converge_from_the_worst_order(&project, "worst-alone");
    let events = project.events();
    let _daemon = project.daemon();
    project.run("plan -f app.yaml --check").exits(0);
    linger();
    assert_eq!(project.events()[events.len()..], events[..0]);
    assert_eq!(cluster.writes(&project.user).len(), 6);
}

#[test]
fn the_worst_order_converges_and_an_idle_daemon_writes_and_logs_nothing() {
    let cluster = Cluster::shared();
    let project = Project::as_user(cluster, &cluster.admin(), "worst-daemon");
    let _daemon = project.daemon();
    converge_from_the_worst_order(&project, "worst-daemon");
    let traces = || (project.events(), project.read("daemon.log"), cluster.writes(&project.user));
    let before = traces();
    cluster.kubectl(&["create", "configmap", "unrelated", "-n", "worst-daemon"]);
    linger();
    assert_eq!(traces(), before);
}

#[test]
fn an_edit_writes_only_what_changed_and_removes_dropped_fields() {
    let sandbox = Sandbox::new("edit");
    let sized = config_map("a", "red") + "  size: big\n";
    sandbox.apply(&[sized, config_map("b", "red")], "").exits(0);
    let edited = sandbox.apply(&[config_map("a", "blue"), config_map("b", "red")], "");
    edited.exits(0).says("data.colour: red → blue").says("1 updated, 1 in sync");
    assert_eq!(sandbox.live("cm/a")["data"], json!({"colour": "blue"}));
    assert_eq!(sandbox.writes()[2..], ["patch configmaps edit/a"]);
}

#[test]
fn a_time_out_leaves_the_change_recorded() {
    let sandbox = Sandbox::new("time-out");
    let gated = annotated(config_map("a", "red"), "depends-on", "cm/gate");
    sandbox.apply(&[gated], "--timeout 1s").exits(1).says("The change stays recorded");
    sandbox.kubectl("create configmap gate");
    let _daemon = sandbox.daemon();
    sandbox.turns("cm/a", "red");
}

#[test]
fn wait_returns_only_when_the_controller_has_seen_this_generation() {
    let sandbox = Sandbox::new("wait");
    let _daemon = sandbox.daemon();
    sandbox.apply(&[deployment("web")], "").exits(0);
    sandbox.roll_out("deploy/web", 1);
    sandbox.run("apply -f app.yaml --wait").exits(0);

    sandbox.edit("app.yaml", "nginx:1", "nginx:2");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| sandbox.run("apply -f app.yaml --wait"));
        eventually("it is progressing", || sandbox.status("deploy/web")["health"]["state"] == "progressing");
        sandbox.run("apply -f app.yaml --wait --timeout 1s").exits(1).says("applied, but progressing");
        assert!(!waiting.is_finished());
        sandbox.roll_out("deploy/web", 2);
        waiting.join().unwrap().exits(0).says("1 updated");
    });
}

#[test]
fn filters_choose_by_name_and_leave_the_rest_as_declared() {
    let sandbox = Sandbox::new("filters");
    let all = |colour| ["web", "web-eu", "db"].map(|name| config_map(name, colour));
    let colours = || ["cm/web", "cm/web-eu", "cm/db"].map(|name| sandbox.colour(name));
    sandbox.apply(&all("red"), "").exits(0);
    sandbox.apply(&all("blue"), "--include web").exits(0).says("filtered");
    assert_eq!(colours(), ["blue", "red", "red"]);
    sandbox.apply(&all("green"), "--include web*,db --exclude web").exits(0);
    assert_eq!(colours(), ["blue", "green", "green"]);
    assert_eq!(sandbox.json("show cm/web --desired")["data"]["colour"], "blue");
}
