//! A leader's storage: each change goes to the database, and then to the mirror.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use wherefore_core::state::State;
use wherefore_core::storage::{
    Activation, BeginCompaction, Compactor, History, Log, Start, Storage, UnneededSecrets,
};
use wherefore_model::request::Compaction;
use wherefore_model::{Event, EventKind, Head, Result, Seq};

use super::commit::{chain, entries};
use super::{Commit, Leader, Write};
use crate::indexed_journal::encode_all;
use crate::last_seen::LastSeenFile;
use crate::vault::secrets_in;
use crate::{FileVault, Store, activation, activation_marker};

pub(super) fn storage(folder: &Path, store: Store, leader: Arc<Leader>) -> Result<Storage> {
    Ok(Storage {
        vault: Box::new(FileVault::of_leader(&secrets_in(folder), leader.clone())?),
        last_seen: Box::new(LastSeenFile::in_folder(folder)),
        activation: Box::new(MirroredActivation { folder: folder.into(), leader: leader.clone() }),
        log: Box::new(MirroredLog { store, leader }),
    })
}

struct MirroredLog {
    store: Store,
    leader: Arc<Leader>,
}

impl Log for MirroredLog {
    fn head(&self) -> Head {
        self.store.head()
    }

    fn check_held(&self) -> Result<()> {
        self.leader.term.check().and_then(|()| self.store.check_held())
    }

    fn append(&mut self, expected_head: Head, events: &[Event]) -> Result<Head> {
        let records = chain(expected_head, encode_all(events));
        if let Some(first) = events.first() {
            let history = (first.seq == 1).then(|| State::history_begun_by(first));
            self.leader.term.write(Write::Append(Commit::of(expected_head, &records)?, history))?;
        }
        if events.iter().any(|event| matches!(event.kind, EventKind::Change { .. })) {
            self.leader.last_change.store(expected_head.seq + events.len() as Seq, Ordering::SeqCst);
        }
        self.store.append_encoded(expected_head, entries(records))
    }

    fn index(&mut self, events: &[Event], state: &State) {
        self.store.index(events, state);
    }

    fn history(&mut self) -> Result<Arc<dyn History>> {
        self.store.history()
    }

    fn compaction(&self) -> BeginCompaction {
        let (begin, leader) = (self.store.compaction(), self.leader.clone());
        Box::new(move || Ok(Box::new(MirroredCompactor { local: begin()?, leader })))
    }

    fn start_from(&mut self, start: Start, state: &State) -> Result<()> {
        self.leader.start_from(start, self.head())?;
        // The mirror is then of an earlier generation, which only a rebuild mends.
        self.store.start_from(start, state).inspect_err(|error| self.leader.term.end(error.clone()))
    }

    fn close(self: Box<Self>, state: &State) {
        Box::new(self.store).close(state);
    }
}

struct MirroredCompactor {
    local: Box<dyn Compactor>,
    leader: Arc<Leader>,
}

impl Compactor for MirroredCompactor {
    fn prepare(&self, last: Seq, causes: &[Seq]) -> Result<Start> {
        let start = self.local.prepare(last, causes)?;
        self.leader.stage_snapshot(start).map(|()| start)
    }

    fn unneeded_secrets(&self) -> Result<UnneededSecrets> {
        self.local.unneeded_secrets()
    }

    fn end(self: Box<Self>, event: Option<Seq>) -> Result<Compaction> {
        self.local.end(event)
    }
}

struct MirroredActivation {
    folder: PathBuf,
    leader: Arc<Leader>,
}

impl Activation for MirroredActivation {
    fn is_needed(&self) -> bool {
        activation_marker(&self.folder).exists()
    }

    fn activate(&self) -> Result<()> {
        self.leader.term.write(Write::Activate).and_then(|()| activation::remove_marker(&self.folder))
    }
}
