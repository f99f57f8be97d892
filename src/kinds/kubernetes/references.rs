//! Typed references from one object to another. They order actions, and are repointed after a rename.

mod annotations;
mod built_in;
mod cluster_api;
mod gateway_api;
mod schema;
mod search;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, PathResolver, ResourceId};

use self::search::Search;
use super::custom_references::custom_references;
use crate::catalog;

pub(crate) use self::schema::is_reference_field;

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The field that holds the name. In an annotation, `namespace/` may come before it.
    pub path: FieldPath,
    pub to: ResourceId,
    pub(super) tracking: Tracking,
}

/// When a reference counts, and for what.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tracking {
    /// Always.
    Schema,
    /// If the declaration recorded it. So a form that only a later release knows changes nothing until somebody applies.
    Recorded,
    /// The same, but it is never repointed, since the field can't change.
    OrderOnly,
}

impl Reference {
    /// `recorded` is what the object's declaration has from [`recorded_referents`].
    pub fn follows_rename(&self, recorded: &[ResourceId]) -> bool {
        match self.tracking {
            Tracking::Schema => true,
            Tracking::Recorded => recorded.contains(&self.to),
            Tracking::OrderOnly => false,
        }
    }
}

/// Where this kind keeps its pod spec.
pub(super) fn pod_spec_path(id: &ResourceId) -> Option<FieldPath> {
    Some(FieldPath::literal(match (id.group.as_str(), id.kind.as_str()) {
        ("", "Pod") => "spec",
        ("", "PodTemplate") => "template.spec",
        ("", "ReplicationController")
        | ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
        | ("batch", "Job")
        | ("argoproj.io", "Rollout") => "spec.template.spec",
        ("apps", "ControllerRevision") => "data.spec.template.spec",
        ("batch", "CronJob") => "spec.jobTemplate.spec.template.spec",
        _ => return None,
    }))
}

/// Whether references to Secrets and ConfigMaps in it are told by their form, and not by a schema that is known here.
fn has_unknown_schema(id: &ResourceId) -> bool {
    catalog::is_custom(id) && pod_spec_path(id).is_none()
}

pub fn references(id: &ResourceId, object: &Value) -> Vec<Reference> {
    let mut found = schema_references(id, object);
    found.extend(recorded_references(id, object));
    found
}

fn schema_references(id: &ResourceId, object: &Value) -> Vec<Reference> {
    let mut search = Search::new(id, object, Tracking::Schema);
    schema::in_object(&mut search);
    search.found
}

fn recorded_references(id: &ResourceId, object: &Value) -> Vec<Reference> {
    let mut search = Search::new(id, object, Tracking::Recorded);
    if let Some(pod) = pod_spec_path(id) {
        built_in::in_pod(&mut search, &pod);
        storage::in_pod(&mut search, &pod);
    }
    built_in::in_object(&mut search);
    storage::in_object(&mut search);
    gateway_api::in_object(&mut search);
    annotations::in_object(&mut search);
    cluster_api::in_object(&mut search);
    if !has_unknown_schema(id) {
        return search.found;
    }
    let mut found = custom_references(id, object);
    let known: HashSet<_> = found.iter().map(|reference| reference.path.clone()).collect();
    found.extend(search.found.into_iter().filter(|reference| !known.contains(&reference.path)));
    found
}

/// The referents that a declaration records.
pub fn recorded_referents(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    each_once(recorded_references(id, object))
}

/// The referents that are read from its document instead.
pub fn schema_referents(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    each_once(schema_references(id, object))
}

/// What the references name, each once.
pub fn referents(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    each_once(references(id, object))
}

fn each_once(references: Vec<Reference>) -> Vec<ResourceId> {
    let named: BTreeSet<_> = references.into_iter().map(|reference| reference.to).collect();
    named.into_iter().collect()
}

/// Rewrites each reference for which `new_name` has another name. Returns whether any changed.
pub fn repoint(
    id: &ResourceId,
    object: &mut Value,
    new_name: impl Fn(&ResourceId) -> Option<String>,
) -> bool {
    repoint_each(id, object, |reference| new_name(&reference.to))
}

/// As [`repoint`], for a caller that tells references to one object apart.
pub fn repoint_each(
    id: &ResourceId,
    object: &mut Value,
    mut new_name: impl FnMut(&Reference) -> Option<String>,
) -> bool {
    let edits: Vec<_> = {
        let paths = PathResolver::default();
        let edit = |reference: Reference| {
            let name = new_name(&reference).filter(|name| *name != reference.to.name)?;
            let namespace = text(paths.get(&reference.path, object)?, "").strip_suffix(&reference.to.name)?;
            Some((paths.by_position(&reference.path, object)?, format!("{namespace}{name}")))
        };
        let can_change = |reference: &Reference| reference.tracking != Tracking::OrderOnly;
        references(id, object).into_iter().filter(can_change).filter_map(edit).collect()
    };
    for (path, value) in &edits {
        path.edit(object, &mut |old| *old = value.as_str().into());
    }
    !edits.is_empty()
}
