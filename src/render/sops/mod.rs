//! Files that sops has encrypted, for age.

pub mod sealing;
mod stand_ins;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value;
use wherefore_manifest::{read_text, yaml};
use wherefore_model::provider::lock;
use wherefore_model::{Context, Digest, Error, Result};

use crate::confinement::Confinement;
use crate::tree::Content;
use crate::{Plaintext, scratch};

const CIPHERTEXT: &str = "ENC[AES256_GCM,data:";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}

pub struct Encrypted {
    format: Format,
    text: String,
}

impl Encrypted {
    pub fn recognize(name: &str, content: &[u8]) -> Option<Self> {
        let text = read_text(name, content).ok().filter(|text| text.contains(CIPHERTEXT))?;
        let has_line = |start| text.lines().any(|line| line.starts_with(start));
        let format = match serde_json::from_str::<Value>(&text) {
            Ok(json) if json.get("sops").is_none() => return None,
            Ok(json)
                if json.as_object()?.len() == 2 && json["data"].is_string() && !name.ends_with(".json") =>
            {
                Format::Binary
            }
            Ok(_) => Format::Json,
            // The operator of that name decrypts these in the cluster.
            Err(_) if has_line("kind: SopsSecret") || name.ends_with(".md") => return None,
            Err(_) if has_line("sops:") => Format::Yaml,
            Err(_) if has_line("sops_") => Format::Dotenv,
            Err(_) if has_line("[sops]") => Format::Ini,
            Err(_) => return None,
        };
        Some(Self { format, text })
    }
}

/// As after a truncation or a bad merge. Its ciphertext would be applied as values.
pub fn has_lost_metadata(name: &str, content: &[u8]) -> bool {
    let is_value = |line: &str| {
        let before = line.split_once(CIPHERTEXT).filter(|(_, rest)| rest.contains(",tag:"));
        before.is_some_and(|(key, _)| !key.contains('#'))
    };
    let has_metadata =
        |text: &str| ["sops:", "sops_", "[sops]", "\"sops\""].iter().any(|it| text.contains(it));
    !name.ends_with(".md")
        && read_text(name, content).is_ok_and(|text| text.lines().any(is_value) && !has_metadata(&text))
}

pub fn is_encrypted(name: &str, content: &[u8]) -> bool {
    Encrypted::recognize(name, content).is_some()
}

fn documents(text: &str) -> Result<Vec<Value>> {
    let parsed = yaml::parse(text).map_err(|error| Error::input(error.to_string()).hint(error.hint))?;
    Ok(parsed.into_iter().map(|(_, document)| document).collect())
}

pub struct Decryption {
    key: Option<PathBuf>,
    confinement: Confinement,
    decrypted: Mutex<HashMap<Digest, Result<Content>>>,
}

impl Decryption {
    pub fn new(key: Option<PathBuf>, confinement: Confinement) -> Self {
        Self { key, confinement, decrypted: Mutex::default() }
    }

    pub fn open(&self, file: &Encrypted, plaintext: Plaintext) -> Result<Content> {
        let key = self.key.as_ref().ok_or_else(|| {
            Error::input("it is encrypted with sops, and no key was given")
                .hint("pass --sops-key FILE, with an age key")
        })?;
        let decrypt = || {
            let digest = Digest::of(file.text.as_bytes());
            lock(&self.decrypted).entry(digest).or_insert_with(|| self.decrypt(file, key)).clone()
        };
        match plaintext {
            Plaintext::Real => decrypt(),
            _ => Ok(stand_ins::replace(file, plaintext, decrypt)?.into_bytes().into()),
        }
    }

    /// With no socket and no other program, no key service can be asked.
    fn decrypt(&self, file: &Encrypted, key: &Path) -> Result<Content> {
        if !file.text.contains("BEGIN AGE ENCRYPTED FILE") {
            return Err(Error::input("it is not encrypted for age, and no other kind of key is supported")
                .hint("add an age recipient to it: sops rotate --in-place --add-age RECIPIENT FILE"));
        }
        std::fs::File::open(key).cannot(format_args!("read the sops key {}", key.display()))?;
        let format = match file.format {
            Format::Yaml => "yaml",
            Format::Json => "json",
            Format::Dotenv => "dotenv",
            Format::Ini => "ini",
            Format::Binary => "binary",
        };
        let folder = scratch::create(false)?;
        std::fs::write(folder.path().join("file"), &file.text).cannot("write the file to decrypt")?;
        let finished = self.confinement.run("sops", folder.path(), &[key], |command| {
            command.args(["--config", "/dev/null", "decrypt", "--decryption-order", "age"]);
            command.args(["--input-type", format, "--output-type", format, "file"]);
            command.env("SOPS_AGE_KEY_FILE", key).env("SOPS_DISABLE_VERSION_CHECK", "1");
        })?;
        // What sops says may quote a digest of the values.
        let (problem, hint) = match finished.code {
            Some(0) => return Ok(finished.stdout.into()),
            Some(128) => {
                ("the sops key does not open it", "encrypt it for that key, or pass another --sops-key")
            }
            Some(24 | 25 | 51 | 52) => ("it was altered after it was encrypted", "edit it only with sops"),
            _ => ("sops cannot decrypt it", "see why with: sops decrypt FILE"),
        };
        Err(Error::input(problem).hint(hint))
    }
}
