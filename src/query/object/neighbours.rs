//! What an object uses and is used by. Unlike the graph, it has what is only observed too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::plan::{Graph, Link};
use wherefore_core::state::{Resource, State};
use wherefore_kinds::causes::{nodes, owners, pods};
use wherefore_kinds::kubernetes::references::references;
use wherefore_model::{Document, ResourceId, Result, Selection};

use crate::overview::FirstOf;
use crate::{Resolver, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Neighbours {
    pub uses: FirstOf<Neighbour>,
    /// Among what is recorded. Other objects in the cluster may use it too.
    pub used_by: FirstOf<Neighbour>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Neighbour {
    pub id: ResourceId,
    /// The field of the user that names the used, or else words.
    pub through: String,
    /// It is managed or observed, so that there is more to ask about it.
    pub recorded: bool,
}

pub fn neighbours(View { state, .. }: View, selection: &Selection) -> Result<Neighbours> {
    let (id, resource) = Resolver::new(state, selection).resolve()?;
    let graph = Graph::of(state);
    let in_words = |(other, link): (&ResourceId, Link)| Some((other.clone(), words(link)?.to_owned()));
    let mut uses = BTreeMap::from_iter(graph.dependencies(id).filter_map(in_words));
    let mut used_by = BTreeMap::from_iter(graph.dependents(id).filter_map(in_words));
    uses.extend(named_by(state, id, resource));
    for (other, user) in state.resources.iter().filter(|(other, _)| other.target == id.target) {
        if document_of(user).is_some_and(|it| it.text().contains(resource.current_name(id))) {
            let through = named_by(state, other, user).into_iter().filter(|(used, _)| used == id);
            used_by.extend(through.map(|(_, through)| (other.clone(), through)));
        }
    }
    let list = |mut found: BTreeMap<ResourceId, String>| {
        found.retain(|other, _| other != id && !other.is_collection());
        let is_recorded = |other: &ResourceId| state.resources.get(other).and_then(document_of).is_some();
        FirstOf::of(found.into_iter().map(|(id, through)| Neighbour {
            recorded: is_recorded(&id),
            id,
            through,
        }))
    };
    Ok(Neighbours { uses: list(uses), used_by: list(used_by) })
}

fn document_of(resource: &Resource) -> Option<&Document> {
    resource.object().map(|live| &live.document).or(resource.wanted().map(|desired| &desired.document))
}

fn named_by(state: &State, id: &ResourceId, resource: &Resource) -> Vec<(ResourceId, String)> {
    let Some(object) = document_of(resource).map(Document::value) else { return Vec::new() };
    let mut named =
        Vec::from_iter(references(id, &object).into_iter().map(|it| (it.to, it.path.to_string())));
    for owner in owners::owners(id, &object) {
        // A reference does not say whether the owner has a namespace.
        let unscoped = Some(owner.id.within("")).filter(|it| state.resources.contains_key(it));
        let id = unscoped.unwrap_or(owner.id);
        let is_namesake = |it: &Resource| it.object().is_some_and(|live| live.uid != owner.uid);
        if !state.resources.get(&id).is_some_and(is_namesake) {
            named.push((id, "metadata.ownerReferences".into()));
        }
    }
    let node = pods::node_name(&object).filter(|_| pods::is_pod(id));
    named.extend(node.map(|name| (nodes::node(&id.target, name), "the node that it runs on".into())));
    named.into_iter().map(|(used, through)| (state.identify(&used).clone(), through)).collect()
}

/// `None` for a link that only orders a change.
fn words(link: Link) -> Option<&'static str> {
    match link {
        Link::Former | Link::Yields | Link::After => None,
        Link::ComposedBy => Some("composed from it"),
        Link::Input => Some("an input of the composer"),
        Link::Namespace => Some("metadata.namespace"),
        Link::Definition => Some("the definition of the kind"),
        Link::Output => Some("an output or an export"),
        Link::Reference => Some("a reference in the manifest"),
        Link::Declared => Some("wherefore.dev/depends-on"),
    }
}
