//! Whose the files in a state folder are: its owner's alone, also when root made them.
//!
//! Owners and modes are set where that is possible. Some file systems have neither.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use nix::unistd::Uid;
use walkdir::WalkDir;
use wherefore_model::{Error, Result};

use super::{parent, path_of};
use crate::journal_in;

/// What wherefore keeps in a state folder. Anything else there is left alone.
const ENTRIES: [&str; 16] = [
    crate::mirror::MARKER,
    crate::notices::OUTBOX,
    crate::notices::PROGRESS,
    "archive",
    crate::sources::FOLDER,
    crate::audit_logs::FILE,
    "backup.json",
    "index",
    "index.new",
    "inert",
    "journal",
    "journal.new",
    "last-seen.json",
    "lock",
    "reserve",
    "secrets",
];
const FOR_OTHERS: u32 = 0o077;

#[derive(Clone, Copy)]
struct Owner {
    uid: u32,
    gid: u32,
}

/// `None` for root. A volume is often root's, while what a service has put on it is that service's.
fn owner_of(folder: &Path) -> Option<Owner> {
    let mut candidates =
        [folder.into(), journal_in(folder)].into_iter().filter_map(|path| fs::metadata(path).ok());
    candidates.find(|found| found.uid() != 0).map(|found| Owner { uid: found.uid(), gid: found.gid() })
}

/// A file with a second name may be one from outside the folder.
fn heir(found: &Metadata, owner: Option<Owner>) -> Option<Owner> {
    owner.filter(|_| found.uid() == 0 && (found.is_dir() || found.nlink() == 1))
}

fn open_unless_link(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)
}

fn secure(file: &File, owner: Option<Owner>) -> io::Result<()> {
    let found = file.metadata()?;
    if found.mode() & FOR_OTHERS != 0 && (found.uid() != 0 || found.is_dir() || found.nlink() == 1) {
        file.set_permissions(Permissions::from_mode(found.mode() & 0o700))?;
    }
    heir(&found, owner).map_or(Ok(()), |Owner { uid, gid }| fchown(file, Some(uid), Some(gid)))
}

/// For a file that has just been made, or is about to be put, at `path`.
pub fn secure_new(file: &File, path: &Path) {
    let _ = secure(file, owner_of(parent(path)));
}

pub fn secure_new_folder(path: &Path) {
    let _ = secure_tree(path, owner_of(parent(path)));
}

/// For a folder whose files a library makes.
pub fn secure_contents(folder: &File) {
    secure_entries(folder, owner_of(&path_of(folder)));
}

/// Mends what an earlier release, or a copy, has left open to others or with root.
pub fn secure_state_folder(folder: &Path) {
    let owner = owner_of(folder);
    for name in ENTRIES {
        let _ = secure_tree(&folder.join(name), owner);
    }
}

/// Through the descriptor, so that a link put in the folder's place meanwhile is not followed.
fn secure_entries(folder: &File, owner: Option<Owner>) {
    for entry in fs::read_dir(path_of(folder)).into_iter().flatten().flatten() {
        let _ = secure_tree(&entry.path(), owner);
    }
}

fn secure_tree(path: &Path, owner: Option<Owner>) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if found.is_dir() {
        let folder = open_unless_link(path)?;
        secure(&folder, owner)?;
        secure_entries(&folder, owner);
    } else if found.is_file() && (found.mode() & FOR_OTHERS != 0 || heir(&found, owner).is_some()) {
        secure(&open_unless_link(path)?, owner)?;
    }
    Ok(())
}

/// Through a link, a folder's owner could have root read or write any file.
pub fn refuse_links_as_root(folder: &Path) -> Result<()> {
    let Some(Owner { uid, .. }) = owner_of(folder).filter(|_| Uid::effective().is_root()) else {
        return Ok(());
    };
    let walk = |name| WalkDir::new(folder.join(name)).follow_root_links(false);
    match ENTRIES.into_iter().flat_map(walk).flatten().find(|entry| entry.path_is_symlink()) {
        Some(link) => Err(Error::failed(format!(
            "{} is a symbolic link, which root does not follow in another user's state folder",
            link.path().display()
        ))
        .hint(format!("run this as the folder's owner: sudo -u '#{uid}' wherefore ..."))),
        None => Ok(()),
    }
}
