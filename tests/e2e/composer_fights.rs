//! Another writer keeps undoing what a composer has written.

use serde_json::json;

use crate::azure::{ORG, mapped};
use crate::support::{eventually, linger};
use crate::updates::{BOTH, SOURCE, comes_to_offer, evaluated, offer};

const MANAGED_CLUSTER: &str = "\
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: managed, labels: {tanzuKubernetesRelease: v1.31.0}}
";

#[test]
fn a_fight_over_the_condition_is_slowed_and_reported() {
    let management = evaluated();
    management.write("cluster.yaml", MANAGED_CLUSTER);
    management.ok("apply -f cluster.yaml");
    for name in ["plain", "managed"] {
        let (daemon, cluster) = (management.daemon(), format!("cluster/{name}"));
        let overwrite = || {
            let theirs = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            management.patch(&format!("{cluster} --subresource=status"), theirs);
        };
        eventually("the daemon backs off", || {
            overwrite();
            management.status(&cluster)["sync"] == "contested"
        });
        let report = "keeps undoing its UpdatesAvailable condition";
        management.run(&format!("why {cluster}")).says(report).says("spec.selector");
        assert!(
            management.read("daemon.log").lines().any(|line| line.contains("WARN") && line.contains(report))
        );
        let writes = management.writes().len();
        (0..3).for_each(|_| overwrite());
        linger();
        // One repair may fall due meanwhile.
        assert!(management.writes().len() <= writes + 1);

        // Applying again ends the pause, with a daemon and without.
        let _daemon = (name == "managed").then_some(daemon);
        management.apply(&[SOURCE.into()], "").exits(0);
        assert_eq!(offer(&management, name), BOTH);
        management.run("status").never_says("contested");
    }
    let _daemon = management.daemon();
    management.patch("cluster/plain --subresource=status", json!({"status": {"conditions": []}}));
    comes_to_offer(&management, "plain", BOTH);
}

#[test]
fn a_fight_over_an_output_is_slowed_and_reported() {
    let management = mapped();
    let _daemon = management.daemon();
    let output = format!("azurecluster/k7x2p -n {ORG}");
    eventually("the daemon backs off", || {
        management
            .patch(&format!("{output} --field-manager=rival"), json!({"spec": {"resourceGroup": "theirs"}}));
        management.status(&output)["sync"] == "contested"
    });
    assert!(management.read("daemon.log").contains("contested"));
}
