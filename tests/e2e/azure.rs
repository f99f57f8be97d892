//! `AzureConfigMapping`, with the example and stub CRDs.

use serde_json::{Value, json};

use crate::cluster_api_crds::composer_stub_crds;
use crate::management_cluster::ManagementCluster;
use crate::support::manifests::{config_map, in_namespace, namespace};
use crate::support::{eventually, linger};

pub const CONFIG: &str = include_str!("../../examples/azure/config.yaml");
pub const MAPPING: &str = include_str!("../../examples/azure/mapping.yaml");
const NAMESPACE: &str = include_str!("../../examples/azure/namespace.yaml");
pub const ORG: &str = "org-example-corp";
pub const ALL_THREE: &str = "AzureCluster/k7x2p Cluster/k7x2p AzureMachine/k7x2p-master-0";
pub const APPLY: &str = "apply -f mapping.yaml --set azure --timeout 90s";

pub fn unmapped() -> ManagementCluster {
    let management = ManagementCluster::with_stub_crds();
    management.apply_externally(&format!("{NAMESPACE}---\n{CONFIG}"));
    management.write("mapping.yaml", MAPPING);
    management
}

pub fn mapped() -> ManagementCluster {
    let management = unmapped();
    management.ok(APPLY);
    assert_eq!(outputs(&management, ORG), ALL_THREE);
    management
}

pub fn outputs(management: &ManagementCluster, namespace: &str) -> String {
    let list = management.live("azureclusters,clusters,azuremachines", namespace);
    let name = |item: &Value| format!("{}/{}", item["kind"], item["metadata"]["name"]).replace('"', "");
    list["items"].as_array().into_iter().flatten().map(name).collect::<Vec<_>>().join(" ")
}

fn blocks(management: &ManagementCluster) -> Value {
    management.live("azurecluster/k7x2p", ORG)["spec"]["networkSpec"]["vnet"]["cidrBlocks"].clone()
}

#[test]
fn one_apply_brings_definitions_configs_and_outputs() {
    for with_daemon in [false, true] {
        let management = ManagementCluster::bare();
        let _daemon = with_daemon.then(|| management.daemon());
        management.write("all/kinds.json", &composer_stub_crds());
        management.write("all/azure.yaml", &[MAPPING, CONFIG, NAMESPACE].join("---\n"));
        management.run("plan -f all").exits(0).says("k7x2p-master-0");
        management.run("apply -f all --timeout 90s").exits(0).says("k7x2p-master-0");
        management.refresh_discovery();
        assert_eq!(outputs(&management, ORG), ALL_THREE);

        management.edit("all/azure.yaml", "10.20.0.0", "10.21.0.0");
        management.ok("apply -f all --timeout 90s");
        assert_eq!(blocks(&management), json!(["10.21.0.0/16"]));
        management.run("why azurecluster/k7x2p").exits(0).says("all/azure.yaml");
    }
}

#[test]
fn only_the_listed_fields_follow_the_config_and_why_leads_to_it() {
    let management = mapped();
    let (daemon, writes) = (management.daemon(), management.writes().len());
    let network =
        json!({"subnets": [{"name": "pool"}], "vnet": {"cidrBlocks": ["10.20.0.0/16", "10.9.0.0/16"]}});
    let theirs = json!({
        "metadata": {"labels": {"release.giantswarm.io/version": "theirs"}},
        "spec": {"networkSpec": network, "newerField": 1},
    });
    management.patch(&format!("azurecluster/k7x2p -n {ORG}"), theirs);
    eventually("the whole list is compared", || blocks(&management) == json!(["10.20.0.0/16"]));

    let edited = CONFIG.replace("10.20.", "10.21.").replace("D4s", "D8s").replace("172.30.", "172.29.");
    management.apply_externally(&edited);
    eventually("the network follows", || blocks(&management) == json!(["10.21.0.0/16"]));
    let merged = management.live("azurecluster/k7x2p", ORG);
    assert_eq!(merged["spec"]["networkSpec"]["subnets"], json!([{"name": "pool"}]));
    assert_eq!(merged["spec"]["newerField"], 1);
    assert_eq!(merged["metadata"]["labels"]["release.giantswarm.io/version"], "theirs");
    assert_eq!(merged["metadata"]["labels"]["giantswarm.io/cluster"], "k7x2p");
    management.reaches("azurecluster/k7x2p", "in-sync");
    let why = management.run("why azurecluster/k7x2p").exits(0);
    why.says("AzureConfig default/k7x2p").says("spec.azure.virtualNetwork.cidr").says("kubectl");

    daemon.stop();
    management.writes_nothing_at_rest();
    let writes = management.writes().split_off(writes);
    assert!(writes.iter().all(|write| write.starts_with("patch azureclusters")), "{writes:?}");
}

#[test]
fn deleted_outputs_return_unless_the_cluster_is_being_deleted() {
    let management = mapped();
    management.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
    management.run(APPLY).exits(0).says("1 created");
    let _daemon = management.daemon();
    management.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
    eventually("the machine is back", || outputs(&management, ORG) == ALL_THREE);

    let hold = |resource: &str, finalizers: Value| {
        management.patch(&format!("{resource} -n {ORG}"), json!({"metadata": {"finalizers": finalizers}}));
    };
    // What is written while the resource is being deleted. It is let go before anything is asserted.
    let writes_while_deleting = |resource: &str, edit_by_hand: &dyn Fn()| {
        hold(resource, json!(["example.com/hold"]));
        management.kubectl(&format!("delete {resource} -n {ORG} --wait=false"));
        management.comes_to_say(&format!("status {resource}"), "terminating");
        let before = management.writes().len();
        edit_by_hand();
        linger();
        let found = (management.writes().split_off(before), management.run("status"));
        hold(resource, json!(null));
        found
    };
    let (writes, _) = writes_while_deleting("azurecluster/k7x2p", &|| {
        management.apply_externally(&CONFIG.replace("10.20.", "10.21."))
    });
    assert_eq!(writes, [""; 0]);
    eventually("the AzureCluster is back", || blocks(&management) == json!(["10.21.0.0/16"]));

    let (writes, status) = writes_while_deleting("cluster/k7x2p", &|| {
        management.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
        management.apply_externally(&CONFIG.replace("10.20.", "10.22."));
    });
    assert_eq!(writes, [""; 0]);
    status.says("being deleted");
    eventually("all is back", || {
        outputs(&management, ORG) == ALL_THREE && blocks(&management) == json!(["10.22.0.0/16"])
    });
}

#[test]
fn a_bad_config_is_reported_and_stops_no_other() {
    let management = unmapped();
    management
        .apply_externally(&CONFIG.replace("k7x2p", "a-blank").replace("cidr: 10.20.0.0/16", "cidr: ''"));
    management.apply_externally(&CONFIG.replace("k7x2p", "a-homeless").replace("Example_Corp", "late"));
    management.apply_externally(
        &(namespace("twins") + "---\n" + &in_namespace(CONFIG.replace("10.20.", "10.66."), "twins")),
    );
    let run = management.run("apply -f mapping.yaml --set azure --timeout 20s").exits(1);
    run.says("spec.azure.virtualNetwork.cidr").says("org-late").says("mapped from AzureConfig default/k7x2p");
    assert_eq!(outputs(&management, ORG), ALL_THREE);
    assert_eq!(blocks(&management), json!(["10.20.0.0/16"]));
    management.run("status azureconfig/a-blank").says("missing or empty: spec.azure.virtualNetwork.cidr");
    management.run("status").says("a-blank").says("twins/k7x2p").says(r#"namespaces "org-late" not found"#);

    let _daemon = management.daemon();
    management.apply_externally(&namespace("org-late"));
    management.apply_externally(&CONFIG.replace("k7x2p", "a-blank"));
    management.kubectl("delete azureconfig/k7x2p");
    eventually("the retry lands", || {
        outputs(&management, "org-late") == ALL_THREE.replace("k7x2p", "a-homeless")
    });
    eventually("the mended one is mapped", || outputs(&management, ORG).contains("a-blank-master-0"));
    eventually("the twin has its turn", || blocks(&management) == json!(["10.66.0.0/16"]));
    management.run("status").never_says("cannot be used");
}

#[test]
fn a_refused_merge_is_held_and_not_sent_again() {
    let management = mapped();
    management.edit("mapping.yaml", "westeurope", "northeurope");
    management.run(APPLY).exits(1).says("field is immutable").never_says("on-change");
    let writes = management.writes();
    management.writes_nothing_at_rest();
    assert_eq!(management.writes(), writes);
    management.run("status azurecluster/k7x2p").says("field is immutable").says("AzureConfig default/k7x2p");

    management.edit("mapping.yaml", "northeurope", "westeurope");
    management.ok(APPLY);
}

#[test]
fn removing_the_config_or_the_mapping_deletes_nothing() {
    let management = mapped();
    let is_let_go = || {
        assert_eq!(outputs(&management, ORG), ALL_THREE);
        management.run("status").never_says("AzureCluster");
    };
    let is_taken_up = || {
        management.ok(APPLY);
        assert_eq!(management.status("azurecluster/k7x2p")["sync"], "in-sync");
    };
    management.ok(&format!("{APPLY} --prune"));
    assert_eq!(management.status("azurecluster/k7x2p")["sync"], "in-sync");

    management.run(&format!("delete azurecluster/k7x2p -n {ORG}")).exits(2).says("AzureConfig");

    management.kubectl("delete azureconfig/k7x2p");
    management.ok(APPLY);
    is_let_go();
    management.apply_externally(CONFIG);
    for removal in ["delete", "forget"] {
        is_taken_up();
        management.ok(&format!("{removal} azureconfigmapping/west"));
        is_let_go();
    }
    is_taken_up();
    management.apply(&[config_map("other", "red")], "--set azure --prune --allow-cascade").exits(0);
    is_let_go();
    assert!(!management.writes().iter().any(|write| write.starts_with("delete")));
}

#[test]
fn a_config_deleted_during_a_pause_loses_its_outputs_afterwards() {
    let management = mapped();
    management.apply(&[CONFIG.into()], "--set azure").exits(0);
    management.ok("pause azureconfigmapping/west -m maintenance");
    management.ok("delete azureconfig/k7x2p");
    management.run("status").says("AzureCluster");
    management.ok("resume azureconfigmapping/west");
    management.ok(APPLY);
    management.run("status").never_says("AzureCluster");
    assert_eq!(outputs(&management, ORG), ALL_THREE);
}

#[test]
fn plan_previews_the_outputs_and_a_selector_settles_two_mappings() {
    let management = unmapped();
    management.run("plan -f mapping.yaml").exits(0).says("3 to create");
    let east = MAPPING.replace("name: west", "name: east").replace("westeurope", "eastus");
    management.apply(&[MAPPING.into(), "---\n".into(), east], "").exits(1).says("select it");
    assert_eq!(management.writes(), [""; 0]);

    management.edit("app.yaml", "location: eastus", "location: eastus\n  selector: coast=east");
    management.ok("apply -f app.yaml");
    assert_eq!(management.live("azurecluster/k7x2p", ORG)["spec"]["location"], "westeurope");
}
