//! wherefore keeps Kubernetes objects and CloudFormation stacks as declared, and can say why anything changed.
//!
//! Its interfaces are the command line and the socket. `docs/architecture.md` is the map of this crate.

mod api;
mod audit;
mod cli;
mod compose;
mod engine;
mod error;
mod files;
mod input;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod internals;
mod journal;
mod metrics;
mod model;
mod parallel;
mod plan;
mod projection;
mod query;
mod secrets;
mod target;
#[cfg(test)]
mod testing;
mod text;

/// Runs the command line of this process.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
