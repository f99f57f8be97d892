//! The file that makes a state folder a mirror.

use std::path::Path;

use serde::{Deserialize, Serialize};
use wherefore_model::{Digest, Error, Head, Result};

use crate::files::{self, Access};
use crate::journal;

pub const FILE: &str = "mirror.json";

/// If it is damaged, the mirror is rebuilt once more.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Marker {
    /// The last daemon here. It has ended if we hold the folder's lock, so its lease need not be waited out.
    pub process: String,
    /// What it was called. In a copy of the folder that differs, and the process may still be running.
    pub name: String,
    /// The sealing key's fingerprint.
    pub key: Option<String>,
    /// The term and the process that led when its events were last found to be the database's.
    pub leader: Option<(u64, String)>,
    pub generation: Option<u64>,
    /// Of those that have been put in place.
    pub stand_ins: Option<Digest>,
    /// The head with which it has told the database of a loss. It does so once, or it would keep stopping the others.
    pub has_reported: Option<Head>,
}

impl Marker {
    pub fn read(folder: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(folder.join(FILE)).unwrap_or_default()).unwrap_or_default()
    }

    pub fn edit(folder: &Path, edit: impl FnOnce(&mut Self)) -> Result<()> {
        let (mut marker, path) = (Self::read(folder), folder.join(FILE));
        edit(&mut marker);
        files::write_durably(&path, format!("{}\n", serde_json::json!(marker)).as_bytes())
            .cannot_access(format_args!("write {}", path.display()))
    }
}

pub fn is_mirror(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

pub fn refusal(folder: &Path) -> Error {
    Error::failed(format!(
        "{} is a mirror of a journal in PostgreSQL, and takes changes only through its daemon",
        folder.display()
    ))
    .hint("start that with --journal and --key-file")
    .hint(
        "to take the history out of the database: stop every daemon, then `backup`, `restore` and `activate`",
    )
}

pub fn refuse_change(folder: &Path) -> Result<()> {
    if is_mirror(folder) { Err(refusal(folder)) } else { Ok(()) }
}

pub(super) fn with_remedy(folder: &Path, error: Error) -> Error {
    match journal::is_damage(&error) && is_mirror(folder) {
        true => error.hint("a mirror needs neither: start this daemon with an empty state folder"),
        false => error,
    }
}
