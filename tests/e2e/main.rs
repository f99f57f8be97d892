//! Drives the built program, against a real API server where a test needs one.

mod cluster_api;
mod cluster_api_crds;
mod cluster_api_names;
mod cluster_api_real;
mod directory;
mod rename;
mod rename_site;
mod support;
