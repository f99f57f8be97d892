//! What `redact` is asked, and what it answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Seq;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedactRequest {
    pub value: String,
    #[serde(default)]
    pub message: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Redaction {
    /// The event that records it. Absent if no document held the value.
    pub event: Option<Seq>,
    pub erased: Vec<Seq>,
    /// Events that have the value in a name or message. The chain covers those, so they stay.
    pub remaining: Vec<Seq>,
    /// The snapshot has the value in a name, setting or message, where it stays.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remains_in_snapshot: bool,
    /// The first and last event of each stretch that is missing from the archive. A copy elsewhere keeps the value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreached: Vec<(Seq, Seq)>,
}
