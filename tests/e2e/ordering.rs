//! What waits for what, and what a failure holds up.

use crate::support::manifests::*;
use crate::support::{Cluster, Project, Sandbox, eventually};

fn after(name: &str, dependency: &str) -> String {
    annotated(config_map(name, "red"), "depends-on", dependency)
}

#[test]
fn depends_on_waits_for_health_and_why_names_the_root() {
    let sandbox = Sandbox::new("chain");
    let _daemon = sandbox.daemon();
    let documents = [after("top", "cm/middle"), after("middle", "deployment/web"), deployment("web")];
    sandbox.apply(&documents, "--timeout 1s").exits(1);
    sandbox.reaches("deploy/web", "in-sync");
    let why = sandbox.run("why cm/top").exits(0);
    why.says("ConfigMap chain/top is waiting for ConfigMap chain/middle")
        .says("└─ because ConfigMap chain/middle is waiting for Deployment chain/web to be healthy")
        .says("   └─ because Deployment chain/web is applied, but progressing");
    assert_eq!(sandbox.writes(), ["patch deployments chain/web"]);
    sandbox.roll_out("deploy/web", 1);
    sandbox.turns("cm/top", "red");
    assert_eq!(sandbox.writes()[1..], ["patch configmaps chain/middle", "patch configmaps chain/top"]);
}

#[test]
fn an_unmanaged_dependency_is_awaited_but_neither_written_nor_recorded_whole() {
    let sandbox = Sandbox::new("unmanaged");
    let _daemon = sandbox.daemon();
    sandbox.apply(&[after("a", "cm/default/unmanaged-gate")], "--timeout 1s").exits(1);
    let root = "ConfigMap default/unmanaged-gate is not managed, and does not exist";
    eventually("why names the root", || sandbox.ok("why cm/a").contains(root));
    let gate = ["create", "configmap", "unmanaged-gate", "--from-literal=note=private", "-n", "default"];
    Cluster::shared().kubectl(&gate);
    sandbox.turns("cm/a", "red");
    assert_eq!(sandbox.writes(), ["patch configmaps unmanaged/a"]);
    sandbox.run("show cm/unmanaged-gate -n default").exits(0).never_says("private");
}

#[test]
fn a_refused_resource_holds_only_its_dependents() {
    let sandbox = Sandbox::new("refused");
    let invalid = config_map("settings", "red").replace("colour", "not a key");
    let applied = sandbox.apply(&[invalid, deployment("web"), config_map("apart", "red")], "");
    applied.exits(1).says("1 created, 1 failed, 1 held").says("not a key").says("app.yaml:2");
    assert!(sandbox.exists("cm/apart") && !sandbox.exists("deploy/web"));
    sandbox.run("why deploy/web").says("because ConfigMap refused/settings: refused");
    sandbox.edit("app.yaml", "not a key", "colour");
    sandbox.run("apply -f app.yaml").exits(0).says("2 created");
}

#[test]
fn a_misspelt_field_is_refused_by_name() {
    let sandbox = Sandbox::new("misspelt");
    sandbox.apply(&[deployment("web").replace("replicas", "replicsa")], "").exits(1).says("replicsa");
    assert!(!sandbox.exists("deploy/web"));

    let group = "misspelt.example.com";
    let schema = "properties: {spec: {type: object, properties: {size: {type: integer}}}}";
    let definition = widget_definition(group).replace("x-kubernetes-preserve-unknown-fields: true", schema);
    let in_spec = widget(group, "one").replace("size", "szie");
    let in_metadata = widget(group, "two").replace("metadata:\n", "metadata:\n  lables: {a: b}\n");
    sandbox
        .apply(&[definition, in_spec, in_metadata], "")
        .exits(1)
        .says("2 failed")
        .says("szie")
        .says("lables");
}

#[test]
fn a_kind_that_is_not_served_fails_alone() {
    let sandbox = Sandbox::new("unserved");
    let documents = [widget("unserved.example.com", "gear"), config_map("a", "red")];
    sandbox.apply(&documents, "").exits(1).says("1 created, 1 failed").says("unserved.example.com");
}

#[test]
fn graph_tells_declared_edges_from_inferred_ones() {
    let project = Project::without_cluster();
    let documents = [config_map("base", "red"), after("settings", "cm/base"), deployment("web")];
    project.apply(&documents, "--target dir:out").exits(0);
    let dot = project.run("graph").says("n0 [label=\"ConfigMap default/base\"]");
    dot.says("n1 -> n0;").says("n2 -> n1 [style=dashed];");
    project.run("graph -o mermaid").says("n1 --> n0").says("n2 -.-> n1");
}
