//! Which objects belong to another, so that they must stay while its deletion is held.

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::{group_of, items, text};

use crate::cluster_api::parts::{cluster_named_by, is_cluster, is_made_to_be_shared};
use crate::fields::stored_labels;
use crate::is_cluster_api;
use crate::kubernetes::definitions::namespace_of;
use crate::kubernetes::selector::Selector;

/// The Namespace, Cluster and owners that the object says it is in.
pub fn containers(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    let beside =
        |group: &str, kind: &str, name: &str| ResourceId::new(&id.target, group, kind, &id.namespace, name);
    let owners = items(object, "/metadata/ownerReferences").iter();
    let owners = owners.map(|owner| {
        beside(group_of(text(owner, "/apiVersion")), text(owner, "/kind"), text(owner, "/name"))
    });
    namespace_of(id)
        .into_iter()
        .chain(cluster_named_by(id, object))
        .chain(owners)
        .filter(|container| container != id)
        .collect()
}

/// Whether deleting the one also deletes the other, to which it refers: a Cluster's control plane and infrastructure,
/// or a pool's machines at its provider.
pub fn takes_along(id: &ResourceId, referent: &ResourceId) -> bool {
    (is_cluster(id) || id.is("cluster.x-k8s.io", "MachinePool"))
        && is_cluster_api(&referent.group)
        && !is_cluster(referent)
        && !is_made_to_be_shared(referent)
}

/// Whether it is installed into the Clusters that it selects, as a ClusterResourceSet is.
pub fn is_add_on(object: &Value) -> bool {
    object["spec"]["clusterSelector"].is_object()
}

pub fn selects(add_on: &Value, id: &ResourceId, cluster: &Value) -> bool {
    let wanted = &add_on["spec"]["clusterSelector"];

    is_cluster(id)
        && Selector::from_field(wanted).is_ok_and(|selector| selector.matches(&stored_labels(cluster)))
}
