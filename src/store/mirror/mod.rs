//! A state folder whose history is in a database. Nothing is added to it that the database does not have already.

mod commit;
mod comparison;
mod cursors;
mod database;
mod follow;
mod joining;
mod leader;
mod log;
mod marker;
mod rebuild;

pub use self::commit::Commit;
pub use self::database::{Database, LeaseRecord, Page, Rewrite, Term, Write};
pub use self::follow::{Mirror, MirrorView, Progress};
pub use self::joining::Joining;
pub use self::leader::Leader;
pub(crate) use self::marker::{FILE as MARKER, refusal};
pub use self::marker::{is_mirror, refuse_change};
pub use self::rebuild::rebuild;
pub use crate::vault::SealingKey;
