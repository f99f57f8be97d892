//! `verify`: every byte, hash, digest and cause of the journal.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::journal::{self, Head};
use crate::model::{Digest, Seq};
use crate::projection::codec;

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    pub head: Head,
    /// The event that has the hash given with `--head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Seq>,
}

pub fn verify(state_folder: &Path, witness: Option<Digest>) -> Result<Verified> {
    let folder = state_folder.join("journal");
    if !folder.exists() {
        return Err(
            Error::failed(format!("there is no journal in {}", state_folder.display())).hint("check --state")
        );
    }
    let mut witnessed = None;
    let head = journal::verify(&folder, |seq, record| {
        witnessed = witnessed.or((witness == Some(Digest(record.hash))).then_some(seq));
        codec::decode(seq, record).map(drop)
    })?;
    match witness {
        Some(hash) if witnessed.is_none() => Err(Error::failed(format!("no event has the hash {hash}"))
            .hint("this is another history, or it was cut short or rewritten after that hash was taken")),
        _ => Ok(Verified { head, witnessed }),
    }
}
