//! A folder on this machine, as part of a tree.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use wherefore_manifest::MAX_FILE_BYTES;
use wherefore_model::{Error, Result};

use crate::tree::{Content, Entry, Tree};

/// The tree is the git checkout that has the folder. Without one, bases may be anywhere, and links must stay in the
/// working folder.
pub struct LocalFolder {
    top: PathBuf,
    links_stay_in: PathBuf,
    spelt: PathBuf,
    /// From the top.
    pub path: PathBuf,
}

impl LocalFolder {
    pub fn at(spelt: &Path) -> Result<Self> {
        let real = spelt.canonicalize().map_err(|cause| unreadable(spelt, &cause))?;
        let checkout = real.ancestors().find(|folder| folder.join(".git").exists());
        let working = std::env::current_dir().ok().filter(|working| real.starts_with(working));
        let top = checkout.unwrap_or(Path::new("/")).to_owned();
        let links_stay_in = checkout.map(Into::into).or(working).unwrap_or(real.clone());
        let path = real.strip_prefix(&top).unwrap_or(&real).into();
        Ok(Self { top, links_stay_in, spelt: spelt.into(), path })
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::input(format!("{}: cannot be read: {cause}", path.display()))
        .hint("check the path, and its permissions")
}

impl Tree for LocalFolder {
    fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        let path = self.top.join(path);
        let found = fs::symlink_metadata(&path).and_then(|found| match found.file_type() {
            kind if kind.is_symlink() => fs::read_link(&path).map(Entry::Link),
            kind if kind.is_dir() => Ok(Entry::Folder),
            kind if kind.is_file() => Ok(Entry::File),
            _ => Err(io::Error::other("it is not a regular file")),
        });
        match found {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => {
                Ok(None)
            }
            found => found.map(Some).map_err(|cause| unreadable(&path, &cause)),
        }
    }

    fn children(&self, folder: &Path) -> Result<BTreeSet<OsString>> {
        let folder = self.top.join(folder);
        let names = fs::read_dir(&folder).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
        let mut names: BTreeSet<_> = names.map_err(|cause| unreadable(&folder, &cause))?;
        // Emacs locks a file with a dangling link of such a name.
        names.retain(|name| name != ".git" && !name.as_encoded_bytes().starts_with(b".#"));
        Ok(names)
    }

    fn read(&self, file: &Path) -> Result<Content> {
        let (path, mut bytes) = (self.top.join(file), Vec::new());
        let read =
            fs::File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        read.map(|_| bytes.into()).map_err(|cause| unreadable(&path, &cause))
    }

    fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.path) {
            Ok(rest) => PathBuf::from_iter(self.spelt.iter().chain(rest)).display().to_string(),
            Err(_) => self.top.join(path).display().to_string(),
        }
    }

    fn allows_link_to(&self, target: &Path) -> bool {
        self.top.join(target).starts_with(&self.links_stay_in)
    }
}
