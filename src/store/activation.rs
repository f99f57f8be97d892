//! The file that keeps a copy of a history from acting.

use std::io;
use std::path::{Path, PathBuf};

use wherefore_core::storage::Activation;
use wherefore_model::{Context, Error, Result};

use crate::maintenance::backup;
use crate::{files, mirror};

/// While this file exists, the state needs activation. It is no event, so that an import leaves the history
/// as it was.
pub fn activation_marker(folder: &Path) -> PathBuf {
    folder.join("inert")
}

pub fn require(folder: &Path) -> io::Result<()> {
    files::write_durably(&activation_marker(folder), b"This is a copy. `wherefore activate` lets it act.\n")
}

pub fn remove_marker(folder: &Path) -> Result<()> {
    let marker = activation_marker(folder);
    let removed = std::fs::remove_file(&marker).and_then(|()| files::sync_parent(&marker));
    removed.cannot(format_args!("remove {}", marker.display()))
}

pub fn refuse_backup(folder: &Path) -> Result<()> {
    if !backup::is_backup(folder) {
        return Ok(());
    }
    Err(Error::failed("this folder is a backup, which answers queries and takes no change").hint(
        "`wherefore restore` it into an empty state folder, bring that up to date, and run `wherefore activate` there",
    ))
}

/// With the state folder.
pub struct FolderActivation(pub PathBuf);

impl Activation for FolderActivation {
    fn is_needed(&self) -> bool {
        activation_marker(&self.0).exists()
    }

    fn check_takes_changes(&self) -> Result<()> {
        mirror::refuse_change(&self.0).and_then(|()| refuse_backup(&self.0))
    }

    fn check_can_activate(&self) -> Result<()> {
        mirror::refuse_change(&self.0)
    }

    fn activate(&self) -> Result<()> {
        remove_marker(&self.0)
    }
}
