//! The conventions of Kubernetes, and its built-in kinds.

pub mod autoscaling;
pub mod bookkeeping;
pub mod conditions;
pub mod conflicts;
mod custom_references;
pub mod definitions;
pub mod equivalence;
pub mod finalizers;
pub mod hand_back;
pub mod health;
pub mod heartbeats;
pub mod hooks;
pub mod identifiers;
pub(crate) mod jobs;
pub mod leftovers;
#[cfg(test)]
mod long_list_tests;
pub mod mentions;
pub mod names;
pub mod nulls;
pub(crate) mod other_tools;
pub mod ownership_transfer;
pub mod placeholders;
pub mod pod_templates;
pub mod pods;
pub mod references;
pub mod reports;
pub mod rights;
pub mod schemas;
pub mod selector;
pub mod stateful_sets;
pub mod webhooks;
