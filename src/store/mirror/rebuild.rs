//! Brings a mirror to the database's generation, after a compaction or a redaction. It can be cut off anywhere, and
//! done again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use wherefore_core::storage::Start;
use wherefore_model::{Digest, Error, Result, Seq};

use super::commit::entries;
use super::comparison::{Comparison, Extent, compare_mirror, no_journal};
use super::follow::decode;
use super::marker::Marker;
use super::{Database, Page, SealingKey};
use crate::indexed_journal::index_in;
use crate::journal::{self, BulkWriter, Journal, JournalLock, start};
use crate::maintenance::redact::sync_removals;
use crate::maintenance::{archive_in, clean_up};
use crate::vault::SealedCopy;
use crate::{files, journal_in};

/// The mirror has said that it needs this, and is closed. The lock is for rewriting.
pub fn rebuild(folder: &Path, key: &SealingKey, database: &dyn Database, lock: &JournalLock) -> Result<()> {
    let (place, archive) = (journal_in(folder), archive_in(folder));
    let mut journal = Journal::open(&place)?;
    // The first, since the events that are taken before a later one may hold what that has erased.
    let mut generation = None;
    let page = loop {
        let (after, head) = (journal::extent(&place)?.0, journal.head());
        let page = database.page(head.seq)?.ok_or_else(no_journal)?;
        generation.get_or_insert(page.generation);
        match compare_mirror(folder, database, &page, Extent { history: "", after, head })? {
            Comparison::Lost(error) | Comparison::Foreign(error) => return Err(error),
            Comparison::Continues(records) if records.is_empty() => break page,
            Comparison::Continues(records) => {
                decode(head, &records)?;
                journal.commit(entries(records))?;
                if journal.head() == page.head {
                    break page;
                }
            }
            Comparison::Skips(start) => {
                fetch_snapshot(&place, database, start)?;
                drop(journal);
                journal::skip::to(start, &place, &archive)?;
                journal = Journal::open(&place)?;
            }
        }
    };
    take_start(&place, database, journal, &page)?;
    clean_up(lock, folder)?;
    // They cannot be searched, and the database has whatever they were to add.
    lock.remove_torn(&place, Seq::MAX)?;
    let stand_ins = put_stand_ins(folder, &database.stand_ins()?)?;
    SealedCopy::open(folder, key)?.match_database(folder, database)?;
    sync_removals(folder)?;
    Marker::edit(folder, |marker| (marker.generation, marker.stand_ins) = (generation, stand_ins))
}

fn take_start(place: &Path, database: &dyn Database, mut journal: Journal, page: &Page) -> Result<()> {
    let own = start::read(place)?;
    let Some(start) = page.start.filter(|start| Some(*start) != own) else { return Ok(()) };
    if !journal.committed().contains(start.after) {
        return Err(super::commit::damaged(start.after.seq, "the snapshot is not of this history"));
    }
    fetch_snapshot(place, database, start)?;
    journal.start_from(start)
}

fn fetch_snapshot(place: &Path, database: &dyn Database, start: Start) -> Result<()> {
    let (mut parts, mut reached) = (BulkWriter::of_snapshot(place)?, 0);
    while let Some(commit) = database.snapshot(start.snapshot.hash, reached)? {
        entries(commit.records()?).try_for_each(|(body, attachment)| parts.push(body, attachment))?;
        reached = commit.head.seq;
    }
    if parts.flush()? != start.snapshot {
        return Err(Error::failed(
            "the snapshot in the database is damaged, or was replaced while it was read",
        ));
    }
    parts.finish_snapshot(place, start.after).map(drop)
}

/// Returns their digest.
fn put_stand_ins(folder: &Path, stand_ins: &BTreeMap<Seq, Vec<u8>>) -> Result<Option<Digest>> {
    let digest = stand_ins.iter().fold(None, |digest: Option<Digest>, (seq, stand_in)| {
        Some(Digest::of(&[&digest.unwrap_or_default().0[..], &seq.to_be_bytes(), stand_in].concat()))
    });
    if digest == Marker::read(folder).stand_ins {
        return Ok(digest);
    }
    // Checkpoints hold documents too.
    files::remove_folder(&index_in(folder))?;
    let archive = archive_in(folder);
    let set_aside = fs::read_dir(&archive).into_iter().flatten().flatten().map(|entry| entry.path());
    let set_aside = set_aside.filter(|path| journal::skip::is_set_aside(path));
    for place in [journal_in(folder), archive.clone()].into_iter().chain(set_aside).filter(|it| it.is_dir()) {
        journal::replace_attachments(&place, stand_ins)?;
    }
    Ok(digest)
}
