//! Proposals: changes to a set that wait for another person's approval.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::request::{Report, WaitOptions};
use crate::sources::CommitInfo;
use crate::text::first_few;
use crate::{Digest, Seq};

/// Which changes to a set need approval. A set without one is not gated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApprovalRule {
    Destructive,
    Always,
}

/// What the state has of a proposal that waits. Its id is the number of the command that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenProposal {
    /// `ALL_SETS` if it changes several that are gated.
    pub set: String,
    /// A source's proposals and people's do not supersede each other.
    pub is_sync: bool,
    /// The event with its latest plan.
    pub planned: Seq,
    pub digest: Digest,
}

/// The number of a proposal's `Proposed` event.
pub const fn proposed_event(id: Seq) -> Seq {
    id + 1
}

/// The number of its `ProposalSealed` event.
pub const fn sealed_event(id: Seq) -> Seq {
    id + 2
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProposalState {
    Waiting,
    Approved,
    Rejected,
    Superseded,
}

/// Spelled as in JSON.
impl Display for ProposalState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub proposal: Seq,
    /// The signed-in user.
    pub by: String,
}

impl Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "approved by {} (proposal {})", self.by, self.proposal)
    }
}

/// That a command changes a gated set.
#[derive(Clone, Debug, PartialEq)]
pub struct Gated {
    /// `ALL_SETS` if there are several.
    pub set: String,
    /// Why it needs approval, unless that depends on its plan.
    pub reason: Option<String>,
}

/// Why a change to a gated set may be recorded.
#[derive(Clone, Copy, Debug)]
pub enum Admission {
    /// Its plan destroys nothing.
    Harmless,
    /// With how long the approver waits for the outcome.
    Approved { proposal: Seq, digest: Digest, wait_options: WaitOptions },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: Seq,
    /// `*` if it changes several sets that need approval.
    pub set: String,
    pub state: ProposalState,
    /// Of its latest plan. An approval names it.
    pub digest: Digest,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Such as `apply` or `source sync`.
    pub command: String,
    pub author: String,
    /// By a sign-in or a signature. If not, nothing keeps the real author from approving it.
    pub author_proven: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Of a source's proposal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitInfo>,
    /// Those since the applied commit that have changed the source's files, newest first. Absent if that is `commit` alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<CommitInfo>,
    /// The proposals that it has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<ProposalEnd>,
}

impl Proposal {
    /// Such as `apply "Ship the basket"`.
    pub fn words(&self) -> String {
        let message = String::from_iter(self.message.iter().map(|message| format!(" \"{message}\"")));
        let asked = match (&self.commits[..], &self.commit) {
            ([], None) => self.command.clone(),
            ([], Some(only)) | ([only], _) => only.to_string(),
            (several, _) => {
                let subjects = Vec::from_iter(several.iter().map(|it| format!("\"{}\"", it.subject)));
                format!("{} commits: {}", several.len(), first_few(&subjects))
            }
        };
        asked + &message
    }

    pub fn author_words(&self) -> String {
        if self.author_proven { self.author.clone() } else { format!("{} (not proven)", self.author) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposalEnd {
    /// The command that ended it.
    pub event: Seq,
    /// Who approved or rejected it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Of a rejection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposals {
    /// Those that wait, oldest first.
    pub proposals: Vec<Proposal>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposalDetails {
    #[serde(flatten)]
    pub proposal: Proposal,
    pub plan: Report,
    /// It changes objects that the caller may not see, and so may not approve.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_hidden: bool,
    /// The caller has made it, and so may not approve it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_own: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproveRequest {
    pub id: Seq,
    /// Of the plan that was read.
    pub digest: Digest,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectRequest {
    pub id: Seq,
    #[serde(default)]
    pub message: Option<String>,
}
