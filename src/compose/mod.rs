//! Documents in, desired resources out. No I/O and no clock.

mod filter;
pub mod nodegroup;
mod place;
pub mod stack;

pub use filter::Filter;
pub use place::{Placed, Placement};
