//! Whether the key in a state folder is the one that its values were sealed with.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::de::IgnoredAny;
use wherefore_model::{Error, Result};

use super::key::Key;
use super::sealed_file::{Line, if_present, lines};
use super::{KEY, SEALED, secrets_in};
use crate::files::Access;

/// It takes no lock, and writes nothing.
pub fn check_key(state: &Path) -> Result<()> {
    stored_key(&secrets_in(state)).map(drop)
}

/// `None` if there is none, and no value needs one.
pub(super) fn stored_key(folder: &Path) -> Result<Option<Key>> {
    let (key_file, sealed) = (folder.join(KEY), folder.join(SEALED));
    let task = format!("read {}", sealed.display());
    // First, since a writer beside us saves a new key before its values.
    let values = if_present(File::open(&sealed)).cannot_access(&task)?;
    let bytes = if_present(fs::read(&key_file)).cannot_access(format_args!("read {}", key_file.display()))?;
    let mut lines = values.iter().flat_map(|file| lines(file, 0));
    let Some(bytes) = bytes else {
        let value = lines.find(|line| line.as_ref().map_or(true, Line::has_value));
        return match value.transpose().cannot_access(&task)? {
            Some(_) => Err(key_fault(folder, "is missing, and values were sealed with it")),
            None => Ok(None),
        };
    };
    let key = Key::new(bytes.try_into().map_err(|_| key_fault(folder, "is not a key"))?);
    match fits(&key, lines).cannot_access(&task)? {
        true => Ok(Some(key)),
        false => Err(key_fault(folder, "is the wrong key: it does not open the sealed values")),
    }
}

/// Earlier releases wrote no fingerprint, and went on in the same file under a new key. So one value that opens is
/// proof, wherever it stands.
fn fits(key: &Key, lines: impl Iterator<Item = io::Result<Line>>) -> io::Result<bool> {
    let (mut has_foreign_value, mut has_foreign_fingerprint) = (false, false);
    for line in lines {
        let line = line?;
        if line.is_fingerprint() {
            if line.text == key.fingerprint() {
                return Ok(true);
            }
            has_foreign_fingerprint = true;
        } else if line.has_value() {
            if key.open::<IgnoredAny>(&line.name, &line.text).is_some() {
                return Ok(true);
            }
            has_foreign_value |= key.is_foreign(&line.text) == Some(true);
        }
        if has_foreign_value && has_foreign_fingerprint {
            break;
        }
    }
    Ok(!has_foreign_value)
}

pub(super) fn key_fault(folder: &Path, problem: &str) -> Error {
    Error::failed(format!("{} {problem}", folder.join(KEY).display())).hint(format!(
        "restore the key from a backup; if it is lost, stop any daemon, move {}/ aside, and apply the secrets again",
        folder.display()
    ))
}
