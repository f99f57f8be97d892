//! `import`: an export becomes the journal of an empty state folder, which acts on nothing until it is activated.

use std::fs;
use std::path::{Path, PathBuf};

use super::History;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::journal::{Head, Journal};

const EVENTS_PER_COMMIT: usize = 2_000;

/// While this file exists, the state is inert. It is no event, so that an import leaves the history as it was.
pub fn inert_marker(folder: &Path) -> PathBuf {
    folder.join("inert")
}

/// The caller holds the state folder's lock.
pub fn import(export: &Path, folder: &Path) -> Result<Head> {
    let (destination, task) = (folder.join("journal"), format!("import into {}", folder.display()));
    if destination.exists() && Journal::open(&destination)?.head().seq > 0 {
        return Err(Error::input(format!("{} has a history already", folder.display()))
            .hint("pass --state with an empty folder"));
    }
    // Built beside its place, so that an export that fails half-way leaves nothing.
    let staging = tempfile::tempdir_in(folder).cannot(&task)?;
    let (mut journal, mut batch) = (Journal::open(&staging.path().join("journal"))?, Vec::new());
    let head = History::Export(export).read(|_, record| {
        batch.push((record.body.clone(), record.attachment.clone()));
        if batch.len() < EVENTS_PER_COMMIT { Ok(()) } else { journal.commit(batch.drain(..)) }
    })?;
    journal.commit(batch)?;
    files::write_durably(&inert_marker(folder), b"Imported. `wherefore activate` ends this.\n")
        .cannot(&task)?;
    if destination.exists() {
        fs::remove_dir_all(&destination).cannot(&task)?;
    }
    fs::rename(staging.path().join("journal"), &destination)
        .and_then(|()| files::sync_parent(&destination))
        .cannot(&task)?;
    Ok(head)
}
