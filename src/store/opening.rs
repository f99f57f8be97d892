//! The ways to open a state folder: to write, to compact, and to answer queries.

use std::path::Path;

use wherefore_core::state::State;
use wherefore_core::storage::Storage;
use wherefore_model::{Result, Seq};

use crate::files::ownership;
use crate::journal::{self, Journal, JournalLock};
use crate::lock::lock_in;
use crate::maintenance::backup::is_backup;
use crate::vault::secrets_in;
use crate::{FileVault, StateLock, Store, activation, journal_in, last_seen, lost_journal, reserve};

/// A state folder that is open for as long as `lock` lives.
pub struct OpenFolder {
    pub storage: Storage,
    pub state: State,
    pub lock: Box<dyn Send + Sync>,
    /// Nothing may be made in the folder, and its one writer is not kept out.
    pub is_read_only: bool,
}

/// The number of the last event, for which nothing is opened or locked. `None` if it cannot be read.
pub fn last_event(folder: &Path) -> Option<Seq> {
    journal::read_head(&journal_in(folder)).ok().map(|head| head.seq)
}

/// The caller holds the state folder's lock.
pub fn open(folder: &Path) -> Result<(Storage, State)> {
    with_storage(folder, Store::open(folder)?)
}

fn with_storage(folder: &Path, (store, state): (Store, State)) -> Result<(Storage, State)> {
    let storage = Storage {
        log: Box::new(store),
        vault: Box::new(FileVault::open(&secrets_in(folder))?),
        last_seen: Box::new(last_seen::LastSeenFile::in_folder(folder)),
        activation: Box::new(activation::FolderActivation(folder.into())),
    };
    Ok((storage, state))
}

impl OpenFolder {
    pub fn for_writing(folder: &Path, lock: StateLock) -> Result<Self> {
        Self::locked(folder, Store::open(folder)?, lock)
    }

    /// If room is short, the index gives up its own.
    pub fn for_compaction(folder: &Path, lock: StateLock) -> Result<Self> {
        crate::mirror::refuse_change(folder)?;
        match reserve::is_room_short(folder, 0) {
            true => Self::locked(folder, Store::open_without_index(folder)?, lock),
            false => Self::for_writing(folder, lock),
        }
    }

    /// `None` if another process has the folder. It keeps the index up to date where it can, but leaves a backup,
    /// and a folder with no journal, as they are.
    pub fn for_queries(folder: &Path) -> Result<Option<Self>> {
        ownership::refuse_links_as_root(folder)?;
        if !journal::exists(&journal_in(folder))? {
            if StateLock::is_taken(folder) {
                return Ok(None);
            }
            lost_journal::refuse(folder, lock_in(folder).exists())?;
            return Self::read_only(folder, Journal::empty(&journal_in(folder)), ()).map(Some);
        }
        if !is_backup(folder) {
            let open = |lock| Self::for_writing(folder, lock);
            match StateLock::try_take(folder).and_then(|lock| lock.map(open).transpose()) {
                Err(error) if !journal::is_damage(&error) => tracing::debug!("{error}; it is only read"),
                opened => return opened,
            }
        }
        let lock = JournalLock::for_reading(&journal_in(folder))?;
        lost_journal::refuse(folder, true)?;
        Self::read_only(folder, Journal::open_read_only(&journal_in(folder))?, lock).map(Some)
    }

    fn locked(folder: &Path, store: (Store, State), mut lock: StateLock) -> Result<Self> {
        lock.cover_journal(folder)?;
        let (storage, state) = with_storage(folder, store)?;
        Ok(Self { storage, state, lock: Box::new(lock), is_read_only: false })
    }

    fn read_only(folder: &Path, journal: Journal, lock: impl Send + Sync + 'static) -> Result<Self> {
        let (storage, state) = with_storage(folder, Store::with_index_in_memory(folder, journal)?)?;
        Ok(Self { storage, state, lock: Box::new(lock), is_read_only: true })
    }
}
