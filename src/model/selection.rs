//! What a person typed to name resources, with the context that it was typed in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterIdentity, Digest};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// `kind/name` or `kind/namespace/name`. Without it, everything in the namespace and target.
    pub resource: Option<String>,
    pub namespace: Option<String>,
    /// Only the resources of this kind, spelled as for kubectl.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Only the members of this set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
    /// Only the resources with these labels, as for kubectl's `-l`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// A target's name, as `status` shows it. With `cluster_endpoint`, `kube` is the caller's cluster, and in a change so
    /// is `kube:` with `context`.
    pub target: Option<String>,
    /// The kubeconfig context that `target` names, or else the caller's current one.
    pub context: Option<String>,
    /// That context's namespace.
    pub context_namespace: Option<String>,
    /// The `endpoint` of the cluster that the context leads to. Without it, clusters are told apart only by name.
    pub cluster_endpoint: Option<Digest>,
    /// That cluster's `uid`, if it could be read.
    pub cluster_uid: Option<String>,
    /// Leaves out the stacks of other AWS regions.
    pub region: Option<String>,
    /// In a change: the account that the caller's AWS credentials lead to, or `unknown` if they cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_account: Option<String>,
    /// The resource is a Cluster, and stands for its parts too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub with_parts: bool,
}

impl Selection {
    pub const UNKNOWN_ACCOUNT: &str = "unknown";

    pub fn cluster(&self) -> Option<ClusterIdentity> {
        Some(ClusterIdentity::new(self.cluster_uid.clone(), self.cluster_endpoint?))
    }
}
