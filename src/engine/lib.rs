//! The one writer: it puts commands, observations and results in order, and keeps the timers and limits.

mod change;
mod commands;
mod compaction;
mod dispatcher;
mod dry_run;
mod engine;
mod hand_back;
mod handle;
mod host;
mod in_time;
mod ledger;
mod message;
pub mod metrics;
mod mode;
mod observation_queue;
mod observer;
mod pause_ends;
mod plans;
mod probes;
pub mod proposals;
mod queries;
mod returned;
mod route;
mod runtime;
mod scan_queue;
mod settings;
#[cfg(test)]
mod simulation;
pub mod sources;
mod standby;
mod stats;
#[cfg(test)]
mod testing;

pub use commands::confinement::{needs_role, not_open};
pub use handle::{Handle, MAY_BE_LIVE};
pub use in_time::in_time;
pub use plans::saved::{apply_plan, open_plan, save_plan};
pub use settings::Settings;
