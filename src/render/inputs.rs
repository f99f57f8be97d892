//! Reads what a render needs from its tree, decrypted, and notes what that was.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use wherefore_manifest::{FileTree, MAX_FILE_BYTES};
use wherefore_model::provider::lock;
use wherefore_model::{Error, Result};

use crate::Plaintext;
use crate::sops::{Decryption, Encrypted, has_lost_metadata};
use crate::tree::{self, Content, Entry, Resolved, Tree};

const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: usize = 256 << 20;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

pub struct Inputs {
    pub tree: Arc<dyn Tree>,
    decryption: Arc<Decryption>,
    plaintext: Plaintext,
    read: Mutex<Read>,
}

#[derive(Clone, Default)]
pub struct Read {
    /// Files, folders with all that is in them, and paths that were looked for in vain.
    pub paths: BTreeSet<PathBuf>,
    /// Of the files that were encrypted.
    pub decrypted: BTreeSet<String>,
    pub files: BTreeMap<PathBuf, Content>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    entries: usize,
    bytes: usize,
}

impl Inputs {
    pub fn new(tree: Arc<dyn Tree>, decryption: Arc<Decryption>, plaintext: Plaintext) -> Self {
        Self { tree, decryption, plaintext, read: Mutex::default() }
    }

    pub fn so_far(&self) -> Read {
        lock(&self.read).clone()
    }

    pub fn resolve(&self, folder: &Path, path: impl AsRef<Path>) -> Result<Resolved> {
        let (resolved, mut read) = (tree::resolve(&*self.tree, folder, path.as_ref())?, lock(&self.read));
        read.entries += 1;
        if read.entries > MOST_ENTRIES {
            return Err(Error::input(format!("it takes more than {MOST_ENTRIES} files to render this")));
        }
        read.paths.extend(resolved.links.iter().map(|(link, _)| link.clone()));
        read.links.extend(resolved.links.iter().cloned());
        if resolved.entry != Some(Entry::Folder) {
            read.paths.insert(resolved.path.clone());
        }
        Ok(resolved)
    }

    /// `None` unless there is such a file.
    pub fn file_in(&self, folder: &Path, name: &str) -> Result<Option<(PathBuf, Content)>> {
        let found = self.resolve(folder, name)?;
        (found.entry == Some(Entry::File))
            .then(|| Ok((found.path.clone(), self.read(&found.path)?)))
            .transpose()
    }

    pub fn read(&self, file: &Path) -> Result<Content> {
        if let Some(known) = lock(&self.read).files.get(file) {
            return Ok(known.clone());
        }
        let content = self.decode(&self.tree.name(file), self.tree.read(file)?)?;
        lock(&self.read).files.insert(file.into(), content.clone());
        Ok(content)
    }

    /// Also for a file from outside the tree, which the user has named.
    pub fn decode(&self, name: &str, content: Content) -> Result<Content> {
        if content.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::input(format!(
                "{name}: the file is larger than {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        if content.starts_with(LFS_POINTER) {
            return Err(Error::input(format!("{name} is kept in Git LFS, which is not supported"))
                .hint("commit the file itself"));
        }
        lock(&self.read).bytes += content.len();
        if lock(&self.read).bytes > MOST_BYTES {
            return Err(Error::input(format!(
                "it takes more than {} MiB of files to render this",
                MOST_BYTES >> 20
            )));
        }
        if has_lost_metadata(name, &content) {
            return Err(Error::input(format!("{name} has encrypted values, and has lost its sops section"))
                .hint("restore the file from an earlier commit, and edit it only with sops"));
        }
        let Some(encrypted) = Encrypted::recognize(name, &content) else { return Ok(content) };
        let plain = self.decryption.open(&encrypted, self.plaintext).map_err(|error| error.at(name))?;
        lock(&self.read).decrypted.insert(name.into());
        Ok(plain)
    }

    /// Visits each file below the folder in the order of names, with the path by which it was reached and its real one.
    /// What cannot be reached comes as an error.
    pub fn walk(
        &self,
        folder: &Path,
        enters: &dyn Fn(&Path) -> bool,
        visit: &mut dyn FnMut(&Path, Result<PathBuf>) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![(folder.to_owned(), Ok((folder.to_owned(), true)), Vec::new())];
        while let Some((reached, found, mut above)) = pending.pop() {
            let folder = match found {
                Ok((real, true)) if above.contains(&real) => {
                    return Err(Error::input(format!("{}: its links form a loop", self.tree.name(&reached))));
                }
                Ok((real, true)) => real,
                found => {
                    visit(&reached, found.map(|(real, _)| real))?;
                    continue;
                }
            };
            lock(&self.read).paths.insert(folder.clone());
            above.push(folder.clone());
            for name in self.tree.children(&folder)?.into_iter().rev() {
                let child = reached.join(&name);
                if enters(&child) {
                    pending.push((child, self.child(&folder, Path::new(&name))?, above.clone()));
                }
            }
        }
        Ok(())
    }

    /// Its real path, and whether it is a folder. A link that leaves the tree is never passed over.
    fn child(&self, folder: &Path, name: &Path) -> Result<Result<(PathBuf, bool)>> {
        let is_submodule = self.tree.entry(&folder.join(name))? == Some(Entry::Submodule);
        Ok(match self.resolve(folder, name) {
            Err(error) if is_submodule => Err(error),
            Err(error) => return Err(error),
            Ok(Resolved { entry: None, .. }) => {
                lock(&self.read).links.remove(&folder.join(name));
                Err(Error::input(format!("{}: the link leads nowhere", self.tree.name(&folder.join(name)))))
            }
            Ok(found) => Ok((found.path, found.entry == Some(Entry::Folder))),
        })
    }
}

impl FileTree for Inputs {
    fn resolve(&self, folder: &Path, path: &str) -> Result<Option<PathBuf>> {
        let found = self.resolve(folder, path)?;
        Ok((found.entry == Some(Entry::File)).then_some(found.path))
    }

    fn read(&self, path: &Path) -> Result<Content> {
        self.read(path)
    }
}
