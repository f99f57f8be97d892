//! Finds the claims, volumes, namespaces and machines that the garbage collector could delete, with all their owners.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use wherefore_kinds as kinds;
use wherefore_model::object::text;
use wherefore_model::{ProviderError, ResourceId};

use crate::Cluster;
use crate::http::Reply;
use crate::list::for_each_of;
use crate::owners::{self, owner_references};

type Kinds = &'static [(&'static str, &'static str)];

const CLAIMS: Kinds = &[("", "PersistentVolumeClaim")];
const MACHINES: Kinds = &[("cluster.x-k8s.io", "Machine"), ("cluster.x-k8s.io", "MachinePool")];
/// Only an object that has no namespace can own these.
const CLUSTER_SCOPED: Kinds = &[("", "PersistentVolume"), ("", "Namespace")];

pub struct Dependent {
    pub id: ResourceId,
    /// The uids of its owners, of theirs, and so on.
    pub owners: HashSet<String>,
    /// Why it may have more.
    pub unread: Option<ProviderError>,
}

/// All that an object like this one could own.
pub async fn around(cluster: &Cluster, owner: &ResourceId) -> Reply<Vec<Dependent>> {
    let kinds = match (owner.namespace.is_empty(), kinds::is_custom(owner)) {
        (false, false) => CLAIMS.to_vec(),
        (false, true) => [CLAIMS, MACHINES].concat(),
        (true, false) => CLUSTER_SCOPED.to_vec(),
        (true, true) => [CLUSTER_SCOPED, CLAIMS, MACHINES].concat(),
    };
    let mut owned = Vec::new();
    let kinds = Vec::from_iter(
        kinds.iter().map(|(group, kind)| ResourceId::new(&owner.target, group, kind, &owner.namespace, "")),
    );
    for_each_of(cluster, &kinds, |id, object| {
        let references = Vec::from_iter(
            owner_references(object).iter().filter(|owner| !is_ephemeral(&id, owner)).cloned(),
        );
        if !references.is_empty() {
            owned.push((id, references));
        }
    })
    .await?;

    let (mut read, mut dependents) = (HashMap::new(), Vec::new());
    for (id, mut open) in owned {
        let mut dependent = Dependent { id, owners: HashSet::new(), unread: None };
        while let Some(reference) = open.pop() {
            let uid = text(&reference, "/uid").to_owned();
            if !dependent.owners.insert(uid.clone()) {
                continue;
            }
            if !read.contains_key(&uid) {
                let owner = owners::find(cluster, &dependent.id, &reference).await;
                read.insert(
                    uid.clone(),
                    owner.map(|owner| owner_references(&owner.unwrap_or_default()).to_vec()),
                );
            }
            match &read[&uid] {
                Ok(above) => open.extend(above.iter().cloned()),
                Err(error) if error.is_forbidden() => dependent.unread = Some(error.clone()),
                Err(error) => return Err(error.clone()),
            }
        }
        dependents.push(dependent);
    }
    Ok(dependents)
}

/// A generic ephemeral volume is scratch space, which goes at every restart of its Pod.
fn is_ephemeral(claim: &ResourceId, owner: &Value) -> bool {
    owner["kind"] == "Pod"
        && claim.name.strip_prefix(text(owner, "/name")).is_some_and(|volume| volume.starts_with('-'))
}
