//! Ids, documents, field paths and events, and what Kubernetes conventions say about them. No I/O.

pub mod conditions;
mod decision;
pub mod diff;
mod document;
mod event;
pub mod field_lines;
pub mod hand_over;
pub mod health;
mod id;
pub mod kinds;
pub mod leftovers;
mod location;
pub mod manifest;
pub mod object;
pub mod outputs;
pub mod ownership;
mod packed;
mod path;
pub mod policy;
pub mod references;
pub mod scope;
pub mod stack;

pub use decision::{Action, Fault, Hold, Outcome, Persistence, Skip, Until, Verb, Wait};
pub use document::{Digest, Document, RESERVED_KEY};
pub use event::{
    Actor, Command, Commit, Composed, Declaration, Draft, Erased, Event, Fact, Gap, Seq, Source,
};
pub use id::ResourceId;
pub use location::{ClusterIdentity, Location};
pub use manifest::Manifest;
pub use packed::Packed;
pub use path::{FieldPath, Segment};
