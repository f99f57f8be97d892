//! Documents and observations in, desired resources out.

mod azure;
mod checked_input;
mod composers;
pub mod declared_composers;
mod filter;
mod label_filter;
mod links;
mod moved_outputs;
mod newcomers;
mod place;
mod placed;
mod sequence;
mod unserved;
mod updates;

pub use azure::would_move;
pub use checked_input::{CheckedInput, may_have_hooks, shows_an_install};
pub(crate) use composers::{Composers, has_read_inputs};
pub use filter::Filter;
pub use label_filter::LabelFilter;
pub use place::Placement;
pub use placed::{Placed, refuse_unused_namespace, unmanaged_nodegroup};
pub use sequence::Sequence;
pub(crate) use unserved::{Unserved, declared_definition};
