//! The key, and the sealed values that it opens. A value is read from disk when it is needed.

mod key;
mod key_check;
mod mirrored;
mod removal;
mod sealed_file;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use serde_json::value::RawValue;
use wherefore_core::secrets::{Outline, SealedParts};
use wherefore_core::storage::Vault;
use wherefore_model::Result;

use self::key::Key;
pub use self::key_check::check_key;
use self::key_check::{key_fault, stored_key};
pub use self::mirrored::{SealedCopy, SealingKey};
use self::sealed_file::{FINGERPRINT, SealedFile, line};
use crate::files::{self, Access};
use crate::mirror::Leader;

const KEY: &str = "key";
pub const SEALED: &str = "sealed";
/// The outlines of the values that compactions have removed.
const REMOVED: &str = "removed";
pub const FILES: [&str; 3] = [KEY, SEALED, REMOVED];

pub fn secrets_in(state: &Path) -> PathBuf {
    state.join("secrets")
}

#[derive(Clone)]
pub struct FileVault {
    folder: PathBuf,
    is_dry_run: bool,
    is_unlocked: bool,
    /// A new one, unless `unlock` has found one.
    key: Key,
    is_key_unsaved: bool,
    /// A process that was killed may have left a value unsynced, which this one would take for saved.
    is_synced: bool,
    has_sealed: bool,
    sealed: SealedFile,
    removed: SealedFile,
    /// Sealed texts by token.
    unsaved: BTreeMap<String, String>,
    /// Worked out when first asked for, since that opens every value in turn.
    parts: Arc<OnceLock<SealedParts>>,
    /// In a mirror, the database hears of each change first.
    leader: Option<Arc<Leader>>,
}

impl FileVault {
    /// It reads and writes nothing before it is unlocked, which no query does.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.into(),
            is_dry_run: false,
            is_unlocked: false,
            key: Key::random()?,
            is_key_unsaved: false,
            is_synced: false,
            has_sealed: false,
            sealed: SealedFile::default(),
            removed: SealedFile::default(),
            unsaved: BTreeMap::new(),
            parts: Arc::default(),
            leader: None,
        })
    }

    pub(crate) fn of_leader(folder: &Path, leader: Arc<Leader>) -> Result<Self> {
        Ok(Self { leader: Some(leader), ..Self::open(folder)? })
    }

    fn read_files(&mut self) -> io::Result<()> {
        (self.sealed, self.removed) =
            (SealedFile::open(&self.folder.join(SEALED))?, SealedFile::open(&self.folder.join(REMOVED))?);
        (self.parts, self.is_synced) = (Arc::default(), false);
        Ok(())
    }

    fn write_files(&mut self) -> io::Result<()> {
        if self.is_key_unsaved {
            files::create_private_folder(&self.folder)?;
            files::write_durably(&self.folder.join(KEY), self.key.bytes())?;
        }
        let fingerprint = self.key.fingerprint();
        let lacks_fingerprint = !self.unsaved.is_empty() && self.sealed.fingerprint() != Some(&fingerprint);
        let values = self.unsaved.iter().map(|(token, sealed)| line(token, sealed));
        self.sealed
            .append(lacks_fingerprint.then(|| line(FINGERPRINT, &fingerprint)).into_iter().chain(values))?;
        self.unsaved.clear();
        (self.is_key_unsaved, self.is_synced) = (false, true);
        Ok(())
    }

    fn outlines(&self) -> impl Iterator<Item = Outline> {
        let removed = self.removed.tokens().into_iter();
        let removed = removed.filter_map(|token| self.key.open(token, &self.removed.read(token).ok()?));
        let sealed = self.sealed.tokens().into_iter().chain(self.unsaved.keys().map(String::as_str));
        removed.chain(sealed.filter_map(|token| Outline::of(&self.reveal(token)?)))
    }
}

impl Vault for FileVault {
    fn unlock(&mut self) -> Result<()> {
        let stored = stored_key(&self.folder)?;
        // The state has tokens of the key in use, and under another every secret would look changed.
        let is_replaced = match &stored {
            Some(stored) => stored.bytes() != self.key.bytes(),
            None => !self.sealed.is_empty(),
        };
        if self.is_unlocked && is_replaced {
            return Err(key_fault(&self.folder, "was removed or replaced while in use"));
        }
        if !self.is_unlocked || !self.sealed.is_current() {
            self.read_files().cannot_access(format_args!("read the secrets in {}", self.folder.display()))?;
        }
        (self.is_unlocked, self.is_key_unsaved) = (true, stored.is_none());
        if let Some(stored) = stored {
            self.key = stored;
        }
        Ok(())
    }

    fn token(&self, value: &Value) -> String {
        self.key.token(value)
    }

    fn seal(&mut self, value: &Value) -> Result<String> {
        if !self.is_unlocked {
            self.unlock()?;
        }
        let token = self.token(value);
        self.has_sealed = true;
        if self.reveal(&token).is_none() {
            self.unsaved.insert(token.clone(), self.key.seal(&token, value)?);
            if let Some(parts) = Arc::make_mut(&mut self.parts).get_mut()
                && let Some(outline) = Outline::of(value)
            {
                parts.add(outline);
            }
        }
        Ok(token)
    }

    fn has(&self, token: &str) -> bool {
        self.unsaved.contains_key(token) || self.sealed.has(token) || self.removed.has(token)
    }

    fn reveal(&self, token: &str) -> Option<Value> {
        match self.unsaved.get(token) {
            Some(sealed) => self.key.open(token, sealed),
            None => self.key.open(token, &self.sealed.read(token).ok()?),
        }
    }

    fn sealed_parts(&self) -> &SealedParts {
        self.parts.get_or_init(|| {
            let mut parts = SealedParts::default();
            self.outlines().for_each(|outline| parts.add(outline));
            parts
        })
    }

    fn save(&mut self) -> Result<()> {
        let is_due = self.is_key_unsaved || !self.unsaved.is_empty() || (self.has_sealed && !self.is_synced);
        if self.is_dry_run || !is_due {
            return Ok(());
        }
        // Another file may go with another key.
        if !self.sealed.is_current() {
            self.unlock()?;
        }
        if let Some(leader) = &self.leader {
            leader.save_sealed(self.unsaved.clone())?;
        }
        self.write_files().cannot_access(format_args!("write {}", self.folder.join(SEALED).display()))
    }

    fn remove(&mut self, tokens: &BTreeSet<String>) -> Result<usize> {
        self.unlock()?;
        let count = tokens.iter().filter(|token| self.sealed.has(token)).count();
        if self.is_dry_run || count == 0 {
            return Ok(0);
        }
        match &self.leader {
            Some(leader) => leader.remove_sealed(tokens, || self.rewrite_without(tokens))?,
            None => self.rewrite_without(tokens)?,
        }
        self.unlock().map(|()| count)
    }

    fn encrypt(&self, label: &str, value: &RawValue) -> Result<String> {
        self.key.seal(label, &value)
    }

    fn decrypt(&self, label: &str, encrypted: &str) -> Option<Box<RawValue>> {
        self.key.open(label, encrypted)
    }

    fn for_dry_run(&self) -> Box<dyn Vault> {
        Box::new(Self { is_dry_run: true, ..self.clone() })
    }
}
