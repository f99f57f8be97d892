//! A copy that is kept for someone names them, and the searches for those share their requests.

use serde_json::{Value, json};

use crate::app::{App, FILE};
use crate::cluster_api::WORKERS;
use crate::cluster_api_crds::{cluster_with_stub_crds, wait_until_established};
use crate::support::manifests::*;
use crate::support::{Cluster, Sandbox, eventually};

fn machine_set(name: &str, template: &str) -> Value {
    let machine = json!({
        "infrastructureRef": {"kind": "DockerMachineTemplate", "name": template},
        "bootstrap": {"configRef": {"kind": "KubeadmConfigTemplate", "name": template}},
    });
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineSet",
        "metadata": {"name": name}, "spec": {"template": {"spec": machine}},
    })
}

fn keeping_none(manifests: &str) -> String {
    manifests.replace(
        "Template\nmetadata:\n",
        "Template\nmetadata:\n  annotations: {wherefore.dev/keep-copies: '0'}\n",
    )
}

/// How many requests with this start the work makes.
fn requests<const N: usize>(app: &App, starts: [&str; N], work: impl FnOnce()) -> [usize; N] {
    let before = app.cluster.requests(&app.project.user).len();
    work();
    let made = app.cluster.requests(&app.project.user).split_off(before);
    starts.map(|start| made.iter().filter(|request| request.starts_with(start)).count())
}

#[test]
fn a_pruned_template_that_is_kept_names_its_user_and_fails_nothing() {
    let reading = WORKERS.replace(
        "      joinConfiguration:",
        "      files: [{contentFrom: {secret: {name: batch-1}}}]\n      joinConfiguration:",
    );
    let manifests = reading + &secret("batch-1", "token");
    let app = App::new(cluster_with_stub_crds(), "kept-pruned", &(manifests.clone() + &deployment("tool")));
    app.apply_with("--set s").exits(0);
    app.create_externally(&machine_set("earlier", "batch-1").to_string());
    app.project.write(FILE, &manifests.replace("batch-1", "batch-b41ae"));

    let user = "batch-1 is kept for MachineSet kept-pruned/earlier";
    app.project
        .run(&format!("plan -f {FILE} --set s --prune"))
        .exits(0)
        .says(user)
        .never_says("for MachineDeployment");
    for _ in 0..2 {
        app.apply_with("--set s --prune").exits(0).says(user);
    }
    for question in ["status", "why"] {
        app.project.run(&format!("{question} dockermachinetemplate/batch-1")).says(user);
    }
    assert_eq!(
        app.names("dockermachinetemplates,secrets,deployments"),
        "batch-1 batch-b41ae batch-1 batch-b41ae"
    );

    app.cluster.kubectl(&["delete", "machineset/earlier", "-n", &app.namespace]);
    app.apply_with("--set s --prune").exits(0).says("3 deleted");
}

#[test]
fn a_prune_waits_for_a_user_that_is_on_its_way_out() {
    let app = App::new(
        cluster_with_stub_crds(),
        "kept-leaving",
        &(WORKERS.to_owned() + &config_map("stays", "red")),
    );
    app.apply_with("--set s").exits(0);
    let mut set = machine_set("owned", "batch-1");
    let uid = app.get("machinedeployment/batch")["metadata"]["uid"].take();
    set["metadata"]["ownerReferences"] = json!([{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment", "name": "batch", "uid": uid}]);
    app.create_externally(&set.to_string());
    app.project.write(FILE, &config_map("stays", "red"));

    let _daemon = app.project.daemon();
    std::thread::scope(|scope| {
        let prune = scope.spawn(|| app.apply_with("--set s --prune --allow-cascade"));
        app.project
            .comes_to_say("status", "waiting until nothing in the cluster refers to it; batch-1 is kept for");
        app.cluster.kubectl(&["delete", "machineset/owned", "-n", &app.namespace]);
        prune.join().unwrap().exits(0).says("3 deleted");
    });
}

#[test]
fn an_old_copy_names_the_replica_set_that_keeps_it_until_that_goes() {
    let sandbox = Sandbox::new("kept-copy");
    let app = |colour| {
        [annotated(immutable(config_map("settings", colour)), "keep-copies", "0"), deployment("web")]
    };
    sandbox.apply(&app("red"), "").exits(0);
    sandbox.kubectl_stdin("create -f -", &deployment("old").replace("Deployment", "ReplicaSet"));
    let _daemon = sandbox.daemon();
    let note = "the old copy settings is kept for ReplicaSet kept-copy/old";
    sandbox.apply(&app("blue"), "").exits(0).says(note).never_says("for Deployment");
    sandbox.run("status cm/settings").says(note);

    sandbox.kubectl("delete replicaset/old");
    sandbox.run("apply -f app.yaml").exits(0).says("1 superseded copy deleted").never_says("is kept for");
}

#[test]
fn one_listing_serves_every_template_of_a_namespace() {
    let names = Vec::from_iter((0..12).map(|group| format!("pool{group}x")));
    let groups =
        String::from_iter(names.iter().map(|name| format!("---\n{}", WORKERS.replace("batch", name))));
    let app = App::applied(cluster_with_stub_crds(), "kept-many", &keeping_none(&groups));
    let sets = Vec::from_iter(names.iter().map(|name| machine_set(name, &format!("{name}-1"))));
    app.create_externally(&json!({"apiVersion": "v1", "kind": "List", "items": sets}).to_string());
    app.edit("\"60\"", "\"90\"");
    app.change("node:v1.33.1", "node:v1.33.2");

    let counted = ["list machinesets", "get /readyz"];
    let [listings, discoveries] = requests(&app, counted, || drop(app.apply().exits(0)));
    assert_eq!(listings, 1);
    assert!(discoveries < names.len(), "{discoveries} discoveries");

    let _daemon = app.project.daemon();
    std::thread::scope(|scope| {
        let delete =
            scope.spawn(|| app.project.run(&format!("delete -f {FILE} --allow-cascade --timeout 90s")));
        let are_all_waiting = || app.project.ok("status").matches("waiting until nothing").count() == 24;
        eventually("every template waits for its machine set", are_all_waiting);
        // The listings of one round are one of each kind, where they could be one for each template.
        let events = || app.cluster.requests(&app.project.user);
        let before = events().len();
        let listings = || {
            Vec::from_iter(events().split_off(before).into_iter().filter(|it| it.starts_with("list machine")))
        };
        eventually("two more rounds are made", || listings().len() >= 4);
        assert!(listings().len() < names.len(), "{:?}", listings());
        app.cluster.kubectl(&["delete", "machinesets", "--all", "-n", &app.namespace]);
        delete.join().unwrap().exits(0);
    });
    assert_eq!(app.names("dockermachinetemplates,kubeadmconfigtemplates"), "");
}

#[test]
fn one_listing_serves_every_config_map_and_secret_of_a_namespace() {
    let app = |number, value| {
        let data = [config_map("settings", value), secret("login", value)];
        let data = data.map(|one| annotated(immutable(one), "keep-copies", "0")).concat();
        let users = [deployment("web"), deployment("old").replace("Deployment", "ReplicaSet")];
        [data + &users[0], users[1].clone()].map(|manifests| {
            let names = ["settings", "login", "web", "old"].into_iter();
            names.fold(manifests, |text, name| {
                text.replace(&format!("name: {name}"), &format!("name: {name}{number}"))
            })
        })
    };
    let all = |value, part: usize| String::from_iter((0..6).map(|number| app(number, value)[part].clone()));
    let apps = App::applied(Cluster::shared(), "kept-data", &all("red", 0));
    apps.create_externally(&all("red", 1));
    apps.change(": red", ": blue");
    assert_eq!(requests(&apps, ["list replicasets", "list pods"], || drop(apps.apply().exits(0))), [1, 1]);
}

#[test]
fn a_kind_that_is_installed_or_removed_between_two_searches_is_noticed() {
    let cluster = Cluster::start();
    let app = App::new(&cluster, "default", "");
    let gateways = widget_definition("gateway.networking.k8s.io")
        .replace("Widget", "Gateway")
        .replace("widget", "gateway");
    let gateways = with_annotations(gateways, "api-approved.kubernetes.io: 'unapproved, a test'");
    let apply = |password| {
        let login = annotated(immutable(secret("login", password)), "keep-copies", "0");
        app.project.apply(&[login, deployment("web")], "").exits(0)
    };
    let _daemon = app.project.daemon();
    apply("one");
    apply("two");
    app.create_externally(&gateways);
    wait_until_established(&cluster);
    let listener = json!({"tls": {"certificateRefs": [{"name": "login-1"}]}});
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway",
        "metadata": {"name": "edge"}, "spec": {"listeners": [listener]},
    });
    eventually("gateways are served", || cluster.try_kubectl(&["get", "gateways"]).is_ok());
    app.create_externally(&gateway.to_string());
    apply("three").says("login-1 is kept for Gateway default/edge");

    cluster.kubectl(&["delete", "crd", "--all"]);
    eventually("the copy is deleted", || {
        apply("three");
        app.names("secrets") == "login-2"
    });
}
