//! What sources keep in the state folder. All of it can be made again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wherefore_model::sources::SourceMark;
use wherefore_model::{Context, Result};

use crate::files;

pub const FOLDER: &str = "sources";
const MARKS: &str = "marks.json";

#[derive(Clone)]
pub struct SourcesFolder(PathBuf);

impl SourcesFolder {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join(FOLDER))
    }

    /// Makes it, if need be.
    pub fn path(&self) -> Result<&Path> {
        files::create_private_folder(&self.0).cannot(format_args!("make {}", self.0.display()))?;
        Ok(&self.0)
    }

    pub fn marks(&self) -> BTreeMap<String, SourceMark> {
        let bytes = std::fs::read(self.0.join(MARKS)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save_marks(&self, marks: &BTreeMap<String, SourceMark>) -> Result<()> {
        files::write_durably(&self.path()?.join(MARKS), serde_json::json!(marks).to_string().as_bytes())
            .cannot(format_args!("write {FOLDER}/{MARKS}"))
    }
}
