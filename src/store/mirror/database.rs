//! What mirrors need of the database that they share.

use std::collections::BTreeMap;
use std::time::Duration;

use wherefore_core::storage::Start;
use wherefore_model::leadership::{HttpsAddress, Lease, Problem, Terms};
use wherefore_model::{Digest, Error, Head, Result, Seq};

use super::Commit;

/// Each call blocks. An outage has the class `Busy`, and a fault of the settings `Input`.
pub trait Database: Send + Sync {
    /// With the first commits that have events after this one. `None` if it has no journal.
    fn page(&self, after: Seq) -> Result<Option<Page>>;

    /// The next parts of a snapshot.
    fn snapshot(&self, hash: Digest, after: Seq) -> Result<Option<Commit>>;

    /// For the events that were redacted, also those that only archives have.
    fn stand_ins(&self) -> Result<BTreeMap<Seq, Vec<u8>>>;

    /// Of all sealed values, the oldest first.
    fn tokens(&self) -> Result<Vec<String>>;

    fn sealed(&self, tokens: &[String]) -> Result<Vec<(String, String)>>;

    /// By the name of each one's file.
    fn cursors(&self) -> Result<BTreeMap<String, Vec<u8>>>;

    fn terms(&self) -> Result<Terms>;

    /// Ends the term, and has the history wait for activation.
    fn make_inert(&self, reason: &str) -> Result<()>;
}

/// All of one moment.
#[derive(Clone, Default)]
pub struct Page {
    /// Empty until it has an event.
    pub history: String,
    pub head: Head,
    pub start: Option<Start>,
    /// It rises when anything that is stored is changed or removed.
    pub generation: u64,
    pub cursors_version: u64,
    pub inert_because: Option<String>,
    pub lease: LeaseRecord,
    pub commits: Vec<Commit>,
    /// Of the values that were sealed for those commits.
    pub tokens: Vec<String>,
}

#[derive(Clone, Default)]
pub struct LeaseRecord {
    pub term: u64,
    /// Tells the process that claimed it from every other.
    pub process: String,
    /// `None` once it has been given up.
    pub holder: Option<String>,
    pub address: Option<HttpsAddress>,
    pub remaining: Duration,
    /// The holder's, as of its last renewal.
    pub problems: Vec<Problem>,
}

/// One holder's time with the lease.
pub trait Term: Lease {
    /// All of it or none, and only if no later term has begun. Any failure ends the term, since the write may yet
    /// land: only the next claim settles that.
    fn write(&self, write: Write) -> Result<()>;

    fn end(&self, reason: Error);
}

pub enum Write {
    /// The first comes with the history's id.
    Append(Commit, Option<String>),
    /// By token.
    Seal(Vec<(String, String)>),
    RemoveSealed(Vec<String>),
    /// `None` removes one.
    Cursors(Vec<(&'static str, Option<Vec<u8>>)>),
    /// It counts only after a `Rewrite` has moved the head past it.
    StageCommit(Commit),
    /// It counts only after a `Rewrite` has named that snapshot.
    StageSnapshot(Digest, Commit),
    Rewrite(Box<Rewrite>),
    Activate,
}

/// The next generation.
#[derive(Default)]
pub struct Rewrite {
    pub expected_head: Head,
    pub head: Head,
    /// Earlier commits and other snapshots are removed.
    pub start: Option<Start>,
    /// Each takes the place of any that ends with the same event.
    pub commits: Vec<Commit>,
    pub stand_ins: BTreeMap<Seq, Vec<u8>>,
    /// The first and last event of stretches whose earlier stand-ins may hold what is now erased.
    pub unreached: Vec<(Seq, Seq)>,
    /// Only when a history moves in, as is the next.
    pub history: Option<String>,
    pub inert_because: Option<String>,
}
