//! The files with the notices that are yet to be sent, and with how that stands.

use std::fs;
use std::path::{Path, PathBuf};

use wherefore_model::notices::NoticeProgress;
use wherefore_model::{Context, Result};

use crate::files;

pub const OUTBOX: &str = "notices.json";
/// Apart from the outbox, which is too large to read for every `status`.
pub const PROGRESS: &str = "receivers.json";

#[derive(Clone)]
pub struct NoticeFiles(PathBuf);

impl NoticeFiles {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.into())
    }

    pub fn outbox(&self) -> Option<Vec<u8>> {
        fs::read(self.0.join(OUTBOX)).ok()
    }

    pub fn progress(&self) -> Option<NoticeProgress> {
        serde_json::from_slice(&fs::read(self.0.join(PROGRESS)).ok()?).ok()
    }

    pub fn save(&self, outbox: &[u8], progress: &NoticeProgress) -> Result<()> {
        files::write_durably(&self.0.join(OUTBOX), outbox)
            .and_then(|()| {
                files::write_durably(
                    &self.0.join(PROGRESS),
                    serde_json::json!(progress).to_string().as_bytes(),
                )
            })
            .cannot(format_args!("write {OUTBOX}"))
    }

    pub fn remove(&self) -> Result<()> {
        files::remove_matching(&self.0, |name| [OUTBOX, PROGRESS].contains(&name))
    }
}
