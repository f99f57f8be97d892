//! The secrets of a backup. They are copied as a stream, since they may be larger than all the rest.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use serde_json::{Value, json};
use wherefore_model::{Digest, Error, Result};

use crate::check_key;
use crate::files::{self, Access};
use crate::vault::{FILES, SEALED, secrets_in};

const WITH_THE_KEY: &str =
    "to restore the key, copy this backup, put the right key into the copy, and back that up";
const WITHOUT_SECRETS: &str =
    "use another backup; or export this one, import that, and apply the secrets again";

/// The digest of each file, by its name.
pub struct SecretFiles(BTreeMap<&'static str, Digest>);

/// Describes the copy, since the original may grow meanwhile.
pub fn back_up(state: &Path, to: &Path) -> Result<SecretFiles> {
    copy(present_in(state), state, to)?;
    check_key(to)?;
    SecretFiles::of(to)
}

impl SecretFiles {
    fn of(folder: &Path) -> Result<Self> {
        let digest = |name| {
            let (path, mut hasher) = (secrets_in(folder).join(name), blake3::Hasher::new());
            let read = File::open(&path).and_then(|file| hasher.update_reader(file).map(drop));
            read.cannot_access(format_args!("read {}", path.display()))?;
            Ok((name, Digest(hasher.finalize().into())))
        };
        present_in(folder).map(digest).collect::<Result<_>>().map(Self)
    }

    /// Those of a backup, if they are as its manifest says and the key opens them.
    pub fn as_listed(backup: &Path, manifest: &[u8]) -> Result<Self> {
        let (mut found, listed) =
            (Self::of(backup)?, serde_json::from_slice::<Value>(manifest).unwrap_or_default());
        // A query by an earlier release made a key in a backup that had none.
        found.0.retain(|name, _| listed["secrets"].get(name).is_some());
        let changed = format!("the secrets in {} are not as they were backed up", backup.display());
        match (check_key(backup), manifest == found.manifest().as_bytes()) {
            (Ok(()), true) => Ok(found),
            (Ok(()), false) => Err(Error::failed(changed).hint(WITHOUT_SECRETS)),
            (Err(fault), true) => Err(Error::failed(fault.message).hint(WITH_THE_KEY).hint(WITHOUT_SECRETS)),
            (Err(fault), false) => Err(Error::failed(format!("{changed}: {fault}"))
                .hint("restore the key from another backup")
                .hint(WITHOUT_SECRETS)),
        }
    }

    pub fn manifest(&self) -> String {
        format!("{}\n", json!({"secrets": self.0}))
    }

    /// The same values there are from a restore that was cut off.
    pub fn would_replace_values_in(&self, state: &Path) -> Result<bool> {
        let found = Self::of(state)?.0.remove(SEALED).filter(|sealed| *sealed != Digest::of(b""));
        Ok(found.is_some_and(|sealed| Some(&sealed) != self.0.get(SEALED)))
    }

    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        copy(self.0.keys().copied(), from, to)
    }
}

/// A history that has only been asked, or was imported, has none.
fn present_in(folder: &Path) -> impl Iterator<Item = &'static str> {
    FILES.into_iter().filter(move |name| secrets_in(folder).join(name).try_exists().unwrap_or(true))
}

fn copy(mut names: impl Iterator<Item = &'static str>, from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (secrets_in(from), secrets_in(to));
    let copy_file = |name| {
        let mut original = File::open(from.join(name))?;
        files::write_durably_with(&to.join(name), |file| io::copy(&mut original, file).map(drop))
    };
    files::create_private_folder(&to)
        .and_then(|()| names.try_for_each(copy_file))
        .cannot_access(format_args!("copy {} to {}", from.display(), to.display()))
}
