//! One bare clone for each URL. Any of them can be thrown away.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::TempDir;
use wherefore_model::provider::lock;
use wherefore_model::sources::CommitInfo;
use wherefore_model::{Context, Digest, Error, Result};
use wherefore_store::SourcesFolder;

use super::repository::own_ref;
use super::{Remote, RemoteRef, Repository, signature};

const SUFFIX: &str = ".git";

pub struct Clones {
    folder: SourcesFolder,
    /// For somebody else's state folder, whose clones could have any settings, and must not become root's.
    temporary: OnceLock<TempDir>,
    fetching: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

#[derive(Clone)]
pub struct Fetched {
    pub repository: Repository,
    pub remote_ref: RemoteRef,
    pub commit: CommitInfo,
}

impl Fetched {
    /// The signer, if the source needs one.
    pub fn verify(&self, Remote(settings): &Remote) -> Result<Option<String>> {
        let tag = self.remote_ref.tag();
        let object = if tag.is_some() { &self.remote_ref.object } else { &self.commit.id };
        settings
            .needs_signature()
            .then(|| signature::verify(&self.repository, settings, object, tag))
            .transpose()
    }
}

fn name_of(key: &str) -> String {
    format!("{:.32}{SUFFIX}", Digest::of(key.as_bytes()).to_string())
}

impl Clones {
    pub fn new(folder: SourcesFolder) -> Self {
        Self { folder, temporary: OnceLock::new(), fetching: Mutex::default() }
    }

    fn place(&self) -> Result<PathBuf> {
        let own = self.folder.path()?;
        if fs::metadata(own).is_ok_and(|found| found.uid() == nix::unistd::geteuid().as_raw()) {
            return std::path::absolute(own).cannot("find the state folder");
        }
        let temporary = tempfile::tempdir().cannot("make a folder for the clone")?;
        Ok(self.temporary.get_or_init(|| temporary).path().into())
    }

    /// With what it has, and no more.
    pub fn open(&self, remote: &Remote) -> Result<Repository> {
        Ok(Repository::at(&self.place()?.join(name_of(&remote.key()))))
    }

    /// The ref may have moved on since it was listed, and then what it names now is returned.
    pub fn fetch(&self, remote: &Remote, wanted: &RemoteRef) -> Result<Fetched> {
        let turn = lock(&self.fetching).entry(remote.key()).or_default().clone();
        let (_turn, path) = (lock(&turn), self.place()?.join(name_of(&remote.key())));
        if path.exists() {
            match fetch_into(&path, remote, wanted) {
                // It may be damaged, or locked by a git that was killed.
                Err(error) if wanted.name.is_some() || error.class != wherefore_model::Class::Input => {
                    tracing::debug!("{error}; it is cloned anew")
                }
                outcome => return outcome,
            }
        }
        let fresh = path.with_extension("new");
        let _ = fs::remove_dir_all(&fresh);
        let format =
            if wanted.object.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        let cloned = Repository::at(&fresh).run(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            "--shared=0600",
            format,
        ]);
        let fetched = cloned
            .and_then(|_| fetch_into(&fresh, remote, wanted))
            .inspect_err(|_| _ = fs::remove_dir_all(&fresh))?;
        let _ = fs::remove_dir_all(&path);
        fs::rename(&fresh, &path).cannot("keep the clone")?;
        Ok(Fetched { repository: Repository::at(&path), ..fetched })
    }

    pub fn discard(&self, repository: &Repository) {
        let _ = fs::remove_dir_all(&repository.path);
    }

    /// A clone has all that was ever committed, and so goes with its last source.
    pub fn keep_only(&self, keys: &BTreeSet<String>) -> Result<()> {
        let kept = BTreeSet::from_iter(keys.iter().map(|key| name_of(key)));
        for entry in fs::read_dir(self.place()?).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| name.ends_with(SUFFIX) && !kept.contains(name)) {
                fs::remove_dir_all(entry.path()).cannot("remove a clone")?;
            }
        }
        Ok(())
    }
}

fn fetch_into(path: &Path, remote: &Remote, wanted: &RemoteRef) -> Result<Fetched> {
    let repository = Repository::at(path);
    let own = own_ref("fetched", wanted.name.as_ref().unwrap_or(&wanted.object));
    let mut object = repository.id_of(&own)?.filter(|known| known.starts_with(&wanted.object));
    if object.is_none() {
        let fetched =
            remote.fetch(path, &[format!("+{}:{own}", wanted.name.as_ref().unwrap_or(&wanted.object))]);
        match fetched {
            Err(_) if wanted.name.is_none() => find_commit(&repository, remote, &wanted.object, &own)?,
            fetched => fetched?,
        }
        object = repository.id_of(&own)?;
    }
    let object = object.filter(|found| wanted.name.is_some() || found.starts_with(&wanted.object));
    let object = object.ok_or_else(|| no_commit(remote, &wanted.object))?;
    let commit = repository.commit(&object)?;
    Ok(Fetched { repository, remote_ref: RemoteRef { object, ..wanted.clone() }, commit })
}

/// Not every server hands out a commit by its id, and none by the start of that.
fn find_commit(repository: &Repository, remote: &Remote, id: &str, own: &str) -> Result<()> {
    let all = ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/wherefore/all/{kind}/*"));
    remote.fetch(&repository.path, &all)?;
    let found = repository.id_of(&format!("{id}^{{commit}}"))?.ok_or_else(|| no_commit(remote, id))?;
    repository.run(&["update-ref", own, &found]).map(drop)
}

fn no_commit(remote: &Remote, id: &str) -> Error {
    Error::input(format!("{} has no commit {id}", remote.url())).hint("push it first")
}
