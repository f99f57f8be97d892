//! The queries and the resolver, on histories that are written by hand and kept in memory.

mod answers;
mod chains;
mod fights;
mod memory_history;
mod resolver;
mod timeline;
