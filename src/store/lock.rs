//! The lock that keeps a second writer out of a state folder.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use wherefore_model::{Error, Result};

use crate::files::{self, Access, ownership};
use crate::{journal, journal_in, lost_journal};

const DISPLACED: &str = "nothing more was recorded or sent; put the state folder right, and start again. Never remove `lock`: it ends with its process";

pub fn lock_in(folder: &Path) -> PathBuf {
    folder.join("lock")
}

/// What stops a writer whose files are no longer the folder's.
pub fn displaced(path: &Path) -> Error {
    Error::failed(format!("{} was removed or replaced while wherefore was using it", path.display()))
        .hint(DISPLACED)
}

pub fn is_displaced(error: &Error) -> bool {
    error.hints.iter().any(|hint| hint == DISPLACED)
}

/// Whoever holds this is the state folder's one writer. It ends with the process at the latest.
pub struct StateLock {
    _file: File,
    /// The journal's head is locked too, since people remove a `lock` that looks stale.
    head: Option<File>,
}

impl StateLock {
    /// `None` if another process has it. A folder that has lost its journal is refused.
    pub fn try_take(folder: &Path) -> Result<Option<Self>> {
        let was_used = lock_in(folder).exists();
        let Some(lock) = Self::try_take_to_fill(folder)? else { return Ok(None) };
        lost_journal::refuse(folder, was_used)?;
        if lock.head.is_some() {
            ownership::secure_state_folder(folder);
        }
        Ok(Some(lock))
    }

    /// For giving the folder a journal from elsewhere.
    pub fn try_take_to_fill(folder: &Path) -> Result<Option<Self>> {
        ownership::refuse_links_as_root(folder)?;
        let take = || {
            files::create_own_folder(folder)?;
            // First, or a second writer would put a new `lock` in the place of one that was removed.
            let head = lock_head(folder)?;
            Ok(Self { _file: locked(files::open_private(&lock_in(folder))?)?, head })
        };
        match take() {
            Err::<_, io::Error>(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
            lock => {
                lock.map(Some).cannot_access(format_args!("use {} as the state folder", folder.display()))
            }
        }
    }

    /// For a journal that was made after the lock was taken.
    pub fn cover_journal(&mut self, folder: &Path) -> Result<()> {
        if self.head.is_none() {
            let head = open_head(folder).and_then(|file| file.lock().map(|()| file));
            self.head = Some(head.cannot_access(format_args!("lock the journal in {}", folder.display()))?);
        }
        Ok(())
    }

    /// Creates nothing.
    pub(crate) fn is_taken(folder: &Path) -> bool {
        File::open(lock_in(folder)).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

fn open_head(folder: &Path) -> io::Result<File> {
    File::options().write(true).open(journal_in(folder).join(journal::HEAD_FILE))
}

fn lock_head(folder: &Path) -> io::Result<Option<File>> {
    match open_head(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        file => locked(file?).map(Some),
    }
}

fn locked(file: File) -> io::Result<File> {
    file.try_lock()?;
    Ok(file)
}
