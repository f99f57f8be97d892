//! `compact`: a snapshot takes the place of the older events, which move to the archive.
//!
//! The snapshot is written beside the journal, an event vouches for it, and only then does the journal start
//! from it. So after a crash there is either the old history or the new, and both are whole.

mod field_origins;
mod retention;
#[cfg(test)]
mod tests;
mod unneeded_secrets;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use wherefore_core::storage::{Compactor, Start, UnneededSecrets};
use wherefore_model::request::Compaction;
use wherefore_model::{Digest, Error, Head, Result, Seq};

use self::retention::Retention;
use super::{HistoryRecord, HistorySource, archive_in, clean_up, journal_in};
use crate::indexed_journal::build_next_index;
use crate::journal::{BulkWriter, JournalLock, Reader};
use crate::snapshot::{Part, ResourceEntry, Snapshot, SnapshotHeader};
use crate::{codec, reserve};

/// A compaction under way. No reader of the whole journal, and no other compaction, runs beside it.
pub struct JournalCompactor {
    folder: PathBuf,
    journal_lock: JournalLock,
}

impl JournalCompactor {
    pub fn begin(folder: &Path) -> Result<Self> {
        let journal_lock = JournalLock::for_rewriting(&journal_in(folder))?;
        let archive = archive_in(folder);
        if archive.is_symlink() && !archive.exists() {
            return Err(Error::failed(format!("{} is a link that leads nowhere", archive.display()))
                .hint("mount its disk, or remove the link"));
        }
        journal_lock.refuse_foreign(&journal_in(folder), &archive)?;
        Ok(Self { folder: folder.into(), journal_lock })
    }
}

impl Compactor for JournalCompactor {
    fn prepare(&self, last: Seq, causes: &[Seq]) -> Result<Start> {
        let journal = journal_in(&self.folder);
        let earlier = Snapshot::open(&journal)?;
        let mut retention =
            earlier.as_ref().map(|earlier| Retention::after(&earlier.header)).unwrap_or_default();
        let mut state = earlier.as_ref().map(Snapshot::state).transpose()?.unwrap_or_default();
        let (mut redacted, mut after) = (BTreeSet::new(), Head::default());
        let head = HistorySource::Journal(&self.folder).read_locked(|item, record| {
            match item {
                HistoryRecord::Part(Part::Snapshot(_)) => {}
                HistoryRecord::Part(Part::State(entry)) => {
                    redacted.extend(entry.redacted.then_some(entry.id))
                }
                HistoryRecord::Part(Part::Kept(kept)) => {
                    let kept = kept.event();
                    retention.compacted(&kept);
                    retention.drop_gone(kept.resource.filter(|id| !state.resources.contains_key(id)));
                }
                HistoryRecord::Event(event) if event.seq > last => retention.remaining(&event, &state),
                HistoryRecord::Event(event) => {
                    if event.is_redacted && event.kind.annotates().is_none() {
                        redacted.extend(event.resource.clone());
                    }
                    after = Head { seq: event.seq, hash: Digest(record.hash) };
                    state.apply_without_sweep(&event);
                    retention.compacted(&event);
                    retention.drop_gone(state.sweep_after(&event));
                }
            }
            Ok(())
        })?;
        retention.keep(causes.iter().copied().filter(|cause| *cause <= last));
        let gone = state.sweep(last, |id| retention.is_active(id));
        retention.drop_gone(gone);

        let (header, reader) = (earlier.as_ref().map(|earlier| &*earlier.header), Reader::open(&journal)?);
        let event = |seq| match earlier.as_ref().filter(|earlier| seq <= earlier.header.after.seq) {
            Some(earlier) => earlier.event(seq),
            None => codec::decode(seq, &reader.record(seq)?),
        };
        let is_lost = |seq| earlier.as_ref().is_some_and(|earlier| earlier.lacks(seq));
        let (kept, after_gaps) = retention.choose(&state, is_lost, event)?;

        self.journal_lock.check_held(&journal)?;
        reserve::release(&self.folder);
        let mut parts = BulkWriter::of_snapshot(&journal)?;
        let header = SnapshotHeader::new(header, after, &state, kept.clone(), after_gaps);
        parts.push(Part::Snapshot(header.into()).encode(), None)?;
        for (id, resource) in state.resources.iter() {
            let entry =
                ResourceEntry { redacted: redacted.contains(id), id: id.clone(), resource: resource.clone() };
            parts.push(Part::State(entry.into()).encode(), None)?;
        }
        for &seq in &kept {
            parts.push(Part::Kept(Box::new(event(seq)?.into())).encode(), None)?;
        }
        let start = parts.finish_snapshot(&journal, after)?;
        build_next_index(&self.folder, start, kept.into_iter().map(event), state, head.seq).map(|()| start)
    }

    fn unneeded_secrets(&self) -> Result<UnneededSecrets> {
        unneeded_secrets::find(&self.folder)
    }

    fn end(self: Box<Self>, event: Option<Seq>) -> Result<Compaction> {
        let (journal, archive) = (journal_in(&self.folder), archive_in(&self.folder));
        clean_up(&self.journal_lock, &self.folder)?;
        drop(self.journal_lock);
        reserve::refill(&self.folder);
        let header = Snapshot::open(&journal)?.map(|snapshot| snapshot.header);
        let kept = header.as_ref().map_or(0, |header| header.kept.len());
        Ok(Compaction {
            event,
            compacted: header.map(|header| header.compaction_point()),
            kept,
            archive,
            removed_secrets: 0,
        })
    }
}
