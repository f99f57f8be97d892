//! A mirror that follows the database, and answers queries meanwhile.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use wherefore_core::state::State;
use wherefore_core::storage::{FollowedLog, History, Log, Storage};
use wherefore_model::provider::lock;
use wherefore_model::{Error, Event, Head, Result};

use super::commit::entries;
use super::comparison::{Comparison, Extent, compare_mirror, no_journal};
use super::marker::{Marker, with_remedy};
use super::{Database, Leader, Page, SealingKey, Term, cursors, log};
use crate::files::Access;
use crate::journal::{self, Record};
use crate::vault::SealedCopy;
use crate::{Store, activation, activation_marker, codec, journal_in};

pub enum Progress {
    /// It has all that the database had.
    Current,
    Behind,
    /// It must be closed and rebuilt before it can go on.
    NeedsRebuild,
    /// The database lacks events that it has, so it takes nothing from there.
    Lost(Error),
}

pub struct Mirror {
    view: MirrorView,
    /// The last event that was compacted.
    after: Head,
    sealed: SealedCopy,
    generation: Option<u64>,
    cursors_version: Option<u64>,
}

#[derive(Clone)]
pub struct MirrorView {
    folder: PathBuf,
    /// `None` once the mirror is closed.
    open: Arc<Mutex<Option<(Store, State)>>>,
}

impl MirrorView {
    fn with<T>(&self, work: impl FnOnce(&mut Store, &mut State) -> Result<T>) -> Result<T> {
        let mut open = lock(&self.open);
        let (store, state) = open.as_mut().ok_or_else(|| Error::failed("the mirror is closed"))?;
        work(store, state)
    }
}

impl FollowedLog for MirrorView {
    fn view(&self) -> Result<(Arc<dyn History>, State)> {
        self.with(|store, state| Ok((store.history()?, state.clone())))
    }

    fn needs_activation(&self) -> bool {
        activation_marker(&self.folder).exists()
    }
}

/// Each is checked before the mirror takes it.
pub(super) fn decode(after: Head, records: &[Record]) -> Result<Vec<Event>> {
    (after.seq + 1..).zip(records).map(|(seq, record)| codec::decode(seq, record)).collect()
}

impl Mirror {
    /// The caller holds the state folder's lock.
    pub fn open(folder: &Path, key: &SealingKey) -> Result<Self> {
        journal::skip::finish(&journal_in(folder), &crate::maintenance::archive_in(folder))?;
        key.install(folder)?;
        let open =
            Arc::new(Mutex::new(Some(Store::open(folder).map_err(|error| with_remedy(folder, error))?)));
        Ok(Self {
            view: MirrorView { folder: folder.into(), open },
            after: journal::extent(&journal_in(folder))?.0,
            sealed: SealedCopy::open(folder, key)?,
            generation: Marker::read(folder).generation,
            cursors_version: None,
        })
    }

    pub fn view(&self) -> MirrorView {
        self.view.clone()
    }

    pub fn head(&self) -> Head {
        self.view.with(|store, _| Ok(store.head())).unwrap_or_default()
    }

    /// Whether it can go on without being opened again. Fails if its files are no longer the folder's.
    pub fn is_writable(&self) -> Result<bool> {
        self.view.with(|store, _| store.check_held().map(|()| store.is_writable()))
    }

    /// Takes one page. What it returns of that has no commits.
    pub fn follow(&mut self, database: &dyn Database) -> Result<(Progress, Page)> {
        let (head, history) = self.view.with(|store, state| Ok((store.head(), state.history.clone())))?;
        let Some(mut page) = database.page(head.seq)? else {
            return Ok((Progress::Lost(no_journal()), Page::default()));
        };
        let comparison = compare_mirror(
            &self.view.folder,
            database,
            &page,
            Extent { history: &history, after: self.after, head },
        )?;
        page.commits.clear();
        let progress = match comparison {
            Comparison::Foreign(error) => return Err(error),
            Comparison::Lost(error) => {
                self.report_loss(database, &page, head).map(|()| Progress::Lost(error))?
            }
            Comparison::Continues(records) if self.generation == Some(page.generation) => {
                self.sealed.fetch(database, std::mem::take(&mut page.tokens))?;
                if self.append(head, records)? == page.head {
                    self.take_the_rest(database, &page).map(|()| Progress::Current)?
                } else {
                    Progress::Behind
                }
            }
            Comparison::Continues(_) | Comparison::Skips(_) => Progress::NeedsRebuild,
        };
        Ok((progress, page))
    }

    fn append(&self, head: Head, records: Vec<Record>) -> Result<Head> {
        let events = decode(head, &records)?;
        self.view.with(|store, state| {
            let head = store.append_encoded(head, entries(records))?;
            events.iter().for_each(|event| state.apply(event));
            store.index(&events, state);
            Ok(head)
        })
    }

    fn take_the_rest(&mut self, database: &dyn Database, page: &Page) -> Result<()> {
        let folder = &self.view.folder;
        if self.cursors_version.is_none() {
            // Their file may have been lost while the mirror was closed.
            self.sealed.fetch(database, database.tokens()?)?;
        }
        if self.cursors_version != Some(page.cursors_version) {
            cursors::fetch(folder, database)?;
            self.cursors_version = Some(page.cursors_version);
        }
        match (page.inert_because.is_some(), self.view.needs_activation()) {
            (true, false) => {
                activation::require(folder).cannot_access(format_args!("write in {}", folder.display()))
            }
            (false, true) => activation::remove_marker(folder),
            _ => Ok(()),
        }
    }

    /// A daemon whose mirror lacks the same events would otherwise take over, and undo what they did.
    fn report_loss(&self, database: &dyn Database, page: &Page, head: Head) -> Result<()> {
        let folder = &self.view.folder;
        if page.head.seq == 0 || Marker::read(folder).has_reported == Some(head) {
            return Ok(());
        }
        database.make_inert(&format!(
            "the database has lost commits: a mirror has an event {} that it lacks",
            head.seq
        ))?;
        Marker::edit(folder, |marker| marker.has_reported = Some(head))
    }

    /// No query may be running.
    pub fn close(self) {
        if let Some((store, state)) = lock(&self.view.open).take() {
            Box::new(store).close(&state);
        }
    }

    /// The term has been claimed, so what the database has now is all that any earlier leader can have written.
    pub fn lead(
        mut self,
        database: Arc<dyn Database>,
        term: Arc<dyn Term>,
    ) -> Result<(Storage, State, Arc<Leader>)> {
        let inert_because = loop {
            let error = match self.follow(&*database) {
                Ok((Progress::Current, page)) => break page.inert_because,
                Ok((Progress::Behind, _)) => continue,
                Ok((Progress::NeedsRebuild, _)) => Error::failed("the mirror must first be rebuilt"),
                Ok((Progress::Lost(error), _)) | Err(error) => error,
            };
            term.end(error.clone());
            return Err(error);
        };
        let (store, state) =
            lock(&self.view.open).take().ok_or_else(|| Error::failed("the mirror is closed"))?;
        let mut leader = Leader::new(&self.view.folder, database, term);
        leader.inert_because = inert_because;
        leader.last_change = Arc::new(state.seq.into());
        let leader = Arc::new(leader);
        Ok((log::storage(&self.view.folder, store, leader.clone())?, state, leader))
    }
}
