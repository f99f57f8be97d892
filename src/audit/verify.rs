//! `verify`: every byte, hash, digest and cause of a history.

use schemars::JsonSchema;
use serde::Serialize;

use super::History;
use crate::error::{Error, Result};
use crate::journal::Head;
use crate::model::{Digest, Seq};

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    pub head: Head,
    /// The event that has the hash given with `--head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Seq>,
}

pub fn verify(history: History, witness: Option<Digest>) -> Result<Verified> {
    let mut witnessed = None;
    let head = history.read(|event, record| {
        witnessed = witnessed.or((witness == Some(Digest(record.hash))).then_some(event.seq));
        Ok(())
    })?;
    match witness {
        Some(hash) if witnessed.is_none() => Err(Error::failed(format!("no event has the hash {hash}"))
            .hint("this is another history, or it was cut short or rewritten after that hash was taken")),
        _ => Ok(Verified { head, witnessed }),
    }
}
