//! The stand-in for Cluster API's controllers, on which the tests of a cluster's life cycle rely.

use serde_json::{Value, json};

use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::{ClusterApi, Sandbox, eventually};

const PARTS: &str = "clusters,dockerclusters,kubeadmcontrolplanes,machinedeployments,machinesets,machinepools,\
    dockermachinepools,dockermachinetemplates,kubeadmconfigs,kubeadmconfigtemplates";

struct Management {
    sandbox: Sandbox,
    controllers: ClusterApi,
}

impl Management {
    fn start(version: ApiVersion, namespace: &'static str) -> Self {
        let server = version.shared_server();
        Self {
            sandbox: Sandbox::on(server, namespace),
            controllers: ClusterApi::start(server, version, namespace),
        }
    }

    fn apply(&self, manifests: &str) {
        self.sandbox.kubectl_stdin("apply --server-side -f -", manifests);
    }

    #[track_caller]
    fn comes_to(&self, resource: &str, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        let what = format!("{resource} has {value} at {pointer}");
        eventually(&what, || self.sandbox.live(resource).pointer(pointer) == Some(&value));
    }

    #[track_caller]
    fn comes_to_have(&self, kinds: &[&str]) {
        eventually(&format!("only {kinds:?} are left"), || {
            let parts = self.sandbox.live(PARTS);
            parts["items"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|part| &part["kind"])
                .eq(kinds.iter().copied())
        });
    }
}

#[test]
fn a_cluster_is_created_upgraded_and_deleted() {
    for version in ApiVersion::ALL {
        let management = Management::start(version, "stand-in");
        let Management { sandbox, controllers } = &management;
        let edge = ClusterManifests::new(version, "edge").with_pool(1);
        management.apply(&edge.yaml());
        management.comes_to("machinepool/edge-mp-0", "/status/readyReplicas", 1);
        management.comes_to("machinedeployment/edge-md-0", "/status/readyReplicas", 2);
        management.comes_to("cluster/edge", "/spec/controlPlaneEndpoint/host", "edge.invalid");
        let metadata = &sandbox.live("kubeadmcontrolplane/edge")["metadata"];
        assert_eq!(metadata["ownerReferences"][0]["uid"], sandbox.live("cluster/edge")["metadata"]["uid"]);
        assert_eq!(metadata["labels"], json!({"cluster.x-k8s.io/cluster-name": "edge"}));

        controllers.fail("edge");
        management.apply(&edge.version("v1.32.1").yaml());
        management.comes_to("machinedeployment/edge-md-0", "/status/phase", "Failed");
        management.comes_to("kubeadmcontrolplane/edge", "/status/replicas", 4);
        assert_eq!(sandbox.live("kubeadmcontrolplane/edge")["status"]["version"], "v1.31.4");
        controllers.recover("edge");
        management.comes_to("kubeadmcontrolplane/edge", "/status/version", "v1.32.1");
        eventually("three rollouts have ended", || controllers.rollouts().len() == 6);
        assert_eq!(controllers.most_rolling_at_once(), 1);

        controllers.hold_deletion("edge");
        sandbox.kubectl("delete secret/edge-credentials cluster/edge --wait=false");
        let is_deleting = |resource| !sandbox.live(resource)["metadata"]["deletionTimestamp"].is_null();
        eventually("the workers are being deleted", || is_deleting("machinedeployment/edge-md-0"));
        assert!(!is_deleting("kubeadmcontrolplane/edge"));
        controllers.release_deletion("edge");
        eventually("the infrastructure is being deleted", || is_deleting("dockercluster/edge"));
        let templates = ["DockerMachineTemplate", "DockerMachineTemplate", "KubeadmConfigTemplate"];
        management.comes_to_have(&[&["Cluster", "DockerCluster"][..], &templates].concat());
        sandbox.kubectl("create secret generic edge-credentials");
        management.comes_to_have(&[]);
    }
}

#[test]
fn a_topology_is_upgraded_in_order_and_moved_away() {
    for version in ApiVersion::ALL {
        let management = Management::start(version, "stand-in-topology");
        let controllers = &management.controllers;
        let edge = ClusterManifests::new(version, "edge").with_topology("small");
        management.apply(&(edge.class_yaml() + &edge.yaml()));
        management.comes_to("machinedeployment/edge-md-0-x7k2p", "/status/readyReplicas", 2);

        controllers.hold_rollouts("edge");
        management.apply(&edge.version("v1.32.1").yaml());
        management.comes_to("kubeadmcontrolplane/edge-x7k2p", "/status/replicas", 4);
        controllers.release_rollouts("edge");
        eventually("both rollouts have ended", || controllers.rollouts().len() == 4);
        let in_order = ["KubeadmControlPlane/edge-x7k2p", "MachineDeployment/edge-md-0-x7k2p"]
            .map(|part| [format!("began {part}"), format!("ended {part}")]);
        assert_eq!(controllers.rollouts(), in_order.concat());
        management.comes_to("machinedeployment/edge-md-0-x7k2p", "/status/replicas", 2);

        let mut the_move = controllers.prepare_move("edge");
        the_move.run_through("delete Cluster/edge");
        management.comes_to_have(&["Cluster"]);
        assert_eq!(management.sandbox.live("cluster/edge")["spec"]["paused"], true);
        the_move.finish();
        management.comes_to_have(&[]);
    }
}
