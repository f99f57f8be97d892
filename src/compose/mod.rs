//! Documents and observations in, desired resources out. No I/O and no clock.

mod azure;
mod composers;
pub mod eksctl;
mod fields;
mod filter;
mod links;
mod names;
pub mod nodegroup;
mod place;
mod placed;
mod selector;
pub mod source;
mod stack;
#[cfg(test)]
mod test_support;
mod updates;

pub use composers::Composers;
pub use filter::Filter;
pub use place::Placement;
pub use placed::Placed;
pub(crate) use updates::CONDITION_TYPE;
