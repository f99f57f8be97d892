//! `import`: an export becomes the journal of an empty state folder, which acts on nothing until it is activated.

use std::fs;
use std::path::Path;

use wherefore_model::{Context, Error, Head, Result};

use super::{HistoryRecord, HistorySource, journal_in};
use crate::indexed_journal::index_in;
use crate::journal::{BulkWriter, Journal};
use crate::last_seen::FILE as LAST_SEEN;
use crate::snapshot::Part;
use crate::{activation, activation_marker, audit_logs, files, notices};

/// The journal is built in here, so that a history that fails half-way leaves nothing.
pub(super) const STAGING: &str = "journal.new";

/// The caller holds the state folder's lock.
pub fn import(export: &Path, folder: &Path) -> Result<Head> {
    fill(folder, HistorySource::Export(export), || Ok(()))
}

/// `add` runs once the history has been read and found sound. The journal appears last, and whole.
pub(super) fn fill(folder: &Path, history: HistorySource, add: impl FnOnce() -> Result<()>) -> Result<Head> {
    let (destination, task) = (journal_in(folder), format!("fill {}", folder.display()));
    crate::mirror::refuse_change(folder)?;
    refuse_other_files(folder)?;
    if destination.exists() && Journal::open(&destination)?.head().seq > 0 {
        return Err(Error::input(format!("{} has a history already", folder.display()))
            .hint("pass --state with an empty folder"));
    }
    files::remove_folder(&folder.join(STAGING))?;
    let staging = tempfile::Builder::new().prefix(STAGING).rand_bytes(0).tempdir_in(folder).cannot(&task)?;
    files::ownership::secure_new_folder(staging.path());
    let head = copy(history, &journal_in(staging.path()))?;
    activation::require(folder).cannot(&task)?;
    add()?;
    // These speak of the history that was here before.
    files::remove_matching(folder, |name| {
        [LAST_SEEN, audit_logs::FILE, notices::OUTBOX, notices::PROGRESS].contains(&name)
    })?;
    files::remove_folder(&index_in(folder))?;
    files::remove_folder(&destination)?;
    fs::rename(journal_in(staging.path()), &destination)
        .and_then(|()| files::sync_parent(&destination))
        .cannot(&task)?;
    Ok(head)
}

/// A slip such as `--state .` must not cost anybody's `journal/` or `secrets/key`.
fn refuse_other_files(folder: &Path) -> Result<()> {
    const OURS: [&str; 13] = [
        notices::OUTBOX,
        notices::PROGRESS,
        audit_logs::FILE,
        "lock",
        "wherefore.sock",
        LAST_SEEN,
        "inert",
        STAGING,
        "index",
        "index.new",
        "archive",
        "reserve",
        "lost+found",
    ];
    for entry in fs::read_dir(folder).cannot(format_args!("read {}", folder.display()))? {
        let entry = entry.cannot(format_args!("read {}", folder.display()))?;
        let is_ours = match &*entry.file_name().to_string_lossy() {
            "journal" => entry.path().join("head").is_file(),
            "secrets" => entry.path().join("sealed").is_file() || activation_marker(folder).is_file(),
            name => OURS.contains(&name) || name.starts_with(files::UNFINISHED_PREFIX),
        };
        if !is_ours {
            return Err(Error::input(format!("{} is not part of a state folder", entry.path().display()))
                .hint("pass --state with an empty folder"));
        }
    }
    Ok(())
}

fn copy(history: HistorySource, journal: &Path) -> Result<Head> {
    let (mut snapshot, mut events) = (None, None);
    let head = history.read_all(|item, record| {
        match item {
            HistoryRecord::Part(Part::Snapshot(header)) => {
                snapshot = Some((BulkWriter::of_snapshot(journal)?, header.after))
            }
            HistoryRecord::Event(_) if events.is_none() => {
                let start = snapshot.take().map(|(parts, after)| parts.finish_snapshot(journal, after));
                events = Some(BulkWriter::of_events(journal, start.transpose()?)?);
            }
            _ => {}
        }
        let loader = events.as_mut().or(snapshot.as_mut().map(|(parts, _)| parts));
        loader.map_or(Ok(()), |loader| loader.push(record.body.clone(), record.attachment.clone()))
    })?;
    events.map_or_else(|| BulkWriter::of_events(journal, None), Ok)?.flush()?;
    Ok(head)
}
