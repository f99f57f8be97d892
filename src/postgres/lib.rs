//! The journal in PostgreSQL, and the lease of its one writer.
//!
//! Every write is one unnamed statement outside any transaction. So a process that freezes holds no lock, and a pooler
//! may give each statement to another session.

mod connection;
mod database;
mod lease;
mod settings;
mod writes;

pub use database::Postgres;
pub use lease::{Claimant, HeldLease};
pub use settings::{DatabaseUrl, Settings};
