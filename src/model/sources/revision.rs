//! How far a source has got.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reference, Renderer};
use crate::{Digest, Seq};

/// The events that say how it stands with a source. All else is in their documents, where it can be redacted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceRecord {
    /// Its document has the settings.
    pub configured: Seq,
    /// Its document has the revision.
    pub synced: Option<Seq>,
    /// Its document has the problem, which still stands.
    pub failed: Option<Seq>,
    pub paused: Option<Seq>,
    /// Its last proposal since its last sync, which waits or was rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Seq>,
}

/// Whoever made the commit chose all but its id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommitInfo {
    pub id: String,
    pub author: String,
    pub email: String,
    pub subject: String,
    /// When it was committed.
    #[schemars(with = "String")]
    pub time: Timestamp,
}

impl CommitInfo {
    /// Such as `Dev <dev@example.com>`.
    pub fn full_author(&self) -> String {
        if self.email.is_empty() { self.author.clone() } else { format!("{} <{}>", self.author, self.email) }
    }

    pub fn short_author(&self) -> &str {
        if self.email.is_empty() { &self.author } else { &self.email }
    }
}

impl Display for CommitInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit {:.7}, \"{}\"", self.id, self.subject)
    }
}

/// A commit that was applied, with all else that went into its render.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub commit: CommitInfo,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Whose signature was verified.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    /// The commit that was applied before. Absent in a first sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// In a gated set: the commits since then that have changed its files, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<CommitInfo>,
    pub git: String,
    pub reference: Reference,
    pub path: String,
    /// The event with the settings.
    pub settings: Seq,
    pub renderer: Renderer,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renderer_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_version: Option<String>,
    /// Of the API versions that a chart was told of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_versions: Option<Digest>,
    /// Of each chart that was downloaded, by its repository, name and version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub archives: BTreeMap<String, Digest>,
    /// What differs from the revision before, besides the commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_changed: Vec<String>,
    /// The daemon found it, and nobody ran a command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub polled: bool,
}

/// Why the followed commit is not applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SyncProblem {
    /// Absent if it could not be fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// It waits for a person's consent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// It is held because its proposal was rejected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejected: bool,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

/// The last commit that was found to be applied. It is kept outside the log, since most change nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceMark {
    /// With the next three, what it holds for.
    pub history: String,
    pub configured: Seq,
    pub synced: Option<Seq>,
    /// The last change to the set, which a `delete` may have made.
    pub changed: Option<Seq>,
    pub commit: String,
    pub tag: Option<String>,
    /// What the remote ref named: the commit, or an annotated tag.
    pub object: String,
    pub committed: Timestamp,
    pub checked: Timestamp,
}

/// What a chart may ask about its cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities {
    pub kube_version: String,
    /// Each `group/version`, and each `group/version/Kind`.
    pub api_versions: BTreeSet<String>,
    /// The `group/version`s whose extension server is down, and whose kinds are therefore unknown.
    pub unavailable: BTreeSet<String>,
}
