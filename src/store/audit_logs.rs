//! The file that says how far each audit log has been read.

use std::path::{Path, PathBuf};

use wherefore_core::storage::{AuditLogMark, AuditLogMarks};
use wherefore_model::{Context, Result};

use crate::files;

pub const FILE: &str = "audit-logs.json";

#[derive(Clone)]
pub struct AuditLogsFile(PathBuf);

impl AuditLogsFile {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join(FILE))
    }
}

impl AuditLogMarks for AuditLogsFile {
    fn load(&self) -> Vec<AuditLogMark> {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn save(&self, marks: &[AuditLogMark]) -> Result<()> {
        files::write_durably(&self.0, serde_json::json!(marks).to_string().as_bytes())
            .cannot(format_args!("write {FILE}"))
    }
}
