//! Where a compacted journal starts, and the snapshot that stands for what came before.
//! A snapshot is a journal of its own, in a folder named after its head.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Head, damaged};
use crate::error::{Context, Result};
use crate::files;

const FILE: &str = "start";
pub const SNAPSHOT_PREFIX: &str = "snapshot-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The last event that was compacted.
    pub after: Head,
    pub snapshot: Head,
}

impl Start {
    /// `None` if the journal was never compacted.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let start = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        start.map(Some).map_err(|cause| damaged(format_args!("in {}: {cause}", path.display())))
    }

    /// The one step in which a snapshot takes effect.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let (path, line) = (folder.join(FILE), format!("{}\n", serde_json::json!(self)));
        files::write_durably(&path, line.as_bytes()).cannot(format_args!("write {}", path.display()))
    }

    pub fn snapshot_folder(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{SNAPSHOT_PREFIX}{:.16}", self.snapshot.hash.to_string()))
    }
}
