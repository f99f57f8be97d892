//! Checking, moving and redacting whole histories. None of it contacts a target or needs the key.

pub mod export;
pub mod import;
pub mod redact;
pub mod replay;
pub mod verify;

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Error, Result};
use crate::journal::{self, Head, Record};
use crate::model::{Document, Event, Fact};
use crate::projection::codec;

#[derive(Clone, Copy)]
pub enum History<'a> {
    /// A state folder. It is read without its lock, so a daemon may be running.
    Journal(&'a Path),
    Export(&'a Path),
}

impl History<'_> {
    /// Shows every event to `visit`, in order, each after it has been checked.
    pub fn read(self, mut visit: impl FnMut(Event, &Record) -> Result<()>) -> Result<Head> {
        // A stand-in is outside the chain, so a later event inside it must vouch for it.
        let mut stand_ins = BTreeMap::new();
        let inspect = |seq, record: &Record| {
            let event = codec::decode(seq, record)?;
            if event.is_redacted {
                stand_ins.insert(seq, event.document.as_ref().map(Document::digest));
            }
            if let Fact::Redacted { events } = &event.fact {
                stand_ins.retain(|seq, digest| {
                    !events.iter().any(|erased| erased.seq == *seq && Some(erased.stand_in) == *digest)
                });
            }
            visit(event, record)
        };
        let head = match self {
            Self::Export(file) => export::read(file, inspect)?,
            Self::Journal(folder) if folder.join("journal").exists() => {
                journal::verify(&folder.join("journal"), inspect)?
            }
            Self::Journal(folder) => {
                return Err(Error::failed(format!("there is no journal in {}", folder.display()))
                    .hint("check --state"));
            }
        };
        match stand_ins.first_key_value() {
            Some((seq, _)) => Err(Error::failed(format!(
                "the history is damaged at event {seq}: its document was replaced, and no redaction says so"
            ))),
            None => Ok(head),
        }
    }
}
