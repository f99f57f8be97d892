//! `compact`: a snapshot takes the place of the older events, which move to the archive.
//!
//! The snapshot is written beside the journal, an event vouches for it, and only then does the journal start
//! from it. So after a crash there is either the old history or the new, and both are whole.

mod keep;
mod milestones;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::keep::Keep;
use super::{History, Item, archive_in, journal_in, tidy};
use crate::error::Result;
use crate::journal::{Head, Loader, Reader, Start, Steady};
use crate::model::{Command, Digest, Fact, Seq};
use crate::projection::snapshot::{Entry, Heading, Horizon, Part, Restored, Snapshot};
use crate::projection::{Store, build_next_index, codec};
use crate::query::Moment;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactRequest {
    /// An event number, a time or an age such as 720h.
    #[schemars(with = "String")]
    pub before: Moment,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    /// The event that records it. Absent if there was nothing to compact.
    pub event: Option<Seq>,
    /// Where the history ends now.
    pub compacted: Option<Horizon>,
    /// How many of the compacted events are kept, since they explain what is current.
    pub kept: usize,
    pub archive: PathBuf,
}

/// A compaction under way. No reader of the whole journal, and no other compaction, runs beside it.
pub struct Compactor {
    folder: PathBuf,
    steady: Steady,
}

/// The last event to compact. `None` if that would gain nothing.
pub fn last_before(store: &Store, before: Moment) -> Result<Option<Seq>> {
    let done = store.horizon().map_or(0, |horizon| horizon.through);
    let mut last = before.last_before(store)?;
    // A command's change and a planner's pass stay whole.
    while last > done && last < store.head().seq && !stands_alone(&store.event(last + 1)?.fact) {
        last -= 1;
    }
    // Or else a timer would go on compacting its own events while all is at rest.
    for seq in done + 1..=last {
        let fact = store.event(seq)?.fact;
        if !matches!(fact, Fact::Compacted { .. } | Fact::Change { command: Command::Compact, .. }) {
            return Ok(Some(last));
        }
    }
    Ok(None)
}

fn stands_alone(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Change { .. }
            | Fact::Pass { .. }
            | Fact::Observed { .. }
            | Fact::Finished(_)
            | Fact::Unreadable { .. }
            | Fact::Readable
            | Fact::Surveyed { .. }
            | Fact::RetryDue
    )
}

/// What vouches for a snapshot in the chain.
pub fn voucher(start: Start) -> Fact {
    Fact::Compacted { through: start.after.seq, snapshot: start.snapshot.hash }
}

impl Compactor {
    pub fn begin(folder: &Path) -> Result<Self> {
        let steady = Steady::for_rewriting(&journal_in(folder))?;
        steady.refuse_foreign(&journal_in(folder), &archive_in(folder))?;
        Ok(Self { folder: folder.into(), steady })
    }

    /// Checks the history, and writes the snapshot at `last` and its index. The engine may go on appending meanwhile.
    pub fn prepare(&self, last: Seq) -> Result<Start> {
        let journal = journal_in(&self.folder);
        let earlier = Snapshot::open(&journal)?;
        let mut keep = earlier.as_ref().map(|earlier| Keep::after(&earlier.heading)).unwrap_or_default();
        let (mut folded, mut after) = (Restored::default(), Head::default());
        let head = History::Journal(&self.folder).read_steadied(|item, record| {
            match item {
                Item::Part(part) => folded.add(part).iter().for_each(|kept| keep.compacted(kept)),
                Item::Event(event) if event.seq > last => keep.remaining(&event, last),
                Item::Event(event) => {
                    folded.redacted.extend(event.resource.clone().filter(|_| event.is_redacted));
                    after = Head { seq: event.seq, hash: Digest(record.hash) };
                    folded.state.apply(&event);
                    keep.compacted(&event);
                }
            }
            Ok(())
        })?;

        let (Restored { heading, state, redacted }, reader) = (folded, Reader::open(&journal)?);
        let event = |seq| match earlier.as_ref().filter(|earlier| seq <= earlier.heading.after.seq) {
            Some(earlier) => earlier.event(seq),
            None => codec::decode(seq, &reader.record(seq)?),
        };
        let is_lost = |seq| earlier.as_ref().is_some_and(|earlier| earlier.lacks(seq));
        let (kept, after_gaps) = keep.choose(&state, is_lost, event)?;

        let mut parts = Loader::of_snapshot(&journal)?;
        let heading = Heading::new(heading.as_deref(), after, &state, kept.clone(), after_gaps);
        parts.push(Part::Snapshot(heading.into()).encode(), None)?;
        for (id, resource) in state.resources.iter() {
            let entry = Entry { redacted: redacted.contains(id), id: id.clone(), resource: resource.clone() };
            parts.push(Part::State(entry.into()).encode(), None)?;
        }
        for &seq in &kept {
            parts.push(Part::Kept(Box::new(event(seq)?.into())).encode(), None)?;
        }
        let start = parts.finish_snapshot(&journal, after)?;
        build_next_index(&self.folder, start, kept.into_iter().map(event), state, head.seq).map(|()| start)
    }

    /// Also finishes what an earlier compaction left undone.
    pub fn end(self, event: Option<Seq>) -> Result<Compaction> {
        let (journal, archive) = (journal_in(&self.folder), archive_in(&self.folder));
        tidy(&self.steady, &self.folder)?;
        let heading = Snapshot::open(&journal)?.map(|snapshot| snapshot.heading);
        let kept = heading.as_ref().map_or(0, |heading| heading.kept.len());
        Ok(Compaction { event, compacted: heading.map(|heading| heading.horizon()), kept, archive })
    }
}
