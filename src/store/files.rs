//! Private, durable files in the state folder.

mod access;
pub mod ownership;
#[cfg(feature = "simulated-disk")]
pub mod simulated;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::libc::O_NOFOLLOW;
use wherefore_model::Result;

pub use self::access::{Access, is_denied, is_full};

/// Of a file that `write_durably` has not finished.
pub const UNFINISHED_PREFIX: &str = ".tmp";

/// Creates a folder, and those above it, for this user alone.
pub fn create_own_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_parent(path)
}

/// Creates a folder inside a state folder, for that one's owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_private_folder(parent(path))?;
    create_own_folder(path).map(|()| ownership::secure_new_folder(path))
}

/// Opens a file for writing, and creates it with mode 0600 if need be.
pub fn open_private(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).write(true).mode(0o600).custom_flags(O_NOFOLLOW).open(path)?;
    ownership::secure_new(&file, path);
    Ok(file)
}

/// A path that leads to this very file or folder while it is open, whatever becomes of its name.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Replaces a file whole, with mode 0600. It is on disk when this returns.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_durably_with(path, |file| file.write_all(bytes))
}

/// The same, for what is too large to be held in memory.
pub fn write_durably_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, parent(path))?;
    ownership::secure_new(file.as_file(), path);
    write(&mut file)?;
    sync(file.as_file(), File::sync_all)?;
    file.persist(path)?;
    sync_parent(path)
}

/// It need not exist.
pub fn remove_folder(path: &Path) -> Result<()> {
    unless_absent(fs::remove_dir_all(path)).cannot_access(format_args!("remove {}", path.display()))
}

/// Removes the files whose names are `unwanted`. The folder need not exist.
pub fn remove_matching(folder: &Path, unwanted: impl Fn(&str) -> bool) -> Result<()> {
    let remove = || {
        fs::read_dir(folder)?.try_for_each(|entry| match entry? {
            entry if unwanted(&entry.file_name().to_string_lossy()) => fs::remove_file(entry.path()),
            _ => Ok(()),
        })
    };
    unless_absent(remove()).cannot_access(format_args!("clean up {}", folder.display()))
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    sync_folder(parent(path))
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    sync(&File::open(path)?, File::sync_all)
}

fn sync(file: &File, how: fn(&File) -> io::Result<()>) -> io::Result<()> {
    #[cfg(feature = "simulated-disk")]
    if let Some(outcome) = simulated::sync(file) {
        return outcome;
    }
    how(file)
}

/// A file that is changed in place. A change is on disk only after `sync`.
pub struct OpenFile {
    file: File,
    path: PathBuf,
    length: u64,
}

impl OpenFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { length: file.metadata()?.len(), file, path: path.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its path now leads nowhere, to another file, or to other contents of another length.
    pub fn is_displaced(&self) -> bool {
        match (fs::metadata(&self.path), self.file.metadata()) {
            (Ok(found), Ok(ours)) => {
                (found.dev(), found.ino(), found.len()) != (ours.dev(), ours.ino(), self.length)
            }
            (Err(cause), _) | (_, Err(cause)) => matches!(
                cause.kind(),
                io::ErrorKind::NotFound
                    | io::ErrorKind::NotADirectory
                    | io::ErrorKind::StaleNetworkFileHandle
            ),
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_at(self.length, bytes)
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        #[cfg(feature = "simulated-disk")]
        simulated::before_write(&self.file, offset, bytes)?;
        self.file.write_all_at(bytes, offset)?;
        self.length = self.length.max(offset + bytes.len() as u64);
        Ok(())
    }

    pub fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        self.length = length;
        self.sync()
    }

    pub fn sync(&self) -> io::Result<()> {
        sync(&self.file, File::sync_data)
    }
}
