//! How a state folder becomes a mirror, or is one again under a new daemon.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wherefore_core::storage::Log;
use wherefore_model::{Error, Head, Result};

use super::commit::Batches;
use super::comparison::{Comparison, Extent, compare, no_journal};
use super::marker::{Marker, with_remedy};
use super::{Database, Leader, Rewrite, SealingKey, Term, Write, is_mirror};
use crate::maintenance::{HistorySource, archive_in};
use crate::vault::SealedCopy;
use crate::{Store, activation, activation_marker, journal, journal_in};

pub struct Joining {
    folder: PathBuf,
    key: SealingKey,
    head: Head,
}

impl Joining {
    /// The caller holds the state folder's lock. Until `finish`, a folder that was no mirror stays as it was.
    pub fn begin(folder: &Path, key: &SealingKey) -> Result<Self> {
        activation::refuse_backup(folder)?;
        let place = journal_in(folder);
        if is_mirror(folder) {
            journal::skip::finish(&place, &archive_in(folder))?;
        }
        let head = match journal::exists(&place)? {
            true => journal::Journal::open(&place).map_err(|error| with_remedy(folder, error))?.head(),
            false => Head::default(),
        };
        if head.seq > 0 {
            key.check_fits(folder, Marker::read(folder).key)?;
        }
        Ok(Self { folder: folder.into(), key: key.clone(), head })
    }

    /// Whether it has events from a database, and so can answer queries while there is none.
    pub fn is_established(&self) -> bool {
        self.head.seq > 0 && is_mirror(&self.folder)
    }

    /// Whether its own history has to move in. Fails if it has one that the database does not go on with.
    pub fn has_to_move_in(&self, database: &dyn Database) -> Result<bool> {
        let page = database.page(self.head.seq)?.ok_or_else(no_journal)?;
        if self.head.seq == 0 {
            return Ok(false);
        }
        let (store, state) = Store::open(&self.folder)?;
        if state.is_ingested() {
            return Err(Error::input("this history is read from audit logs, and has no daemon")
                .hint("pass --state with another folder"));
        }
        let after = journal::extent(&journal_in(&self.folder))?.0;
        match compare(&page, Extent { history: &state.history, after, head: store.head() })? {
            _ if page.head.seq == 0 => Ok(true),
            Comparison::Continues(_) => Ok(false),
            Comparison::Skips(_) => Err(Error::input("the database has been compacted past the state folder's last event, which may not be its own")
                .hint("pass --state with an empty folder")),
            Comparison::Foreign(error) => Err(error),
            Comparison::Lost(_) => Err(Error::input("the state folder has events of this history that the database lacks")
                .hint("to go on from the folder, give it an empty database; to go on from the database, pass --state with an empty folder")),
        }
    }

    /// The database has no event, and has none of these either until it has all.
    pub fn move_in(&self, database: Arc<dyn Database>, term: Arc<dyn Term>) -> Result<()> {
        let (leader, place) = (Leader::new(&self.folder, database, term.clone()), journal_in(&self.folder));
        let (start, history) = (journal::start::read(&place)?, Store::open(&self.folder)?.1.history);
        let after = start.map(|start| start.after).unwrap_or_default();
        let mut commits = Batches::new(after, |commit| term.write(Write::StageCommit(commit)));
        let head = HistorySource::Journal(&self.folder).read(|_, record| commits.push(record))?;
        commits.flush()?;
        start.map_or(Ok(()), |start| leader.stage_snapshot(start))?;
        self.key.install(&self.folder)?;
        let (sealed, mut unread) = (SealedCopy::open(&self.folder, &self.key)?, Ok(()));
        leader.save_sealed(
            sealed.values().map_while(|value| value.map_err(|error| unread = Err(error)).ok()),
        )?;
        unread?;
        leader.publish_cursors()?;
        let is_copy = activation_marker(&self.folder).exists();
        term.write(Write::Rewrite(Box::new(Rewrite {
            head,
            start,
            history: Some(history),
            inert_because: is_copy.then(|| "the history was imported or restored".into()),
            ..Rewrite::default()
        })))
    }

    /// Returns the process that had the mirror before this one, if that is sure to have ended.
    pub fn finish(&self, process: &str, name: &str) -> Result<String> {
        let earlier = Marker::read(&self.folder);
        Marker::edit(&self.folder, |marker| {
            (marker.process, marker.name, marker.key) =
                (process.into(), name.into(), Some(self.key.fingerprint()));
        })?;
        Ok(if earlier.name == name { earlier.process } else { String::new() })
    }
}
