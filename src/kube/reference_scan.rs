//! Looks for anything in the cluster that still refers to a superseded copy.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::references::referents;
use wherefore_model::object::{group_of, is_terminating, text, uid};
use wherefore_model::{CopyUser, ResourceId};

use super::Cluster;
use super::http::Reply;
use super::list::for_each_of;
use super::owners::owner_references;

type Kinds = &'static [(&'static str, &'static [&'static str])];

// Owners are listed before what they make, so that a reference that is being handed down is seen in one or the other.
const MACHINE_OWNERS: Kinds = &[
    ("cluster.x-k8s.io", &["ClusterClass", "MachineDeployment", "MachinePool", "MachineSet"]),
    ("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]),
    ("etcdcluster.cluster.x-k8s.io", &["EtcdadmCluster"]),
];

const OTHER_REFERRERS: Kinds = &[
    ("argoproj.io", &["Rollout"]),
    ("apps", &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"]),
    ("batch", &["CronJob", "Job"]),
    ("", &["PodTemplate", "ReplicationController", "ServiceAccount", "Pod"]),
    ("networking.k8s.io", &["Ingress"]),
    ("gateway.networking.k8s.io", &["Gateway"]),
    ("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]),
    ("bootstrap.cluster.x-k8s.io", &["KubeadmConfigTemplate", "KubeadmConfig"]),
];

const BINDINGS: Kinds = &[("rbac.authorization.k8s.io", &["RoleBinding", "ClusterRoleBinding"])];

#[derive(Clone)]
pub struct Referrer {
    pub user: CopyUser,
    /// It follows the workload that made it.
    pub is_made_from_template: bool,
}

/// By what they refer to.
pub type Referrers = HashMap<ResourceId, Vec<Referrer>>;

/// Kinds that are searched together. One search answers for all that they refer to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    MachineOwners,
    Bindings,
    Others,
}

impl Family {
    pub fn that_may_refer_to(id: &ResourceId) -> &'static [Self] {
        match id.kind.as_str() {
            _ if kinds::is_cluster_api(&id.group) => &[Self::MachineOwners],
            "Role" | "ClusterRole" => &[Self::Bindings],
            "ServiceAccount" => &[Self::Others, Self::Bindings],
            _ => &[Self::Others],
        }
    }

    fn collections(self, like: &ResourceId) -> Vec<ResourceId> {
        let groups = match self {
            Self::MachineOwners => MACHINE_OWNERS,
            Self::Bindings => BINDINGS,
            Self::Others => OTHER_REFERRERS,
        };
        let kinds = groups.iter().flat_map(|(group, kinds)| kinds.iter().map(move |kind| (group, kind)));
        kinds.map(|(group, kind)| ResourceId::new(&like.target, group, kind, &like.namespace, "")).collect()
    }

    /// In the namespace of `like`.
    pub async fn search(self, cluster: &Cluster, like: &ResourceId) -> Reply<Referrers> {
        let (collections, mut referrers, mut staying) =
            (self.collections(like), Referrers::new(), HashSet::new());
        let is_searched = |owner: &Value| {
            let (group, kind) = (group_of(text(owner, "/apiVersion")), text(owner, "/kind"));
            collections.iter().any(|collection| collection.is(group, kind))
        };
        for_each_of(cluster, &collections, |id, object| {
            let owners = owner_references(object);
            let is_made_from_template =
                matches!(id.kind.as_str(), "Pod" | "Job" | "ReplicaSet" | "ControllerRevision")
                    && owners.iter().any(|owner| owner["controller"] == true);
            let has_lost = |owner| is_searched(owner) && !staying.contains(text(owner, "/uid"));
            let is_leaving = is_terminating(object) || owners.iter().any(has_lost);
            if !is_leaving {
                staying.insert(uid(object).to_owned());
            }
            for used in referents(&id, object) {
                let user = CopyUser { copy: used.name.clone(), object: id.clone(), is_leaving };
                let known = referrers.entry(used).or_default();
                // Pods come and go. They are named only if nothing else keeps the copy.
                if known.is_empty() || !(is_made_from_template && id.kind == "Pod") {
                    known.push(Referrer { user, is_made_from_template });
                }
            }
        })
        .await?;
        Ok(referrers)
    }
}
