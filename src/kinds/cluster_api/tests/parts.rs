use serde_json::{Value, json};

use super::{CORE, INFRASTRUCTURE, id, object};
use crate::cluster_api::parts::{cluster_named_by, control_plane_of, is_ordered_after, stands_on};

fn stood_on(object: &Value) -> Vec<String> {
    let referents = stands_on(&id(object), object).into_iter();
    referents.map(|to| format!("{}/{}", to.group.split('.').next().unwrap(), to.as_flag_value())).collect()
}

#[test]
fn credentials_are_found_however_a_provider_names_them() {
    for (spec, expected) in [
        (json!({"identityRef": {"kind": "Secret", "name": "a"}}), "/secret/fleet/a"),
        (json!({"identityRef": {"cloudName": "main", "name": "a"}}), "/secret/fleet/a"),
        (json!({"hetznerSecretRef": {"name": "a", "key": {"hcloudToken": "token"}}}), "/secret/fleet/a"),
        (json!({"credentialsRef": {"name": "a", "namespace": "keys"}}), "/secret/keys/a"),
        (json!({"prismCentral": {"credentialRef": {"kind": "Secret", "name": "a"}}}), "/secret/fleet/a"),
        (json!({"clientSecret": {"name": "a", "namespace": "keys"}}), "/secret/keys/a"),
        (json!({"secretName": "a"}), "/secret/fleet/a"),
        (json!({"resources": [{"kind": "ConfigMap", "name": "a"}]}), "/configmap/fleet/a"),
        (
            json!({"identityRef": {"kind": "AWSClusterRoleIdentity", "name": "a"}}),
            "infrastructure/awsclusterroleidentity/a",
        ),
        (
            json!({"identityRef": {"kind": "AzureClusterIdentity", "name": "a"}}),
            "infrastructure/azureclusteridentity/fleet/a",
        ),
        (
            json!({"identityRef": {"type": "ClusterIdentity", "name": "a"}}),
            "infrastructure/openstackclusteridentity/a",
        ),
        (
            json!({"template": {"spec": {"dataTemplate": {"name": "a"}}}}),
            "infrastructure/metal3datatemplate/fleet/a",
        ),
    ] {
        let found = stood_on(&object(INFRASTRUCTURE, "AnyCluster", spec.clone()));
        assert!(found.contains(&expected.into()), "{spec}: {found:?}");
    }
}

#[test]
fn a_cluster_stands_on_its_class_in_either_api_version() {
    for (topology, expected) in [
        (json!({"class": "small"}), "cluster/clusterclass/fleet/small"),
        (json!({"class": "small", "classNamespace": "classes"}), "cluster/clusterclass/classes/small"),
        (json!({"classRef": {"name": "small"}}), "cluster/clusterclass/fleet/small"),
        (
            json!({"classRef": {"name": "small", "namespace": "classes"}}),
            "cluster/clusterclass/classes/small",
        ),
    ] {
        assert_eq!(stood_on(&object(CORE, "Cluster", json!({"topology": topology}))), [expected]);
    }
}

#[test]
fn a_topology_stands_on_the_secrets_that_its_variables_name() {
    let variables = json!([
        {"name": "credsSecretName", "value": "a"},
        {"name": "identityRef", "value": {"name": "b", "cloudName": "main"}},
        {"name": "region", "value": "c"},
    ]);
    let cluster = object(CORE, "Cluster", json!({"topology": {"variables": variables}}));
    assert_eq!(stood_on(&cluster), ["/secret/fleet/a", "/secret/fleet/b"]);
}

#[test]
fn an_object_names_its_cluster_in_any_of_four_ways() {
    let with_metadata = |key: &str, value: Value| {
        let mut secret = object("v1", "Secret", Value::Null);
        secret["metadata"][key] = value;
        secret
    };
    let label = json!({"cluster.x-k8s.io/cluster-name": "edge"});
    for part in [
        object(CORE, "MachineHealthCheck", json!({"clusterName": "edge"})),
        object(
            "addons.cluster.x-k8s.io/v1beta1",
            "ClusterResourceSet",
            json!({"clusterSelector": {"matchLabels": label}}),
        ),
        with_metadata("labels", label),
        with_metadata("ownerReferences", json!([{"apiVersion": CORE, "kind": "Cluster", "name": "edge"}])),
    ] {
        assert_eq!(cluster_named_by(&id(&part), &part).unwrap().to_string(), "Cluster fleet/edge", "{part}");
    }
    for other in [
        object(INFRASTRUCTURE, "GCPManagedControlPlane", json!({"clusterName": "edge"})),
        with_metadata(
            "ownerReferences",
            json!([{"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "name": "edge"}]),
        ),
    ] {
        assert_eq!(cluster_named_by(&id(&other), &other), None, "{other}");
    }
}

#[test]
fn a_control_plane_is_found_in_its_own_group() {
    for (mut reference, group) in [
        (json!({"apiVersion": INFRASTRUCTURE}), "infrastructure.cluster.x-k8s.io"),
        (json!({"apiGroup": "infrastructure.cluster.x-k8s.io"}), "infrastructure.cluster.x-k8s.io"),
        (json!({}), "controlplane.cluster.x-k8s.io"),
    ] {
        (reference["kind"], reference["name"]) = ("AnyControlPlane".into(), "a".into());
        let cluster = object(CORE, "Cluster", json!({"controlPlaneRef": reference}));
        assert_eq!(control_plane_of(&id(&cluster), &cluster).unwrap().group, group);
    }
}

#[test]
fn what_a_cluster_stands_on_does_not_wait_for_it() {
    let of = |api_version, kind| id(&object(api_version, kind, Value::Null));
    let cluster = of(CORE, "Cluster");
    assert!(is_ordered_after(&of(CORE, "MachineDeployment"), &cluster));
    assert!(!is_ordered_after(&of(INFRASTRUCTURE, "Metal3DataTemplate"), &cluster));
    assert!(!is_ordered_after(&of(INFRASTRUCTURE, "GCPManagedControlPlane"), &cluster));
}
