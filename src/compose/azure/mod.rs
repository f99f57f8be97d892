//! `AzureConfigMapping`: the Cluster API objects that stand for an AzureConfig.

mod mapper;
mod mapping;
mod settings;
mod source;
#[cfg(test)]
mod tests;

pub(crate) use mapper::Mapper;
use mapping::{MERGED_FIELDS, Outputs, map};
pub(crate) use settings::Settings;
pub(crate) use source::needed;
