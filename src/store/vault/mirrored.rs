//! The vault of a mirror: its key comes from a file that all daemons have, and its values from the database.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use wherefore_core::storage::Vault;
use wherefore_model::{Error, Result};

use super::key::Key;
use super::key_check::stored_key;
use super::sealed_file::{FINGERPRINT, SealedFile, line};
use super::{FileVault, KEY, SEALED, secrets_in};
use crate::files::{self, Access};
use crate::mirror::Database;

/// A value has up to a few MiB.
const FETCHED_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct SealingKey(Key);

impl SealingKey {
    /// What was given for the path may be the key itself, so a refusal names only the setting.
    pub fn read(file: &Path) -> Result<Self> {
        let make = "make one with: head -c 32 /dev/urandom > FILE; each daemon of a history needs the same";
        let mut bytes = Vec::new();
        File::open(file)
            .and_then(|file| file.take(33).read_to_end(&mut bytes))
            .map_err(|cause| Error::input(format!("cannot read the file of key-file: {cause}")).hint(make))?;
        let bytes = bytes.try_into().map_err(|_| {
            Error::input(
                "the file of key-file must have exactly 32 bytes, not encoded and with no line break",
            )
            .hint(make)
        })?;
        Ok(Self(Key::new(bytes)))
    }

    /// Tells this key from others, and says nothing of it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    /// Another key, which all daemons of the history have.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.bytes())
    }

    /// For a state folder that has a history. A mirror knows the fingerprint also if its copy of the key is gone.
    pub(crate) fn check_fits(&self, state: &Path, fingerprint: Option<String>) -> Result<()> {
        let own = secrets_in(state).join(KEY);
        let is_other = std::fs::read(&own).is_ok_and(|stored| stored != self.0.bytes());
        if !is_other && fingerprint.is_none_or(|known| known == self.fingerprint()) {
            return Ok(());
        }
        Err(Error::input(format!(
            "key-file is the wrong key: the history in {} has another",
            state.display()
        ))
        .hint(format!("if that history is the one to keep, its key is in {}", own.display()))
        .hint("to join the database's history instead, pass --state with an empty folder"))
    }

    /// So that `backup` works as in any state folder.
    pub(crate) fn install(&self, state: &Path) -> Result<()> {
        let folder = secrets_in(state);
        if !std::fs::read(folder.join(KEY)).is_ok_and(|stored| stored == self.0.bytes()) {
            files::create_private_folder(&folder)
                .and_then(|()| files::write_durably(&folder.join(KEY), self.0.bytes()))
                .cannot_access(format_args!("write the key to {}", folder.display()))?;
        }
        stored_key(&folder).map(drop)
    }
}

/// The sealed values of a mirror. None is opened.
pub struct SealedCopy {
    file: SealedFile,
    fingerprint: String,
    task: String,
}

impl SealedCopy {
    pub(crate) fn open(state: &Path, key: &SealingKey) -> Result<Self> {
        let path = secrets_in(state).join(SEALED);
        let task = format!("use {}", path.display());
        Ok(Self { file: SealedFile::open(&path).cannot_access(&task)?, fingerprint: key.fingerprint(), task })
    }

    /// Each with its token, the oldest first.
    pub(crate) fn values(&self) -> impl Iterator<Item = Result<(String, String)>> {
        let read = |token: &str| Ok((token.into(), self.file.read(token).cannot_access(&self.task)?));
        self.file.tokens().into_iter().map(read)
    }

    /// Those that it has already stay as they are.
    pub(crate) fn fetch(&mut self, database: &dyn Database, mut tokens: Vec<String>) -> Result<()> {
        tokens.retain(|token| !self.file.has(token));
        for some in tokens.chunks(FETCHED_AT_ONCE) {
            let first = self.file.fingerprint().is_none().then(|| line(FINGERPRINT, &self.fingerprint));
            let values = database.sealed(some)?;
            let lines = values.iter().map(|(token, sealed)| line(token, sealed));
            self.file.append(first.into_iter().chain(lines)).cannot_access(&self.task)?;
        }
        Ok(())
    }

    /// Leaves it with the database's values, and no others.
    pub(crate) fn match_database(mut self, state: &Path, database: &dyn Database) -> Result<()> {
        let tokens = database.tokens()?;
        let mut removed = BTreeSet::from_iter(self.file.tokens().into_iter().map(String::from));
        tokens.iter().for_each(|token| _ = removed.remove(token));
        self.fetch(database, tokens)?;
        FileVault::open(&secrets_in(state))?.remove(&removed).map(drop)
    }
}
