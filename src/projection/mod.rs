//! Folds of events: the current state, and the indexes and checkpoints that can be rebuilt from the journal.

mod canonical;
pub mod codec;
mod fold;
mod index;
mod operation;
mod resource;
mod shared_map;
pub mod snapshot;
mod state;
mod store;

pub use resource::{Baseline, Desired, Failure, LiveObject, Resource, Withdrawal};
pub use state::State;
pub use store::{Store, build_next_index, index_in, journal_in, next_index_in};
