//! A history in a state folder: its journal, index, snapshots and vault, and the commands that maintain them.

mod activation;
mod audit_logs;
mod canonical;
mod codec;
pub mod files;
mod history;
mod index;
mod indexed_journal;
mod journal;
mod last_seen;
mod lock;
mod lost_journal;
pub mod maintenance;
pub mod mirror;
mod notices;
mod opening;
mod reserve;
mod snapshot;
mod sources;
mod vault;

pub use activation::activation_marker;
pub use audit_logs::AuditLogsFile;
pub use indexed_journal::{Store, journal_in};
pub use journal::JournalLock;
pub use lock::{StateLock, is_displaced};
pub use notices::NoticeFiles;
pub use opening::{OpenFolder, last_event, open};
pub use sources::SourcesFolder;
pub use vault::{FileVault, check_key};
