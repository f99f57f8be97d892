//! The kinds that are recorded whole, and whether each can be read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::compose::declared_composers;
use wherefore_core::state::State;
use wherefore_model::ResourceId;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ObservedKind {
    pub target: String,
    pub group: String,
    pub kind: String,
    /// Absent for all namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// How many exist. Absent until it has been listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<usize>,
    /// Why its changes are not being recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
}

impl ObservedKind {
    pub(crate) fn of(state: &State, id: &ResourceId) -> Self {
        let observed = state.resources.get(id).map(|collection| &collection.observed);
        let listing = observed.and_then(|observed| observed.live.as_ref());
        let members = state.of_kind(&id.target, &id.group, &id.kind);
        let count =
            || members.filter(|(other, member)| id.covers(other) && member.object().is_some()).count();
        let unserved =
            listing.filter(|it| it.object.is_none()).map(|_| "the server no longer has the kind".into());
        Self {
            target: id.target.clone(),
            group: id.group.clone(),
            kind: id.kind.clone(),
            namespace: Some(id.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            objects: listing.is_some().then(count),
            unreadable: observed
                .and_then(|observed| Some(observed.unreadable.as_ref()?.1.clone()))
                .or(unserved),
        }
    }
}

/// Those that any daemon has observed. Only one that runs knows which it observes now.
pub(crate) fn ever_observed(state: &State) -> Vec<ResourceId> {
    let collections = state.resources.keys().filter(|id| id.is_collection() && !state.is_ingested());
    collections.filter(|id| declared_composers::readers(state, id).next().is_none()).cloned().collect()
}
