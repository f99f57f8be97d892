//! Finds objects by their names, those that are gone too, and by the fields of those that exist.

mod words;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::state::{Resource, State};
use wherefore_core::storage::IdPart;
use wherefore_kinds::is_remark;
use wherefore_model::{Document, Error, FieldPath, ResourceId, Result, object};

pub use self::words::MatchedField;
pub(crate) use self::words::Words;
use crate::View;
use crate::blame::leaves;

const MOST_MATCHES: usize = 50;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Matches {
    /// The nearest names first, and then the matches in fields.
    pub matches: Vec<Match>,
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    pub id: ResourceId,
    /// It was there when it was last seen.
    pub exists: bool,
    /// Those that have the words which its name lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<MatchedField>,
}

pub fn search(View { state, history, .. }: View, text: &str) -> Result<Matches> {
    let words = Words::of(text)?;
    if words.is_empty() {
        return Err(
            Error::input("there is no word to search for").hint("give a name, or the value of a field")
        );
    }
    let mut by_name = BTreeMap::new();
    history.visit_ids(&[], IdPart::Name, &mut |id| {
        if is_object(&id) && not_in_name(state, &words, &id).is_empty() {
            let exists = state.resources.get(state.identify(&id)).is_some_and(|it| it.object().is_some());
            let is_whole_name =
                words.iter().any(|word| word.rsplit('/').next() == Some(&id.name.to_lowercase()));
            // Kubernetes' Events are named after what they are about, and would crowd that out.
            let rank = (is_remark(&id), !is_whole_name, !exists, id.name.len(), id);
            let is_among_best = by_name.len() <= MOST_MATCHES || by_name.keys().next_back() > Some(&rank);
            if is_among_best && history.events_of(&rank.4)?.first().is_some_and(|first| *first <= state.seq) {
                by_name.insert(rank.clone(), Match { id: rank.4, exists, fields: Vec::new() });
                by_name.keys().nth(MOST_MATCHES + 1).cloned().map(|worst| by_name.remove(&worst));
            }
        }
        Ok(())
    })?;
    let (remarks, named): (Vec<_>, Vec<_>) = by_name.into_values().partition(|found| is_remark(&found.id));
    let objects = state.resources.iter().filter(|(id, _)| is_object(id) && !is_remark(id));
    let by_field =
        objects.filter_map(|(id, resource)| in_fields(id, resource, not_in_name(state, &words, id)));
    let mut all = named.into_iter().chain(by_field).chain(remarks);
    Ok(Matches { matches: all.by_ref().take(MOST_MATCHES).collect(), more: all.next().is_some() })
}

fn is_object(id: &ResourceId) -> bool {
    !id.is_collection() && !id.is_set()
}

fn not_in_name(state: &State, words: &Words, id: &ResourceId) -> Words {
    let mut rest = words.clone();
    rest.strike_in_name(id);
    rest.strike_if(|word| {
        let parts = word.split_once('/').filter(|(_, name)| !name.is_empty() && id.name.contains(name));
        parts.is_some_and(|(kind, _)| state.answers_to(id, kind))
    });
    rest
}

/// `None` also if there is no word left, since it is then found by its name.
fn in_fields(id: &ResourceId, resource: &Resource, mut words: Words) -> Option<Match> {
    let declared = resource.desired.declared.as_ref().map(|desired| &desired.document);
    let document = resource.object().map(|live| &live.document).or(declared)?;
    if words.is_empty() || !may_have(document, &words) {
        return None;
    }
    let (mut value, mut paths) = (document.value(), Vec::new());
    object::remove(&mut value, "/metadata", "managedFields");
    leaves(FieldPath::default(), &value, &mut paths);
    let fields = Vec::from_iter(paths.iter().filter_map(|(path, value)| words.strike_in_field(path, value)));
    words.is_empty().then(|| Match { id: id.clone(), exists: resource.object().is_some(), fields })
}

/// Spares the parsing of nearly every document. Only letters and digits read the same in JSON as in a field.
fn may_have(document: &Document, words: &Words) -> bool {
    let text = document.text().to_lowercase();
    let mut pieces = words.iter().flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    pieces.all(|piece| text.contains(piece))
}
