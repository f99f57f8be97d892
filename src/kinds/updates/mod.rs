//! `UpdatesAvailable`: the releases that a Cluster could move to, as a condition on that Cluster.

mod catalog;
mod cluster;
mod evaluate;
#[cfg(test)]
mod fixtures;
mod input_fields;
mod labels;
mod outcome;
mod release;
mod selectors;
mod spec;
#[cfg(test)]
mod tests;
mod version;

pub use catalog::{Catalog, Trigger};
pub use cluster::triggers;
pub use evaluate::{Evaluation, Input, evaluate, has_reached};
pub use input_fields::input_fields;
pub use outcome::{CONDITION_TYPE, not_served};
pub use spec::UpdatesAvailableSpec;
