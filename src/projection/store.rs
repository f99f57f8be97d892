//! The journal with its index: where events are kept and found.

#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::index::Index;
use super::{State, codec};
use crate::error::{Context, Error, Result};
use crate::journal::{Head, Journal};
use crate::model::{Digest, Event, ResourceId, Seq};

/// The least number of events between two checkpoints that are kept.
const CHECKPOINT_SPACING: Seq = 20_000;
/// Folding fewer events than this at start-up is quicker than writing a checkpoint at exit.
const WORTH_A_CHECKPOINT: Seq = 500;
const CATCH_UP_BATCH: usize = 2_000;

pub struct Store {
    journal: Journal,
    index_folder: PathBuf,
    /// `None` only while it is rebuilt, or if that failed.
    index: Option<Index>,
    checkpointed: Seq,
    least_spacing: Seq,
}

impl Store {
    /// The caller holds the state folder's lock.
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        Self::open_spaced(folder, CHECKPOINT_SPACING)
    }

    fn open_spaced(folder: &Path, least_spacing: Seq) -> Result<(Self, State)> {
        let journal = Journal::open(&folder.join("journal"))?;
        let mut store =
            Self { journal, index_folder: folder.join("index"), index: None, checkpointed: 0, least_spacing };
        if let Err(fault) = store.open_index() {
            store.rebuild_index(&fault)?;
        }
        let mut state = store.checkpoint_before(store.head().seq);
        store.checkpointed = state.seq;
        for seq in state.seq + 1..=store.head().seq {
            state.apply(&store.event(seq)?);
            store.checkpoint_if_due(&state);
        }
        Ok((store, state))
    }

    fn open_index(&mut self) -> Result<()> {
        let index = Index::open(&self.index_folder)?;
        let mark = index.mark()?.filter(|mark| self.journal.contains(*mark));
        let mark = mark.ok_or_else(|| Error::failed("the index belongs to another history or version"))?;
        for first in (mark.seq + 1..=self.head().seq).step_by(CATCH_UP_BATCH) {
            let last = self.head().seq.min(first + CATCH_UP_BATCH as Seq - 1);
            let events: Vec<_> = (first..=last).map(|seq| self.event(seq)).collect::<Result<_>>()?;
            index.add(&events, self.mark_at(last)?)?;
        }
        self.index = Some(index);
        Ok(())
    }

    fn rebuild_index(&mut self, fault: &Error) -> Result<()> {
        tracing::info!("rebuilding the index: {fault}");
        self.index = None;
        if self.index_folder.exists() {
            fs::remove_dir_all(&self.index_folder)
                .cannot(format_args!("remove {}", self.index_folder.display()))?;
        }
        self.open_index()
    }

    fn index(&self) -> Result<&Index> {
        self.index
            .as_ref()
            .ok_or_else(|| Error::failed("the index could not be rebuilt").hint("restart wherefore"))
    }

    pub fn head(&self) -> Head {
        self.journal.head()
    }

    fn mark_at(&self, seq: Seq) -> Result<Head> {
        Ok(Head { seq, hash: Digest(self.journal.read(seq)?.hash) })
    }

    /// The events are on disk when this returns.
    pub fn commit(&mut self, events: &[Event]) -> Result<()> {
        self.journal.commit(events.iter().map(codec::encode))
    }

    /// Brings the index up to the events just committed. It comes after acting, which need not wait for it.
    pub fn catch_up(&mut self, events: &[Event], state: &State) {
        if events.is_empty() {
            return;
        }
        let added = self.index().and_then(|index| index.add(events, self.head()));
        if let Err(fault) = added.or_else(|fault| self.rebuild_index(&fault)) {
            tracing::error!("{fault}");
        }
        self.checkpoint_if_due(state);
    }

    pub fn event(&self, seq: Seq) -> Result<Event> {
        self.hashed_event(seq).map(|(event, _)| event)
    }

    /// The event whose document this one replaces.
    pub fn previous(&self, event: &Event) -> Result<Option<Event>> {
        event.previous.map(|seq| self.event(seq)).transpose()
    }

    pub fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)> {
        let record = self.journal.read(seq)?;
        Ok((codec::decode(seq, &record)?, Digest(record.hash)))
    }

    pub fn history(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.index()?.history(id)
    }

    /// The events that name this one as a cause.
    pub fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        self.index()?.effects(cause)
    }

    /// The last event at or before `time`; 0 if there is none.
    pub fn seq_at(&self, time: Timestamp) -> Result<Seq> {
        let (mut low, mut high) = (0, self.head().seq);
        while low < high {
            let middle = (low + high).div_ceil(2);
            if self.event(middle)?.time <= time { low = middle } else { high = middle - 1 }
        }
        Ok(low)
    }

    pub fn state_at(&self, seq: Seq) -> Result<State> {
        let mut state = self.checkpoint_before(seq);
        for seq in state.seq + 1..=seq {
            state.apply(&self.event(seq)?);
        }
        Ok(state)
    }

    /// The latest sound checkpoint at or before `seq`, or the empty state.
    fn checkpoint_before(&self, seq: Seq) -> State {
        let Ok(index) = self.index() else { return State::default() };
        let candidates = index.checkpoints().unwrap_or_default().into_iter().rev().filter(|at| *at <= seq);
        let mut loaded = candidates.filter_map(|at| index.load_checkpoint(at).ok());
        loaded.find(|(head, _)| self.journal.contains(*head)).map(|(_, state)| state).unwrap_or_default()
    }

    /// Spacing grows with the state, so that checkpoints cost a constant share of the work per event.
    fn spacing(&self, state: &State) -> Seq {
        self.least_spacing.max(8 * state.resources.len() as Seq)
    }

    fn checkpoint_if_due(&mut self, state: &State) {
        if state.seq - self.checkpointed >= self.spacing(state) {
            self.checkpoint(state);
        }
    }

    pub fn checkpoint(&mut self, state: &State) {
        let saved = self.index().and_then(|index| {
            // The last one is kept only if it is a full spacing after the one before.
            let replacing = match index.checkpoints()?[..] {
                [.., before, last] => (last - before < self.spacing(state)).then_some(last),
                [last] => (last < self.spacing(state)).then_some(last),
                [] => None,
            };
            index.save_checkpoint(self.mark_at(state.seq)?, state, replacing)?;
            index.flush()
        });
        self.checkpointed = state.seq;
        if let Err(fault) = saved {
            tracing::warn!("{fault}");
        }
    }

    pub fn close(mut self, state: &State) {
        if state.seq - self.checkpointed >= WORTH_A_CHECKPOINT {
            self.checkpoint(state);
        } else if let Err(fault) = self.index().and_then(Index::flush) {
            tracing::warn!("{fault}");
        }
    }
}
