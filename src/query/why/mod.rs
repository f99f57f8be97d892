//! `why`: follows the causes of a change back to its roots, and says how sure each link is.

mod chain;
mod edits;
mod event;
mod field;
mod holding;
mod observation;
mod start;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub use self::chain::DEEPEST;
pub use self::event::{CausedEvent, WhyEvent, why_event};
pub(crate) use self::start::starting_points;
use crate::Resolver;
use crate::authorship::Authorship;
use crate::causes::Tracer;
use wherefore_model::diff::FieldChange;
use wherefore_model::proposals::Approval;
use wherefore_model::sources::FieldCause;
use wherefore_model::{
    CompactionPoint, Error, Event, ResourceChange, ResourceId, Result, Selection, Seq, Strength,
};

use self::field::FieldFilter;
use super::versions::ResourceHistory;
use super::{SyncStatus, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub resource: String,
    pub id: ResourceId,
    /// What keeps it from being in sync now.
    pub holding: Option<Explanation>,
    /// Its last change, by anyone.
    pub last_change: Option<Explanation>,
    /// Our last change to it, if someone else's came later.
    pub last_write: Option<Explanation>,
    /// How a Pod or a machine came to be, if it has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Explanation>,
    /// For one field: the event that gave it its declared value, unless `last_change` leads there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<Explanation>,
    /// The last change to the condition that is kept on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Explanation>,
    /// What EKS last said of a stack's nodegroup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodegroup: Option<String>,
    /// For one field: no change of it is kept, and there may have been one up to here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub resource: Option<ResourceId>,
    pub summary: String,
    /// Of a step in `because`: how sure it is that this is a cause of the step above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    #[serde(flatten)]
    pub authorship: Authorship,
    /// The manifest's file, and the line that was edited or else the document's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Set if the step is what in a source's repository changed the manifest above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<FieldCause>,
    /// What the person said of the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What it sets off beyond the object itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// What happens to each resource of a stack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack_resources: Vec<ResourceChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Set if the step is a schedule, an autoscaler, a metric, a release or a sync, and its event only the evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The chain ends here, at no person and no origin. The notes give the reason, where there is one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unexplained: bool,
    /// It only had to come first. It is not a reason.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prior: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<Explanation>,
    /// What it had to wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Explanation>,
}

impl Explanation {
    fn new(event: &Event, summary: String) -> Self {
        Self {
            event: event.seq,
            time: event.time,
            resource: event.resource.clone(),
            summary,
            ..Self::default()
        }
    }

    /// Tells the causes among these steps from what only came first.
    fn follow(&mut self, steps: Vec<Self>) {
        (self.after, self.because) = steps.into_iter().partition(|step| step.prior);
    }
}

/// An event as the first step of its chain, without the others.
pub(crate) fn step(tracer: &Tracer, seq: Seq) -> Result<Explanation> {
    Chain::without_causes(tracer).explain_any(seq)
}

/// As `why --event` has it.
pub(crate) fn chain(tracer: &Tracer, seq: Seq) -> Result<Explanation> {
    Chain::new(tracer, None).explain_any(seq)
}

pub fn why(view: View, selection: &Selection, field: Option<&str>) -> Result<Why> {
    let (id, resource) = Resolver::new(view.state, selection).resolve()?;
    let (now, tracer) = (view.state.seq, &Tracer::new(view));
    let mut why = Why {
        resource: id.to_string(),
        id: id.clone(),
        holding: holding::explain(tracer, id)?,
        creation: None,
        last_change: None,
        last_write: None,
        declared: None,
        condition: None,
        nodegroup: None,
        compacted: None,
    };
    let Some(field) = field else {
        let explain = |seq: Option<Seq>| seq.map(|seq| Chain::new(tracer, None).explain(seq)).transpose();
        let starts = starting_points(tracer, id, resource)?;
        (why.last_change, why.creation) = (explain(starts.last_change)?, explain(starts.creation)?);
        if resource.ownership.last_write != starts.last_change {
            why.last_write = explain(resource.ownership.last_write.filter(|seq| !view.history.lacks(*seq)))?;
        }
        why.condition = explain(resource.desired.condition.as_ref().map(|condition| condition.seq))?;
        why.nodegroup = SyncStatus::live_nodegroup(id, resource);
        return Ok(why);
    };
    let path =
        field.parse().map_err(|problem| Error::input(format!("`{field}` is not a field path: {problem}")))?;
    let field = FieldFilter { id, path, history: ResourceHistory::of(view, id)? };
    let changed = field.last_change(field.history.live(now))?;
    let declared = field.last_change(field.history.declared(now))?;
    if changed.is_none() && field.history.has_gaps() {
        why.compacted = view.history.compaction_point();
    }
    if declared.is_none()
        && let Some(compaction_point) = why.compacted
    {
        return Err(
            compaction_point.refuse(format_args!("no change to the field {} of {id} is kept", field.path))
        );
    }
    if changed.or(declared).is_none() {
        return Err(Error::input(format!("{id} has never had the field {}", field.path))
            .hint(format!("see: wherefore show {}", id.as_argument())));
    }
    let mut chain = Chain::new(tracer, Some(&field));
    why.last_change = changed.map(|seq| chain.explain(seq)).transpose()?;
    why.declared = chain.causes(declared)?.pop().map(|step| Explanation { strength: None, ..step });
    Ok(why)
}
