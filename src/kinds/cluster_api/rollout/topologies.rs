//! What an edit of a Cluster's topology, or of a ClusterClass, does to the machines of each part.

use serde_json::Value;
use wherefore_model::ResourceId;

use super::edits::Edit;
use super::{Effect, Part, Reach};
use crate::cluster_api::topology::{POOLS, WORKER_LISTS};

/// The annotations that keep a group on its old version.
const DEFERRALS: [&str; 2] = ["/defer-upgrade", "/hold-upgrade-sequence"];

pub fn of_cluster(id: &ResourceId, edits: &[Edit]) -> Vec<Effect> {
    let edits = || edits.iter().filter(|edit| !edit.is_reordering);
    let mut effects = Vec::from_iter(edits().filter_map(|edit| of_topology(id, edit)));
    // A group under another name is another group, with other machines.
    let groups = || {
        edits().filter_map(|edit| {
            let (_, part, field) = in_workers(edit, "spec.topology.workers")?;
            field.is_empty().then_some((edit, part))
        })
    };
    if groups().any(|(edit, _)| edit.from.is_null()) {
        effects
            .extend(groups().filter(|(edit, _)| edit.to.is_null()).map(|(_, part)| (Reach::Replaces, part)));
    }
    effects
}

fn of_topology(id: &ResourceId, edit: &Edit) -> Option<Effect> {
    if let Some((_, part, field)) = in_workers(edit, "spec.topology.workers") {
        let ends_deferral = edit.to.is_null() && DEFERRALS.iter().any(|name| field.ends_with(name));
        return match first_key(field) {
            "failureDomain" => Some((Reach::Replaces, part)),
            "class" | "variables" | "failureDomains" => Some((Reach::MayReplace, part)),
            _ if edit.schedules_rollout() => Some((Reach::Replaces, part)),
            _ => ends_deferral.then_some((Reach::MayReplace, part)),
        };
    }
    let is_own_namespace = |side: &Value| side.is_null() || *side == id.namespace;
    match first_key(edit.below("spec.topology")?) {
        "version" => Some((Reach::Replaces, Part::Whole)),
        "classNamespace" if is_own_namespace(&edit.from) && is_own_namespace(&edit.to) => None,
        "class" | "classNamespace" | "variables" => Some((Reach::MayReplace, Part::Whole)),
        "controlPlane" if edit.schedules_rollout() => Some((Reach::Replaces, Part::ControlPlane)),
        _ => edit
            .is_under("spec.topology.controlPlane.variables")
            .then_some((Reach::MayReplace, Part::ControlPlane)),
    }
}

pub fn of_class(edit: &Edit) -> Option<Effect> {
    if let Some((list, part, field)) = in_workers(edit, "spec.workers") {
        // A pool's objects are edited in place, where a deployment's templates are rotated.
        let reach = match (first_key(field), list == POOLS) {
            ("bootstrap", true) => Reach::OnlyNewMachines,
            ("infrastructure" | "failureDomains", true) => Reach::MayReplace,
            ("bootstrap" | "infrastructure", false) => Reach::Replaces,
            // A topology can override it.
            ("failureDomain", false) => Reach::MayReplace,
            _ => return None,
        };
        return Some((reach, part));
    }
    let is_in = |fields: &[&str]| edit.is_under_any("spec", fields);
    if is_in(&["controlPlane.machineInfrastructure"]) {
        return Some((Reach::Replaces, Part::ControlPlane));
    }
    if is_in(&["controlPlane.ref"]) {
        return Some((Reach::MayReplace, Part::ControlPlane));
    }
    let is_default = is_in(&["variables"]) && edit.field.split('.').any(|key| key == "default");
    let is_patch = is_in(&["patches"]) && !is_in(&["patches.description"]);
    (is_default || is_patch).then_some((Reach::MayReplace, Part::Whole))
}

/// The list and the item that the edit is in, and its field within that item.
fn in_workers<'a>(edit: &'a Edit, workers: &str) -> Option<(&'static str, Part, &'a str)> {
    WORKER_LISTS.into_iter().find_map(|list| {
        let field = edit.below(&format!("{workers}.{list}"))?;
        Some((list, Part::Workers { list, item: edit.item.clone()? }, field))
    })
}

fn first_key(field: &str) -> &str {
    field.split('.').next().unwrap_or_default()
}
