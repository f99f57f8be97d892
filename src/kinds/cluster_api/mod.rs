//! The conventions of Cluster API.

pub mod classes;
pub(crate) mod health;
pub(crate) mod machines;
pub(crate) mod rollout;
pub(crate) mod templates;
mod topology;

use wherefore_model::ResourceId;

use crate::kubernetes::definitions::CRD;

/// The CRD that defines Clusters.
pub fn cluster_definition(target: &str) -> ResourceId {
    ResourceId::new(target, CRD.0, CRD.1, "", "clusters.cluster.x-k8s.io")
}
