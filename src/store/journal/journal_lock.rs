//! The lock that keeps the journal's files from moving under a reader, and the moves that are made under it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use wherefore_model::{Error, Result, Seq};

use super::segment::Segment;
use super::start::SNAPSHOT_PREFIX;
use super::{TORN_PREFIX, foreign_archive};
use crate::files::{self, Access, remove_folder};
use crate::journal::start;
use crate::lock::displaced;

const LOCK_PAUSE: Duration = Duration::from_millis(50);
const LOCK_ATTEMPTS: u32 = 1_200;

/// Readers take no part in the state folder's lock. Appending needs neither kind of this one.
pub struct JournalLock(File);

impl JournalLock {
    pub fn for_reading(folder: &Path) -> Result<Self> {
        let locked = File::open(folder).and_then(|file| file.lock_shared().map(|()| Self(file)));
        locked.cannot_access(format_args!("lock {}", folder.display()))
    }

    /// Gives up in time, since a reader may be waiting for a pager.
    pub fn for_rewriting(folder: &Path) -> Result<Self> {
        let task = format!("lock {}", folder.display());
        let file = File::open(folder).cannot_access(&task)?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(cause)) => return Err(cause).cannot_access(&task),
            }
        }
        Err(Error::failed("a backup, export, check or compaction is still using the journal")
            .hint("try again when it has ended"))
    }

    pub fn is_rewriting(folder: &Path) -> bool {
        File::open(folder).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Fails if another folder has taken the place of the one that is locked.
    pub fn check_held(&self, folder: &Path) -> Result<()> {
        let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        match identity(self.0.metadata()) == identity(fs::metadata(folder)) {
            true => Ok(()),
            false => Err(displaced(folder)),
        }
    }

    /// Only what is before the start is ever moved to the archive.
    pub fn refuse_foreign(&self, folder: &Path, archive: &Path) -> Result<()> {
        let after = start::read(folder)?.map_or(0, |start| start.after.seq);
        match archive.exists() && Segment::list(archive)?.iter().any(|segment| segment.first > after) {
            true => Err(foreign_archive(archive)),
            false => Ok(()),
        }
    }

    /// Removes the bytes of the unfinished writes that were dropped before that event.
    pub fn remove_torn(&self, folder: &Path, before: Seq) -> Result<()> {
        let dropped_after = |name: &str| name.strip_prefix(TORN_PREFIX)?.parse::<Seq>().ok();
        files::remove_matching(folder, |name| dropped_after(name).is_some_and(|seq| seq < before))
    }

    /// Moves the segments before the start to the archive, and removes every snapshot but the start's, and the torn
    /// writes from before it. It can be cut off anywhere, and done again.
    pub fn clean_up(&self, folder: &Path, archive: &Path) -> Result<()> {
        let (start, task) = (start::read(folder)?, format!("clean up {}", folder.display()));
        for entry in fs::read_dir(folder).cannot_access(&task)? {
            let entry = entry.cannot_access(&task)?;
            if entry.file_name().to_string_lossy().starts_with(SNAPSHOT_PREFIX)
                && start.is_none_or(|start| start::snapshot_folder(start, folder) != entry.path())
            {
                remove_folder(&entry.path())?;
            }
        }
        let after = start.map_or(0, |start| start.after.seq);
        self.remove_torn(folder, after)?;
        files::remove_matching(archive, |name| name.starts_with(files::UNFINISHED_PREFIX))?;
        for segment in Segment::list(folder)?.iter().filter(|segment| segment.first <= after) {
            let place = Segment::starting_at(archive, segment.first).path;
            let bytes = segment.read()?;
            if fs::read(&place).is_ok_and(|there| there != bytes) {
                return Err(foreign_archive(archive));
            }
            files::create_private_folder(archive)
                .and_then(|()| match fs::rename(&segment.path, &place) {
                    Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                        files::write_durably(&place, &bytes).and_then(|()| fs::remove_file(&segment.path))
                    }
                    moved => moved.and_then(|()| files::sync_parent(&place)),
                })
                .cannot_access(format_args!("move {} to {}", segment.path.display(), archive.display()))?;
        }
        Ok(())
    }
}
