//! Checking, moving, compacting and redacting whole histories. None of it contacts a target.

pub mod backup;
pub mod compact;
pub mod export;
pub mod import;
pub mod index_check;
mod integrity;
pub mod redact;
pub mod replay;
mod value_search;
pub mod verify;

use std::path::{Path, PathBuf};

use wherefore_model::{Error, Event, Head, Result};

use self::integrity::{IntegrityCheck, RecordPosition};
use crate::indexed_journal::next_index_in;
use crate::journal::{self, JournalLock, Record, start};
use crate::lock::lock_in;
use crate::snapshot::Part;
use crate::{files, journal_in, lost_journal};

#[derive(Clone, Copy)]
pub enum HistorySource<'a> {
    /// A state folder. It is read without its lock, so a daemon may be running.
    Journal(&'a Path),
    /// A state folder, from event 1 in its archive rather than from its snapshot.
    Archived(&'a Path),
    Export(&'a Path),
}

/// A compacted history starts with the parts of its snapshot.
pub enum HistoryRecord {
    Part(Part),
    Event(Box<Event>),
}

pub fn archive_in(folder: &Path) -> PathBuf {
    folder.join("archive")
}

/// Finishes or removes what a command that was killed has left. The caller holds the state folder's lock.
pub(crate) fn clean_up(journal_lock: &JournalLock, folder: &Path) -> Result<()> {
    journal_lock.check_held(&journal_in(folder))?;
    files::remove_folder(&folder.join(import::STAGING))?;
    files::remove_folder(&next_index_in(folder))?;
    journal_lock.clean_up(&journal_in(folder), &archive_in(folder))
}

/// Puts other advice in the place of that to salvage this state folder.
fn instead_of_salvage(mut damage: Error, advice: &str) -> Error {
    damage.hints.iter_mut().filter(|hint| *hint == journal::SALVAGE).for_each(|hint| *hint = advice.into());
    damage
}

impl HistorySource<'_> {
    /// Shows every event after the snapshot to `visit`, in order, each after it has been checked.
    pub fn read(self, mut visit: impl FnMut(Event, &Record) -> Result<()>) -> Result<Head> {
        self.read_all(|item, record| match item {
            HistoryRecord::Event(event) => visit(*event, record),
            HistoryRecord::Part(_) => Ok(()),
        })
    }

    /// As `read`, with the snapshot.
    pub fn read_all(self, visit: impl FnMut(HistoryRecord, &Record) -> Result<()>) -> Result<Head> {
        let _lock = self.journal_lock()?;
        self.read_locked(visit)
    }

    /// Waits for a compaction to end, and keeps the next from starting.
    fn journal_lock(self) -> Result<Option<JournalLock>> {
        let (Self::Journal(folder) | Self::Archived(folder)) = self else { return Ok(None) };
        files::ownership::refuse_links_as_root(folder)?;
        let journal = journal_in(folder);
        let lock = journal::exists(&journal)?.then(|| JournalLock::for_reading(&journal)).transpose()?;
        lost_journal::refuse(folder, lock_in(folder).exists())?;
        lock.map(Some).ok_or_else(|| {
            Error::failed(format!("there is no journal in {}", folder.display())).hint("check --state")
        })
    }

    /// The caller holds the journal lock.
    fn read_locked(self, visit: impl FnMut(HistoryRecord, &Record) -> Result<()>) -> Result<Head> {
        self.read_with(&mut IntegrityCheck::default(), visit)
    }

    fn read_with(
        self,
        check: &mut IntegrityCheck,
        mut visit: impl FnMut(HistoryRecord, &Record) -> Result<()>,
    ) -> Result<Head> {
        let mut inspect = |place, record: &Record| visit(check.item(place, record)?, record);
        let head = match self {
            Self::Export(file) => export::read(file, inspect)?,
            Self::Journal(folder) => {
                let journal = journal_in(folder);
                if let Some(start) = start::read(&journal)? {
                    let part = |position, record: &Record| inspect(RecordPosition::Part(position), record);
                    if journal::verify(&start::snapshot_folder(start, &journal), part)? != start.snapshot {
                        return Err(crate::snapshot::damaged("it is not the one that `start` names"));
                    }
                }
                journal::verify(&journal, |seq, record| inspect(RecordPosition::Event(seq), record))?
            }
            Self::Archived(folder) => {
                let (journal, archive) = (journal_in(folder), archive_in(folder));
                if let Some(earliest @ 2..) = journal::earliest(&journal, &archive)? {
                    return Err(Error::failed(format!(
                        "the events before {earliest} are not in {}",
                        archive.display()
                    ))
                    .hint("put back the segments that were moved away"));
                }
                journal::verify_with_archive(&journal, &archive, |seq, record| {
                    inspect(RecordPosition::Event(seq), record)
                })?
            }
        };
        check.end().map(|()| head)
    }
}
