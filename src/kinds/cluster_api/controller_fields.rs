//! The fields of a spec that Cluster API's contracts give to a controller, or to `clusterctl`.

use serde_json::Value;
use wherefore_model::diff::FieldChange;
use wherefore_model::object::{group_of, text};
use wherefore_model::policy::annotation_path;
use wherefore_model::{FieldPath, ResourceId, Segment};

use super::marks::PAUSED;
use crate::catalog::is_cluster_api;
use crate::kubernetes::references::references;

const ENDPOINT: [&str; 2] = ["spec.controlPlaneEndpoint.host", "spec.controlPlaneEndpoint.port"];

/// What controllers add where the manifest is silent.
const FILLED_IN: [&str; 6] = [
    "spec.controlPlaneRef",
    "spec.infrastructureRef",
    "spec.providerID",
    "spec.providerIDList",
    "spec.bootstrap.dataSecretName",
    "spec.template.spec.bootstrap.dataSecretName",
];

/// A template's spec is nobody's to fill.
fn has_controller_fields(object: &Value) -> bool {
    is_cluster_api(group_of(text(object, "/apiVersion"))) && !text(object, "/kind").ends_with("Template")
}

fn pauses() -> [FieldPath; 2] {
    [FieldPath::literal("spec.paused"), annotation_path(PAUSED)]
}

/// The controller's fields in one write.
pub struct ControllerFields<'a> {
    pub declared: &'a Value,
    /// The manifest that the write before served. `None` at an adoption.
    pub written: Option<&'a Value>,
}

impl ControllerFields<'_> {
    /// The declared ones that nobody has just edited.
    pub fn left_to_others(&self) -> Vec<FieldPath> {
        if !has_controller_fields(self.declared) {
            return Vec::new();
        }
        let is_left = |path: &FieldPath| path.get(self.declared).is_some() && !self.is_edited(path);
        // An empty host or a port of 0 says "not set yet", and never takes an endpoint away.
        let is_unset =
            |path: &FieldPath| path.get(self.declared).is_some_and(|value| value == "" || value == 0);
        let endpoint =
            ENDPOINT.map(FieldPath::literal).into_iter().filter(|path| is_left(path) || is_unset(path));
        endpoint.chain(self.unedited_pauses()).collect()
    }

    /// Those that no manifest has, and that are no unwanted additions for all that.
    pub fn undeclared(&self) -> Vec<FieldPath> {
        if !has_controller_fields(self.declared) {
            return Vec::new();
        }
        let is_undeclared = |path: &FieldPath| {
            self.written.into_iter().chain([self.declared]).all(|ours| path.get(ours).is_none())
        };
        let paths = ENDPOINT.into_iter().chain(FILLED_IN).chain(["spec.paused"]);
        paths.map(FieldPath::literal).filter(is_undeclared).collect()
    }

    /// Makes the request agree with the live object where leaving a field out would not do: a pause that has been
    /// lifted is simply gone, and a reference is only ever written whole.
    pub fn follow_live(&self, id: &ResourceId, request: &mut Value, live: &Value) {
        if !has_controller_fields(self.declared) {
            return;
        }
        self.unedited_pauses().filter(|path| path.get(live).is_none()).for_each(|path| path.remove(request));
        for reference in references(id, request) {
            let parent = FieldPath(reference.path.0[..reference.path.0.len() - 1].into());
            let (path, kind) = (parent.member("apiVersion"), parent.member("kind"));
            if let Some((ours, theirs)) = path.get(request).zip(path.get(live))
                && is_same_group(ours, theirs)
                && kind.get(request) == kind.get(live)
                && !self.is_edited(&path)
            {
                path.edit(request, &mut |version| *version = theirs.clone());
            }
        }
    }

    /// Whoever adopts an object with a manifest that pauses it means that.
    fn unedited_pauses(&self) -> impl Iterator<Item = FieldPath> {
        pauses().into_iter().filter(|path| match path.get(self.declared) {
            Some(value) if self.written.is_none() => value == false,
            Some(_) => !self.is_edited(path),
            None => false,
        })
    }

    fn is_edited(&self, path: &FieldPath) -> bool {
        self.written.is_some_and(|written| path.get(written) != path.get(self.declared))
    }
}

fn is_same_group(one: &Value, other: &Value) -> bool {
    group_of(text(one, "")) == group_of(text(other, ""))
}

/// Whether the change is one that the contract leaves to others, and so no drift.
pub fn is_controllers_change(object: &Value, change: &FieldChange) -> bool {
    let is_version_of_reference = || {
        matches!(&change.path.0[..], [_, _, .., Segment::Key(last)] if last == "apiVersion")
            && is_reference(&change.path.0[change.path.0.len() - 2])
            && change.from.as_ref().zip(change.to.as_ref()).is_some_and(|(from, to)| is_same_group(from, to))
    };
    let is_endpoint = || change.to.is_some() && ENDPOINT.map(FieldPath::literal).contains(&change.path);
    has_controller_fields(object)
        && (pauses().contains(&change.path) || is_endpoint() || is_version_of_reference())
}

fn is_reference(segment: &Segment) -> bool {
    matches!(segment, Segment::Key(key) if crate::kubernetes::references::is_reference_field(key))
}
