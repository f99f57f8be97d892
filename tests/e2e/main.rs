//! Drives the built program, against a real API server where a test needs one.

mod adoption;
mod audit;
mod bad_input;
mod cluster_api;
mod cluster_api_crds;
mod cluster_api_names;
mod cluster_api_real;
mod clusters;
mod convergence;
mod deletion;
mod directory;
mod drift;
mod durability;
mod fields;
mod history;
mod observing;
mod ordering;
mod output;
mod plan;
mod rename;
mod rename_site;
mod rollback;
mod schemas;
mod secrets;
mod socket;
mod support;
