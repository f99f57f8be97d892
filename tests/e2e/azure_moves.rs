//! An AzureConfig whose labels come to call for other names than its outputs have.

use crate::azure::{ALL_THREE, APPLY, CONFIG, ORG, mapped, outputs, unmapped};
use crate::management_cluster::ManagementCluster;
use crate::support::eventually;
use crate::support::manifests::namespace;

const OTHER_ORG: &str = "org-other";
const HELD: &str = "a move of its outputs is held";

fn relabel(management: &ManagementCluster, label: &str) {
    management.kubectl(&format!("label --overwrite azureconfig/k7x2p giantswarm.io/{label}"));
}

/// Returns the command that the hold gives as its way out.
#[track_caller]
fn held(management: &ManagementCluster) -> String {
    management.comes_to_say("status azureconfig/k7x2p", HELD);
    management.run(APPLY).exits(1).says(HELD);
    let status = management.status("azureconfig/k7x2p");
    status["problem"].as_str().unwrap().split_once("run: wherefore ").unwrap().1.into()
}

#[test]
fn a_new_namespace_or_name_is_held_until_the_old_outputs_are_forgotten() {
    for with_daemon in [false, true] {
        let management = mapped();
        management.apply_externally(&namespace(OTHER_ORG));
        let (_daemon, writes) = (with_daemon.then(|| management.daemon()), management.writes());
        let change = |label| {
            relabel(&management, label);
            if !with_daemon {
                management.run(APPLY).exits(1);
            }
            held(&management)
        };
        assert_eq!(change("cluster=other"), format!("forget azuremachine/k7x2p-master-0 -n {ORG}"));
        management.run(&format!("forget cluster/k7x2p -n {ORG}")).exits(2).says("is composed from");
        relabel(&management, "cluster=k7x2p");
        eventually("the hold ends", || management.run(APPLY).code == Some(0));

        let way_out = change("organization=other");
        management.run("plan -f mapping.yaml --set azure").says(HELD).never_says("to create");
        management.run("status").says(&format!("AzureCluster {ORG}/k7x2p to {OTHER_ORG}/k7x2p"));
        assert_eq!(management.status(&format!("azurecluster/k7x2p -n {ORG}"))["sync"], "in-sync");
        management.run(&format!("delete cluster/k7x2p -n {ORG}")).exits(2);
        assert_eq!(management.writes(), writes);

        management.ok(&way_out);
        management.ok(APPLY);
        assert_eq!([ORG, OTHER_ORG].map(|at| outputs(&management, at)), [ALL_THREE; 2]);
        management.run("status").never_says(ORG);
    }
}

#[test]
fn outputs_that_leave_nothing_behind_move_unasked() {
    let management = unmapped();
    management.apply_externally(&(namespace(OTHER_ORG) + "---\n" + &CONFIG.replace("Example_Corp", "slip")));
    management.run(APPLY).exits(1).says("org-slip");
    relabel(&management, "organization=Example_Corp");
    management.ok(APPLY);
    assert_eq!(outputs(&management, ORG), ALL_THREE);

    let _daemon = management.daemon();
    relabel(&management, "organization=other");
    held(&management);
    management.ok("pause azureconfigmapping/west -m moving");
    management.kubectl(&format!("delete azureclusters,clusters,azuremachines --all -n {ORG} --wait=false"));
    eventually("the deletions are seen", || management.ok("status").matches("missing").count() == 3);
    management.ok("resume azureconfigmapping/west");
    eventually("it has moved", || outputs(&management, OTHER_ORG) == ALL_THREE);
    assert_eq!(outputs(&management, ORG), "");
}
