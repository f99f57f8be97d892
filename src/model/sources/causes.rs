//! What in a repository changed a field. No line's text is kept.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CommitInfo;
use crate::FieldPath;

/// For a declaration or a withdrawal. For a whole sync, it has each cause once, without fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldTrace {
    pub causes: Vec<FieldCause>,
    /// For a whole sync: how many renders it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renders: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldCause {
    /// An empty path stands for the object's coming or going.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub fields: Vec<FieldPath>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "answer", rename_all = "kebab-case")]
#[schemars(rename = "SourceCause")]
pub enum Cause {
    /// One edit is enough, and needed. It is in several parts if several commits wrote its lines.
    Edit {
        edits: Vec<Edit>,
    },
    /// None of them can be dropped.
    Together {
        edits: Vec<Edit>,
    },
    /// Any of them would do, unless there is a `doubt`.
    OneOf {
        edits: Vec<Edit>,
        /// How many more there are.
        #[serde(default)]
        more: usize,
        /// Why they could not be narrowed down.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        doubt: Option<String>,
    },
    Between {
        from: String,
        to: String,
        reason: String,
    },
    /// Two renders differ in it.
    Generated,
    /// No edit changed it, and these have changed.
    Circumstances {
        changed: Vec<String>,
    },
    Unknown {
        reason: String,
    },
}

impl Cause {
    /// Those that it names, as causes or as candidates.
    pub fn edits(&self) -> &[Edit] {
        match self {
            Self::Edit { edits } | Self::Together { edits } | Self::OneOf { edits, .. } => edits,
            _ => &[],
        }
    }

    /// Those that are known to be causes.
    pub fn certain_edits(&self) -> &[Edit] {
        if matches!(self, Self::OneOf { .. }) { &[] } else { self.edits() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    /// From the top of the repository.
    pub file: String,
    /// The first and the last. Absent for a whole file. Removed lines are counted in the file as it was before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<[u32; 2]>,
    pub kind: EditKind,
    /// The commit that wrote it.
    pub commit: CommitInfo,
    /// The later commit, usually a merge, with which it took effect. The lines are counted in that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EditKind {
    Changed,
    Added,
    Removed,
}

/// Such as `values.yaml:38-39`.
impl Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            None => f.write_str(&self.file),
            Some([first, last]) if first == last => write!(f, "{}:{first}", self.file),
            Some([first, last]) => write!(f, "{}:{first}-{last}", self.file),
        }
    }
}
