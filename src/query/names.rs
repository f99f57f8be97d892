//! What a question can be narrowed to: the namespaces, kinds and sets that the history has ever had.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::IdPart;
use wherefore_model::Result;

use crate::View;

/// Of each sort. They are only suggestions.
const MOST: usize = 500;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Names {
    pub namespaces: Vec<String>,
    pub kinds: Vec<String>,
    pub sets: Vec<String>,
}

pub fn names(View { history, state, .. }: View) -> Result<Names> {
    let mut ids = history.known_ids(&[], IdPart::Namespace)?;
    ids.retain(|id| !id.is_set());
    let first = |names: Vec<&String>| {
        let names = BTreeSet::from_iter(names).into_iter().filter(|name| !name.is_empty());
        names.take(MOST).cloned().collect()
    };
    Ok(Names {
        namespaces: first(ids.iter().map(|id| &id.namespace).collect()),
        kinds: first(ids.iter().map(|id| &id.kind).collect()),
        sets: first(state.set_changes.keys().chain(state.sets.keys()).collect()),
    })
}
