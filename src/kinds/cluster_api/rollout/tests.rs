use serde_json::{Value, json};
use wherefore_model::{Action, Document, FieldPath, ResourceId, Users, Verb, object};

use crate::cluster_api::classes;
use crate::replaces_machines;
use crate::test_support::damaged_copies;

/// `kind` has the first word of its group before it, if it is a provider's.
fn id(kind: &str) -> ResourceId {
    let (family, kind) = kind.split_at(kind.find('.').map_or(0, |dot| dot + 1));
    ResourceId::new("kube", &format!("{family}cluster.x-k8s.io"), kind, "fleet", "edge")
}

fn edited(object: &Value, field: &str, value: Value) -> Value {
    let mut object = object.clone();
    *field.split('.').fold(&mut object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    }) = value;
    object::drop_nulls(&mut object);
    object
}

fn impact_with(kind: &str, before: &Value, after: &Value, users: Option<Users>) -> String {
    let action = Action { users: users.map(Box::new), ..Action::new(Verb::Update, "edge", None) };
    let [old, new] = [before, after].map(Document::new);
    let changes = object::changes(before, after);
    crate::impact(&id(kind), Some(&action), &changes, Some(&old), Some(&new)).words().unwrap_or_default()
}

/// Each row is a field, its new value, and the impact. The guard's question must have the same answer.
#[track_caller]
fn check(kind: &str, before: &Value, rows: &[(&str, Value, &str)]) {
    for (field, value, expected) in rows {
        let after = edited(before, field, value.clone());
        assert_eq!(impact_with(kind, before, &after, None), *expected, "{kind} {field}");
        let is_asked = replaces_machines(&id(kind), &object::changes(before, &after)).is_some();
        assert_eq!(is_asked, expected.contains("replace"), "{kind} {field}");
    }
}

fn reference(name: &str) -> Value {
    json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "AWSMachineTemplate", "name": name})
}

fn v1beta2_reference(name: &str) -> Value {
    json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachineTemplate", "name": name})
}

fn workers() -> Value {
    let machine = json!({"version": "v1.31.4", "infrastructureRef": reference("a"), "bootstrap": {"configRef": reference("b")}});
    json!({"spec": {"replicas": 12, "template": {"spec": machine}}})
}

const ONLY_NEW: &str = "this reaches no running machine: only new ones get it";

#[test]
fn a_deployment_compares_the_group_kind_and_name_of_a_reference() {
    let all = "this replaces 12 machines, 1 at a time";
    let rows = [
        ("spec.template.spec.version", json!("v1.32.0"), all),
        ("spec.template.spec.failureDomain", json!("b"), all),
        ("spec.template.spec.bootstrap.configRef.name", json!("c"), all),
        ("spec.template.spec.infrastructureRef.apiVersion", json!("example.com/v1beta1"), all),
        (
            "spec.template.spec.infrastructureRef.apiVersion",
            json!("infrastructure.cluster.x-k8s.io/v1beta2"),
            "",
        ),
        ("spec.template.spec.infrastructureRef.namespace", json!("fleet"), ""),
        ("spec.template.spec.infrastructureRef", v1beta2_reference("a"), ""),
        ("spec.template.spec.infrastructureRef", v1beta2_reference("z"), all),
        ("spec.template.spec.failureDomain", json!(""), ""),
        ("spec.template.spec.nodeDrainTimeout", json!("1m"), ""),
        ("spec.replicas", json!(3), "this deletes 9 of its 12 machines"),
        ("spec.replicas", json!(0), "this deletes 12 of its 12 machines"),
        (
            "spec.rollout.after",
            json!("2030-01-01T00:00:00Z"),
            &format!("{all}, with a rollout due at 2030-01-01T00:00:00Z"),
        ),
    ];
    check("MachineDeployment", &workers(), &rows);
    let scheduled = edited(&workers(), "spec.rolloutAfter", json!("2030-01-01T00:00:00Z"));
    check("MachineDeployment", &scheduled, &[("spec.rolloutAfter", Value::Null, "")]);
    check("MachineSet", &workers(), &[("spec.template.spec.version", json!("v1.32.0"), ONLY_NEW)]);
}

#[test]
fn the_numbers_come_from_the_status_and_the_strategy() {
    let limits = |surge: Value, unavailable: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    for (field, value, expected) in [
        ("status.replicas", json!(7), "this replaces 7 machines, 1 at a time"),
        ("status.replicas", json!(1), "this replaces 1 machine"),
        (
            "status",
            json!({"replicas": 13, "updatedReplicas": 1}),
            "this replaces up to 12 machines, 1 at a time",
        ),
        ("status.replicas", json!(0), "this reaches no running machine: it has none"),
        ("spec.replicas", Value::Null, "this replaces its machines"),
        ("spec.strategy", limits(json!(2), json!(1)), "this replaces 12 machines, 3 at a time"),
        (
            "spec.rollout.strategy",
            limits(json!("10%"), json!("10%")),
            "this replaces 12 machines, 3 at a time",
        ),
        ("spec.strategy", limits(json!(50), json!(0)), "this replaces 12 machines, 12 at a time"),
        ("spec.strategy.type", json!("OnDelete"), "this replaces 12 machines, as each is deleted by hand"),
        ("spec.paused", json!(true), "this replaces 12 machines, 1 at a time, once it is no longer paused"),
    ] {
        let before = edited(&workers(), field, value);
        let after = edited(&before, "spec.template.spec.version", json!("v1.32.0"));
        assert_eq!(impact_with("MachineDeployment", &before, &after, None), expected);
    }
}

#[test]
fn kubeadm_changes_some_settings_in_place() {
    let before = json!({"apiVersion": "v1beta1", "spec": {
        "replicas": 3, "version": "v1.31.4", "machineTemplate": {"infrastructureRef": reference("a")},
        "kubeadmConfigSpec": {"clusterConfiguration": {"clusterName": "edge", "apiServer": {"extraArgs": {"v": "2"}}}},
    }});
    let (kind, all) = ("controlplane.KubeadmControlPlane", "this replaces 3 machines, 1 at a time");
    let maybe = "this may replace 3 machines, 1 at a time";
    let rows = [
        ("spec.version", json!("v1.32.0"), all),
        ("spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs.v", json!("3"), all),
        ("spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration.taints", json!([]), all),
        ("spec.kubeadmConfigSpec.initConfiguration.skipPhases", json!(["addon"]), maybe),
        ("spec.rolloutBefore.certificatesExpiryDays", json!(21), maybe),
        ("spec.kubeadmConfigSpec.clusterConfiguration.dns.imageTag", json!("v1.11.3"), ""),
        ("spec.kubeadmConfigSpec.joinConfiguration.discovery.timeout", json!("5m"), ""),
        ("spec.kubeadmConfigSpec.format", json!("cloud-config"), ""),
        ("spec.kubeadmConfigSpec.files", json!([]), ""),
        ("spec.machineTemplate.metadata.labels.a", json!("b"), ""),
    ];
    check(kind, &before, &rows);

    let converted = |verbosity| {
        json!({"apiVersion": "v1beta2", "spec": {
            "replicas": 3, "version": "v1.31.4", "machineTemplate": {"spec": {"infrastructureRef": v1beta2_reference("a")}},
            "kubeadmConfigSpec": {"clusterConfiguration": {"apiServer": {"extraArgs": [{"name": "v", "value": verbosity}]}}},
        }})
    };
    assert_eq!(impact_with(kind, &before, &converted("2"), None), "");
    assert_eq!(impact_with(kind, &before, &converted("3"), None), all);
}

#[test]
fn other_control_planes_have_their_own_fields_and_a_hosted_one_has_no_machines() {
    let before =
        json!({"spec": {"replicas": 3, "version": "v1.31.4", "infrastructureTemplate": reference("a")}});
    let all = "this replaces 3 machines, 1 at a time";
    for (kind, field, expected) in [
        ("controlplane.TalosControlPlane", "spec.infrastructureTemplate.name", all),
        ("controlplane.TalosControlPlane", "spec.controlPlaneConfig.controlplane.talosVersion", all),
        ("controlplane.TalosControlPlane", "spec.infrastructureTemplate.namespace", ""),
        ("controlplane.RKE2ControlPlane", "spec.serverConfig.cni", all),
        ("controlplane.RKE2ControlPlane", "spec.registrationMethod", ""),
        ("etcdcluster.EtcdadmCluster", "spec.infrastructureTemplate.name", all),
        ("controlplane.NovelControlPlane", "spec.settings", "this may replace 3 machines, 1 at a time"),
        ("controlplane.AWSManagedControlPlane", "spec.version", ""),
        ("controlplane.KamajiControlPlane", "spec.version", ""),
    ] {
        check(kind, &before, &[(field, json!("new"), expected)]);
    }
    check("controlplane.KamajiControlPlane", &before, &[("spec.replicas", json!(2), "")]);
}

#[test]
fn a_pool_is_rolled_by_its_provider() {
    let rows = [
        ("spec.template.spec.bootstrap.configRef.name", json!("c"), "this replaces 12 machines"),
        ("spec.template.spec.bootstrap.dataSecretName", json!("b"), ""),
    ];
    check("MachinePool", &workers(), &rows);
    let running = json!({"spec": {}, "status": {"replicas": 5}});
    for (kind, field, expected) in [
        ("infrastructure.AWSMachinePool", "spec.awsLaunchTemplate.instanceType", "this replaces 5 machines"),
        ("infrastructure.AWSMachinePool", "spec.mixedInstancesPolicy.overrides", ONLY_NEW),
        ("infrastructure.AWSMachinePool", "spec.maxSize", ""),
        ("infrastructure.AzureMachinePool", "spec.template.vmSize", "this replaces 5 machines"),
        ("infrastructure.NovelMachinePool", "spec.shape", "this may replace 5 machines"),
        ("infrastructure.NovelMachinePool", "spec.providerIDList", ""),
        ("bootstrap.KubeadmConfig", "spec.files", ONLY_NEW),
        ("bootstrap.KubeadmConfigTemplate", "spec.template.spec.files", ONLY_NEW),
        ("bootstrap.KubeadmConfigTemplate", "metadata.labels.a", ""),
    ] {
        check(kind, &running, &[(field, json!("new"), expected)]);
    }
    let unrefreshed = edited(&running, "spec.refreshPreferences.disable", json!(true));
    let after = edited(&unrefreshed, "spec.awsLaunchTemplate.ami", json!("new"));
    assert!(impact_with("infrastructure.AWSMachinePool", &unrefreshed, &after, None).starts_with(ONLY_NEW));
}

fn cluster() -> Value {
    json!({"spec": {"topology": {
        "class": "standard", "version": "v1.31.4", "controlPlane": {"replicas": 3},
        "variables": [{"name": "size", "value": "small"}, {"name": "zone", "value": "a"}],
        "workers": {"machineDeployments": [
            {"name": "web", "class": "worker", "replicas": 2}, {"name": "batch", "class": "gpu", "replicas": 20},
        ]},
    }}})
}

#[test]
fn a_topology_names_the_groups_that_an_edit_reaches() {
    let everywhere = "25 machines, in the control plane, group web, group batch";
    let (all, maybe_all) = (format!("this replaces {everywhere}"), format!("this may replace {everywhere}"));
    let batch = |field| format!("spec.topology.workers.machineDeployments.1.{field}");
    let rows: [(&str, _, &str); 10] = [
        ("spec.topology.version", json!("v1.32.0"), &all),
        ("spec.topology.class", json!("other"), &maybe_all),
        ("spec.topology.variables.0.value", json!("large"), &maybe_all),
        (
            "spec.topology.variables",
            json!([{"name": "zone", "value": "a"}, {"name": "size", "value": "small"}]),
            "",
        ),
        ("spec.topology.classNamespace", json!("fleet"), ""),
        (&batch("failureDomain"), json!("b"), "this replaces 20 machines, in group batch"),
        (
            &batch("variables.overrides"),
            json!([{"name": "size"}]),
            "this may replace 20 machines, in group batch",
        ),
        (&batch("metadata.labels.a"), json!("b"), ""),
        (&batch("replicas"), json!(11), "this deletes 9 of group batch's 20 machines"),
        ("spec.topology.workers.machinePools", json!([{"name": "spot", "class": "pool"}]), ""),
    ];
    check("Cluster", &cluster(), &rows);

    let renamed = edited(&cluster(), &batch("name"), json!("jobs"));
    assert_eq!(impact_with("Cluster", &cluster(), &renamed, None), "this deletes 20 machines of group batch");
    assert!(replaces_machines(&id("Cluster"), &object::changes(&cluster(), &renamed)).is_some());

    let converted = edited(&cluster(), "spec.topology.class", Value::Null);
    let converted = edited(&converted, "spec.topology.classRef.name", json!("standard"));
    assert_eq!(impact_with("Cluster", &cluster(), &converted, None), "");

    let upgrade = |before: &Value, expected| {
        check("Cluster", before, &[("spec.topology.version", json!("v2"), expected)])
    };
    let hosted = edited(&cluster(), "spec.controlPlaneRef.kind", json!("KamajiControlPlane"));
    let autoscaled = edited(&hosted, &batch("replicas"), Value::Null);
    upgrade(&autoscaled, "this replaces at least 2 machines, in group web, group batch");
    let reported = edited(&autoscaled, "status.workers.replicas", json!(9));
    upgrade(&reported, "this replaces 9 machines, in group web, group batch");
}

fn class() -> Value {
    let worker = |name| json!({"class": name, "template": {"infrastructure": {"ref": reference(name)}}});
    json!({"spec": {
        "controlPlane": {"ref": reference("plane"), "machineInfrastructure": {"ref": reference("masters")}},
        "workers": {"machineDeployments": [worker("worker"), worker("gpu"), worker("spare")]},
    }})
}

#[test]
fn a_class_names_the_clusters_that_use_what_changed() {
    let mut small = cluster();
    FieldPath::literal("spec.topology.workers.machineDeployments")
        .edit(&mut small, &mut |groups| drop(groups.as_array_mut().unwrap().pop()));
    let found = vec![
        classes::describe_user(&id("Cluster"), &cluster()),
        classes::describe_user(&id("Cluster").within("shop").named("small"), &small),
    ];
    let impact = |after: &Value, is_complete| {
        impact_with("ClusterClass", &class(), after, Some(Users { found: found.clone(), is_complete }))
    };
    let template =
        |index| format!("spec.workers.machineDeployments.{index}.template.infrastructure.ref.name");
    let both = "2 Clusters: fleet/edge, shop/small";
    for (field, expected) in [
        (template(0), format!("this replaces 4 machines in {both}")),
        (template(1), "this replaces 20 machines in Cluster fleet/edge".into()),
        (template(2), "this reaches no running machine: no Cluster uses what changed".into()),
        (
            "spec.controlPlane.machineInfrastructure.ref.name".into(),
            format!("this replaces 6 machines in {both}"),
        ),
        ("spec.controlPlane.ref.name".into(), format!("this may replace 6 machines in {both}")),
        ("spec.patches".into(), format!("this may replace 30 machines in {both}")),
        ("spec.controlPlane.ref.namespace".into(), String::new()),
        ("spec.infrastructure.ref.name".into(), String::new()),
    ] {
        let after = edited(&class(), &field, json!("new"));
        assert_eq!(impact(&after, true), expected, "{field}");
        let is_asked = replaces_machines(&id("ClusterClass"), &object::changes(&class(), &after)).is_some();
        assert_eq!(is_asked, !expected.is_empty(), "{field}");
    }

    let mut shorter = class();
    shorter["spec"]["workers"]["machineDeployments"].as_array_mut().unwrap().pop();
    assert_eq!(impact(&shorter, true), "");
    assert_eq!(
        impact(&edited(&shorter, &template(1), json!("new")), false),
        "this replaces 20 machines in Cluster fleet/edge; other Clusters may use the class too"
    );
}

#[test]
fn a_malformed_object_that_changes_nothing_has_no_impact_and_any_other_is_survived() {
    for (kind, whole) in [("Cluster", cluster()), ("ClusterClass", class()), ("MachineDeployment", workers())]
    {
        for damaged in damaged_copies(&whole) {
            assert_eq!(impact_with(kind, &damaged, &damaged, None), "");
            impact_with(kind, &whole, &damaged, None);
            impact_with(kind, &damaged, &whole, None);
        }
    }
}
