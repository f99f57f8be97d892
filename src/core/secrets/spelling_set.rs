//! Finds known texts inside another text by their digests, in a time that does not grow with their number.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_model::Digest;

pub(super) fn digest(text: &[u8]) -> u64 {
    Digest::of(text).0.iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

/// It is quick, since it is worked out at every place of a text, and too short to tell how a secret begins.
fn digest_of_start(text: &[u8]) -> Option<u16> {
    let start = u64::from_le_bytes(*text.first_chunk::<TELLTALE_LENGTH>()?);
    Some((start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16)
}

/// The digest of a text's start, its length, and the digest of the whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Spelling(u16, usize, u64);

impl Spelling {
    /// `None` if it is short enough to turn up by chance.
    pub fn of(text: &str) -> Option<Self> {
        Some(Self(digest_of_start(text.as_bytes())?, text.len(), digest(text.as_bytes())))
    }
}

#[derive(Clone, Default)]
pub(super) struct SpellingSet {
    /// By the digest of the start.
    lengths: BTreeSet<(u16, usize)>,
    digests: HashSet<u64>,
}

impl SpellingSet {
    pub fn add(&mut self, Spelling(start, length, digest): Spelling) {
        self.lengths.insert((start, length));
        self.digests.insert(digest);
    }

    pub fn len(&self) -> usize {
        self.digests.len()
    }

    /// The length of the longest spelling with which `text` starts.
    pub fn length_at(&self, text: &[u8]) -> Option<usize> {
        let start = digest_of_start(text)?;
        let mut lengths = self.lengths.range((start, 0)..=(start, text.len())).map(|(_, length)| *length);
        lengths.rfind(|length| self.digests.contains(&digest(&text[..*length])))
    }
}
