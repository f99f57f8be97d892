//! Drives the built program, against a real API server where a test needs one.

mod directory;
mod support;
