//! Fields that Cluster API's contracts give to a controller stay its own. Here `kubectl` is that controller.

use serde_json::{Value, json};

use super::{ApiVersion, ClusterManifests, of_kind};
use crate::support::{Run, Sandbox};

struct Edge {
    sandbox: Sandbox,
    objects: Vec<Value>,
}

impl Edge {
    fn new(namespace: &'static str) -> Self {
        let api = ApiVersion::V1Beta1;
        let objects = ClusterManifests::new(api, "edge").with_pool(2).objects();
        Self { sandbox: Sandbox::on(api.shared_server(), namespace), objects }
    }

    fn set(&mut self, kind: &str, section: &str, field: &str, value: Value) {
        of_kind(&mut self.objects, kind)[section][field] = value;
    }

    #[track_caller]
    fn apply(&self) -> Run {
        self.sandbox.apply(&[ClusterManifests::to_yaml(&self.objects)], "").exits(0)
    }

    /// An unchanged apply writes nothing, and an edit to another field leaves this one.
    #[track_caller]
    fn keeps(&mut self, kind: &str, name: &str, pointer: &str, expected: Value) {
        let writes = self.sandbox.writes();
        self.apply();
        assert_eq!(self.sandbox.writes(), writes);
        self.set(kind, "metadata", "labels", json!({"edit": format!("after-{}", writes.len())}));
        self.apply().says("1 updated");
        assert_eq!(
            *self.sandbox.live(&format!("{kind}/{name}")).pointer(pointer).unwrap_or_default(),
            expected
        );
    }
}

#[test]
fn an_endpoint_stays_until_a_person_writes_another() {
    let mut edge = Edge::new("endpoint");
    edge.set("DockerCluster", "spec", "controlPlaneEndpoint", json!({"host": "", "port": 443}));
    edge.apply();
    let filled = json!({"host": "192.0.2.7", "port": 6443});
    edge.sandbox.patch("dockercluster/edge", json!({"spec": {"controlPlaneEndpoint": filled}}));
    edge.keeps("DockerCluster", "edge", "/spec/controlPlaneEndpoint", filled);

    edge.set("DockerCluster", "spec", "controlPlaneEndpoint", json!({"host": "192.0.2.8", "port": 443}));
    edge.apply();
    assert_eq!(
        edge.sandbox.live("dockercluster/edge")["spec"]["controlPlaneEndpoint"],
        json!({"host": "192.0.2.8", "port": 6443})
    );
}

#[test]
fn strictness_removes_nothing_that_a_controller_is_meant_to_add() {
    let mut edge = Edge::new("strict-cluster");
    edge.set("Cluster", "metadata", "annotations", json!({"wherefore.dev/on-drift": "strict"}));
    edge.apply();
    let filled = json!({"host": "192.0.2.7", "port": 6443});
    edge.sandbox.patch("cluster/edge", json!({"spec": {"controlPlaneEndpoint": filled}}));
    edge.keeps("Cluster", "edge", "/spec/controlPlaneEndpoint", filled);
}

#[test]
fn a_pause_is_neither_undone_nor_put_back() {
    let mut edge = Edge::new("declared-pause");
    edge.set("Cluster", "spec", "paused", true.into());
    edge.apply();
    assert_eq!(edge.sandbox.live("cluster/edge")["spec"]["paused"], true);
    edge.sandbox.patch("cluster/edge", json!({"spec": {"paused": null}}));
    edge.keeps("Cluster", "edge", "/spec/paused", Value::Null);

    edge.set("Cluster", "spec", "paused", false.into());
    edge.apply();
    edge.sandbox.patch("cluster/edge", json!({"spec": {"paused": true}}));
    edge.keeps("Cluster", "edge", "/spec/paused", true.into());
}

#[test]
fn a_reference_stays_in_the_version_that_it_was_moved_to() {
    let mut edge = Edge::new("moved-reference");
    edge.apply();
    let newer = json!("infrastructure.cluster.x-k8s.io/v1beta9");
    let patch = json!({"spec": {"template": {"spec": {"infrastructureRef": {"apiVersion": newer}}}}});
    edge.sandbox.patch("machinedeployment/edge-md-0", patch);
    edge.keeps("MachineDeployment", "edge-md-0", "/spec/template/spec/infrastructureRef/apiVersion", newer);
}

#[test]
fn replicas_are_left_to_an_external_autoscaler() {
    let mut edge = Edge::new("external-autoscaler");
    edge.set("MachinePool", "metadata", "annotations", json!({"cluster.x-k8s.io/replicas-managed-by": ""}));
    edge.apply();
    edge.sandbox.patch("machinepool/edge-mp-0", json!({"spec": {"replicas": 7}}));
    edge.keeps("MachinePool", "edge-mp-0", "/spec/replicas", 7.into());

    edge.set("MachinePool", "spec", "replicas", 9.into());
    edge.apply();
    assert_eq!(edge.sandbox.replicas("machinepool/edge-mp-0"), 9);
}

#[test]
fn taking_the_autoscaler_away_says_at_once_what_the_declared_number_would_delete() {
    let mut edge = Edge::new("autoscaler-dropped");
    edge.set("MachinePool", "metadata", "annotations", json!({"cluster.x-k8s.io/replicas-managed-by": ""}));
    edge.apply();
    edge.sandbox.patch("machinepool/edge-mp-0", json!({"spec": {"replicas": 7}}));
    edge.apply();
    edge.set("MachinePool", "metadata", "annotations", json!({}));
    edge.sandbox.apply(&[ClusterManifests::to_yaml(&edge.objects)], "").exits(1).says("5 of its 7 machines");
}
