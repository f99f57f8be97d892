//! `why --event`: any event, with what led to it and what it went on to cause.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::diff::FieldChange;
use wherefore_model::{CompactionPoint, Error, EventKind, ResourceId, Result, Seq, Strength};

use super::Explanation;
use crate::View;
use crate::authorship::Authorship;
use crate::causes::{Effects, Tracer, effects_of};
use crate::log::Description;

/// Bounds the work of one request.
const MOST_EFFECTS: usize = 500;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WhyEvent {
    pub explanation: Explanation,
    /// Nearest first. Each is listed once, however many ways lead to it.
    pub effects: Vec<CausedEvent>,
    /// There are more effects than are listed.
    pub more: bool,
    /// The event is from before this, where only some of its effects may be kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CausedEvent {
    pub event: Seq,
    /// The explained event, or an effect listed earlier.
    pub cause: Seq,
    /// Of the link to that cause.
    pub strength: Strength,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub resource: Option<ResourceId>,
    pub summary: String,
    #[serde(flatten)]
    pub authorship: Authorship,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

pub fn why_event(view: View, seq: Option<Seq>) -> Result<WhyEvent> {
    let seq = seq.ok_or_else(|| Error::input("name an `event` to explain"))?;
    if seq > view.state.seq {
        return Err(Error::not_found(format!("there is no event {seq}; the last is {}", view.state.seq)));
    }
    if view.history.event(seq)?.kind == EventKind::Hidden {
        return Err(Error::not_found(format!("there is no event {seq} that you may see")));
    }
    let tracer = Tracer::new(view);
    let explanation = super::chain(&tracer, seq)?;
    let compacted = view.history.compaction_point().filter(|compaction_point| seq < compaction_point.through);
    let Effects { links, is_cut_short } = effects_of(&tracer, seq, MOST_EFFECTS)?;
    let mut effects = Vec::new();
    for (effect, cause, strength) in links {
        let event = view.history.event(effect)?;
        let Description { summary, changes, authorship, .. } = Description::of(&tracer, &event)?;
        let (time, resource) = (event.time, event.resource);
        effects.push(CausedEvent {
            event: effect,
            cause,
            strength,
            time,
            resource,
            summary,
            authorship,
            changes,
        });
    }
    Ok(WhyEvent { explanation, effects, more: is_cut_short, compacted })
}
