//! `why`: follows recorded causes from a change back to its roots. It never guesses from timing.

mod chain;
mod event;
mod field;
mod holding;
mod observation;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub use self::chain::DEEPEST;
pub use self::event::{CausedEvent, WhyEvent, why_event};
use crate::Resolver;
use wherefore_model::diff::FieldChange;
use wherefore_model::{CompactionPoint, Error, Event, ResourceChange, ResourceId, Result, Selection, Seq};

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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub resource: Option<ResourceId>,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// What happens to each resource of a stack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack_resources: Vec<ResourceChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// It only had to come first. It is not a reason.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prior: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<Explanation>,
}

impl Explanation {
    fn new(event: &Event, summary: String) -> Self {
        let (changes, stack_resources, notes, because) = Default::default();
        Self {
            event: event.seq,
            time: event.time,
            resource: event.resource.clone(),
            summary,
            changes,
            stack_resources,
            notes,
            prior: false,
            because,
        }
    }
}

pub fn why(view: View, selection: &Selection, field: Option<&str>) -> Result<Why> {
    let (id, resource) = Resolver::new(view.state, selection).resolve()?;
    let now = view.state.seq;
    let mut why = Why {
        resource: id.to_string(),
        id: id.clone(),
        holding: holding::explain(view, id)?,
        last_change: None,
        last_write: None,
        declared: None,
        condition: None,
        nodegroup: None,
        compacted: None,
    };
    let Some(field) = field else {
        let explain = |seq: Option<Seq>| seq.map(|seq| Chain::new(view, None).explain(seq)).transpose();
        why.last_change = explain(match resource.observed.last_change {
            // All that has happened to such an object is that it came into view.
            None if resource.desired.declared.is_none() => {
                ResourceHistory::of(view, id)?.came_into_view(now)?
            }
            known => known,
        })?;
        if resource.ownership.last_write != resource.observed.last_change {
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
    let mut chain = Chain::new(view, Some(&field));
    why.last_change = changed.map(|seq| chain.explain(seq)).transpose()?;
    why.declared = chain.causes(declared)?.pop();
    Ok(why)
}
