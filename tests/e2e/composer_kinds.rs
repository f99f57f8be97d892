//! Composers on a cluster that does not serve all the kinds that they read.

use serde_json::Value;

use crate::azure::{ALL_THREE, APPLY, MAPPING, ORG, outputs, unmapped};
use crate::cluster_api_crds::composer_stub_crds;
use crate::management_cluster::ManagementCluster;
use crate::support::eventually;
use crate::updates::{BOTH, CATALOG, SOURCE, comes_to_offer, condition, evaluated, offer, unevaluated};

const RELEASES: &str = "tanzukubernetesreleases.run.tanzu.vmware.com";
const NOT_SERVED: &str = "the cluster does not serve TanzuKubernetesRelease.run.tanzu.vmware.com";

fn reinstall_releases(management: &ManagementCluster) {
    management.apply_externally(&composer_stub_crds());
    eventually("releases are served", || {
        management.refresh_discovery();
        management.kubectl("api-resources").contains("TanzuKubernetesRelease")
    });
    management.apply_externally(CATALOG);
}

#[test]
fn each_missing_kind_is_named_and_the_composer_is_held() {
    for with_daemon in [false, true] {
        let management = ManagementCluster::bare();
        let _daemon = with_daemon.then(|| management.daemon());
        for (composer, name, kinds) in [
            (SOURCE, "updatesavailable/fleet", &["Cluster.", "ClusterClass.", "Release.", "OSImage."][..]),
            (MAPPING, "azureconfigmapping/west", &["AzureConfig.", "Cluster."]),
        ] {
            let run = management.apply(&[composer.into()], "").exits(1).says("does not serve");
            kinds.iter().fold(run, |run, kind| run.says(kind));
            management.run("plan -f app.yaml").says("1 held");
            assert_eq!(management.status(name)["sync"], "held");
            management.ok(&format!("delete {name}"));
        }
    }
}

#[test]
fn no_answer_is_given_until_the_kind_is_served() {
    let management = unevaluated();
    management.kubectl(&format!("delete crd {RELEASES}"));
    management.apply(&[SOURCE.into()], "").exits(1).says(NOT_SERVED).never_says("OSImage");
    assert_eq!(condition(&management, "plain"), Value::Null);

    let definitions: Value = composer_stub_crds().parse().unwrap();
    let mut definitions = definitions["items"].as_array().unwrap().iter();
    management.write(
        "all/crd.json",
        &definitions.find(|crd| crd["metadata"]["name"] == RELEASES).unwrap().to_string(),
    );
    management.write("all/updates.yaml", &[SOURCE, CATALOG].join("---\n"));
    management.run("plan -f all").exits(0).says(BOTH);
    management.ok("apply -f all --timeout 90s");
    assert_eq!(offer(&management, "plain"), BOTH);
}

#[test]
fn answers_turn_unknown_while_a_kind_is_gone() {
    let management = evaluated();
    management.kubectl(&format!("delete crd {RELEASES}"));
    management.apply(&[SOURCE.into()], "").exits(1).says(NOT_SERVED);
    assert_eq!(condition(&management, "plain")["status"], "Unknown");
    assert_eq!(condition(&management, "plain")["message"], NOT_SERVED);
    reinstall_releases(&management);
    management.apply(&[SOURCE.into()], "").exits(0);
    assert_eq!(offer(&management, "plain"), BOTH);

    let _daemon = management.daemon();
    management.kubectl(&format!("delete crd {RELEASES}"));
    comes_to_offer(&management, "plain", "KindNotServed");
    management.reaches("updatesavailable/fleet", "held");
    management.run("why updatesavailable/fleet").says(NOT_SERVED);
    management.comes_to_say("why cluster/plain", "the kind TanzuKubernetesRelease");
    management.ok("delete updatesavailable/fleet");
    assert_eq!(condition(&management, "plain"), Value::Null);
}

#[test]
fn a_daemon_takes_up_a_kind_that_comes_late() {
    let management = unmapped();
    management.kubectl("delete crd clusters.cluster.x-k8s.io");
    let _daemon = management.daemon();
    management.run(APPLY).exits(1).says("does not serve Cluster.cluster.x-k8s.io");
    assert_eq!(management.writes(), [""; 0]);
    management.apply_externally(&composer_stub_crds());
    management.reaches("azureconfigmapping/west", "in-sync");
    management.refresh_discovery();
    eventually("the config is mapped", || outputs(&management, ORG) == ALL_THREE);
}
