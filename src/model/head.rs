//! The two ends of a history.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, Seq};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Head {
    pub seq: Seq,
    pub hash: Digest,
}

impl Head {
    /// For an event that a history with this head does not have.
    pub fn refuse(&self, seq: Seq) -> Error {
        Error::input(format!("there is no event {seq}; the last is {}", self.seq))
    }
}

/// Where a compacted history ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactionPoint {
    /// The last event that was compacted.
    pub through: Seq,
    /// That event's time.
    #[schemars(with = "String")]
    pub time: Timestamp,
}

impl CompactionPoint {
    pub fn refuse(&self, problem: impl Display) -> Error {
        Error::input(format!("{problem}: {self}"))
            .hint("if archive/ is whole, `wherefore export --archived` has it, for `import` into another state folder")
    }
}

impl Display for CompactionPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the history up to event {} ({}) was compacted", self.through, crate::text::time(self.time))
    }
}
