//! The conventions of Cluster API.

pub mod census;
pub mod classes;
pub mod controller_fields;
pub(crate) mod health;
pub(crate) mod machines;
pub mod marks;
pub mod overview;
pub mod parts;
pub(crate) mod rollout;
pub(crate) mod templates;
#[cfg(test)]
mod tests;
mod topology;
pub mod upgrades;

use wherefore_model::ResourceId;

use crate::kubernetes::definitions::CRD;

/// The CRD that defines Clusters.
pub fn cluster_definition(target: &str) -> ResourceId {
    ResourceId::new(target, CRD.0, CRD.1, "", "clusters.cluster.x-k8s.io")
}
