//! Where a compacted journal starts, and the snapshot that stands for what came before.
//! A snapshot is a journal of its own, in a folder named after its head.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use wherefore_core::storage::Start;
use wherefore_model::Result;

use super::damaged;
use crate::files::{self, Access};

const FILE: &str = "start";
pub const SNAPSHOT_PREFIX: &str = "snapshot-";

/// `None` if the journal was never compacted.
pub fn read(folder: &Path) -> Result<Option<Start>> {
    let path = folder.join(FILE);
    let start = match fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => serde_json::from_slice(&bytes.cannot_access(format_args!("read {}", path.display()))?),
    };
    start.map(Some).map_err(|cause| damaged(format_args!("in {}: {cause}", path.display())))
}

/// The one step in which a snapshot takes effect.
pub fn write(start: Start, folder: &Path) -> Result<()> {
    let (path, line) = (folder.join(FILE), format!("{}\n", serde_json::json!(start)));
    files::write_durably(&path, line.as_bytes()).cannot_access(format_args!("write {}", path.display()))
}

pub fn snapshot_folder(start: Start, folder: &Path) -> PathBuf {
    folder.join(format!("{SNAPSHOT_PREFIX}{:.16}", start.snapshot.hash.to_string()))
}
