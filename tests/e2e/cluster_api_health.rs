//! For Cluster API's kinds, `--wait` means that the change is done.

use serde_json::{Value, json};

use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::manifests::{annotated, config_map};
use crate::support::{ClusterApi, Sandbox};

const GROUP: &str = "controlplane.cluster.x-k8s.io";

/// A provider's control plane, whose CRD has these members of the status.
fn control_plane(kind: &str, status: Value, version: &str) -> [String; 2] {
    let open = |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let plural = format!("{}s", kind.to_lowercase());
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": "v1beta2", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": open(json!({"status": open(status)}))},
        }]},
    });
    let plane = json!({
        "apiVersion": format!("{GROUP}/v1beta2"), "kind": kind, "metadata": {"name": "edge"}, "spec": {"version": version},
    });
    [definition, plane].map(|object| ClusterManifests::to_yaml(&[object]))
}

#[test]
fn a_managed_control_plane_is_healthy_once_it_has_reported_on_the_last_upgrade() {
    let sandbox = Sandbox::on(ApiVersion::V1Beta2.shared_server(), "managed-plane");
    let plane = "cloudmanagedcontrolplane/edge";
    let upgrade =
        |version| sandbox.apply(&control_plane("CloudManagedControlPlane", json!({}), version), "").exits(0);
    let report =
        |status: Value| sandbox.patch(&format!("{plane} --subresource=status"), json!({"status": status}));
    let updating = |status, time| {
        report(
            json!({"conditions": [{"type": "CloudControlPlaneUpdating", "status": status, "lastTransitionTime": time}]}),
        );
    };
    let is = |health: &str| {
        sandbox.run("apply -f app.yaml").exits(0);
        sandbox.run(&format!("status {plane}")).says(health);
    };
    let is_done = || sandbox.run("apply -f app.yaml --wait").exits(0);
    upgrade("v1.30");
    is("has not reported it ready");
    report(json!({"ready": true}));
    updating("False", "2026-01-01T00:00:00Z");
    is_done();

    upgrade("v1.31");
    is("its status is from before the last change");
    updating("False", "2026-01-02T00:00:00Z");
    is_done();

    report(json!({"version": "v1.31.7-eks-abc"}));
    upgrade("v1.32");
    is("it runs v1.31.7-eks-abc, and not yet v1.32");
    report(json!({"version": "v1.32.1-eks-abc"}));
    updating("True", "2026-01-03T00:00:00Z");
    is("CloudControlPlaneUpdating is True");
    updating("False", "2026-01-04T00:00:00Z");
    is_done();
}

#[test]
fn a_generation_is_awaited_where_the_definition_has_one() {
    let sandbox = Sandbox::on(ApiVersion::V1Beta2.shared_server(), "dated-plane");
    let report = |status: Value| {
        sandbox.patch("datedcontrolplane/edge --subresource=status", json!({"status": status}))
    };
    let status = json!({"observedGeneration": {"type": "integer"}});
    sandbox.apply(&control_plane("DatedControlPlane", status, "v1.31.4"), "").exits(0);
    sandbox.run("log").says("promises a status");
    report(json!({"ready": true}));
    sandbox.run("apply -f app.yaml").exits(0);
    sandbox.run("status datedcontrolplane/edge").says("its operator");
    report(json!({"observedGeneration": 1}));
    sandbox.run("apply -f app.yaml --wait").exits(0).never_says("did not report");
}

fn upgrades_and_fails(api: ApiVersion, namespace: &'static str, has_topology: bool) {
    let sandbox = Sandbox::on(api.shared_server(), namespace);
    let controllers = ClusterApi::start(api.shared_server(), api, namespace);
    let edge = ClusterManifests::new(api, "edge");
    let edge = if has_topology { edge.with_topology("standard") } else { edge.with_pool(2) };
    let class = if has_topology { edge.class_yaml() } else { String::new() };
    let apply = |version, flags| sandbox.apply(&[class.clone(), edge.version(version).yaml()], flags);
    let _daemon = sandbox.daemon();
    apply("v1.31.4", "--wait").exits(0);

    controllers.hold_rollouts("edge");
    apply("v1.32.0", "--wait --timeout 1s").exits(1);
    sandbox.comes_to_say("status cluster/edge", "progressing");
    controllers.fail("edge");
    sandbox.comes_to_say("status cluster/edge", "failed: ");
    controllers.recover("edge");
    controllers.release_rollouts("edge");
    sandbox.comes_to_say("status cluster/edge", "healthy");
    apply("v1.32.0", "--wait").exits(0);
    for group in sandbox.live("machinedeployments")["items"].as_array().unwrap() {
        assert_eq!(group["spec"]["template"]["spec"]["version"], "v1.32.0");
        assert_eq!(group["status"]["observedGeneration"], group["metadata"]["generation"]);
    }
}

#[test]
fn a_cluster_is_healthy_only_after_its_upgrade() {
    ApiVersion::ALL.into_iter().for_each(|api| upgrades_and_fails(api, "healthy-parts", false));
}

#[test]
fn a_topology_is_healthy_only_after_its_upgrade() {
    ApiVersion::ALL.into_iter().for_each(|api| upgrades_and_fails(api, "healthy-topology", true));
}

#[test]
fn infrastructure_that_is_only_watched_lets_its_dependents_go_once_it_is_ready() {
    let sandbox = Sandbox::on(ApiVersion::V1Beta1.shared_server(), "watched-infrastructure");
    let report =
        |status: Value| sandbox.patch("dockercluster/edge --subresource=status", json!({"status": status}));
    let theirs =
        "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: DockerCluster, metadata: {name: edge}}";
    sandbox.kubectl_stdin("create -f -", theirs);
    report(json!({"ready": false, "failureMessage": "full"}));
    let after = [annotated(config_map("after", "blue"), "depends-on", "dockercluster/edge")];
    sandbox.apply(&after, "").exits(1);
    assert!(!sandbox.exists("cm/after"));
    report(json!({"ready": true, "failureMessage": null}));
    sandbox.apply(&after, "--wait").exits(0);
    assert!(sandbox.exists("cm/after"));
}
