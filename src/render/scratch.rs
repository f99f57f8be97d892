//! The private folder in which a renderer gets its files.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use tempfile::TempDir;
use wherefore_model::{Context, Error, Result};

use crate::tree::Content;

const PREFIX: &str = "wherefore-render-";
/// Far longer than a render may take.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

fn own_prefix() -> String {
    format!("{PREFIX}{}-", std::process::id())
}

fn places() -> impl Iterator<Item = PathBuf> {
    [std::env::temp_dir(), "/dev/shm".into()]
        .into_iter()
        .chain(std::env::var_os("XDG_RUNTIME_DIR").map(Into::into))
}

/// What is decrypted never touches a disk.
pub fn create(holds_secrets: bool) -> Result<TempDir> {
    static SWEPT: Once = Once::new();
    SWEPT.call_once(|| {
        remove_matching(|name, found| {
            let age = found.modified().ok().and_then(|time| time.elapsed().ok());
            name.starts_with(PREFIX) && age > Some(ABANDONED_AFTER)
        })
    });
    let is_fit =
        |place: &PathBuf| !holds_secrets || statfs(place).is_ok_and(|it| it.filesystem_type() == TMPFS_MAGIC);
    let create_in = |place| {
        tempfile::Builder::new()
            .prefix(&own_prefix())
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(place)
            .ok()
    };
    places().filter(is_fit).find_map(create_in).ok_or_else(|| {
        let kind = if holds_secrets { "in memory, for what is decrypted" } else { "for temporary files" };
        Error::failed(format!("there is no folder {kind}")).hint("set TMPDIR to a tmpfs that can be written")
    })
}

pub fn remove_own() {
    remove_matching(|name, _| name.starts_with(&own_prefix()));
}

fn remove_matching(is_unwanted: impl Fn(&str, &fs::Metadata) -> bool) {
    for entry in places().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = |found: &fs::Metadata| {
            found.uid() == nix::unistd::geteuid().as_raw() && is_unwanted(&name, found)
        };
        if name.starts_with(PREFIX) && entry.metadata().is_ok_and(|found| is_ours(&found)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Links come last, so that nothing is written through one.
pub fn fill(
    top: &Path,
    files: &BTreeMap<PathBuf, Content>,
    links: &BTreeMap<PathBuf, PathBuf>,
) -> Result<()> {
    let task = "write the files to render";
    for folder in files.keys().chain(links.keys()).filter_map(|path| path.parent()) {
        fs::create_dir_all(top.join(folder)).cannot(task)?;
    }
    files.iter().try_for_each(|(path, content)| fs::write(top.join(path), content)).cannot(task)?;
    links.iter().try_for_each(|(path, target)| symlink(target, top.join(path))).cannot(task)
}
