//! The fixed words of a report: what was done to a resource, and why.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// What a command did or would do to a resource. It may take several [`Verb`](crate::Verb)s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionKind {
    Create,
    Update,
    Rename,
    Skip,
    Adopt,
    Delete,
    Recreate,
    Forget,
    Pause,
    Resume,
    Configure,
}

impl ActionKind {
    pub fn done_word(self) -> &'static str {
        match self {
            Self::Create => "created",
            Self::Update => "updated",
            Self::Rename => "renamed",
            Self::Recreate => "recreated",
            Self::Adopt => "adopted",
            Self::Delete => "deleted",
            Self::Forget => "forgotten",
            Self::Pause => "paused",
            Self::Resume => "resumed",
            Self::Configure => "configured",
            Self::Skip => "skipped",
        }
    }
}

/// Why an action was taken or skipped. Those up to `Released` also say where a resource stands in `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    InSync,
    CreateOnly,
    Completed,
    DriftReported,
    Hook,
    OtherHistory,
    Pending,
    Applying,
    Waiting,
    BeingDeleted,
    Paused,
    Held,
    NameTaken,
    Retrying,
    Contested,
    Failed,
    Unreadable,
    Unmanaged,
    Gone,
    Released,
    Absent,
    Changed,
    Drift,
    Condition,
    Withdrawn,
    Superseded,
    Requested,
    Filtered,
    Kept,
    NotPaused,
    NotApproved,
}

/// Spelled as in JSON.
impl Display for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Spelled as in JSON.
impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
