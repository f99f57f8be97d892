//! `daemon --observe`, with read-only rights, on objects that others manage.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Cluster, Project, eventually};

/// A project whose user may only read, and only in this namespace.
fn reader(cluster: &Cluster, namespace: &str) -> Project {
    let user = cluster.unprivileged();
    let binding = format!("create rolebinding reader --role=reader --user={}", user.name);
    let role = "create role reader --verb=get,list,watch --resource=configmaps,secrets,deployments.apps,replicasets.apps";
    for command in [&format!("create namespace {namespace}"), role, &binding] {
        kubectl(cluster, namespace, command);
    }
    Project::as_user(cluster, &user, namespace)
}

fn kubectl(cluster: &Cluster, namespace: &str, command: &str) {
    cluster.kubectl(&command.split(' ').chain(["-n", namespace]).collect::<Vec<_>>());
}

fn helm(cluster: &Cluster, project: &Project, arguments: &str) {
    project.write("helm-kubeconfig", &cluster.kubeconfig(&cluster.admin(), "helm", None).to_string());
    project.tool("helm", "helm-kubeconfig", arguments);
}

#[test]
fn helm_and_kubectl_each_get_their_fields_and_nothing_is_written() {
    let cluster = Cluster::shared();
    let project = reader(cluster, "observed");
    let _daemon = project.daemon_with("--observe cm,secrets -n observed");
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: COLOUR, size: small}}";
    project.write("chart/templates/settings.yaml", &template.replace("COLOUR", "{{ .Values.colour }}"));
    project.write("chart/templates/login.yaml", &secret("login", "hunter2"));
    helm(cluster, &project, "install shop ./chart -n observed --set colour=red");
    helm(cluster, &project, "upgrade shop ./chart -n observed --set colour=blue");
    kubectl(cluster, "observed", &format!("patch cm/settings -p {}", json!({"data": {"size": "large"}})));

    project.comes_to_say("why cm/settings", "small → large");
    project.run("why cm/settings").exits(0).says("kubectl-patch").says("Helm release shop");
    project.run("why cm/settings data.colour").exits(0).says("red → blue (by helm)");
    let blame = project.ok("blame cm/settings");
    let credit = |field: &str| blame.lines().find(|line| line.contains(field)).unwrap().to_owned();
    assert!(
        credit("colour: blue").contains("helm") && credit("size: large").contains("kubectl-patch"),
        "{blame}"
    );
    project.run("export").exits(0).says("login").never_says("hunter2").never_says("aHVudGVyMg");
    assert_eq!(cluster.writes(&project.user), [""; 0]);
}

#[test]
fn what_happened_while_nothing_watched_is_marked_as_a_gap() {
    let cluster = Cluster::shared();
    let project = reader(cluster, "observed-gaps");
    let run = |command| kubectl(cluster, "observed-gaps", command);
    run("create configmap old");
    project.run("daemon --observe cm,gizmos").exits(2).says("has no kind `gizmos`");
    let daemon = project.daemon_with("--observe cm -n observed-gaps");
    project.comes_to_say("show cm/old", "name: old");
    daemon.stop();
    run("delete configmap old");
    run("create configmap new");

    let daemon = project.daemon_with("--observe cm -n observed-gaps");
    project.comes_to_say("why cm/old", "was deleted");
    for name in ["old", "new"] {
        project.run(&format!("why cm/{name}")).exits(0).says("while nothing was watching");
    }
    daemon.stop();
    let events = project.events().len();
    let _daemon = project.daemon_with("--observe cm -n observed-gaps");
    crate::support::linger();
    assert_eq!(project.events().len(), events);
}

#[test]
fn a_replica_set_leads_to_its_deployments_change_unless_someone_else_changed_it() {
    let cluster = Cluster::start();
    cluster.start_controllers("deployment-controller");
    let project = reader(&cluster, "owners");
    let _daemon = project.daemon_with("--observe deploy,rs -n owners");
    let run = |command: &str| kubectl(&cluster, "owners", command);
    let replica_set = |image: &str| {
        let sets = cluster.get("replicasets", "owners")?;
        let found = sets["items"]
            .as_array()?
            .iter()
            .find(|set| set["spec"]["template"]["spec"]["containers"][0]["image"] == image);
        Some(format!("rs/{}", found?["metadata"]["name"].as_str()?))
    };
    run("create deployment web --image=app:1");
    eventually("the first ReplicaSet exists", || replica_set("app:1").is_some());
    run("set image deployment/web app=app:2");
    eventually("the second ReplicaSet exists", || replica_set("app:2").is_some());
    let new = replica_set("app:2").unwrap();
    project.comes_to_say(&format!("why {new}"), "app:1 → app:2 (by kubectl-set)");

    run(&format!("patch {new} -p {}", json!({"metadata": {"labels": {"looked-at": "yes"}}})));
    project.comes_to_say(&format!("why {new}"), "looked-at");
    project.run(&format!("why {new}")).exits(0).never_says("app:1 → app:2");
}
