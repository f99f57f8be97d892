//! What belongs to a Cluster, and what it stands on, for any provider.
//!
//! An object belongs to the Cluster that it names. A Cluster stands on all that it and those objects refer to,
//! directly or through others. What only one Cluster stands on belongs to it too, unless it is made to be shared.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::{group_of, items, text};

use super::machines;
use crate::catalog::{is_cluster_api, is_cluster_api_template};
use crate::composer::{self, CLUSTER, CLUSTER_CLASS};
use crate::kubernetes::names::is_dns_subdomain;
use crate::kubernetes::references::references;

const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const CONTROL_PLANES: &str = "controlplane.cluster.x-k8s.io";

pub fn is_cluster(id: &ResourceId) -> bool {
    composer::is(id, CLUSTER)
}

pub fn is_class(id: &ResourceId) -> bool {
    composer::is(id, CLUSTER_CLASS)
}

/// Some managed control planes are in their provider's infrastructure group.
pub fn is_control_plane(id: &ResourceId) -> bool {
    is_cluster_api(&id.group)
        && !id.kind.ends_with("Template")
        && (id.group == CONTROL_PLANES || id.kind.ends_with("ControlPlane"))
}

/// A class or a provider's identity serves any Cluster that names it, and belongs to none.
pub fn is_made_to_be_shared(id: &ResourceId) -> bool {
    is_class(id) || (is_cluster_api(&id.group) && id.kind.ends_with("Identity"))
}

/// Whether a Cluster that stands on it needs it in order to be torn down.
pub fn outlasts_cluster(id: &ResourceId) -> bool {
    is_made_to_be_shared(id) || id.is("", "Secret")
}

/// Whether its controller needs credentials to delete it. Where those are kept, it may not say.
pub fn needs_credentials_to_go(id: &ResourceId) -> bool {
    is_cluster(id) || (is_cluster_api(&id.group) && machines::of(id, &Value::Null).is_some())
}

/// Most documents can be told by their text to have nothing to do with a Cluster.
pub fn may_be_tied(id: &ResourceId, document: &str) -> bool {
    is_cluster_api(&id.group) || document.contains("cluster.x-k8s.io/")
}

/// Whether `spec.clusterName` is a Cluster's name. In a provider's kinds it may be the cloud's name for the cluster.
fn has_cluster_name_field(id: &ResourceId) -> bool {
    id.group == CLUSTER.0 || is_cluster_api_template(id)
}

/// The Cluster that the object says it belongs to: in its spec, by a label, by selecting that label, or as its owner.
pub fn cluster_named_by(id: &ResourceId, object: &Value) -> Option<ResourceId> {
    if is_cluster(id) || is_made_to_be_shared(id) || id.namespace.is_empty() {
        return None;
    }
    let owner = || {
        let is_a_cluster =
            |owner: &&Value| (group_of(text(owner, "/apiVersion")), text(owner, "/kind")) == CLUSTER;
        items(object, "/metadata/ownerReferences").iter().find(is_a_cluster)?["name"].as_str()
    };
    let name = (object["spec"]["clusterName"].as_str().filter(|_| has_cluster_name_field(id)))
        .or(object["metadata"]["labels"][CLUSTER_NAME_LABEL].as_str())
        .or(object["spec"]["clusterSelector"]["matchLabels"][CLUSTER_NAME_LABEL].as_str())
        .or_else(owner)
        .filter(|name| !name.is_empty())?;
    Some(ResourceId::new(&id.target, CLUSTER.0, CLUSTER.1, &id.namespace, name))
}

/// What the object refers to, other than its Cluster.
pub fn stands_on(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    if !is_cluster_api(&id.group) {
        return Vec::new();
    }
    // Where two forms fit one field, the later is the one that knows its namespace or its group.
    let by_field: HashMap<_, _> =
        references(id, object).into_iter().map(|found| (found.path, found.to)).collect();
    let referents = by_field.into_values().filter(|referent| !is_cluster(referent));
    Vec::from_iter(BTreeSet::from_iter(referents.chain(secrets_in_variables(id, object))))
}

/// A class's patches say where a variable goes. Only its name tells that it stands for a Secret.
fn secrets_in_variables(id: &ResourceId, cluster: &Value) -> Vec<ResourceId> {
    let secret = |variable: &Value| {
        let (name, value) = (text(variable, "/name").to_lowercase(), &variable["value"]);
        let speaks_of_one = ["secret", "cred", "identityref"].iter().any(|word| name.contains(word));
        let named = value
            .as_str()
            .or(value["name"].as_str())
            .filter(|named| speaks_of_one && is_dns_subdomain(named))?;
        Some(ResourceId::new(&id.target, "", "Secret", &id.namespace, named))
    };
    items(cluster, "/spec/topology/variables").iter().filter_map(secret).collect()
}

pub fn control_plane_of(id: &ResourceId, cluster: &Value) -> Option<ResourceId> {
    let reference = &cluster["spec"]["controlPlaneRef"];
    let (kind, name) =
        reference["kind"].as_str().zip(reference["name"].as_str()).filter(|_| is_cluster(id))?;
    let group = reference["apiGroup"].as_str().or(reference["apiVersion"].as_str().map(group_of));
    Some(ResourceId::new(&id.target, group.unwrap_or(CONTROL_PLANES), kind, &id.namespace, name))
}

/// Whether the referent must be there first. A Cluster stands on its templates, its control plane and its
/// infrastructure, so where one of those names it too, that would close a cycle.
pub fn is_ordered_after(id: &ResourceId, referent: &ResourceId) -> bool {
    let is_stood_on = is_cluster_api_template(id)
        || is_control_plane(id)
        || (is_cluster_api(&id.group) && id.kind.ends_with("Cluster"));
    !(is_stood_on && is_cluster(referent))
}
