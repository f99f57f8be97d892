//! `UpdatesAvailable`: the releases that a Cluster could move to, as a condition on that Cluster.

mod catalog;
mod cluster;
mod evaluate;
#[cfg(test)]
mod fixtures;
mod labels;
mod needed;
mod outcome;
mod query;
mod release;
mod settings;
#[cfg(test)]
mod tests;
mod updater;
mod version;

use catalog::{Catalog, Trigger};
use cluster::triggers;
use evaluate::{Evaluation, Input, evaluate};
pub(crate) use needed::needed;
pub(crate) use outcome::CONDITION_TYPE;
pub(crate) use settings::Settings;
pub(crate) use updater::Updater;
