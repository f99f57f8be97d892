//! Three clusters, from creation to deletion.

use super::{ApiVersion, Fleet, NEW, OLD, eventually};

#[test]
fn three_clusters_are_created_upgraded_in_waves_moved_and_deleted() {
    for api in ApiVersion::ALL {
        let fleet = Fleet::start(api, "whole-life");
        let (controllers, daemon) = (&fleet.controllers, fleet.daemon());
        let [west, east, north] = ["west", "east", "north"].map(|name| fleet.cluster(name));
        fleet.declare(&[&west, &east, &north], "--set fleet --wait").exits(0).says("24 created");

        let [west, east, north] = [west, east, north].map(|cluster| cluster.version(NEW).image("node:2"));
        controllers.fail("east");
        let stopped = fleet.declare(&[&west, &east, &north], "--set fleet --max-rolling 1 --wait").exits(1);
        stopped
            .says("the waves have stopped, since Cluster whole-life/east")
            .says("Wave 3: Cluster whole-life/north");
        assert_eq!(fleet.worker_version("west"), NEW);
        assert_eq!([fleet.worker_version("east"), fleet.control_plane_version("north")], [OLD, OLD]);

        drop(daemon);
        controllers.recover("east");
        let _daemon = fleet.daemon();
        eventually("every rollout has ended", || controllers.rollouts().len() == 12);
        let in_order = ["west", "east", "north"].map(|name| {
            [format!("KubeadmControlPlane/{name}"), format!("MachineDeployment/{name}-md-0")]
                .map(|part| [format!("began {part}"), format!("ended {part}")])
                .concat()
        });
        assert_eq!(controllers.rollouts(), in_order.concat());
        fleet.run("why machinedeployment/north-md-0").says("app.yaml").says(NEW);

        controllers.move_away("west");
        fleet.comes_to_say("status cluster/west", "was moved away by clusterctl");
        fleet.run("apply -f app.yaml --set fleet").exits(1).says("forget cluster/west");
        assert!(!fleet.exists("cluster/west") && !fleet.exists("kubeadmcontrolplane/west"));
        fleet.run("forget cluster/west --with-parts").exits(0).says("8 forgotten");

        fleet.declare(&[&north], "--set fleet --prune --max-prune 8 --allow-cascade=cluster/east").exits(0);
        fleet.run("delete cluster/north --with-parts --allow-cascade").exits(0);
        assert!(!fleet.exists("secret/east-credentials") && !fleet.exists("dockercluster/north"));
        assert_eq!(fleet.json("status")["resources"], serde_json::json!([]));
        fleet
            .run("log cluster/north --with-parts")
            .says("MachineDeployment whole-life/north-md-0")
            .never_says("east");
    }
}
