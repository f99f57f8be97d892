//! How a mirror's history stands to the database's.

use std::path::Path;

use wherefore_core::storage::Start;
use wherefore_model::leadership::Position;
use wherefore_model::{Error, Head, Result};

use super::commit::{damaged, head_after};
use super::marker::Marker;
use super::{Database, Page};
use crate::journal::Record;

const RECOVER: &str = "this mirror is left as it is. To go on from it: `backup` it, `restore` that, and start a daemon there with an empty database. To give its events up, start this daemon with an empty state folder";

pub(super) enum Comparison {
    /// The database goes on from the mirror's head, with these records.
    Continues(Vec<Record>),
    /// The events after the mirror's head were compacted.
    Skips(Start),
    /// The database lacks events that the mirror has.
    Lost(Error),
    Foreign(Error),
}

/// Of a mirror.
#[derive(Clone, Copy)]
pub(super) struct Extent<'a> {
    pub history: &'a str,
    /// The last event that was compacted.
    pub after: Head,
    pub head: Head,
}

fn lost(how: impl std::fmt::Display) -> Error {
    Error::failed(format!("the database has lost commits: {how}")).hint(RECOVER)
}

pub(super) fn no_journal() -> Error {
    lost("it has no journal").hint("if this is another database than before, correct --journal")
}

fn parted_at(head: Head) -> Error {
    lost(format_args!("its event {} is not this mirror's", head.seq))
}

/// After a compaction the hashes are gone, and only the terms tell a mirror that lags from one that has gone another way.
pub(super) fn compare_mirror(
    folder: &Path,
    database: &dyn Database,
    page: &Page,
    extent: Extent,
) -> Result<Comparison> {
    let (comparison, followed, head) = (compare(page, extent)?, Marker::read(folder).leader, extent.head);
    match comparison {
        Comparison::Lost(_) | Comparison::Foreign(_) => return Ok(comparison),
        Comparison::Skips(_) if head.seq > 0 => {
            let (terms, (term, process)) = (database.terms()?, followed.clone().unwrap_or_default());
            if !terms.reach(&Position { term, process, event: head.seq }) {
                return Ok(Comparison::Lost(parted_at(head)));
            }
        }
        Comparison::Skips(_) | Comparison::Continues(_) => {}
    }
    let leader = Some((page.lease.term, page.lease.process.clone()));
    if followed != leader {
        Marker::edit(folder, |marker| marker.leader = leader)?;
    }
    Ok(comparison)
}

/// The page was read after the mirror's head.
pub(super) fn compare(page: &Page, Extent { history, after, head }: Extent) -> Result<Comparison> {
    let start = page.start.map(|start| start.after).unwrap_or_default();
    let parted = || Comparison::Lost(parted_at(head));
    // The snapshots of the first release have no id.
    if ![history, &page.history].contains(&"") && history != page.history {
        let error = Error::input("the state folder has another history than the database")
            .hint("give this daemon an empty state folder, or that history an empty database");
        return Ok(Comparison::Foreign(error));
    } else if page.head.seq < head.seq {
        let how = format!("it ends at event {}, and this mirror has event {}", page.head.seq, head.seq);
        return Ok(Comparison::Lost(lost(how)));
    } else if start.seq < after.seq {
        return Ok(Comparison::Lost(lost(format_args!(
            "it lacks the compaction through event {}",
            after.seq
        ))));
    } else if let Some(start) = page.start.filter(|_| head.seq < start.seq) {
        return Ok(Comparison::Skips(start));
    } else if page.head.seq == head.seq {
        return Ok(if page.head == head { Comparison::Continues(Vec::new()) } else { parted() });
    }
    let (first, later) =
        page.commits.split_first().ok_or_else(|| damaged(head.seq + 1, "no commit holds it"))?;
    let (found, mut records) = first.split(head.seq)?;
    if found != head {
        return Ok(parted());
    }
    for commit in later {
        let reached = head_after(head, &records);
        if commit.after != reached {
            return Err(damaged(reached.seq + 1, "the next commit does not continue the hash chain"));
        }
        records.extend(commit.records()?);
    }
    match head_after(head, &records) {
        reached if reached.seq >= page.head.seq && reached != page.head => {
            Err(damaged(page.head.seq, "its hash is not that of the head"))
        }
        _ => Ok(Comparison::Continues(records)),
    }
}
