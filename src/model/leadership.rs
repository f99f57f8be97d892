//! How a daemon whose journal is in PostgreSQL stands among the others that share it.

use std::fmt::Debug;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, Result, Seq};

/// The right to write, which ends when another daemon may have taken over.
pub trait Lease: Debug + Send + Sync {
    /// Once it has failed, it always does.
    fn check(&self) -> Result<()>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Leader,
    #[default]
    Standby,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leadership {
    pub role: Role,
    /// It rises with each takeover.
    pub term: u64,
    /// The daemon that held the lease when the database was last read, as `HOST:STATE_FOLDER`. Over HTTPS, as `HOST`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
    /// On a standby, if another daemon leads and serves HTTPS.
    #[serde(skip)]
    pub address: Option<HttpsAddress>,
    /// On a standby: the database's last event, when it was last read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database_head: Option<Seq>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub kind: ProblemKind,
    /// Over HTTPS it names no host, path or cluster.
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    NoDatabase,
    LostCommits,
    CannotMirror,
    Inert,
    Unfenced,
}

/// Where a standby passes changes on to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpsAddress {
    /// A host and a port.
    pub authority: String,
    /// Of the certificate that is served there. No other is trusted.
    pub certificate: Digest,
}

/// How far a leader had got.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    pub term: u64,
    pub process: String,
    pub event: Seq,
}

/// What a database knows of its leaders. Their numbers alone say nothing, since a restored one counts them again.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// The last event of each, the earliest first. A term that was ended early may be here under a higher number.
    pub ends: Vec<Position>,
    /// What it lacks, and has been made inert for already.
    pub lost: Vec<Position>,
}

impl Terms {
    pub fn reach(&self, Position { term, process, event }: &Position) -> bool {
        let end = self.ends.iter().find(|end| end.process == *process && end.term >= *term);
        end.is_some_and(|end| end.event >= *event)
    }
}

impl ProblemKind {
    /// For those who may not see an error, a path or a name.
    pub fn in_general(self) -> &'static str {
        match self {
            Self::NoDatabase => {
                "the database cannot be used, so nothing is recorded or repaired; the log says why"
            }
            Self::LostCommits => {
                "the database lacks events that this mirror has, so this daemon stands aside"
            }
            Self::CannotMirror => "the mirror cannot be brought up to date; the log says why",
            Self::Inert => "the history may be a copy, and acts on nothing until `wherefore activate`",
            Self::Unfenced => "one of its clusters has no fence, and is not written to; the log says why",
        }
    }

    pub fn of(self, Error { message, hints, .. }: Error) -> Problem {
        Problem { kind: self, message, hints }
    }
}

impl Leadership {
    pub fn in_general(mut self) -> Self {
        self.leader = self.leader.and_then(|leader| leader.split(':').next().map(Into::into));
        self.problems.dedup_by_key(|problem| problem.kind);
        for problem in &mut self.problems {
            (problem.message, problem.hints) = (problem.kind.in_general().into(), Vec::new());
        }
        self
    }

    /// What a standby answers to a change.
    pub fn refusal(&self) -> Error {
        let refusal =
            |why: &str| Error::failed(format!("this daemon is a standby, and takes no change: {why}"));
        let is_own = |problem: &&Problem| !matches!(problem.kind, ProblemKind::Inert | ProblemKind::Unfenced);
        match (self.problems.iter().find(is_own), &self.leader) {
            (Some(problem), _) => problem.hints.iter().fold(refusal(&problem.message), Error::hint),
            (None, Some(leader)) => refusal(&format!("the leader is {leader}"))
                .hint("run the command there, or with --server at any daemon that serves HTTPS"),
            (None, None) => refusal("there is no leader just now").hint("try again"),
        }
    }
}
