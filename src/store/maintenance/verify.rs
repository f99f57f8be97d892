//! `verify`: every byte, hash, digest and cause of a history.

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use wherefore_core::state::State;
use wherefore_model::{CompactionPoint, Digest, Error, Event, Head, Result, Seq};

use super::{HistoryRecord, HistorySource, archive_in, journal_in};
use crate::snapshot::{RestoredSnapshot, damaged};
use crate::{codec, journal};

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    pub head: Head,
    /// The event that has the hash given with `--head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Seq>,
    /// The history starts with a snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// What was checked of the events before that snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Archive {
    /// Nothing: it is not there, or does not reach back to event 1.
    Missing,
    /// The chain from event 1, and that the snapshot is its fold, but for redacted resources.
    Matches,
    /// The chain from event 1. Another version made the snapshot, and this one folds otherwise.
    FoldedOtherwise,
}

/// What a snapshot says of the events before it.
#[derive(Default)]
struct SnapshotContents {
    snapshot: RestoredSnapshot,
    bodies: HashMap<Seq, Digest>,
}

pub fn verify(history: HistorySource, witness: Option<Digest>) -> Result<Verified> {
    let _lock = history.journal_lock()?;
    let (mut witnessed, mut contents) = (None, SnapshotContents::default());
    let mut see = |seq, hash| witnessed = witnessed.or((witness == Some(hash)).then_some(seq));
    let head = history.read_locked(|item, record| {
        match item {
            HistoryRecord::Event(event) => see(event.seq, Digest(record.hash)),
            HistoryRecord::Part(part) => {
                contents.bodies.extend(contents.snapshot.add(part).map(|kept| (kept.seq, body_digest(&kept))))
            }
        }
        Ok(())
    })?;
    let header = contents.snapshot.header.as_ref();
    header.inspect(|header| see(header.after.seq, header.after.hash));
    let compacted = header.map(|header| header.compaction_point());
    let archive = match (compacted, history) {
        (Some(_), HistorySource::Journal(folder))
            if journal::earliest(&journal_in(folder), &archive_in(folder))? == Some(1) =>
        {
            Some(contents.compare(folder, see).map_err(|error| {
                Error::failed(format!("the archive does not verify: {error}")).hint(
                    "the journal is intact from its snapshot on; put back what is missing from archive/, or move all of it away",
                )
            })?)
        }
        _ => compacted.map(|_| Archive::Missing),
    };
    let missing_hash = if witnessed.is_none() { witness } else { None };
    match (missing_hash, compacted.zip(archive)) {
        (None, _) => Ok(Verified { head, witnessed, compacted, archive }),
        (Some(hash), Some((compaction_point, Archive::Missing))) => Err(Error::failed(format!(
            "no event that is kept has the hash {hash}"
        ))
        .hint(format!("{compaction_point}; an older hash can be checked only with the whole of archive/"))),
        (Some(hash), _) => Err(Error::failed(format!("no event has the hash {hash}"))
            .hint("this is another history, or it was cut short or rewritten after that hash was taken")),
    }
}

fn body_digest(event: &Event) -> Digest {
    Digest::of(&codec::encode(event).0)
}

impl SnapshotContents {
    fn compare(self, folder: &Path, mut see: impl FnMut(Seq, Digest)) -> Result<Archive> {
        let RestoredSnapshot { header, state: mut claimed, mut redacted } = self.snapshot;
        let mut folded = State::default();
        HistorySource::Archived(folder).read(|event, record| {
            see(event.seq, Digest(record.hash));
            if self.bodies.get(&event.seq).is_some_and(|kept| *kept != body_digest(&event)) {
                return Err(damaged(format_args!("its event {} is not the archive's", event.seq)));
            }
            if event.seq <= claimed.seq {
                if event.is_redacted {
                    redacted.extend(event.resource.clone());
                }
                folded.apply(&event);
            }
            Ok(())
        })?;
        for state in [&mut folded, &mut claimed] {
            redacted.iter().for_each(|id| state.restore(id.clone(), Default::default()));
        }
        // The snapshots of the first release have no id.
        if claimed.history.is_empty() {
            folded.history.clear();
        }
        forget_unrecorded_writes(&mut folded, &claimed);
        match folded == claimed {
            true => Ok(Archive::Matches),
            false if header.is_some_and(|header| header.is_of_our_fold()) => {
                Err(damaged("it is not the fold of the archived events"))
            }
            false => Ok(Archive::FoldedOtherwise),
        }
    }
}

/// Earlier releases kept no record of the last write to an object's superseded copy, and later snapshots inherit that.
fn forget_unrecorded_writes(folded: &mut State, claimed: &State) {
    for (id, known) in claimed.resources.iter().filter(|(_, known)| !known.rename.superseded.is_empty()) {
        let Some(mut resource) = folded.resources.get(id).cloned() else { continue };
        for (copy, claimed) in resource.rename.superseded.iter_mut().zip(&known.rename.superseded) {
            copy.baseline.take_if(|_| claimed.baseline.is_none());
        }
        folded.restore(id.clone(), resource);
    }
}
