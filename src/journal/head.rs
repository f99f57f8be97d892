//! The number and hash of the last acknowledged event, kept apart so that a shortened journal is noticed.

use std::path::Path;
use std::{fs, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::OpenFile;
use crate::model::{Digest, Seq};

pub const FILE: &str = "head";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Head {
    pub seq: Seq,
    pub hash: Digest,
}

impl Head {
    /// Always of one length and within one sector, so that it is replaced in place and atomically.
    pub fn line(&self) -> String {
        format!("{:020} {}\n", self.seq, self.hash)
    }

    /// For an event that a history with this head does not have.
    pub fn refuse(&self, seq: Seq) -> Error {
        Error::input(format!("there is no event {seq}; the last is {}", self.seq))
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        let line = fs::read_to_string(folder.join(FILE))?;
        let parsed = line
            .trim_end()
            .split_once(' ')
            .and_then(|(seq, hash)| Some(Self { seq: seq.parse().ok()?, hash: hash.parse().ok()? }));
        parsed.ok_or_else(|| io::Error::other("it is not a number and a hash"))
    }

    pub fn write(&self, file: &mut OpenFile) -> io::Result<()> {
        file.write_at(0, self.line().as_bytes())?;
        file.sync()
    }
}
