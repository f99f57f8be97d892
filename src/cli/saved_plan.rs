//! The file of `plan --out` and `apply --plan`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use bytes::Bytes;
use wherefore_api::Client;
use wherefore_model::request::{ApplyPlanRequest, Report, WaitOptions};
use wherefore_model::review::SavedPlan;
use wherefore_model::{Context, Error, Result};

use super::{Exit, Invocation};

/// As large as a request can be.
const LARGEST_FILE: u64 = 256 << 20;

fn read(path: &Path) -> Result<SavedPlan> {
    let (refusal, mut json) = (|problem: String| Error::input(problem).at(path.display()), Vec::new());
    let length = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut json));
    if length.map_err(|cause| refusal(format!("cannot be read: {cause}")))? as u64 > LARGEST_FILE {
        return Err(refusal(format!("the file is larger than {} MiB", LARGEST_FILE >> 20)));
    }
    // The parser would quote what it stumbles on, and the file may be a Secret.
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json)).map_err(|cause| {
        let problem = if cause.is_eof() { "the file is cut short" } else { "this is not a saved plan" };
        refusal(format!("{problem} (line {})", cause.line()))
            .hint("pass the file that `wherefore plan --out` wrote, as it is; manifests go with -f")
    })
}

/// A slip such as `--out app.yaml` must not cost a manifest.
pub fn refuse_other_file(path: &Path) -> Result<()> {
    match fs::metadata(path) {
        _ if path == "-" => Err(Error::input("--out takes a file").hint("-o json prints the plan")),
        Ok(found) if !found.is_file() || (found.len() > 0 && read(path).is_err()) => {
            Err(Error::input(format!("{} exists, and is not a saved plan", path.display()))
                .hint("name another file, or remove it"))
        }
        _ => Ok(()),
    }
}

/// It is whole or absent, and only its owner may read it.
fn write(path: &Path, saved: &SavedPlan) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    file.write_all(&serde_json::to_vec(saved)?)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

impl Invocation {
    pub(super) async fn save_plan(&self, request: Bytes, path: &Path) -> Result<Report> {
        let saved: SavedPlan = self.client.post_encoded("save-plan", request).await?;
        write(path, &saved).cannot(format_args!("write {}", path.display()))?;
        serde_json::from_value(saved.plan).cannot("understand the answer")
    }

    pub(super) async fn apply_plan(
        &self,
        path: &Path,
        message: Option<String>,
        wait_options: WaitOptions,
    ) -> Result<Exit> {
        let saved = read(path)?;
        self.introduce_at(saved.location.as_ref()).await;
        let request = Client::encode(ApplyPlanRequest { saved, message, wait_options })?;
        let report = self.send("apply-plan", request, wait_options).await?;
        Ok(self.show_outcome(&report).await)
    }
}
