//! `UpdatesAvailable`, with the example and stub CRDs.

use serde_json::{Value, json};

use crate::cluster_api_crds::composer_stub_crds;
use crate::management_cluster::ManagementCluster;
use crate::support::eventually;

pub const CATALOG: &str = include_str!("../../examples/updates/catalog.yaml");
pub const CLUSTERS: &str = include_str!("../../examples/updates/clusters.yaml");
pub const SOURCE: &str = include_str!("../../examples/updates/updates.yaml");
pub const BOTH: &str = "[v1.31.4 v1.32.1]";

pub fn unevaluated() -> ManagementCluster {
    let management = ManagementCluster::with_stub_crds();
    management.apply_externally(&format!("{CATALOG}---\n{CLUSTERS}"));
    management
}

pub fn evaluated() -> ManagementCluster {
    let management = unevaluated();
    management.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!([offer(&management, "plain"), offer(&management, "classy")], [BOTH, "[v1.31.4]"]);
    management
}

fn conditions(management: &ManagementCluster, cluster: &str) -> Vec<Value> {
    let cluster = management.live(&format!("cluster/{cluster}"), "default");
    cluster["status"]["conditions"].as_array().cloned().unwrap_or_default()
}

/// Without its time. Null if there is none.
pub fn condition(management: &ManagementCluster, cluster: &str) -> Value {
    let mut ours =
        conditions(management, cluster).into_iter().find(|found| found["type"] == "UpdatesAvailable");
    if let Some(Value::Object(members)) = &mut ours {
        assert!(members.remove("lastTransitionTime").is_some());
    }
    ours.unwrap_or_default()
}

/// The versions on offer, or else the reason that there are none.
pub fn offer(management: &ManagementCluster, cluster: &str) -> String {
    let condition = condition(management, cluster);
    condition[if condition["status"] == "True" { "message" } else { "reason" }].as_str().unwrap_or("").into()
}

#[track_caller]
pub fn comes_to_offer(management: &ManagementCluster, cluster: &str, expected: &str) {
    eventually(&format!("{cluster} is offered `{expected}`"), || offer(management, cluster) == expected);
}

pub fn release(name: &str, version: &str) -> String {
    let spec = json!({"version": version, "kubernetes": {"version": version}});
    let api_version = "run.tanzu.vmware.com/v1alpha3";
    json!({"apiVersion": api_version, "kind": "TanzuKubernetesRelease", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

fn cluster(name: &str, labels: Value, spec: Value) -> String {
    let metadata = json!({"name": name, "labels": labels});
    json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": metadata, "spec": spec})
        .to_string()
}

#[test]
fn one_apply_brings_definitions_clusters_and_conditions() {
    for with_daemon in [false, true] {
        let management = ManagementCluster::bare();
        let daemon = with_daemon.then(|| management.daemon());
        management.write("all/kinds.json", &composer_stub_crds());
        management.write("all/management.yaml", &[SOURCE, CLUSTERS, CATALOG].join("---\n"));
        management.ok("plan -f all");
        management.ok("apply -f all --timeout 90s");
        management.refresh_discovery();
        assert_eq!([offer(&management, "plain"), offer(&management, "classy")], [BOTH, "[v1.31.4]"]);

        // The Clusters are managed too, so each has two things to be kept in line.
        management.edit("all/management.yaml", "Release: v1.31.0", "Release: v1.31.4");
        management.run("plan -f all").exits(0).says("[v1.32.1]");
        assert_eq!(offer(&management, "plain"), BOTH);
        management.run("apply -f all --timeout 90s").exits(0).says("updated");
        assert_eq!(offer(&management, "plain"), "[v1.32.1]");
        let status = management.status("cluster/plain");
        assert_eq!((&status["sync"], &status["updates"]), (&json!("in-sync"), &json!(["v1.32.1"])));

        management.write("release.json", &release("v1.32.2", "v1.32.2"));
        management.ok("apply -f release.json --timeout 90s");
        assert_eq!(offer(&management, "plain"), "[v1.32.1 v1.32.2]");
        management
            .run("why cluster/plain")
            .exits(0)
            .says("TanzuKubernetesRelease v1.32.2")
            .says("release.json");
        if let Some(daemon) = daemon {
            daemon.stop();
            management.writes_nothing_at_rest();
        }
    }
}

#[test]
fn a_new_release_reaches_its_clusters_and_why_leads_to_it() {
    let management = evaluated();
    let (daemon, writes) = (management.daemon(), management.writes().len());
    management.apply_externally(&release("v1.32.2", "v1.32.2"));
    comes_to_offer(&management, "plain", "[v1.31.4 v1.32.1 v1.32.2]");
    management.comes_to_say("why cluster/plain", "TanzuKubernetesRelease v1.32.2");
    management.run("status").exits(0).says("Cluster default/plain").says("v1.32.2");

    daemon.stop();
    management.writes_nothing_at_rest();
    assert_eq!(management.writes()[writes..], ["patch clusters/status default/plain"]);
}

#[test]
fn other_conditions_are_left_alone_and_ours_is_restored() {
    let management = evaluated();
    let _daemon = management.daemon();
    let theirs = ["Ready", "Zoned"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}));
    management.patch("cluster/plain --subresource=status", json!({"status": {"conditions": theirs}}));
    comes_to_offer(&management, "plain", BOTH);
    let restored = conditions(&management, "plain");
    assert_eq!([&restored[0], &restored[2]], theirs.each_ref());

    management.ok("delete updatesavailable/fleet");
    assert_eq!(conditions(&management, "plain"), theirs);
    assert_eq!(condition(&management, "classy"), Value::Null);
    assert!(management.writes().iter().all(|write| write.starts_with("patch clusters/status")));
}

#[test]
fn images_classes_annotations_topology_and_labels_all_trigger() {
    let management = evaluated();
    let _daemon = management.daemon();
    management.apply_externally(&CATALOG.split("---\n").nth(2).unwrap().replace("1.31.4", "1.32.1"));
    comes_to_offer(&management, "classy", BOTH);
    management.comes_to_say("why cluster/classy", "OSImage ubuntu-1.32.1");

    let select =
        |selector| json!({"metadata": {"annotations": {"run.tanzu.vmware.com/resolve-tkr": selector}}});
    management.patch("clusterclass/small", select("v1.32"));
    comes_to_offer(&management, "classy", "[v1.32.1]");
    management.comes_to_say("why cluster/classy", "ClusterClass default/small");
    management.patch("cluster/classy", select("v1.31"));
    comes_to_offer(&management, "classy", "[v1.31.4]");
    management.patch("cluster/classy", json!({"spec": {"topology": {"class": "absent"}}}));
    comes_to_offer(&management, "classy", "ClusterClassNotFound");
    management.kubectl("label cluster/classy run.tanzu.vmware.com/tkr-");
    comes_to_offer(&management, "classy", "");

    management.kubectl("delete tanzukubernetesrelease/v1.31.4");
    comes_to_offer(&management, "plain", "[v1.32.1]");
    management.comes_to_say("why cluster/plain", "TanzuKubernetesRelease v1.31.4");
}

#[test]
fn odd_clusters_and_releases_are_reported_and_stop_no_other() {
    let management = unevaluated();
    let (legacy, current) = ("tanzuKubernetesRelease", "run.tanzu.vmware.com/tkr");
    let workers = json!({"machineDeployments": [{"name": "pool", "class": "absent"}]});
    let topologies =
        [json!({"class": "small", "classNamespace": "far"}), json!({"class": "small", "workers": workers})];
    let [far, unknown] = topologies.map(|topology| json!({"topology": topology}));
    let cases = [
        ("a-garbled", json!({legacy: "latest"}), json!({}), "CannotParseTKR"),
        ("both-labels", json!({legacy: "v1.32.0", current: "v1.20.0"}), json!({}), "[v1.32.1]"),
        ("other-label", json!({current: "v1.32.0"}), json!({}), "[v1.32.1]"),
        ("far-class", json!({current: "v1.31.0"}), far, "ClusterClassNotFound"),
        ("odd-workers", json!({current: "v1.31.0"}), unknown, "UnknownWorkerClass"),
        ("newest", json!({legacy: "v1.32.1"}), json!({}), "AlreadyUpToDate"),
    ];
    let clusters = cases.iter().map(|(name, labels, spec, _)| cluster(name, labels.clone(), spec.clone()));
    management.apply_externally(
        &clusters.chain([release("garbled", "soon"), release("twin", "v1.32.1")]).collect::<String>(),
    );
    management.apply(&[SOURCE.into()], "").exits(0).says("Unknown");
    for (name, _, _, expected) in cases {
        assert_eq!(offer(&management, name), expected, "{name}");
    }
    assert_eq!(offer(&management, "plain"), BOTH);
    management.run("status").says("'latest'").says("far/small").says("never offered").says("twin");

    let _daemon = management.daemon();
    management.apply_externally(&release("v1.33.0", "v1.33.0"));
    comes_to_offer(&management, "both-labels", "[v1.32.1 v1.33.0]");
    management.kubectl("delete tanzukubernetesrelease garbled twin");
    eventually("the reports are gone", || {
        !management.run("status").stdout.contains("TanzuKubernetesRelease")
    });
}

#[test]
fn plan_previews_the_conditions_of_new_and_existing_clusters() {
    let management = ManagementCluster::with_stub_crds();
    management.write("all.yaml", &[SOURCE, CLUSTERS, CATALOG].join("---\n"));
    let plan = management.run("plan -f all.yaml").exits(0).says(BOTH);
    assert_eq!(plan.stdout.matches(BOTH).count(), 1, "{}", plan.stdout);

    management.apply_externally(&format!("{CATALOG}---\n{CLUSTERS}"));
    management.write("source.yaml", SOURCE);
    management.run("plan -f source.yaml").exits(0).says(BOTH);
    assert_eq!(management.writes(), [""; 0]);
}
