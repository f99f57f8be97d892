//! The journal with its index: where events are kept and found.

mod next_index;
#[cfg(test)]
mod tests;

use std::cell::{Ref, RefCell};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

pub use self::next_index::{build_next_index, next_index_in};
use super::index::Index;
use super::snapshot::{Horizon, Snapshot};
use super::{State, codec};
use crate::error::{Error, Result};
use crate::journal::{Head, Journal, Start};
use crate::model::{Digest, Event, ResourceId, Seq};
use crate::{files, parallel};

/// The least number of events between two checkpoints that are kept.
const CHECKPOINT_SPACING: Seq = 20_000;
/// Folding fewer events than this at start-up is quicker than writing a checkpoint at exit.
const WORTH_A_CHECKPOINT: Seq = 500;
const CATCH_UP_BATCH: usize = 2_000;
/// An event takes a microsecond to encode, and another thread many to wake.
const WORTH_MORE_CORES: usize = 256;
const ENCODED_AT_ONCE: usize = 2_000;

pub fn journal_in(folder: &Path) -> PathBuf {
    folder.join("journal")
}

pub fn index_in(folder: &Path) -> PathBuf {
    folder.join("index")
}

/// Spacing grows with the state, so that checkpoints cost a constant share of the work per event.
fn spacing(least: Seq, state: &State) -> Seq {
    least.max(8 * state.resources.len() as Seq)
}

pub struct Store {
    journal: Journal,
    /// It stands for the events before the journal's first.
    snapshot: Option<Snapshot>,
    folder: PathBuf,
    /// `None` only while it is rebuilt, or if that failed.
    index: RefCell<Option<Index>>,
    checkpointed: Seq,
    least_spacing: Seq,
}

impl Store {
    /// The caller holds the state folder's lock.
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        Self::open_spaced(folder, CHECKPOINT_SPACING)
    }

    fn open_spaced(folder: &Path, least_spacing: Seq) -> Result<(Self, State)> {
        let journal = Journal::open(&journal_in(folder))?;
        let (snapshot, folder) = (Snapshot::open(&journal_in(folder))?, folder.into());
        let mut store =
            Self { journal, snapshot, folder, index: None.into(), checkpointed: 0, least_spacing };
        if let Err(fault) = store.open_index() {
            store.rebuild_index(&fault)?;
        }
        let mut state = store.checkpoint_before(store.head().seq)?;
        store.checkpointed = state.seq;
        for seq in state.seq + 1..=store.head().seq {
            state.apply(&store.event(seq)?);
            store.checkpoint_if_due(&state);
        }
        Ok((store, state))
    }

    fn open_index(&self) -> Result<()> {
        let snapshot = self.snapshot.as_ref().map(|snapshot| snapshot.start.snapshot.hash);
        let index = Index::open(&index_in(&self.folder), snapshot.unwrap_or_default())?;
        let mut mark = index.mark()?;
        if let Some(Snapshot { heading, .. }) =
            self.snapshot.as_ref().filter(|_| mark == Some(Head::default()))
        {
            for batch in heading.kept.chunks(CATCH_UP_BATCH) {
                let events: Vec<_> = batch.iter().map(|seq| self.event(*seq)).collect::<Result<_>>()?;
                index.add(&events, Head::default())?;
            }
            mark = Some(heading.after);
        }
        let mark = mark.filter(|mark| self.journal.contains(*mark));
        let mark = mark.ok_or_else(|| Error::failed("the index belongs to another history or version"))?;
        for first in (mark.seq + 1..=self.head().seq).step_by(CATCH_UP_BATCH) {
            let last = self.head().seq.min(first + CATCH_UP_BATCH as Seq - 1);
            let events: Vec<_> = (first..=last).map(|seq| self.event(seq)).collect::<Result<_>>()?;
            index.add(&events, self.journal.mark_at(last)?)?;
        }
        self.index.replace(Some(index));
        Ok(())
    }

    fn rebuild_index(&self, fault: &Error) -> Result<()> {
        tracing::info!("rebuilding the index: {fault}");
        self.remove_index()?;
        self.open_index()
    }

    fn remove_index(&self) -> Result<()> {
        self.index.take().into_iter().for_each(Index::discard);
        files::remove_folder(&index_in(&self.folder))
    }

    fn index(&self) -> Result<Ref<'_, Index>> {
        Ref::filter_map(self.index.borrow(), Option::as_ref).map_err(|_| Error::failed("there is no index"))
    }

    /// Damage may lie where only this question looks. Then the index is rebuilt, and asked again.
    fn consult<T>(&self, question: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let ask = || question(&*self.index()?);
        ask().or_else(|fault| self.rebuild_index(&fault).and_then(|()| ask()))
    }

    pub fn head(&self) -> Head {
        self.journal.head()
    }

    /// `None` if the history was never compacted.
    pub fn horizon(&self) -> Option<Horizon> {
        self.snapshot.as_ref().map(|snapshot| snapshot.heading.horizon())
    }

    /// Whether the event was compacted, and not kept.
    pub fn lacks(&self, seq: Seq) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.lacks(seq))
    }

    /// Whether this version of an object or its declaration was kept, and the one before it was not.
    pub fn follows_gap(&self, seq: Seq) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.heading.after_gaps.binary_search(&seq).is_ok())
    }

    /// Puts a snapshot to use, for which a committed event vouches.
    pub fn start_from(&mut self, start: Start, state: &State) -> Result<()> {
        // Even after a failure, it may have taken effect.
        let started = self.journal.start_from(start);
        self.snapshot = Snapshot::open(&journal_in(&self.folder))?;
        self.take_next_index().or_else(|fault| self.rebuild_index(&fault))?;
        self.checkpointed = self.consult(Index::checkpoints)?.pop().unwrap_or(start.after.seq);
        self.checkpoint_if_due(state);
        started
    }

    /// The events are on disk when this returns.
    pub fn commit(&mut self, events: &[Event]) -> Result<()> {
        let encode = |some: &[Event]| match some.len() < WORTH_MORE_CORES {
            true => some.iter().map(codec::encode).collect(),
            false => parallel::map(some.iter().collect(), codec::encode),
        };
        self.journal.commit(events.chunks(ENCODED_AT_ONCE).flat_map(encode))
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
        match &self.snapshot {
            Some(snapshot) if (1..=snapshot.start.after.seq).contains(&seq) => snapshot.event(seq),
            _ => self.hashed_event(seq).map(|(event, _)| event),
        }
    }

    /// The event whose document this one replaces.
    pub fn previous(&self, event: &Event) -> Result<Option<Event>> {
        event.previous.map(|seq| self.event(seq)).transpose()
    }

    /// Not for a compacted event, whose hash is not kept.
    pub fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)> {
        let record = self.journal.read(seq)?;
        Ok((codec::decode(seq, &record)?, Digest(record.hash)))
    }

    pub fn history(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.consult(|index| index.history(id))
    }

    /// The events that name this one as a cause.
    pub fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        self.consult(|index| index.effects(cause))
    }

    /// The last event at or before `time`; 0 if there is none, or that is before the horizon.
    pub fn seq_at(&self, time: Timestamp) -> Result<Seq> {
        let mut low = match self.horizon() {
            Some(horizon) if time < horizon.time => return Ok(0),
            horizon => horizon.map_or(0, |horizon| horizon.through),
        };
        let mut high = self.head().seq;
        while low < high {
            let middle = (low + high).div_ceil(2);
            if self.event(middle)?.time <= time { low = middle } else { high = middle - 1 }
        }
        Ok(low)
    }

    /// `seq` is not before the horizon.
    pub fn state_at(&self, seq: Seq) -> Result<State> {
        let mut state = self.checkpoint_before(seq)?;
        for seq in state.seq + 1..=seq {
            state.apply(&self.event(seq)?);
        }
        Ok(state)
    }

    /// The latest sound checkpoint at or before `seq`, or else the state that the journal starts from.
    fn checkpoint_before(&self, seq: Seq) -> Result<State> {
        let checkpoint = self.index().ok().and_then(|index| {
            let candidates =
                index.checkpoints().unwrap_or_default().into_iter().rev().filter(|at| *at <= seq);
            let mut loaded = candidates.filter_map(|at| index.load_checkpoint(at).ok());
            loaded.find(|(head, _)| self.journal.contains(*head))
        });
        match (checkpoint, &self.snapshot) {
            (Some((_, state)), _) => Ok(state),
            (None, Some(snapshot)) => snapshot.state(),
            (None, None) => Ok(State::default()),
        }
    }

    fn checkpoint_if_due(&mut self, state: &State) {
        if state.seq - self.checkpointed >= spacing(self.least_spacing, state) {
            self.checkpoint(state);
        }
    }

    pub fn checkpoint(&mut self, state: &State) {
        let saved = self.index().and_then(|index| {
            // The last one is kept only if it is a full spacing after the one before.
            let replacing = match index.checkpoints()?[..] {
                [.., before, last] => (last - before < spacing(self.least_spacing, state)).then_some(last),
                [last] => (last < spacing(self.least_spacing, state)).then_some(last),
                [] => None,
            };
            index.save_checkpoint(self.journal.mark_at(state.seq)?, state, replacing)?;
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
        } else if let Err(fault) = self.index().and_then(|index| index.flush()) {
            tracing::warn!("{fault}");
        }
    }
}
