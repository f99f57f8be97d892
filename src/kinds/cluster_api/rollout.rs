//! Which machines a change replaces. It compares what the controllers of Cluster API and of its providers compare.

mod control_planes;
mod edits;
mod groups;
#[cfg(test)]
mod tests;
mod topologies;
mod words;

use wherefore_model::diff::FieldChange;
use wherefore_model::{ResourceId, Segment};

use self::edits::Edit;
pub(crate) use self::words::impact;
use super::machines;
use crate::is_cluster_api;

/// The gravest is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Replaces,
    /// It depends on what the object does not say, such as a class's patches.
    MayReplace,
    /// Machines are made from it, but none is replaced for it.
    OnlyNewMachines,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Whole,
    ControlPlane,
    /// An item of a topology's or a class's `machineDeployments` or `machinePools`.
    Workers {
        list: &'static str,
        item: Segment,
    },
}

type Effect = (Reach, Part);

fn effects(id: &ResourceId, changes: &[FieldChange]) -> Vec<Effect> {
    if !is_cluster_api(&id.group) {
        return Vec::new();
    }
    let edits = Edit::all(changes);
    let of_whole = |reach: &dyn Fn(&Edit) -> Option<Reach>| {
        Vec::from_iter(edits.iter().filter_map(reach).map(|reach| (reach, Part::Whole)))
    };
    match (id.group.trim_end_matches("cluster.x-k8s.io"), id.kind.as_str()) {
        ("", "Cluster") => topologies::of_cluster(id, &edits),
        ("", "ClusterClass") => edits.iter().filter_map(topologies::of_class).collect(),
        ("", "MachineDeployment") => of_whole(&groups::of_deployment),
        ("", "MachineSet") => of_whole(&groups::of_set),
        ("", "MachinePool") => of_whole(&groups::of_pool),
        _ if machines::is_provider_pool(id) => of_whole(&|edit| groups::of_provider_pool(&id.kind, edit)),
        _ if machines::is_group(id) && !machines::is_hosted(&id.kind) => {
            let is_converted = edits.iter().any(|edit| edit.field == "apiVersion");
            of_whole(&|edit| control_planes::reach(&id.kind, edit, is_converted))
        }
        _ if is_source_of_machines(id) => {
            of_whole(&|edit| edit.is_under("spec").then_some(Reach::OnlyNewMachines))
        }
        _ => Vec::new(),
    }
}

fn is_source_of_machines(id: &ResourceId) -> bool {
    super::templates::is_bootstrap_config(id)
        || ["MachineTemplate", "MachinePoolTemplate", "ConfigTemplate", "ControlPlaneTemplate"]
            .iter()
            .any(|suffix| id.kind.ends_with(suffix))
}

/// Whose machines these changes replace, or may replace.
pub fn replaces_machines(id: &ResourceId, changes: &[FieldChange]) -> Option<&'static str> {
    effects(id, changes).iter().any(|(reach, _)| *reach != Reach::OnlyNewMachines).then(|| machines_of(id))
}

fn machines_of(id: &ResourceId) -> &'static str {
    match id.kind.as_str() {
        "Cluster" => "the cluster's machines",
        "ClusterClass" => "the machines of its Clusters",
        kind if kind.ends_with("ControlPlane") => "the control plane's machines",
        _ => "its machines",
    }
}
