//! A file that holds one credential.

use std::path::Path;

use wherefore_model::{Error, Result};

/// What was given for the path may be the credential itself, so a refusal names only the setting.
pub fn read_secret(setting: &str, file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).map_err(|cause| {
        Error::input(format!("cannot read the file of {setting}: {cause}"))
            .hint("it takes a path, and not the secret itself")
    })?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(Error::input(format!("the file of {setting} is empty"))),
        secret => Ok(secret.into()),
    }
}
