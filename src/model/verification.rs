//! What a check of a whole history has found.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{CompactionPoint, Head, Seq};

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    pub head: Head,
    /// The event that has the hash given with `--head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<Seq>,
    /// The history starts with a snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// What was checked of the events before that snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
    /// Of a state folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<IndexCheck>,
    /// The events whose documents stand in for redacted ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redacted: Vec<Seq>,
    /// The events that a redaction names, and that still have their own documents in the journal or the archive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unerased: Vec<Seq>,
    /// What the history shows of the time up to the hash given with `--head`, and that hash does not cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unvouched: Option<Unvouched>,
}

#[derive(Serialize, JsonSchema)]
pub struct Unvouched {
    /// The events whose documents were replaced later.
    pub redacted: Vec<Seq>,
    /// The later event that vouches for the snapshot, if the archive does not prove it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Seq>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Archive {
    /// Nothing: it is not there, or does not reach back to event 1.
    Missing,
    /// The chain from event 1, and that the snapshot is its fold, but for redacted resources.
    Matches,
    /// The chain from event 1. Another version made the snapshot, and this one folds otherwise.
    FoldedOtherwise,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum IndexCheck {
    Matches,
    /// It is missing, damaged or of another history or version, and so is built anew before anything reads it.
    Unused,
    NotChecked {
        reason: String,
    },
}
