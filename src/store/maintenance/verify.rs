//! `verify`: every byte, hash, digest and cause of a history.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use wherefore_core::state::State;
use wherefore_model::verification::{Archive, Unvouched, Verified};
use wherefore_model::{CompactionPoint, Digest, Document, Error, ErrorReason, Event, EventKind, Result, Seq};

use super::index_check;
use super::integrity::{Attestations, IntegrityCheck};
use super::{HistoryRecord, HistorySource, archive_in, journal_in};
use crate::snapshot::{RestoredSnapshot, damaged};
use crate::{codec, journal};

/// What a snapshot says of the events before it.
#[derive(Default)]
struct SnapshotContents {
    snapshot: RestoredSnapshot,
    kept: HashMap<Seq, KeptEvent>,
}

#[derive(PartialEq)]
struct KeptEvent {
    body: Digest,
    /// No body covers it.
    stand_in: Option<Digest>,
}

impl KeptEvent {
    fn of(event: &Event) -> Self {
        let stand_in = event.document.as_ref().filter(|_| event.is_redacted).map(Document::digest);
        Self { body: Digest::of(&codec::encode(event).0), stand_in }
    }
}

/// What the archive says of the snapshot.
struct Comparison {
    archive: Archive,
    /// All of it follows from the archive, also where something was redacted.
    is_proven: bool,
    attestations: Attestations,
}

pub fn verify(history: HistorySource, witness: Option<Digest>) -> Result<Verified> {
    let _lock = history.journal_lock()?;
    let (mut witnessed, mut contents) = (None, SnapshotContents::default());
    let mut see = |seq, hash| witnessed = witnessed.or((witness == Some(hash)).then_some(seq));
    // Each redacted event, with the event that vouches for its stand-in.
    let (mut check, mut redactions) = (IntegrityCheck::default(), BTreeMap::new());
    let head = history.read_with(&mut check, |item, record| {
        match item {
            HistoryRecord::Event(event) => {
                see(event.seq, Digest(record.hash));
                if let EventKind::Redacted { events } = &event.kind {
                    let kept = events.iter().filter(|erased| contents.kept.contains_key(&erased.seq));
                    redactions.extend(kept.map(|erased| (erased.seq, event.seq)));
                }
            }
            HistoryRecord::Part(part) => {
                if let Some(kept) = contents.snapshot.add(part) {
                    redactions.extend(kept.is_redacted.then_some((kept.seq, 0)));
                    contents.kept.insert(kept.seq, KeptEvent::of(&kept));
                }
            }
        }
        Ok(())
    })?;
    let Attestations { stand_ins, snapshot: mut snapshot_voucher, mut unerased } = check.attestations();
    redactions.extend(stand_ins);
    let header = contents.snapshot.header.as_ref();
    header.inspect(|header| see(header.after.seq, header.after.hash));
    let compacted = header.map(|header| header.compaction_point());
    let archive = match (compacted, history) {
        (Some(_), HistorySource::Journal(folder))
            if journal::earliest(&journal_in(folder), &archive_in(folder))? == Some(1) =>
        {
            let comparison = contents.compare(folder, see).map_err(|error| {
                Error::failed(format!("the archive does not verify: {error}")).hint(
                    "the journal is intact from its snapshot on; put back what is missing from archive/, or move all of it away",
                )
            })?;
            redactions.extend(comparison.attestations.stand_ins);
            unerased.extend(comparison.attestations.unerased);
            snapshot_voucher.take_if(|_| comparison.is_proven);
            Some(comparison.archive)
        }
        _ => compacted.map(|_| Archive::Missing),
    };
    if let (Some(hash), None) = (witness, witnessed) {
        return Err(unknown_hash(hash, compacted.zip(archive)).because(ErrorReason::NotFound));
    }
    let unvouched = witnessed.and_then(|witnessed| {
        let later = redactions.iter().filter(|(seq, by)| **seq <= witnessed && **by > witnessed);
        let redacted = Vec::from_iter(later.map(|(seq, _)| *seq));
        let snapshot = snapshot_voucher.filter(|voucher| *voucher > witnessed);
        (!redacted.is_empty() || snapshot.is_some()).then_some(Unvouched { redacted, snapshot })
    });
    let index = match history {
        HistorySource::Journal(folder) => Some(index_check::check(folder)?),
        HistorySource::Archived(_) | HistorySource::Export(_) => None,
    };
    Ok(Verified {
        index,
        head,
        witnessed,
        compacted,
        archive,
        redacted: redactions.into_keys().filter(|seq| !unerased.contains(seq)).collect(),
        unerased: unerased.into_iter().collect(),
        unvouched,
    })
}

fn unknown_hash(hash: Digest, compacted: Option<(CompactionPoint, Archive)>) -> Error {
    match compacted {
        Some((compaction_point, Archive::Missing)) => Error::failed(format!(
            "no event that is kept has the hash {hash}"
        ))
        .hint(format!("{compaction_point}; an older hash can be checked only with the whole of archive/")),
        _ => Error::failed(format!("no event has the hash {hash}"))
            .hint("this is another history, or it was cut short or rewritten after that hash was taken"),
    }
}

impl SnapshotContents {
    fn compare(self, folder: &Path, mut see: impl FnMut(Seq, Digest)) -> Result<Comparison> {
        let RestoredSnapshot { header, state: mut claimed, mut redacted } = self.snapshot;
        let (mut folded, mut check, mut is_proven) = (State::default(), IntegrityCheck::default(), true);
        let (keeps_gone, mut compacted) =
            (header.as_ref().is_some_and(|header| header.is_of_earlier_fold()), 0);
        HistorySource::Archived(folder).read_with(&mut check, |item, record| {
            let HistoryRecord::Event(event) = item else { return Ok(()) };
            see(event.seq, Digest(record.hash));
            if let Some((kept, archived)) =
                self.kept.get(&event.seq).map(|kept| (kept, KeptEvent::of(&event)))
            {
                if kept.body != archived.body {
                    return Err(damaged(format_args!("its event {} is not the archive's", event.seq)));
                }
                is_proven &= *kept == archived;
            }
            if event.seq <= claimed.seq {
                if event.is_redacted {
                    redacted.extend(event.resource.clone());
                }
                if let EventKind::Compacted { through, .. } = event.kind {
                    compacted = through;
                }
                folded.apply_without_sweep(&event);
                if !keeps_gone {
                    folded.sweep_after(&event);
                }
            }
            Ok(())
        })?;
        // The snapshots of the first release have no id, so their successors take it from a later event.
        if !header.as_ref().is_some_and(|header| header.is_of_our_fold()) || claimed.history.is_empty() {
            folded.history.clone_from(&claimed.history);
        }
        // Nor do they say when each set last changed.
        if !header.as_ref().is_some_and(|header| header.is_of_our_fold()) {
            folded.set_changes.retain(|set, _| claimed.set_changes.contains_key(set));
        }
        forget_unrecorded_writes(&mut folded, &claimed);
        forget_gone(&mut folded, &claimed, compacted);
        is_proven &= folded == claimed;
        for state in [&mut folded, &mut claimed] {
            redacted.iter().for_each(|id| state.restore(id.clone(), Default::default()));
        }
        let archive = match folded == claimed {
            true => Archive::Matches,
            false if header.is_some_and(|header| header.is_of_our_fold()) => {
                return Err(damaged("it is not the fold of the archived events"));
            }
            false => Archive::FoldedOtherwise,
        };
        Ok(Comparison { archive, is_proven, attestations: check.attestations() })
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

/// What was gone has left with the compaction. If its name came back during an earlier one, which reached to
/// `compacted`, the snapshot has nothing of its earlier life.
fn forget_gone(folded: &mut State, claimed: &State, compacted: Seq) {
    for (id, resource) in folded.clone().resources.iter() {
        match claimed.resources.get(id) {
            None if folded.is_gone(id) => folded.remove(id),
            Some(known) if known != resource => {
                let mut resource = resource.clone();
                for (own, claimed) in [
                    (&mut resource.observed.last_change, known.observed.last_change),
                    (&mut resource.ownership.last_write, known.ownership.last_write),
                    (&mut resource.desired.forgotten, known.desired.forgotten),
                ] {
                    own.take_if(|seq| claimed.is_none() && *seq <= compacted);
                }
                folded.restore(id.clone(), resource);
            }
            _ => {}
        }
    }
}
