//! Notices: what is sent to a chat or a webhook. They pass no check of rights, so they have names and no values.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::proposals::Approval;
use crate::{Digest, Seq};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NoticeType {
    #[serde(rename = "change.finished")]
    ChangeFinished,
    #[serde(rename = "change.failed")]
    ChangeFailed,
    #[serde(rename = "approval.wanted")]
    ApprovalWanted,
    #[serde(rename = "approval.rejected")]
    ApprovalRejected,
    #[serde(rename = "drift.repaired")]
    DriftRepaired,
    #[serde(rename = "drift.failed")]
    DriftFailed,
    #[serde(rename = "drift.contested")]
    DriftContested,
    #[serde(rename = "source.broken")]
    SourceBroken,
    #[serde(rename = "source.recovered")]
    SourceRecovered,
    #[serde(rename = "target.unreadable")]
    TargetUnreadable,
    #[serde(rename = "target.recovered")]
    TargetRecovered,
    #[default]
    #[serde(rename = "test")]
    Test,
}

impl NoticeType {
    /// Those that come from the history.
    pub const ALL: [Self; 11] = [
        Self::ChangeFinished,
        Self::ChangeFailed,
        Self::ApprovalWanted,
        Self::ApprovalRejected,
        Self::DriftRepaired,
        Self::DriftFailed,
        Self::DriftContested,
        Self::SourceBroken,
        Self::SourceRecovered,
        Self::TargetUnreadable,
        Self::TargetRecovered,
    ];

    /// The word is a whole type, or the part before its dot.
    pub fn answers_to(self, word: &str) -> bool {
        self.to_string().strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// Spelled as in JSON.
impl Display for NoticeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The body of a webhook's request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    #[serde(rename = "type")]
    pub kind: NoticeType,
    /// Of the last event that it tells of.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub data: NoticeData,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoticeData {
    /// The hash of that event. A notice that is sent again has the same.
    pub id: Digest,
    /// What has happened, in a line.
    pub summary: String,
    pub sets: Vec<String>,
    /// Why, in a line.
    pub cause: String,
    /// Absent where nobody is known to be behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// For `why --event`.
    pub event: Seq,
    /// To the web view, if the daemon serves one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// Up to ten of those that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// The commit of a source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

/// How far a daemon has got with notices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NoticeProgress {
    /// The last event that has been looked at.
    pub through: Seq,
    pub receivers: Vec<ReceiverStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReceiverStatus {
    /// Its number among the settings, its kind and its host. The rest of its URL is a secret.
    pub name: String,
    /// How many notices it has yet to take.
    pub waiting: usize,
    /// How many were given up on.
    pub skipped: u64,
    /// Why the last attempt failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestNoticeRequest {}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestedReceivers {
    pub receivers: Vec<TestedReceiver>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestedReceiver {
    pub name: String,
    /// Absent if it has taken the notice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}
