//! Where a compacted journal starts, and the snapshot that stands for what came before.
//! A snapshot is a journal of its own, in a folder named after its head.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::segment::Segment;
use super::{Head, Journal, damaged, foreign_archive, head};
use crate::error::{Context, Error, Result};
use crate::files;

const FILE: &str = "start";
const SNAPSHOT_PREFIX: &str = "snapshot-";
const LOADED_PER_COMMIT: usize = 4 << 20;
const LOCK_PAUSE: Duration = Duration::from_millis(50);
const LOCK_ATTEMPTS: u32 = 1_200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The last event that was compacted.
    pub after: Head,
    pub snapshot: Head,
}

impl Start {
    /// `None` if the journal was never compacted.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let start = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        start.map(Some).map_err(|cause| damaged(format_args!("in {}: {cause}", path.display())))
    }

    /// The one step in which a snapshot takes effect.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let (path, line) = (folder.join(FILE), format!("{}\n", serde_json::json!(self)));
        files::write_durably(&path, line.as_bytes()).cannot(format_args!("write {}", path.display()))
    }

    pub fn snapshot_folder(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{SNAPSHOT_PREFIX}{:.16}", self.snapshot.hash.to_string()))
    }
}

/// Fills a new journal, in large commits.
pub struct Loader {
    journal: Journal,
    batch: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    bytes: usize,
}

impl Loader {
    pub fn of_events(folder: &Path, start: Option<Start>) -> Result<Self> {
        if let Some(start) = start {
            start.write(folder)?;
            files::write_durably(&folder.join(head::FILE), start.after.line().as_bytes())
                .cannot(format_args!("write to {}", folder.display()))?;
        }
        Ok(Self { journal: Journal::open(folder)?, batch: Vec::new(), bytes: 0 })
    }

    /// For a snapshot of the journal in `folder`.
    pub fn of_snapshot(folder: &Path) -> Result<Self> {
        let staging = folder.join(format!("{SNAPSHOT_PREFIX}new"));
        remove_folder(&staging)?;
        Self::of_events(&staging, None)
    }

    pub fn push(&mut self, body: Vec<u8>, attachment: Option<Vec<u8>>) -> Result<()> {
        self.bytes += body.len() + attachment.as_ref().map_or(0, Vec::len);
        self.batch.push((body, attachment));
        if self.bytes < LOADED_PER_COMMIT { Ok(()) } else { self.flush().map(drop) }
    }

    pub fn flush(&mut self) -> Result<Head> {
        self.bytes = 0;
        self.journal.commit(self.batch.drain(..)).map(|()| self.journal.head())
    }

    /// Puts the snapshot in its place, where it has no effect until its start is written.
    pub fn finish_snapshot(mut self, folder: &Path, after: Head) -> Result<Start> {
        let start = Start { after, snapshot: self.flush()? };
        let place = start.snapshot_folder(folder);
        remove_folder(&place)?;
        fs::rename(&self.journal.folder, &place)
            .and_then(|()| files::sync_parent(&place))
            .cannot(format_args!("create {}", place.display()))?;
        Ok(start)
    }
}

fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.cannot(format_args!("remove {}", path.display())),
    }
}

/// Readers take no part in the state folder's lock, so this one keeps files from moving under them.
/// Appending needs neither kind.
pub struct Steady(#[expect(dead_code, reason = "the lock ends when the file is closed")] File);

impl Steady {
    pub fn for_reading(folder: &Path) -> Result<Self> {
        let locked = File::open(folder).and_then(|file| file.lock_shared().map(|()| Self(file)));
        locked.cannot(format_args!("lock {}", folder.display()))
    }

    /// Gives up in time, since a reader may be waiting for a pager.
    pub fn for_rewriting(folder: &Path) -> Result<Self> {
        let task = format!("lock {}", folder.display());
        let file = File::open(folder).cannot(&task)?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(cause)) => return Err(cause).cannot(&task),
            }
        }
        Err(Error::failed("a backup, export, check or compaction is still using the journal")
            .hint("try again when it has ended"))
    }

    /// Moves the segments before the start to the archive, and removes every snapshot but the start's.
    /// It can be cut off anywhere, and done again.
    pub fn tidy(&self, folder: &Path, archive: &Path) -> Result<()> {
        let (start, task) = (Start::read(folder)?, format!("tidy {}", folder.display()));
        for entry in fs::read_dir(folder).cannot(&task)? {
            let entry = entry.cannot(&task)?;
            if entry.file_name().to_string_lossy().starts_with(SNAPSHOT_PREFIX)
                && start.is_none_or(|start| start.snapshot_folder(folder) != entry.path())
            {
                remove_folder(&entry.path())?;
            }
        }
        let after = start.map_or(0, |start| start.after.seq);
        for segment in Segment::list(folder)?.iter().filter(|segment| segment.first <= after) {
            // Copied, since the archive may be on another disk.
            let place = Segment::starting_at(archive, segment.first).path;
            let bytes = segment.read()?;
            if fs::read(&place).is_ok_and(|there| there != bytes) {
                return Err(foreign_archive(archive));
            }
            files::create_private_folder(archive)
                .and_then(|()| files::write_durably(&place, &bytes))
                .and_then(|()| fs::remove_file(&segment.path))
                .cannot(format_args!("move {} to {}", segment.path.display(), archive.display()))?;
        }
        Ok(())
    }
}
