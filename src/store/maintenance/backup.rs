//! `backup` and `restore`. A backup is a state folder that has no index and needs activation, so both are the same
//! checked copy.

mod missing_values;
mod secrets;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use wherefore_model::{CompactionPoint, Context, Error, Head, ResourceId, Result};

use self::secrets::SecretFiles;
use super::import::fill;
use super::{HistorySource, instead_of_salvage, journal_in};
use crate::snapshot::Snapshot;
use crate::{check_key, files};

/// The digest of each file of the secrets, which no chain covers.
const MANIFEST: &str = "backup.json";

#[derive(Serialize, JsonSchema)]
pub struct Copied {
    pub head: Head,
    /// The events up to here are in the archive, which is not copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// The resources whose secret values the copy lacks, since its original does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks_secrets_of: Vec<ResourceId>,
}

/// One that has been activated in place is a state folder like any other.
pub(crate) fn is_backup(folder: &Path) -> bool {
    folder.join(MANIFEST).exists() && crate::activation_marker(folder).exists()
}

/// A daemon may be writing to `state` meanwhile.
pub fn backup(state: &Path, to: &Path) -> Result<Copied> {
    let task = format!("back up into {}", to.display());
    let _lock = HistorySource::Journal(state).journal_lock()?;
    check_key(state)?;
    let nearest =
        std::path::absolute(to).cannot(&task)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    if nearest.zip(state.canonicalize().ok()).is_some_and(|(nearest, state)| nearest.starts_with(state)) {
        return Err(Error::input(format!("{} is inside the state folder", to.display()))
            .hint("name a folder elsewhere"));
    }
    files::create_own_folder(to).cannot(&task)?;
    if fs::read_dir(to).cannot(&task)?.next().is_some() {
        return Err(Error::input(format!("{} is not empty", to.display())).hint("name a new folder"));
    }
    copy(state, to, || {
        // After the journal: a value is sealed before its event is written, so none that it names is missed.
        let manifest = secrets::back_up(state, to)?.manifest();
        files::write_durably(&to.join(MANIFEST), manifest.as_bytes()).cannot(&task)
    })
}

/// The caller holds the state folder's lock.
pub fn restore(from: &Path, state: &Path) -> Result<Copied> {
    if !from.join(MANIFEST).exists() || !journal_in(from).exists() {
        return Err(Error::input(format!("{} is not a finished backup", from.display()))
            .hint("name a folder that `wherefore backup` wrote"));
    }
    let listed =
        fs::read(from.join(MANIFEST)).cannot(format_args!("read {}", from.join(MANIFEST).display()))?;
    let secrets = SecretFiles::as_listed(from, &listed)?;
    if secrets.would_replace_values_in(state)? {
        return Err(Error::input(format!("{} has secrets of its own", state.display()))
            .hint("pass --state with an empty folder"));
    }
    copy(from, state, || secrets.copy(from, state)).map_err(|error| {
        let advice = format!(
            "use another backup, or save its sound part with: wherefore export --salvage --state {}",
            from.display()
        );
        // Read alone, to tell its faults from those of the folder that was to be filled.
        match HistorySource::Journal(from).read(|_, _| Ok(())) {
            Err(damage) if damage.hints.is_empty() => damage.hint(advice),
            Err(damage) => instead_of_salvage(damage, &advice),
            Ok(_) => error,
        }
    })
}

fn copy(from: &Path, to: &Path, add_secrets: impl FnOnce() -> Result<()>) -> Result<Copied> {
    let head = fill(to, HistorySource::Journal(from), || {
        fs::set_permissions(to, Permissions::from_mode(0o700))
            .cannot(format_args!("make {} private", to.display()))?;
        add_secrets()
    })?;
    Ok(Copied {
        lacks_secrets_of: missing_values::find(to)?,
        head,
        compacted: Snapshot::open(&journal_in(to))?.map(|snapshot| snapshot.header.compaction_point()),
    })
}
