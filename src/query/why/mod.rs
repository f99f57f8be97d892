//! `why`: follows recorded causes from a change back to its roots. It never guesses from timing.

mod chain;
mod holding;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::chain::Chain;
use super::log::changes_in;
use super::{Selection, View};
use crate::error::{Error, Result};
use crate::model::diff::FieldChange;
use crate::model::{Event, Fact, FieldPath, Outcome, ResourceId, Seq};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub resource: String,
    pub id: ResourceId,
    /// What keeps it from being in sync now.
    pub holding: Option<Step>,
    /// Its last change, by anyone.
    pub last_change: Option<Step>,
    /// Our last change to it, if someone else's came later.
    pub last_write: Option<Step>,
    /// The last change to the condition that is kept on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Step>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub resource: Option<ResourceId>,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// It only had to come first. It is not a reason.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prior: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<Step>,
}

impl Step {
    fn new(event: &Event, summary: String) -> Self {
        let (changes, notes, because) = Default::default();
        Self {
            event: event.seq,
            time: event.time,
            resource: event.resource.clone(),
            summary,
            changes,
            notes,
            prior: false,
            because,
        }
    }
}

pub fn why(view: View, selection: &Selection, field: Option<&str>) -> Result<Why> {
    let (id, resource) = selection.resolve(view.state)?;
    let explain = |seq: Option<Seq>, field| seq.map(|seq| Chain::new(view, field).explain(seq)).transpose();
    let (last_change, last_write) = match field {
        Some(field) => {
            let field: FieldPath = field
                .parse()
                .map_err(|problem| Error::input(format!("`{field}` is not a field path: {problem}")))?;
            (explain(Some(last_change_of(view, id, &field)?), Some((id.clone(), field)))?, None)
        }
        None => {
            let earlier_write = resource.last_write.filter(|_| resource.last_write != resource.last_change);
            (explain(resource.last_change, None)?, explain(earlier_write, None)?)
        }
    };
    let condition = resource.condition.as_ref().filter(|_| field.is_none());
    let condition = explain(condition.map(|condition| condition.seq), None)?;
    Ok(Why {
        condition,
        resource: id.to_string(),
        id: id.clone(),
        holding: holding::explain(view, id)?,
        last_change,
        last_write,
    })
}

/// The last event in which the live object's field took another value, or else the first that showed it.
fn last_change_of(View { store, state }: View, id: &ResourceId, field: &FieldPath) -> Result<Seq> {
    let values = |event: &Event| -> Vec<_> {
        let object = event.document.as_ref().map(|document| document.value()).unwrap_or_default();
        field.find(&object).into_iter().map(|(_, value)| value.clone()).collect()
    };
    let mut later: Option<(Seq, Vec<_>)> = None;
    for seq in store.history(id)?.into_iter().rev().filter(|seq| *seq <= state.seq) {
        let event = store.event(seq)?;
        if matches!(event.fact, Fact::Observed { .. } | Fact::Finished(Outcome::Applied)) {
            let here = values(&event);
            match later {
                Some((changed, ref there)) if *there != here => return Ok(changed),
                _ => later = Some((seq, here)),
            }
        }
    }
    (later.filter(|(_, values)| !values.is_empty()).map(|(first, _)| first)).ok_or_else(|| {
        Error::input(format!("{id} has never had the field {field}"))
            .hint(format!("see: wherefore show {}", id.as_argument()))
    })
}

/// The changes of an event, or only those at, above or below a field.
fn changes_about(
    view: View,
    event: &Event,
    field: Option<&(ResourceId, FieldPath)>,
) -> Result<Vec<FieldChange>> {
    let mut changes = changes_in(view.store, event)?;
    if let Some((_, field)) = field.filter(|(id, _)| Some(id) == event.resource.as_ref()) {
        let before = event
            .previous
            .map(|seq| view.store.event(seq))
            .transpose()?
            .and_then(|previous| previous.document);
        let objects: Vec<_> = before.iter().chain(&event.document).map(|document| document.value()).collect();
        let places: Vec<_> =
            objects.iter().flat_map(|object| field.find(object)).map(|(place, _)| place).collect();
        changes.retain(|change| {
            places
                .iter()
                .any(|place| place.0.starts_with(&change.path.0) || change.path.0.starts_with(&place.0))
        });
    }
    Ok(changes)
}
