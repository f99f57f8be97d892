//! Finds the composers that are declared.

use wherefore_kinds::cluster_api::cluster_definition;
use wherefore_kinds::composer::{CLUSTER, ComposerKind, is};
use wherefore_kinds::kubernetes::definitions::stored_version;
use wherefore_model::{OUR_GROUP, ResourceId, object};

use crate::state::{Desired, State};

pub fn is_composer(id: &ResourceId) -> bool {
    ComposerKind::of(id).is_some()
}

/// What must be watched for this resource, if it is a composer.
pub fn collections(id: &ResourceId) -> impl Iterator<Item = ResourceId> {
    ComposerKind::of(id).into_iter().flat_map(|composer| composer.collections(&id.target))
}

/// The documents of this kind in a target, by name, withdrawn ones included.
pub fn all<'a>(
    composer: ComposerKind,
    state: &'a State,
    target: &str,
) -> impl Iterator<Item = (&'a ResourceId, &'a Desired)> + use<'a> {
    state
        .of_kind(target, OUR_GROUP, composer.kind())
        .filter_map(|(id, resource)| Some((id, resource.desired.declared.as_deref()?)))
}

/// The composers that read this object.
pub fn readers<'a>(state: &'a State, id: &'a ResourceId) -> impl Iterator<Item = &'a ResourceId> {
    ComposerKind::ALL
        .into_iter()
        .filter(|composer| composer.reads().iter().any(|kind| is(id, *kind)))
        .flat_map(|composer| all(composer, state, &id.target).map(|(reader, _)| reader))
}

/// The composers that read this object, or have declared it.
pub fn concerned_with<'a>(state: &'a State, id: &'a ResourceId) -> impl Iterator<Item = &'a ResourceId> {
    let composed = state.managed(id).and_then(|resource| resource.composed());
    readers(state, id).chain(composed.map(|composed| &composed.by))
}

/// The version in which Clusters were last seen to be served, or else the one that a declared CRD will store.
pub fn cluster_version(state: &State, target: &str) -> Option<String> {
    let collection = state.resources.get(&ResourceId::collection(target, CLUSTER.0, CLUSTER.1));
    if let Some(served) = collection.and_then(|collection| collection.object()) {
        return Some(object::text(&served.document.value(), "/apiVersion").into());
    }
    let definition = state.managed(&cluster_definition(target))?.wanted()?.document.value();
    stored_version(&definition).map(Into::into)
}
