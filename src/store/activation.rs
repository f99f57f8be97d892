//! The file that keeps a copy of a history from acting.

use std::path::{Path, PathBuf};

use wherefore_core::storage::Activation;
use wherefore_model::{Context, Result};

use crate::files;
use crate::maintenance::backup;

/// While this file exists, the state needs activation. It is no event, so that an import leaves the history
/// as it was.
pub fn activation_marker(folder: &Path) -> PathBuf {
    folder.join("inert")
}

pub struct MarkerFile(pub PathBuf);

impl Activation for MarkerFile {
    fn is_needed(&self) -> bool {
        self.0.exists()
    }

    fn is_backup(&self) -> bool {
        self.0.parent().is_some_and(backup::is_backup)
    }

    fn activate(&self) -> Result<()> {
        let removed = std::fs::remove_file(&self.0).and_then(|()| files::sync_parent(&self.0));
        removed.cannot(format_args!("remove {}", self.0.display()))
    }
}
