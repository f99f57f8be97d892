//! A commit's files, as git stores them. A checkout or an archive would obey `.gitattributes`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use wherefore_manifest::MAX_FILE_BYTES;
use wherefore_model::provider::lock;
use wherefore_model::{Context, Error, Result};
use wherefore_render::tree::{Content, Entry, Tree};

use super::repository::local_git;

/// By name, each with its mode and its id.
type Listing = BTreeMap<OsString, (String, String)>;

/// Reads objects through one `git cat-file`, and keeps them for the next tree.
pub struct Objects {
    clone: PathBuf,
    reader: Mutex<Option<Reader>>,
    blobs: Mutex<HashMap<String, Content>>,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
    has_failed: AtomicBool,
}

struct Reader(Child, BufReader<ChildStdout>);

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Reader {
    fn start(clone: &Path) -> Result<Self> {
        let mut command = local_git(clone)?;
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().cannot("run git")?;
        let answers = child.stdout.take().ok_or_else(|| Error::failed("git has no output"))?;
        Ok(Self(child, BufReader::new(answers)))
    }

    /// `None` if it is too large, after which this reader is of no use.
    fn read(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.0
            .stdin
            .as_mut()
            .map_or(Ok(()), |questions| questions.write_all(format!("{name}\n").as_bytes()))?;
        let mut heading = String::new();
        self.1.read_line(&mut heading)?;
        let size = heading.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| io::Error::other("it is missing or damaged"))?;
        if size > MAX_FILE_BYTES {
            return Ok(None);
        }
        let mut content = vec![0; size as usize + 1];
        self.1.read_exact(&mut content)?;
        content.pop();
        Ok(Some(content))
    }
}

impl Objects {
    pub fn new(clone: &Path) -> Self {
        let (reader, blobs, listings, has_failed) = Default::default();
        Self { clone: clone.into(), reader, blobs, listings, has_failed }
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let mut slot = lock(&self.reader);
        let mut reader = slot.take().map_or_else(|| Reader::start(&self.clone), Ok)?;
        let content = reader.read(name).inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed));
        let content = content.cannot(format_args!("read the object {name} in the clone"))?;
        let content = content
            .ok_or_else(|| Error::input(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)))?;
        *slot = Some(reader);
        Ok(content)
    }

    fn blob(&self, id: &str) -> Result<Content> {
        let known = lock(&self.blobs).get(id).cloned();
        let content = known.map_or_else(|| self.read(id).map(Content::from), Ok)?;
        Ok(lock(&self.blobs).entry(id.into()).or_insert(content).clone())
    }

    fn listing(&self, name: &str, id_bytes: usize) -> Result<Arc<Listing>> {
        if let Some(known) = lock(&self.listings).get(name) {
            return Ok(known.clone());
        }
        let listing = parse_listing(&self.read(name)?, id_bytes);
        let listing = Arc::new(listing.ok_or_else(|| Error::input("the commit has a malformed tree"))?);
        lock(&self.listings).insert(name.into(), listing.clone());
        Ok(listing)
    }
}

/// Git itself stores any name, such as `..`, and any name twice.
fn parse_listing(mut rest: &[u8], id_bytes: usize) -> Option<Listing> {
    let mut listing = Listing::new();
    while !rest.is_empty() {
        let (heading, after) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
        let (mode, name) = heading.split_at(heading.iter().position(|byte| *byte == b' ')?);
        let (name, (id, after)) = (&name[1..], after[1..].split_at_checked(id_bytes)?);
        let id = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
        let mode = str::from_utf8(mode).ok()?.trim_start_matches('0').to_owned();
        let is_twice = listing.insert(OsStr::from_bytes(name).into(), (mode, id)).is_some();
        if is_twice || matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
            return None;
        }
        rest = after;
    }
    Some(listing)
}

pub struct CommitTree {
    objects: Arc<Objects>,
    top: Arc<Listing>,
    id_bytes: usize,
}

const FOLDER: &str = "40000";

impl CommitTree {
    /// `commit` is a whole id.
    pub fn of(objects: Arc<Objects>, commit: &str) -> Result<Self> {
        let id_bytes = commit.len() / 2;
        Ok(Self { top: objects.listing(&format!("{commit}^{{tree}}"), id_bytes)?, objects, id_bytes })
    }

    fn folder(&self, path: &Path) -> Result<Option<Arc<Listing>>> {
        let mut listing = self.top.clone();
        for name in path {
            match listing.get(name) {
                Some((mode, id)) if mode == FOLDER => listing = self.objects.listing(id, self.id_bytes)?,
                _ => return Ok(None),
            }
        }
        Ok(Some(listing))
    }

    fn find(&self, path: &Path) -> Result<Option<(String, String)>> {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else {
            return Ok(Some((FOLDER.into(), String::new())));
        };
        Ok(self.folder(folder)?.and_then(|listing| listing.get(name).cloned()))
    }
}

impl Tree for CommitTree {
    fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        let Some((mode, id)) = self.find(path)? else { return Ok(None) };
        Ok(Some(match &*mode {
            FOLDER => Entry::Folder,
            "120000" => Entry::Link(OsStr::from_bytes(&self.objects.blob(&id)?).into()),
            "160000" => Entry::Submodule,
            _ => Entry::File,
        }))
    }

    fn children(&self, folder: &Path) -> Result<BTreeSet<OsString>> {
        Ok(self.folder(folder)?.iter().flat_map(|listing| listing.keys().cloned()).collect())
    }

    fn read(&self, file: &Path) -> Result<Content> {
        let (_, id) =
            self.find(file)?.ok_or_else(|| Error::input("there is no such file").at(file.display()))?;
        self.objects.blob(&id).map_err(|error| error.at(file.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::parse_listing;

    #[test]
    fn a_tree_that_no_checkout_would_take_is_refused() {
        assert_eq!(parse_listing(b"100644 a b\0\x01\x02040000 c\0\xfe\xff", 2).unwrap().len(), 2);
        for tree in [&b"40000 ..\0id"[..], b"100644 a/b\0id", b"120000 a\0id40000 a\0id", b"100644 a\0i"] {
            assert_eq!(parse_listing(tree, 2), None);
        }
    }
}
