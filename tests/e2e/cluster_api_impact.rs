//! What `plan`, `apply`, `why` and `log` say of the machines that a change replaces.

use serde_json::json;

use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::{ClusterApi, Project, Sandbox};

/// Plans and applies the documents, and asks afterwards.
#[track_caller]
fn all_say(project: &Project, documents: &[String], resource: &str, impact: &str) {
    project.write("app.yaml", &documents.concat());
    project.run("plan -f app.yaml").exits(0).says(impact);
    project.run("apply -f app.yaml").exits(0).says(impact);
    project.run(&format!("why {resource}")).exits(0).says(impact);
    let events = project.events();
    assert!(events.iter().any(|event| event["impact"] == impact), "no event says `{impact}`");
}

#[test]
fn a_rollout_is_counted_from_what_runs() {
    for api in ApiVersion::ALL {
        let sandbox = Sandbox::on(api.shared_server(), "counted-rollout");
        let edge = ClusterManifests::new(api, "edge").replicas(3, 12);
        sandbox.apply(&[edge.yaml()], "").exits(0);
        sandbox
            .patch("machinedeployment/edge-md-0 --subresource=status", json!({"status": {"replicas": 11}}));
        all_say(
            &sandbox,
            &[edge.image("node:2").yaml()],
            "md/edge-md-0",
            "this replaces 11 machines, 1 at a time",
        );
        sandbox.run("why kcp/edge").says("this replaces 3 machines, 1 at a time");
        let smaller = edge.image("node:2").replicas(3, 3);
        all_say(&sandbox, &[smaller.yaml()], "md/edge-md-0", "this deletes 9 of its 12 machines");
    }
}

#[test]
fn a_class_names_the_clusters_of_others_in_any_namespace() {
    for api in ApiVersion::ALL {
        let [sandbox, elsewhere] =
            ["shared-class", "class-tenant"].map(|name| Sandbox::on(api.shared_server(), name));
        let ours = ClusterManifests::new(api, "ours").with_topology("standard");
        sandbox.apply(&[ours.class_yaml(), ours.yaml()], "").exits(0);
        let mut theirs =
            ClusterManifests::new(api, "theirs").with_topology("standard").replicas(1, 9).objects();
        let topology = &mut theirs[0]["spec"]["topology"];
        match api {
            ApiVersion::V1Beta1 => topology["classNamespace"] = "shared-class".into(),
            ApiVersion::V1Beta2 => topology["classRef"]["namespace"] = "shared-class".into(),
        }
        elsewhere.kubectl_stdin("create -f -", &ClusterManifests::to_yaml(&theirs));
        // Its class only has the same name.
        elsewhere.kubectl_stdin(
            "create -f -",
            &ClusterManifests::new(api, "apart").with_topology("standard").yaml(),
        );

        let impact = "this replaces 15 machines in 2 Clusters: class-tenant/theirs, shared-class/ours";
        all_say(&sandbox, &[ours.image("node:2").class_yaml(), ours.yaml()], "clusterclass/standard", impact);
        elsewhere.kubectl("delete cluster/theirs");
        sandbox.run("why clusterclass/standard").says(impact);
        sandbox.write("app.yaml", &ours.image("node:3").class_yaml());
        sandbox.run("plan -f app.yaml").says("this replaces 5 machines in Cluster shared-class/ours\n");
    }
}

#[test]
fn in_a_folder_a_class_names_the_clusters_that_are_declared() {
    let project = Project::without_cluster();
    let edge = ClusterManifests::new(ApiVersion::V1Beta2, "edge").with_topology("standard");
    project.apply(&[edge.class_yaml(), edge.yaml()], "--target dir:out -n fleet --reveal-secrets").exits(0);
    project
        .apply(
            &[edge.image("node:2").class_yaml(), edge.yaml()],
            "--target dir:out -n fleet --reveal-secrets",
        )
        .exits(0)
        .says("this replaces 5 machines in Cluster fleet/edge; other Clusters may use the class too");
}

#[test]
fn an_outside_edit_of_a_class_is_not_undone_by_a_rollout() {
    let api = ApiVersion::V1Beta2;
    let sandbox = Sandbox::on(api.shared_server(), "class-repair");
    let class = [ClusterManifests::new(api, "edge").with_topology("standard").class_yaml()];
    sandbox.apply(&class, "").exits(0);
    let theirs = json!({"machineInfrastructure": {"templateRef": {"name": "theirs"}}});
    sandbox.patch("clusterclass/standard", json!({"spec": {"controlPlane": theirs}}));
    sandbox.apply(&class, "").exits(1).says("a repair would replace the machines of its Clusters");
    sandbox.apply(&class, "--replace clusterclass/standard").exits(0).says("no Cluster uses what changed");
}

#[test]
fn a_template_that_is_edited_in_place_reaches_machines_only_through_a_class() {
    let api = ApiVersion::V1Beta2;
    let sandbox = Sandbox::on(api.shared_server(), "in-place");
    let in_place = |cluster: &ClusterManifests, of_class: bool| {
        let mut objects = if of_class { cluster.class_objects() } else { cluster.objects() };
        for template in objects.iter_mut().filter(|object| object["kind"] == "DockerMachineTemplate") {
            template["metadata"]["annotations"] = json!({"wherefore.dev/on-change": "update"});
        }
        ClusterManifests::to_yaml(&objects)
    };
    let plain = ClusterManifests::new(api, "plain");
    let classy = ClusterManifests::new(api, "classy").with_topology("standard");
    sandbox.apply(&[in_place(&plain, false), in_place(&classy, true), classy.yaml()], "").exits(0);
    let run = sandbox.apply(&[in_place(&plain.image("node:2"), false)], "").exits(0);
    run.says("this reaches no running machine").never_says("replace");
    let run = sandbox.apply(&[in_place(&classy.image("node:2"), true)], "").exits(0);
    run.says("this may replace 5 machines in Cluster in-place/classy");
}

#[test]
fn an_edit_of_a_pools_bootstrap_config_is_made_to_reach_its_machines() {
    for api in ApiVersion::ALL {
        let sandbox = Sandbox::on(api.shared_server(), "pool-config");
        let _controllers = ClusterApi::start(api.shared_server(), api, "pool-config");
        let with_command = |command: &str| {
            let mut objects = ClusterManifests::new(api, "edge").with_pool(4).objects();
            let config = objects.iter_mut().find(|object| object["kind"] == "KubeadmConfig").unwrap();
            config["spec"]["preKubeadmCommands"] = json!([command]);
            [ClusterManifests::to_yaml(&objects)]
        };
        let config = || {
            sandbox.live("machinepool/edge-mp-0")["spec"]["template"]["spec"]["bootstrap"]["configRef"]["name"].take()
        };
        sandbox.apply(&with_command("one"), "--wait").exits(0);
        sandbox
            .apply(&with_command("two"), "--wait")
            .exits(0)
            .says("1 renamed")
            .says("this replaces 4 machines");
        assert_eq!(config(), "edge-mp-1");

        sandbox.patch("kubeadmconfig/edge-mp-1", json!({"spec": {"preKubeadmCommands": ["theirs"]}}));
        sandbox.apply(&with_command("two"), "").exits(0).says("this reaches no running machine");
        assert_eq!(config(), "edge-mp-1");
        assert_eq!(sandbox.live("kubeadmconfig/edge-mp-1")["spec"]["preKubeadmCommands"], json!(["two"]));
    }
}
