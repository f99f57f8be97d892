//! Audit logs: who made each change that was observed, and a history from the logs alone.
//!
//! Their bodies hold secrets, so nothing of an entry is stored or logged but what `AuditedRequest` lists, and objects
//! in their masked form.

pub mod cloudtrail;
mod entry;
mod file;
mod formats;
pub mod ingest;
mod matching;
mod releases;
mod request;
#[cfg(test)]
mod tests;

pub use entry::Entry;
pub use file::{AuditFile, FilePosition};
pub use formats::{Record, read_record};
pub use matching::Matcher;
