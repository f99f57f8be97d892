//! What a leader writes to the database, before it writes the same to its mirror.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use wherefore_core::storage::Start;
use wherefore_model::provider::lock;
use wherefore_model::redaction::{RedactRequest, Redaction};
use wherefore_model::{Actor, Head, Result, Seq};

use super::commit::{Batches, chain, damaged};
use super::comparison::no_journal;
use super::cursors::Published;
use super::{Commit, Database, Rewrite, Term, Write};
use crate::journal::{self, start};
use crate::maintenance::redact::{Erasure, redact_after};
use crate::{codec, journal_in};

const SEALED_AT_ONCE: usize = 8 << 20;

pub struct Leader {
    folder: PathBuf,
    database: Arc<dyn Database>,
    pub(super) term: Arc<dyn Term>,
    cursors: Mutex<Published>,
    /// As the term began.
    pub inert_because: Option<String>,
    /// The last event of the last commit that has a command.
    pub last_change: Arc<AtomicU64>,
}

impl Leader {
    pub(super) fn new(folder: &Path, database: Arc<dyn Database>, term: Arc<dyn Term>) -> Self {
        Self {
            folder: folder.into(),
            database,
            term,
            cursors: Mutex::default(),
            inert_because: None,
            last_change: Arc::default(),
        }
    }

    /// Sends those that have changed.
    pub fn publish_cursors(&self) -> Result<()> {
        lock(&self.cursors).update(&self.folder, &*self.term)
    }

    pub(crate) fn save_sealed(&self, values: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let (mut values, mut batch, mut bytes) = (values.into_iter().peekable(), Vec::new(), 0);
        while let Some((token, sealed)) = values.next() {
            bytes += sealed.len();
            batch.push((token, sealed));
            if bytes >= SEALED_AT_ONCE || values.peek().is_none() {
                self.term.write(Write::Seal(std::mem::take(&mut batch)))?;
                bytes = 0;
            }
        }
        Ok(())
    }

    pub(crate) fn remove_sealed(
        &self,
        tokens: &BTreeSet<String>,
        locally: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Their outlines are among these.
        self.publish_cursors()?;
        self.term.write(Write::RemoveSealed(tokens.iter().cloned().collect()))?;
        // A value that only the mirror has would be taken for saved.
        locally().inspect_err(|error| self.term.end(error.clone()))
    }

    /// It is in the mirror already.
    pub(super) fn stage_snapshot(&self, start: Start) -> Result<()> {
        let stage = |commit| self.term.write(Write::StageSnapshot(start.snapshot.hash, commit));
        let (mut parts, folder) =
            (Batches::new(Head::default(), stage), start::snapshot_folder(start, &journal_in(&self.folder)));
        journal::verify(&folder, |_, record| parts.push(record))?;
        parts.flush()
    }

    /// The snapshot is staged.
    pub(super) fn start_from(&self, start: Start, head: Head) -> Result<()> {
        // The next leader must not look for notices among the events that go.
        self.publish_cursors()?;
        let (after, records) = self.commits_after(start.after.seq)?[0].split(start.after.seq)?;
        let commits = vec![Commit::of(after, &records)?];
        let rewrite =
            Rewrite { expected_head: head, head, start: Some(start), commits, ..Rewrite::default() };
        self.term.write(Write::Rewrite(rewrite.into()))
    }

    /// At least one.
    fn commits_after(&self, seq: Seq) -> Result<Vec<Commit>> {
        let commits = self.database.page(seq)?.ok_or_else(no_journal)?.commits;
        Some(commits)
            .filter(|commits| !commits.is_empty())
            .ok_or_else(|| damaged(seq + 1, "no commit holds it"))
    }

    /// The engine has stopped.
    pub fn redact(&self, RedactRequest { value, message }: RedactRequest, actor: Actor) -> Result<Redaction> {
        redact_after(|erasure| self.erase(erasure), &self.folder, &value, actor, message)
    }

    fn erase(&self, Erasure { after, recorded, attachments, start, unreached }: Erasure) -> Result<()> {
        let (mut commits, mut reached) = (Vec::new(), journal::extent(&journal_in(&self.folder))?.0.seq);
        while let Some((seq, _)) = attachments.range(reached + 1..).next() {
            for commit in self.commits_after(seq - 1)? {
                reached = commit.head.seq;
                let mut erased = attachments.range(commit.after.seq + 1..=reached).peekable();
                if erased.peek().is_some() {
                    let mut records = commit.records()?;
                    for (seq, stand_in) in erased {
                        records[(seq - commit.after.seq - 1) as usize].attachment = Some(stand_in.clone());
                    }
                    commits.push(Commit::of(commit.after, &records)?);
                }
            }
        }
        let own = Commit::of(after, &chain(after, recorded.iter().map(codec::encode)))?;
        let head = own.head;
        commits.push(own);
        start.map_or(Ok(()), |start| self.stage_snapshot(start))?;
        self.term.write(Write::Rewrite(Box::new(Rewrite {
            expected_head: after,
            head,
            start,
            commits,
            stand_ins: attachments.clone(),
            unreached: unreached.into(),
            ..Rewrite::default()
        })))
    }
}
