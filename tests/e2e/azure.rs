//! `AzureConfigMapping`, with the example and stand-in CRDs.

use serde_json::{Value, json};

use crate::cluster_api_crds::fleet_stand_ins;
use crate::fleet::Fleet;
use crate::support::manifests::{config_map, in_namespace, namespace};
use crate::support::{eventually, linger};

const CONFIG: &str = include_str!("../../examples/azure/config.yaml");
pub const MAPPING: &str = include_str!("../../examples/azure/mapping.yaml");
const NAMESPACE: &str = include_str!("../../examples/azure/namespace.yaml");
const ORG: &str = "org-example-corp";
const ALL_THREE: &str = "AzureCluster/k7x2p Cluster/k7x2p AzureMachine/k7x2p-master-0";
const APPLY: &str = "apply -f mapping.yaml --set azure --timeout 90s";

fn unmapped() -> Fleet {
    let fleet = Fleet::with_stand_ins();
    fleet.plant(&format!("{NAMESPACE}---\n{CONFIG}"));
    fleet.write("mapping.yaml", MAPPING);
    fleet
}

fn mapped() -> Fleet {
    let fleet = unmapped();
    fleet.ok(APPLY);
    assert_eq!(outputs(&fleet, ORG), ALL_THREE);
    fleet
}

fn outputs(fleet: &Fleet, namespace: &str) -> String {
    let list = fleet.live("azureclusters,clusters,azuremachines", namespace);
    let name = |item: &Value| format!("{}/{}", item["kind"], item["metadata"]["name"]).replace('"', "");
    list["items"].as_array().into_iter().flatten().map(name).collect::<Vec<_>>().join(" ")
}

fn blocks(fleet: &Fleet) -> Value {
    fleet.live("azurecluster/k7x2p", ORG)["spec"]["networkSpec"]["vnet"]["cidrBlocks"].clone()
}

#[test]
fn one_apply_brings_definitions_configs_and_outputs() {
    for with_daemon in [false, true] {
        let fleet = Fleet::bare();
        let _daemon = with_daemon.then(|| fleet.daemon());
        fleet.write("all/kinds.json", &fleet_stand_ins());
        fleet.write("all/azure.yaml", &[MAPPING, CONFIG, NAMESPACE].join("---\n"));
        fleet.run("plan -f all").exits(0).says("k7x2p-master-0");
        fleet.run("apply -f all --timeout 90s").exits(0).says("k7x2p-master-0");
        fleet.refresh_discovery();
        assert_eq!(outputs(&fleet, ORG), ALL_THREE);

        fleet.edit("all/azure.yaml", "10.20.0.0", "10.21.0.0");
        fleet.ok("apply -f all --timeout 90s");
        assert_eq!(blocks(&fleet), json!(["10.21.0.0/16"]));
        fleet.run("why azurecluster/k7x2p").exits(0).says("all/azure.yaml");
    }
}

#[test]
fn only_the_listed_fields_follow_the_config_and_why_leads_to_it() {
    let fleet = mapped();
    let (daemon, writes) = (fleet.daemon(), fleet.writes().len());
    let network =
        json!({"subnets": [{"name": "pool"}], "vnet": {"cidrBlocks": ["10.20.0.0/16", "10.9.0.0/16"]}});
    let theirs = json!({
        "metadata": {"labels": {"release.giantswarm.io/version": "theirs"}},
        "spec": {"networkSpec": network, "newerField": 1},
    });
    fleet.patch(&format!("azurecluster/k7x2p -n {ORG}"), theirs);
    eventually("the whole list is compared", || blocks(&fleet) == json!(["10.20.0.0/16"]));

    let edited = CONFIG.replace("10.20.", "10.21.").replace("D4s", "D8s").replace("172.30.", "172.29.");
    fleet.plant(&edited);
    eventually("the network follows", || blocks(&fleet) == json!(["10.21.0.0/16"]));
    let merged = fleet.live("azurecluster/k7x2p", ORG);
    assert_eq!(merged["spec"]["networkSpec"]["subnets"], json!([{"name": "pool"}]));
    assert_eq!(merged["spec"]["newerField"], 1);
    assert_eq!(merged["metadata"]["labels"]["release.giantswarm.io/version"], "theirs");
    assert_eq!(merged["metadata"]["labels"]["giantswarm.io/cluster"], "k7x2p");
    fleet.reaches("azurecluster/k7x2p", "in-sync");
    let why = fleet.run("why azurecluster/k7x2p").exits(0);
    why.says("AzureConfig default/k7x2p").says("spec.azure.virtualNetwork.cidr").says("kubectl");

    daemon.stop();
    fleet.stays_silent();
    let writes = fleet.writes().split_off(writes);
    assert!(writes.iter().all(|write| write.starts_with("patch azureclusters")), "{writes:?}");
}

#[test]
fn deleted_outputs_return_unless_the_cluster_is_being_deleted() {
    let fleet = mapped();
    fleet.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
    fleet.run(APPLY).exits(0).says("1 created");
    let _daemon = fleet.daemon();
    fleet.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
    eventually("the machine is back", || outputs(&fleet, ORG) == ALL_THREE);

    let hold = |resource: &str, finalizers: Value| {
        fleet.patch(&format!("{resource} -n {ORG}"), json!({"metadata": {"finalizers": finalizers}}));
    };
    // What is written while the resource is being deleted. It is let go before anything is asserted.
    let writes_while_deleting = |resource: &str, meddle: &dyn Fn()| {
        hold(resource, json!(["example.com/hold"]));
        fleet.kubectl(&format!("delete {resource} -n {ORG} --wait=false"));
        fleet.comes_to_say(&format!("status {resource}"), "terminating");
        let before = fleet.writes().len();
        meddle();
        linger();
        let found = (fleet.writes().split_off(before), fleet.run("status"));
        hold(resource, json!(null));
        found
    };
    let (writes, _) =
        writes_while_deleting("azurecluster/k7x2p", &|| fleet.plant(&CONFIG.replace("10.20.", "10.21.")));
    assert_eq!(writes, [""; 0]);
    eventually("the AzureCluster is back", || blocks(&fleet) == json!(["10.21.0.0/16"]));

    let (writes, status) = writes_while_deleting("cluster/k7x2p", &|| {
        fleet.kubectl(&format!("delete azuremachine/k7x2p-master-0 -n {ORG} --wait=false"));
        fleet.plant(&CONFIG.replace("10.20.", "10.22."));
    });
    assert_eq!(writes, [""; 0]);
    status.says("being deleted");
    eventually("all is back", || {
        outputs(&fleet, ORG) == ALL_THREE && blocks(&fleet) == json!(["10.22.0.0/16"])
    });
}

#[test]
fn a_bad_config_is_reported_and_stops_no_other() {
    let fleet = unmapped();
    fleet.plant(&CONFIG.replace("k7x2p", "a-blank").replace("cidr: 10.20.0.0/16", "cidr: ''"));
    fleet.plant(&CONFIG.replace("k7x2p", "a-homeless").replace("Example_Corp", "late"));
    fleet.plant(&(namespace("twins") + "---\n" + &in_namespace(CONFIG.replace("10.20.", "10.66."), "twins")));
    let run = fleet.run("apply -f mapping.yaml --set azure --timeout 20s").exits(1);
    run.says("spec.azure.virtualNetwork.cidr").says("org-late").says("mapped from AzureConfig default/k7x2p");
    assert_eq!(outputs(&fleet, ORG), ALL_THREE);
    assert_eq!(blocks(&fleet), json!(["10.20.0.0/16"]));
    fleet.run("status azureconfig/a-blank").says("missing or empty: spec.azure.virtualNetwork.cidr");
    fleet.run("status").says("a-blank").says("twins/k7x2p").says(r#"namespaces "org-late" not found"#);

    let _daemon = fleet.daemon();
    fleet.plant(&namespace("org-late"));
    fleet.plant(&CONFIG.replace("k7x2p", "a-blank"));
    fleet.kubectl("delete azureconfig/k7x2p");
    eventually("the retry lands", || outputs(&fleet, "org-late") == ALL_THREE.replace("k7x2p", "a-homeless"));
    eventually("the mended one is mapped", || outputs(&fleet, ORG).contains("a-blank-master-0"));
    eventually("the twin has its turn", || blocks(&fleet) == json!(["10.66.0.0/16"]));
    fleet.run("status").never_says("cannot be used");
}

#[test]
fn a_refused_merge_is_held_and_not_sent_again() {
    let fleet = mapped();
    fleet.edit("mapping.yaml", "westeurope", "northeurope");
    fleet.run(APPLY).exits(1).says("field is immutable").never_says("on-change");
    let writes = fleet.writes();
    fleet.stays_silent();
    assert_eq!(fleet.writes(), writes);
    fleet.run("status azurecluster/k7x2p").says("field is immutable").says("AzureConfig default/k7x2p");

    fleet.edit("mapping.yaml", "northeurope", "westeurope");
    fleet.ok(APPLY);
}

#[test]
fn removing_the_config_or_the_mapping_deletes_nothing() {
    let fleet = mapped();
    let is_let_go = || {
        assert_eq!(outputs(&fleet, ORG), ALL_THREE);
        fleet.run("status").never_says("AzureCluster");
    };
    let is_taken_up = || {
        fleet.ok(APPLY);
        assert_eq!(fleet.status("azurecluster/k7x2p")["sync"], "in-sync");
    };
    fleet.ok(&format!("{APPLY} --prune"));
    assert_eq!(fleet.status("azurecluster/k7x2p")["sync"], "in-sync");

    fleet.run(&format!("delete azurecluster/k7x2p -n {ORG}")).exits(2).says("AzureConfig");

    fleet.kubectl("delete azureconfig/k7x2p");
    fleet.ok(APPLY);
    is_let_go();
    fleet.plant(CONFIG);
    for removal in ["delete", "forget"] {
        is_taken_up();
        fleet.ok(&format!("{removal} azureconfigmapping/west"));
        is_let_go();
    }
    is_taken_up();
    fleet.apply(&[config_map("other", "red")], "--set azure --prune --allow-cascade").exits(0);
    is_let_go();
    assert!(!fleet.writes().iter().any(|write| write.starts_with("delete")));
}

#[test]
fn a_config_deleted_during_a_pause_loses_its_outputs_afterwards() {
    let fleet = mapped();
    fleet.apply(&[CONFIG.into()], "--set azure").exits(0);
    fleet.ok("pause azureconfigmapping/west -m maintenance");
    fleet.ok("delete azureconfig/k7x2p");
    fleet.run("status").says("AzureCluster");
    fleet.ok("resume azureconfigmapping/west");
    fleet.ok(APPLY);
    fleet.run("status").never_says("AzureCluster");
    assert_eq!(outputs(&fleet, ORG), ALL_THREE);
}

#[test]
fn plan_previews_the_outputs_and_a_selector_settles_two_mappings() {
    let fleet = unmapped();
    fleet.run("plan -f mapping.yaml").exits(0).says("3 to create");
    let east = MAPPING.replace("name: west", "name: east").replace("westeurope", "eastus");
    fleet.apply(&[MAPPING.into(), "---\n".into(), east], "").exits(1).says("select it");
    assert_eq!(fleet.writes(), [""; 0]);

    fleet.edit("app.yaml", "location: eastus", "location: eastus\n  selector: coast=east");
    fleet.ok("apply -f app.yaml");
    assert_eq!(fleet.live("azurecluster/k7x2p", ORG)["spec"]["location"], "westeurope");
}
