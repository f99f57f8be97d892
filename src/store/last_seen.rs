//! The file that says until when a daemon was last watching each target.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use wherefore_core::storage::LastSeenTimes;
use wherefore_model::{Context, Result};

use crate::files;

pub const FILE: &str = "last-seen.json";

pub struct LastSeenFile(PathBuf);

impl LastSeenFile {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join(FILE))
    }
}

impl LastSeenTimes for LastSeenFile {
    fn load(&self) -> BTreeMap<String, Timestamp> {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn save(&self, times: &BTreeMap<String, Timestamp>) -> Result<()> {
        files::write_durably(&self.0, serde_json::json!(times).to_string().as_bytes())
            .cannot(format_args!("write {FILE}"))
    }
}
