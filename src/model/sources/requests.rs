//! What can be asked of a source, and what a plan for one adds to a report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, SourceRecord, SourceSettings};
use crate::Document;
use crate::diff::FieldChange;
use crate::request::{AllowCascade, WaitOptions};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddSourceRequest {
    pub name: String,
    /// They take the place of any that it has.
    pub settings: SourceSettings,
    #[serde(default)]
    pub message: Option<String>,
}

/// For pausing, resuming and removing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceRequest {
    pub name: String,
    #[serde(default)]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncSourceRequest {
    pub name: String,
    #[serde(default)]
    pub consent: Consent,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

/// What a person allows, for one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Consent {
    /// Releases a commit that is held.
    pub accept: bool,
    /// The sync is refused unless the followed commit's id starts with this.
    pub commit: Option<String>,
    pub allow_cascade: AllowCascade,
    pub replace: Vec<String>,
    pub allow_skew: bool,
    pub continue_rollback: Vec<String>,
    /// The resources whose generated values are renewed. Each is `kind/name`.
    pub regenerate: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanSourceRequest {
    pub name: String,
    /// A branch, a full ref or a commit, to be merged into what the source follows. Without it, the next sync is planned.
    #[serde(default, rename = "ref")]
    pub reference: Option<String>,
}

/// What an apply must know of the chart that its manifests were rendered from.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChartInput {
    pub release: String,
    /// The resources whose generated values are renewed. Each is `kind/name`.
    pub regenerate: Vec<String>,
    /// Goes ahead where keeping generated values, or taking over a release, would be held.
    pub accept: bool,
}

/// Makes an apply the sync of its set's source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sync {
    /// It is refused if the source has changed since.
    pub based_on: SourceRecord,
    pub commit: String,
    pub revision: Document,
    /// It is recorded even if no manifest has changed.
    pub is_news: bool,
}

/// A plan's changes, by what causes them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RefPlan {
    pub source: String,
    /// What was planned, in words.
    pub subject: String,
    pub groups: Vec<RefPlanGroup>,
    /// Edits of a chart's values that change nothing, each as `file:line: key`.
    pub idle_edits: Vec<String>,
    /// What others have changed in the cluster, and the sync would put back.
    pub drift: Vec<ReviewedChange>,
    /// What no edit causes: commits that are not synced yet, and what follows from other changes.
    pub other: Vec<ReviewedChange>,
    /// The fields that depend on encrypted values.
    pub not_planned: Vec<String>,
    /// Some of those are edited, so the sync may change more than the plan shows.
    pub has_unknown_changes: bool,
    /// Why the sync would wait for `--accept`.
    pub holds: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RefPlanGroup {
    pub cause: Cause,
    pub changes: Vec<ReviewedChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewedChange {
    pub resource: String,
    /// As in the plan.
    #[schemars(with = "String")]
    pub action: crate::ActionKind,
    /// Empty for a whole object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}
