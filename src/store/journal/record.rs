//! One event, as far as the journal knows it.

use bincode::Options;
use serde::{Deserialize, Serialize, Serializer};
use wherefore_model::Digest;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// It is not stored, but worked out as the record is read.
    pub hash: [u8; 32],
    /// What the hash covers.
    pub body: Vec<u8>,
    /// Outside the hash. The body vouches for it with a digest.
    pub attachment: Option<Vec<u8>>,
}

/// Copied whole, where serde would take a slice byte by byte.
#[derive(Deserialize)]
struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl Record {
    pub fn chain(previous: Digest, body: Vec<u8>, attachment: Option<Vec<u8>>) -> Self {
        let mut hasher = blake3::Hasher::new();
        let hash = hasher.update(b"wherefore event 1\n").update(&previous.0).update(&body).finalize().into();
        Self { hash, body, attachment }
    }

    pub(crate) fn write(&self, to: &mut Vec<u8>) -> bincode::Result<()> {
        bincode::options().serialize_into(to, &(Bytes(&self.body), self.attachment.as_deref().map(Bytes)))
    }

    /// Takes the record at the start of `bytes` off them.
    pub(crate) fn take(previous: Digest, bytes: &mut &[u8]) -> bincode::Result<Self> {
        let stored: (Bytes, Option<Bytes>) = bincode::options().allow_trailing_bytes().deserialize(bytes)?;
        *bytes = &bytes[bincode::options().serialized_size(&stored)? as usize..];
        Ok(Self::chain(previous, stored.0.0.into(), stored.1.map(|attachment| attachment.0.into())))
    }
}
