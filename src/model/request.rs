//! The changes that can be asked for, and the report on each.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::diff::FieldChange;
use crate::proposals::{Admission, Approval, Gated, Proposal};
use crate::review::{HeldBack, Impact, Premises, SavedPlan, Summary};
use crate::sources::{ChartInput, RefPlan, Sync};
use crate::{
    ActionKind, Command, CompactionPoint, Digest, Document, FieldPath, Health, Location, Moment, RawManifest,
    Reason, ResourceChange, ResourceId, Selection, Seq, Source,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyRequest {
    pub manifests: Vec<RawManifest>,
    /// For a chart: the manifests in which a second render differs, by their places in `manifests`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub second_render: Vec<SecondRender>,
    /// The cluster or folder. It may be absent if there are only stacks.
    #[serde(default)]
    pub location: Option<Location>,
    /// The account of each region that has stacks.
    #[serde(default)]
    pub accounts: Vec<Location>,
    pub default_namespace: String,
    #[serde(default)]
    pub options: ApplyOptions,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecondRender {
    pub index: usize,
    #[schemars(with = "serde_json::Value")]
    pub object: Document,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApplyOptions {
    pub set: Option<String>,
    pub prune: bool,
    /// The most members that may be pruned. Without it, a large prune is refused.
    pub max_prune: Option<usize>,
    /// The files of the input that have no document. One that used to have members refuses a prune.
    pub empty_files: Vec<String>,
    /// Somebody typed the default namespace, so an input that has none of its objects there is refused.
    pub namespace_is_meant: bool,
    pub adopt: bool,
    pub allow_cascade: AllowCascade,
    /// Resources that may be replaced, or run again, to undo what others did. Each is `kind/name`.
    pub replace: Vec<String>,
    /// Stacks in `UPDATE_ROLLBACK_FAILED` whose rollback is to be tried again. Each is `stack/name`.
    pub continue_rollback: Vec<String>,
    /// Releases a Kubernetes version that is held for its skew.
    pub allow_skew: bool,
    /// The most Clusters that may replace machines at a time.
    pub max_rolling: Option<NonZeroUsize>,
    pub reveal_secrets: bool,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Takes, and prunes, only the manifests with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Takes only what does not exist at the target.
    pub only_new: bool,
    /// Set if manifests were rendered from a chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartInput>,
    #[serde(skip)]
    pub sync: Option<Box<Sync>>,
    /// What was found to exist, for `only_new`.
    #[serde(skip)]
    pub existing: BTreeSet<ResourceId>,
    /// What the input comes to, if it has hooks. `None` in the dry run that finds that out.
    #[serde(skip)]
    pub release: Option<Release>,
    /// The input is what the set has in the cluster that it leaves.
    #[serde(skip)]
    pub is_move: bool,
    /// The plan that it must still be.
    #[serde(skip)]
    pub planned: Option<Planned>,
}

impl ApplyOptions {
    pub fn command(&self) -> Command {
        match self {
            Self { is_move: true, .. } => Command::Move,
            Self { sync: Some(_), .. } => Command::Sync,
            _ => Command::Apply,
        }
    }
}

/// What a plan was about, and the last event that it saw.
#[derive(Clone, Debug)]
pub struct Planned {
    pub seq: Seq,
    pub resources: BTreeSet<ResourceId>,
    pub admission: Option<Admission>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPlanRequest {
    pub saved: SavedPlan,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigureRequest {
    pub set: String,
    /// The rules to add or replace, by key.
    #[serde(default)]
    pub rules: BTreeMap<String, String>,
    /// The keys of those to remove.
    #[serde(default)]
    pub unset: Vec<String>,
    /// With the rule `service-account`: the cluster of a set that has none yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The caller's cluster and `target`. It names no resource and no namespace.
    #[serde(default)]
    pub caller: Selection,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

/// What an input does to its ordinary objects, which decides the hooks that run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    /// None of them exists.
    Install,
    Upgrade,
    Unchanged,
    /// Another has applied this, hooks and all: the original of a state that is behind, or Helm before a takeover.
    Deployed,
    /// They are another tool's, or another history's.
    NotOurs,
}

/// Which resources of a change may take others with them: all, none, or those named as `kind/name`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "allow_cascade must be true, false or a list of resources")]
pub enum AllowCascade {
    All(bool),
    Named(Vec<String>),
}

impl Default for AllowCascade {
    fn default() -> Self {
        Self::All(false)
    }
}

/// For `delete`, `forget`, `pause` and `resume`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResourcesRequest {
    /// Each names a resource, a set or a selector.
    #[serde(default)]
    pub resources: Vec<Selection>,
    /// For `pause` and `resume`: every set, in every target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    /// For `pause`: it ends by itself after this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// For `delete`: nodegroups that nothing declares, to be adopted and then deleted.
    #[serde(default, rename = "strays")]
    pub unmanaged_nodegroups: Vec<UnmanagedNodegroup>,
    #[serde(default)]
    pub allow_cascade: AllowCascade,
    /// For `delete`, `pause` and `resume`: only shows the plan.
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The change is refused if its plan is no longer that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RollbackRequest {
    /// An event number, an RFC 3339 time, or an age such as `2h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub to: Option<Moment>,
    /// In the place of `to`: the moment before the last change to `set`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub previous: bool,
    #[serde(default)]
    pub set: Option<String>,
    /// It may change several sets, in any target.
    #[serde(default)]
    pub all: bool,
    /// The caller's cluster and `target`. It names no resource and no namespace.
    #[serde(default)]
    pub caller: Selection,
    #[serde(default)]
    pub prune: bool,
    #[serde(default)]
    pub max_prune: Option<usize>,
    #[serde(default)]
    pub allow_cascade: AllowCascade,
    #[serde(default)]
    pub allow_skew: bool,
    /// The sets' rules stay as they are now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_rules: bool,
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The change is refused if its plan is no longer that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveRequest {
    pub set: String,
    /// The cluster that it goes to.
    pub location: Location,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivateRequest {
    pub dry_run: bool,
    #[serde(default, rename = "patience")]
    pub wait_options: WaitOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnmanagedNodegroup {
    pub location: Location,
    pub cluster: String,
    pub name: String,
    pub stack: Option<String>,
    /// Its nodes are not drained first.
    #[serde(default)]
    pub never_drain: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WaitOptions {
    /// Until each resource is healthy, or wholly gone.
    pub wait: bool,
    pub timeout_ms: u64,
    /// Chosen by the client, to ask for progress with.
    pub ticket: Option<Uuid>,
}

impl Default for WaitOptions {
    fn default() -> Self {
        Self { wait: false, timeout_ms: 300_000, ticket: None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The event that records the command. Absent if there was nothing new to record.
    pub change: Option<Seq>,
    /// Where it acts, named as in `status`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The context by which the cluster was reached, if the target has another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
    pub actions: Vec<ActionReport>,
    /// The Clusters that replace machines in turns, in order, and as many in each wave as may roll at a time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<Vec<ResourceId>>,
    /// The state is a copy, so the change is only recorded, and waits for `activate`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_activation: bool,
    /// The moment whose desired state a rollback restores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<RestoredMoment>,
    /// In the plan of an activation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activation: Option<ActivationRisks>,
    /// In a plan: the members of the set that the input lacks, and that stay.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_in_input: Vec<ResourceId>,
    /// What concerns the change as a whole, such as its commit or the values that a chart generates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// In the plan for a source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub causes: Option<Box<RefPlan>>,
    #[serde(default, skip_serializing_if = "Summary::is_empty")]
    pub summary: Summary,
    /// In a plan that can be carried out as it is: it is the same for as long as all that the plan shows is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// In a plan: why the change would wait for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs_approval: Option<String>,
    /// The change was not made, and became this. The actions are its plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// In a plan.
    #[serde(skip)]
    pub gated: Option<Gated>,
    /// From the engine: the proposal that the command has made, and that was not approved in its time.
    #[serde(skip)]
    pub proposed: Option<Seq>,
}

impl Report {
    pub fn is_done(&self) -> bool {
        !self.needs_activation
            && self.proposal.is_none()
            && self.actions.iter().all(|action| action.result == CommandResult::Done)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RestoredMoment {
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: jiff::Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ActivationRisks {
    /// They have changed or gone since the copy was made, and that would be overwritten.
    pub takes_back: Vec<ResourceId>,
    /// Jobs and their like that would be started, and may have run since the copy was made.
    pub runs_again: Vec<ResourceId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActionReport {
    pub resource: String,
    pub id: ResourceId,
    /// `create`, `update`, `rename`, `recreate`, `adopt`, `delete`, `skip`, `forget`, `pause`, `resume` or `configure`.
    #[schemars(with = "String")]
    pub action: ActionKind,
    /// One word, from a fixed list.
    #[schemars(with = "String")]
    pub reason: Reason,
    pub result: CommandResult,
    /// The reason, for people.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The name at the target, if it is not the declared one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// Those of the changes that replace what others had written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<FieldChange>,
    /// In a plan that may need approval: the changes to its manifest that no write shows. They can take effect later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unwritten: Vec<FieldChange>,
    /// In a plan: what is created, with its secrets masked. If it may need approval, also what could be created later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub manifest: Option<Document>,
    /// What would be done if it were not paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_back: Option<Box<HeldBack>>,
    /// What happens to each resource of a stack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack_resources: Vec<ResourceChange>,
    /// Fields that were dropped from the manifest, and that the object still has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leftovers: Vec<Leftover>,
    /// Set if the change replaces machines or restarts pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    /// The same, in its parts.
    #[serde(skip)]
    pub impact_parts: Impact,
    /// What somebody may do afterwards, and could not before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rights: Vec<String>,
    /// In a plan: what could not be checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// In a plan: the manifests and the object that it was worked out from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub premises: Option<Box<Premises>>,
    /// What is left to others or to an old copy, and what could not be checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What the API server said of the request, besides its answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// It is held until `--adopt`.
    #[serde(skip)]
    pub needs_adoption: bool,
    /// The target has refused its manifest, for what that says.
    #[serde(skip)]
    pub is_invalid: bool,
    /// It is a rename to a copy that exists already.
    #[serde(skip)]
    pub takes_over_copy: bool,
    /// The object was not as our last recorded write left it.
    #[serde(skip)]
    pub has_drifted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

impl ActionReport {
    pub fn new(id: &ResourceId, action: ActionKind, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            resource: id.to_string(),
            id: id.clone(),
            action,
            reason,
            result: CommandResult::Done,
            message: message.into(),
            hint: None,
            name: None,
            changes: Vec::new(),
            overwritten: Vec::new(),
            unwritten: Vec::new(),
            manifest: None,
            held_back: None,
            stack_resources: Vec::new(),
            leftovers: Vec::new(),
            impact: None,
            impact_parts: Impact::default(),
            rights: Vec::new(),
            unchecked: Vec::new(),
            premises: None,
            notes: Vec::new(),
            warnings: Vec::new(),
            needs_adoption: false,
            is_invalid: false,
            takes_over_copy: false,
            has_drifted: false,
            health: None,
            source: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommandResult {
    Done,
    Failed,
    Held,
    /// Time ran out or wherefore was stopped. In a plan: it would have to wait.
    Unfinished,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub settled: usize,
    pub total: usize,
    /// What has happened in the command's stacks since it was last asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leftover {
    #[schemars(with = "String")]
    pub path: FieldPath,
    /// The field managers that keep it there.
    pub managers: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactRequest {
    /// An event number, a time or an age such as 720h.
    #[schemars(with = "String")]
    pub before: Moment,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    /// The event that records it. Absent if there was nothing to compact.
    pub event: Option<Seq>,
    /// Where the history ends now.
    pub compacted: Option<CompactionPoint>,
    /// How many of the compacted events are kept, since they explain what is current.
    pub kept: usize,
    pub archive: PathBuf,
    /// How many sealed secret values it removed, since nothing that is left needs them.
    #[serde(default)]
    pub removed_secrets: usize,
}
