//! Who made a change, as an audit log tells it. It names people, so it is kept in an event's document.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How sure a name or a link is. A chain is as strong as its weakest link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strength {
    /// There are several candidates, or none.
    Unknown,
    /// There is one candidate.
    Likely,
    /// Identifiers agree.
    Proven,
}

impl Strength {
    pub fn proven_if(is_proven: bool) -> Self {
        if is_proven { Self::Proven } else { Self::Likely }
    }

    /// Goes before "by" or "because".
    pub fn adverb(self) -> &'static str {
        if self == Self::Proven { "" } else { "probably " }
    }
}

/// Whoever sent a request. It may be a program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    /// Who authenticated. With a `role`, the name of the session.
    pub user: String,
    /// The role in AWS that the user had assumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Whom the user impersonated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acted_as: Option<String>,
    /// The pod that a service account's token was bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// Which of Kubernetes' own controllers it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<String>,
    /// The client chooses this, so it proves nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

impl Person {
    pub fn answers_to(&self, name: &str) -> bool {
        self.user == name
            || [&self.role, &self.acted_as, &self.controller].iter().any(|own| own.as_deref() == Some(name))
    }

    pub fn is_same_user(&self, other: &Self) -> bool {
        (&self.user, &self.role) == (&other.user, &other.role)
    }
}

/// Without the tool.
impl Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            Some(role) => write!(f, "session {} of role {role}", self.user)?,
            None => f.write_str(&self.user)?,
        }
        self.pod.iter().try_for_each(|pod| write!(f, " in pod {pod}"))?;
        self.acted_as.iter().try_for_each(|other| write!(f, " as {other}"))
    }
}

/// What ties a request to a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// It is a command of ours.
    Command,
    /// Its answer has the object's uid and resource version.
    Version,
    /// It replaced the version before, and nothing else could have.
    ReplacedVersion,
    /// It deleted the object with that uid.
    Uid,
    /// The stack's events carry its token.
    Token,
    /// It named the object at that time.
    Time,
    /// It named the object while nothing was watching.
    Gap,
    /// The change is read from this very entry.
    Entry,
    /// The change is read from this entry, which does not show whether it was a dry run.
    EntryWithoutOptions,
    /// The commit that wrote the line names them as its author, which git does not check.
    Commit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attribution {
    pub strength: Strength,
    pub evidence: Evidence,
    /// Those that may have made the change, oldest first.
    pub requests: Vec<AuditedRequest>,
    /// Writes that the log lacks may have had a part too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmRevision>,
}

impl Attribution {
    /// Several users make it unknown, whatever the evidence.
    pub fn new(strength: Strength, evidence: Evidence, requests: Vec<AuditedRequest>) -> Self {
        let has_one_user = requests.windows(2).all(|pair| {
            pair[0].person.is_same_user(&pair[1].person) && pair[0].person.acted_as == pair[1].person.acted_as
        });
        let strength = if has_one_user { strength } else { Strength::Unknown };
        Self { strength, evidence, requests, is_partial: false, helm: None }
    }

    pub fn partial(self) -> Self {
        Self { strength: Strength::Unknown, is_partial: true, ..self }
    }

    /// The request that made the change, or the last of its one user's.
    pub fn request(&self) -> Option<&AuditedRequest> {
        if self.strength == Strength::Unknown { None } else { self.requests.last() }
    }
}

/// All that is copied from an entry. Fields are named by their paths, and no value is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditedRequest {
    /// The entry's id in its log.
    pub id: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Such as `patch`, `patch scale` or `UpdateStack`.
    pub verb: String,
    pub person: Person,
    /// The admission webhooks that changed the object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Mutation>,
    /// The changed fields that neither the request nor one of those is known to have set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrequested: Vec<String>,
    /// The fields that it set, if the object's earlier form is unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requested: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mutation {
    pub webhook: String,
    /// None if the log lacks its patch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmRevision {
    pub release: String,
    pub revision: u64,
    #[schemars(with = "String")]
    pub began: Timestamp,
    /// The revision was being removed, with its release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uninstall: bool,
}
