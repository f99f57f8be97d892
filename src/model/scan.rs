//! Scans: questions to a cluster about the objects around one of ours. Their answers reach the planner as events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ResourceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scan {
    /// The autoscalers that target it.
    Autoscalers,
    /// The claims, volumes, namespaces and machines whose owners lead to it.
    Dependents,
    /// What still refers to one of its superseded copies.
    Users,
    /// Whether its CRD promises a status, which it does not have yet.
    Definition,
    /// Whether its storage class binds a claim only when a pod uses it.
    StorageClass,
    /// Why its pods do not run.
    Pods,
    /// The Clusters that use it as their class, in any namespace.
    Clusters,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScanRequest {
    pub scan: Scan,
    /// Under the name that it has at the target.
    pub object: ResourceId,
    /// The owners whose dependents are asked for.
    pub uids: Vec<String>,
    /// The names of the copies whose users are asked for.
    pub copies: Vec<String>,
}

/// An object that a scan found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Related {
    pub object: ResourceId,
    /// The name by which it knows the scanned object. Of a pod, what is wrong with it, and of a Cluster,
    /// what it uses of its class.
    pub name: String,
}

/// An object that refers to a copy which would otherwise be deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct CopyUser {
    /// The name that it refers to.
    pub copy: String,
    pub object: ResourceId,
    /// It is being deleted, or its owner is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leaving: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScanResult {
    pub scan: Scan,
    /// Each in words, such as `HorizontalPodAutoscaler shop/web`.
    pub found: Vec<String>,
    /// Why there may be more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// The Clusters that used a class when a write to it was decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Users {
    /// Each with the parts of the class that it uses and their replicas, such as `fleet/edge controlPlane=3`.
    pub found: Vec<String>,
    /// Whether the target was searched for them.
    #[serde(rename = "complete")]
    pub is_complete: bool,
}
