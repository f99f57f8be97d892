//! How far an audit log has been read.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditLogStatus {
    /// A file's path, `eks:REGION:CLUSTER`, `cloudtrail` or `ingested`.
    pub source: String,
    /// The target whose changes it tells of. Absent until that has a history.
    pub target: Option<String>,
    /// The time of the oldest entry that was read. For CloudTrail, of the oldest change that it has not told of.
    #[schemars(with = "Option<String>")]
    pub from: Option<Timestamp>,
    /// That of the newest. For CloudTrail, the time of the last look-up.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// In an answer: the age of the newest entry, or for CloudTrail of that change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag_seconds: Option<u64>,
    #[serde(default)]
    pub unreadable_lines: u64,
    /// Why it could not be read the last time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl AuditLogStatus {
    pub const CLOUDTRAIL: &str = "cloudtrail";
    pub const INGESTED: &str = "ingested";

    pub fn extend_to(&mut self, time: Timestamp) {
        self.from = Some(self.from.map_or(time, |from| from.min(time)));
        self.until = self.until.max(Some(time));
    }
}
