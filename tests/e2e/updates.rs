//! `UpdatesAvailable`, with the example and stand-in CRDs.

use serde_json::{Value, json};

use crate::cluster_api_crds::fleet_stand_ins;
use crate::fleet::Fleet;
use crate::support::eventually;

const CATALOG: &str = include_str!("../../examples/updates/catalog.yaml");
const CLUSTERS: &str = include_str!("../../examples/updates/clusters.yaml");
pub const SOURCE: &str = include_str!("../../examples/updates/updates.yaml");
const BOTH: &str = "[v1.31.4 v1.32.1]";

fn unevaluated() -> Fleet {
    let fleet = Fleet::with_stand_ins();
    fleet.plant(&format!("{CATALOG}---\n{CLUSTERS}"));
    fleet
}

fn evaluated() -> Fleet {
    let fleet = unevaluated();
    fleet.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!([offer(&fleet, "plain"), offer(&fleet, "classy")], [BOTH, "[v1.31.4]"]);
    fleet
}

fn conditions(fleet: &Fleet, cluster: &str) -> Vec<Value> {
    let cluster = fleet.live(&format!("cluster/{cluster}"), "default");
    cluster["status"]["conditions"].as_array().cloned().unwrap_or_default()
}

/// Without its time. Null if there is none.
pub fn condition(fleet: &Fleet, cluster: &str) -> Value {
    let mut ours = conditions(fleet, cluster).into_iter().find(|found| found["type"] == "UpdatesAvailable");
    if let Some(Value::Object(members)) = &mut ours {
        assert!(members.remove("lastTransitionTime").is_some());
    }
    ours.unwrap_or_default()
}

/// The versions on offer, or else the reason that there are none.
fn offer(fleet: &Fleet, cluster: &str) -> String {
    let condition = condition(fleet, cluster);
    condition[if condition["status"] == "True" { "message" } else { "reason" }].as_str().unwrap_or("").into()
}

#[track_caller]
fn comes_to_offer(fleet: &Fleet, cluster: &str, expected: &str) {
    eventually(&format!("{cluster} is offered `{expected}`"), || offer(fleet, cluster) == expected);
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
        let fleet = Fleet::bare();
        let daemon = with_daemon.then(|| fleet.daemon());
        fleet.write("all/kinds.json", &fleet_stand_ins());
        fleet.write("all/fleet.yaml", &[SOURCE, CLUSTERS, CATALOG].join("---\n"));
        fleet.ok("plan -f all");
        fleet.ok("apply -f all --timeout 90s");
        fleet.refresh_discovery();
        assert_eq!([offer(&fleet, "plain"), offer(&fleet, "classy")], [BOTH, "[v1.31.4]"]);

        // The Clusters are managed too, so each has two things to be kept in line.
        fleet.edit("all/fleet.yaml", "Release: v1.31.0", "Release: v1.31.4");
        fleet.run("plan -f all").exits(0).says("[v1.32.1]");
        assert_eq!(offer(&fleet, "plain"), BOTH);
        fleet.run("apply -f all --timeout 90s").exits(0).says("updated");
        assert_eq!(offer(&fleet, "plain"), "[v1.32.1]");
        let status = fleet.status("cluster/plain");
        assert_eq!((&status["sync"], &status["updates"]), (&json!("in-sync"), &json!(["v1.32.1"])));

        fleet.write("release.json", &release("v1.32.2", "v1.32.2"));
        fleet.ok("apply -f release.json --timeout 90s");
        assert_eq!(offer(&fleet, "plain"), "[v1.32.1 v1.32.2]");
        fleet.run("why cluster/plain").exits(0).says("TanzuKubernetesRelease v1.32.2").says("release.json");
        if let Some(daemon) = daemon {
            daemon.stop();
            fleet.stays_silent();
        }
    }
}

#[test]
fn a_new_release_reaches_its_clusters_and_why_leads_to_it() {
    let fleet = evaluated();
    let (daemon, writes) = (fleet.daemon(), fleet.writes().len());
    fleet.plant(&release("v1.32.2", "v1.32.2"));
    comes_to_offer(&fleet, "plain", "[v1.31.4 v1.32.1 v1.32.2]");
    fleet.comes_to_say("why cluster/plain", "TanzuKubernetesRelease v1.32.2");
    fleet.run("status").exits(0).says("Cluster default/plain").says("v1.32.2");

    daemon.stop();
    fleet.stays_silent();
    assert_eq!(fleet.writes()[writes..], ["patch clusters/status default/plain"]);
}

#[test]
fn other_conditions_are_left_alone_and_ours_is_restored() {
    let fleet = evaluated();
    let _daemon = fleet.daemon();
    let theirs = ["Ready", "Zoned"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}));
    fleet.patch("cluster/plain --subresource=status", json!({"status": {"conditions": theirs}}));
    comes_to_offer(&fleet, "plain", BOTH);
    let restored = conditions(&fleet, "plain");
    assert_eq!([&restored[0], &restored[2]], theirs.each_ref());

    fleet.ok("delete updatesavailable/fleet");
    assert_eq!(conditions(&fleet, "plain"), theirs);
    assert_eq!(condition(&fleet, "classy"), Value::Null);
    assert!(fleet.writes().iter().all(|write| write.starts_with("patch clusters/status")));
}

#[test]
fn images_classes_annotations_topology_and_labels_all_trigger() {
    let fleet = evaluated();
    let _daemon = fleet.daemon();
    fleet.plant(&CATALOG.split("---\n").nth(2).unwrap().replace("1.31.4", "1.32.1"));
    comes_to_offer(&fleet, "classy", BOTH);
    fleet.comes_to_say("why cluster/classy", "OSImage ubuntu-1.32.1");

    let select =
        |selector| json!({"metadata": {"annotations": {"run.tanzu.vmware.com/resolve-tkr": selector}}});
    fleet.patch("clusterclass/small", select("v1.32"));
    comes_to_offer(&fleet, "classy", "[v1.32.1]");
    fleet.comes_to_say("why cluster/classy", "ClusterClass default/small");
    fleet.patch("cluster/classy", select("v1.31"));
    comes_to_offer(&fleet, "classy", "[v1.31.4]");
    fleet.patch("cluster/classy", json!({"spec": {"topology": {"class": "absent"}}}));
    comes_to_offer(&fleet, "classy", "ClusterClassNotFound");
    fleet.kubectl("label cluster/classy run.tanzu.vmware.com/tkr-");
    comes_to_offer(&fleet, "classy", "");

    fleet.kubectl("delete tanzukubernetesrelease/v1.31.4");
    comes_to_offer(&fleet, "plain", "[v1.32.1]");
    fleet.comes_to_say("why cluster/plain", "TanzuKubernetesRelease v1.31.4");
}

#[test]
fn odd_clusters_and_releases_are_reported_and_stop_no_other() {
    let fleet = unevaluated();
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
    fleet
        .plant(&clusters.chain([release("garbled", "soon"), release("twin", "v1.32.1")]).collect::<String>());
    fleet.apply(&[SOURCE.into()], "").exits(0).says("Unknown");
    for (name, _, _, expected) in cases {
        assert_eq!(offer(&fleet, name), expected, "{name}");
    }
    assert_eq!(offer(&fleet, "plain"), BOTH);
    fleet.run("status").says("'latest'").says("far/small").says("never offered").says("twin");

    let _daemon = fleet.daemon();
    fleet.plant(&release("v1.33.0", "v1.33.0"));
    comes_to_offer(&fleet, "both-labels", "[v1.32.1 v1.33.0]");
    fleet.kubectl("delete tanzukubernetesrelease garbled twin");
    eventually("the reports are gone", || !fleet.run("status").stdout.contains("TanzuKubernetesRelease"));
}

#[test]
fn plan_previews_the_conditions_of_new_and_existing_clusters() {
    let fleet = Fleet::with_stand_ins();
    fleet.write("all.yaml", &[SOURCE, CLUSTERS, CATALOG].join("---\n"));
    let plan = fleet.run("plan -f all.yaml").exits(0).says(BOTH);
    assert_eq!(plan.stdout.matches(BOTH).count(), 1, "{}", plan.stdout);

    fleet.plant(&format!("{CATALOG}---\n{CLUSTERS}"));
    fleet.write("source.yaml", SOURCE);
    fleet.run("plan -f source.yaml").exits(0).says(BOTH);
    assert_eq!(fleet.writes(), [""; 0]);
}
