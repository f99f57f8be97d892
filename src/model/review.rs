//! What a reviewer is told of a change, beyond each resource's fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::FieldChange;
use crate::{ActionKind, Digest, Location, ResourceChange};

/// What a change to an object sets off beyond it, in words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Impact {
    pub losses: Vec<String>,
    pub machines: Option<String>,
    pub restarts: Option<String>,
}

impl Impact {
    /// The most common restart, of which there is no more to say.
    pub const RESTARTS_PODS: &str = "this restarts its pods";

    pub fn words(&self) -> Option<String> {
        let parts = self.losses.iter().chain(&self.machines).chain(&self.restarts);
        Some(Vec::from_iter(parts.map(String::as_str)).join("; ")).filter(|words| !words.is_empty())
    }
}

/// What in a change calls for a second look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    pub deletions: Vec<SummaryItem>,
    pub replacements: Vec<SummaryItem>,
    /// The fields in which others have put a value that is replaced.
    pub overwritten: Vec<SummaryItem>,
    pub restarts: Vec<SummaryItem>,
    pub machines: Vec<SummaryItem>,
    /// Those that are gained.
    pub rights: Vec<SummaryItem>,
    pub unchecked: Vec<SummaryItem>,
}

impl Summary {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SummaryItem {
    pub resource: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// The write that waits behind a pause.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HeldBack {
    #[schemars(with = "String")]
    pub action: ActionKind,
    /// Why it would fail or wait even then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack_resources: Vec<ResourceChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
}

/// Secrets count by their keyed digests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Premises {
    /// Of the manifest that the plan applies, with the rules of its set.
    pub declared: Option<Digest>,
    /// Of the one that it replaces.
    pub previously_declared: Option<Digest>,
    /// Of the live object.
    pub uid: Option<String>,
}

/// A plan, with all that it takes to carry it out. No part of it can be altered unnoticed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    pub format: String,
    /// Empty if the history had no event yet.
    pub history: String,
    pub location: Option<Location>,
    /// The report, with its digest.
    pub plan: Value,
    /// The manifests and options, sealed with the history's key.
    pub request: String,
}

impl SavedPlan {
    pub const FORMAT: &str = "wherefore-plan/1";
}
