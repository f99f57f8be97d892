//! What the benchmarks reach for. It is no interface, and changes without notice.

pub use crate::model::diff::diff;
pub use crate::model::{
    Actor, Command, Declaration, Document, Draft, Event, Fact, Location, Outcome, ResourceId, Source,
};
pub use crate::plan::Planner;
pub use crate::projection::{State, Store};
