//! `wherefore clusters`.

use serde_json::{Value, json};

use crate::management_cluster::ManagementCluster;
use crate::schemas::conforms;
use crate::socket::http;
use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::{ClusterApi, Project, Sandbox, holds_in_time};

const WAIT: &str = "--wait --timeout 90s";

fn management(version: ApiVersion, namespace: &'static str) -> (Sandbox, ClusterApi) {
    let server = version.shared_server();
    (Sandbox::on(server, namespace), ClusterApi::start(server, version, namespace))
}

/// The cells from the version on, without the last change.
fn row(project: &Project, arguments: &str, name: &str) -> String {
    let table = project.ok(&format!("clusters {arguments}"));
    let mut rows =
        table.lines().map(|line| Vec::from_iter(line.split("  ").map(str::trim).filter(|it| !it.is_empty())));
    let found = rows.find(|cells| cells.get(1) == Some(&name));
    found.map(|cells| [&cells[2..6], &cells[7..]].concat().join(" | ")).unwrap_or_default()
}

/// Waits for a row that begins so, and returns the rest of it.
#[track_caller]
fn comes_to_show(project: &Project, name: &str, beginning: &str) -> String {
    let mut last = String::new();
    let is_shown = holds_in_time(|| {
        last = row(project, "", name);
        last.starts_with(beginning)
    });
    assert!(is_shown, "the row is `{last}`, and not `{beginning}`");
    last[beginning.len()..].into()
}

#[test]
fn a_row_follows_a_cluster_through_its_life() {
    for version in ApiVersion::ALL {
        let (sandbox, controllers) = management(version, "overview-life");
        let _daemon = sandbox.daemon();
        let edge = ClusterManifests::new(version, "edge");
        controllers.hold_rollouts("edge");
        sandbox.apply(&[edge.yaml()], "").exits(0);
        comes_to_show(&sandbox, "edge", "unknown (v1.31.4 wanted) | 0/5 | 5/5 | unknown | progressing: ");
        controllers.release_rollouts("edge");
        let created = "v1.31.4 | 5/5 | 5/5 | unknown | complete";
        comes_to_show(&sandbox, "edge", created);
        sandbox.apply(&[edge.yaml()], WAIT).exits(0);
        let before = sandbox.json("clusters");

        controllers.hold_rollouts("edge");
        sandbox.apply(&[edge.version("v1.32.1").yaml()], "--timeout 1s");
        let waiting = "v1.31.4 → v1.32.1 | 5/5 | 3/5 | unknown | rolling out; MachineDeployment overview-life/edge-md-0: waiting";
        let rest = comes_to_show(&sandbox, "edge", waiting);
        assert_eq!(sandbox.status("machinedeployment/edge-md-0")["message"], format!("waiting{rest}"));
        let during = sandbox.json("clusters cluster/edge");
        let summary = &during["clusters"][0];
        assert_eq!(
            summary["control_plane"],
            json!({"desired": 3, "current": 4, "ready": 3, "up_to_date": 1})
        );
        assert_eq!(summary["last_change"]["id"]["kind"], "KubeadmControlPlane");
        assert_eq!(
            summary["last_change"]["event"],
            sandbox.status("kubeadmcontrolplane/edge")["last_change"]
        );
        conforms("clusters", [&before, &during]);

        controllers.fail("edge");
        comes_to_show(
            &sandbox,
            "edge",
            "v1.31.4 → v1.32.1 | 5/5 | 3/5 | unknown | failed: KubeadmControlPlane",
        );
        controllers.recover("edge");
        controllers.release_rollouts("edge");
        comes_to_show(&sandbox, "edge", "v1.32.1 | 5/5 | 5/5 | unknown | complete");
        assert_eq!(sandbox.json(&format!("clusters --at {}", before["seq"])), before);

        sandbox.apply(&[edge.version("v1.35.0").yaml()], "--timeout 1s").exits(1);
        let rest = comes_to_show(&sandbox, "edge", "v1.32.1 → v1.35.0 | 5/5 | 5/5 | unknown | pending; ");
        assert!(rest.contains("held: ") && rest.ends_with("(1 more out of sync)"), "{rest}");
        sandbox.apply(&[edge.version("v1.32.1").yaml()], WAIT).exits(0);

        sandbox.patch("cluster/edge", json!({"spec": {"paused": true}}));
        sandbox.comes_to_say("clusters -o json", r#""rollout": "paused""#);
        sandbox.patch("cluster/edge", json!({"spec": {"paused": null}}));
        controllers.hold_deletion("edge");
        sandbox.kubectl("delete cluster/edge --wait=false");
        sandbox.comes_to_say("clusters", "terminating");
        controllers.release_deletion("edge");
        sandbox.comes_to_say("clusters", "missing; held: ");
        sandbox.ok("forget cluster/edge --with-parts");
        assert_eq!(sandbox.json("clusters")["clusters"], json!([]));
    }
}

#[test]
fn a_topology_is_counted_from_its_cluster() {
    for version in ApiVersion::ALL {
        let (sandbox, controllers) = management(version, "overview-topology");
        let _daemon = sandbox.daemon();
        let edge = ClusterManifests::new(version, "edge").with_topology("small").replicas(1, 6);
        sandbox.apply(&[edge.class_yaml(), edge.yaml()], WAIT).exits(0);
        comes_to_show(&sandbox, "edge", "v1.31.4 | 7/7 | 7/7 | unknown | complete");
        controllers.hold_rollouts("edge");
        sandbox.apply(&[edge.class_yaml(), edge.version("v1.32.1").yaml()], "").exits(0);
        comes_to_show(&sandbox, "edge", "v1.31.4 → v1.32.1 | 7/7 | 7/7 | unknown | rolling out");
    }
}

#[test]
fn observed_clusters_are_listed_and_selected() {
    let version = ApiVersion::V1Beta1;
    let (sandbox, _controllers) = management(version, "overview-observed");
    let clusters =
        [ClusterManifests::new(version, "core"), ClusterManifests::new(version, "edge").with_pool(4)];
    sandbox.kubectl_stdin("create -f -", &clusters.map(|cluster| cluster.yaml()).concat());
    let _daemon =
        sandbox.daemon_with("--observe clusters,kubeadmcontrolplanes,machinepools -n overview-observed");
    comes_to_show(&sandbox, "core", "v1.31.4 | 5/5 | 5/5 | unknown | complete");
    comes_to_show(&sandbox, "edge", "v1.31.4 | 9/9 | 9/9 | unknown | complete");

    let names = |answer: Value| {
        json!(Vec::from_iter(answer["clusters"].as_array().unwrap().iter().map(|it| &it["id"]["name"])))
    };
    assert_eq!(
        names(sandbox.json("clusters -n overview-observed --target kube:test")),
        json!(["core", "edge"])
    );
    assert_eq!(names(sandbox.json("clusters -n elsewhere")), json!([]));
    assert_eq!(names(http(&sandbox, "GET /v1/clusters?resource=cluster/edge", "").1), json!(["edge"]));
    assert_eq!(http(&sandbox, "GET /v1/clusters?set=fleet", "").0, 400);
    sandbox.run("clusters machinepool/edge-mp-0").exits(2).says("is no Cluster");
    sandbox.run("clusters --target dir:/nowhere").exits(2);

    sandbox.kubectl("annotate machinepool/edge-mp-0 cluster.x-k8s.io/paused=");
    comes_to_show(
        &sandbox,
        "edge",
        "v1.31.4 | 9/9 | 9/9 | unknown | paused: MachinePool overview-observed/edge-mp-0",
    );
    sandbox.kubectl("delete cluster/core --wait=false");
    assert!(holds_in_time(|| names(sandbox.json("clusters")) == json!(["edge"])));
    assert_eq!(sandbox.writes(), [""; 0]);
}

#[test]
fn a_managed_control_plane_adds_no_machines_and_unreported_workers_are_unknown() {
    let version = ApiVersion::V1Beta2;
    let sandbox = Sandbox::on(version.shared_server(), "overview-managed");
    let mut objects = ClusterManifests::new(version, "edge").objects();
    let control_plane = objects.iter_mut().find(|object| object["kind"] == "KubeadmControlPlane").unwrap();
    control_plane["spec"] = json!({"version": "v1.31"});
    let _daemon = sandbox.daemon();
    sandbox.apply(&[ClusterManifests::to_yaml(&objects)], "").exits(0);
    let report = |resource, status| {
        sandbox.patch(&format!("{resource} --subresource=status"), json!({"status": status}))
    };
    report("kubeadmcontrolplane/edge", json!({"ready": true, "version": "v1.31.7"}));
    comes_to_show(&sandbox, "edge", "v1.31.7 | unknown | unknown | unknown | progressing: ");
    report("machinedeployment/edge-md-0", json!({"replicas": 2, "readyReplicas": 1}));
    comes_to_show(&sandbox, "edge", "v1.31.7 | 1/2 | unknown | unknown | progressing: ");
}

#[test]
fn what_composers_read_and_make_is_listed_with_its_updates() {
    let management = ManagementCluster::with_stub_crds();
    let inputs = [
        include_str!("../../examples/updates/catalog.yaml"),
        include_str!("../../examples/updates/clusters.yaml"),
        include_str!("../../examples/azure/namespace.yaml"),
        include_str!("../../examples/azure/config.yaml"),
    ];
    management.apply_externally(&inputs.join("---\n"));
    management.run("clusters").exits(0).says("No Cluster is known");
    let composers = [crate::updates::SOURCE, crate::azure::MAPPING].join("---\n");
    management.apply(&[composers], "--timeout 90s").exits(0);
    let unrecorded = "unknown | unknown | unknown | v1.31.4, v1.32.1 | unknown: its status is not recorded";
    assert_eq!(row(&management, "", "plain"), unrecorded);
    let composed = row(&management, "-n org-example-corp", "k7x2p");
    assert!(composed.starts_with("unknown | unknown | unknown | unknown | progressing: "), "{composed}");
    management.run("clusters").exits(0).says("No daemon is running");
}
