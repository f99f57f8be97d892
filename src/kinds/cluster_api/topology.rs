//! The groups of machines that a Cluster's topology has.

use serde_json::Value;
use wherefore_model::object::{items, text};

use super::machines::is_hosted;

pub const CONTROL_PLANE: &str = "controlPlane";
pub const POOLS: &str = "machinePools";
pub const WORKER_LISTS: [&str; 2] = ["machineDeployments", POOLS];

#[derive(Debug, Default, PartialEq)]
pub struct Group {
    /// [`CONTROL_PLANE`], which has neither name nor class, or one of [`WORKER_LISTS`].
    pub list: String,
    pub name: String,
    pub class: String,
    pub replicas: Option<i64>,
}

/// The control plane is the first, unless it is hosted.
pub fn groups(cluster: &Value) -> Vec<Group> {
    let (topology, status) = (&cluster["spec"]["topology"], &cluster["status"]);
    let running =
        |part: &str| status[part]["replicas"].as_i64().or(status["v1beta2"][part]["replicas"].as_i64());
    let of_list = |list: &'static str| {
        items(&topology["workers"][list], "").iter().map(move |group| Group {
            list: list.into(),
            name: text(group, "/name").into(),
            class: text(group, "/class").into(),
            replicas: group["replicas"].as_i64(),
        })
    };
    let mut groups = Vec::from_iter(WORKER_LISTS.into_iter().flat_map(of_list));
    // An autoscaled group has no number of its own, but the status has the sum.
    let declared = groups.iter().filter_map(|group| group.replicas).fold(0, i64::saturating_add);
    if let [autoscaled] = &mut Vec::from_iter(groups.iter_mut().filter(|group| group.replicas.is_none()))[..]
    {
        autoscaled.replicas = running("workers").filter(|all| *all >= declared).map(|all| all - declared);
    }
    if !is_hosted(text(cluster, "/spec/controlPlaneRef/kind")) {
        let replicas = topology[CONTROL_PLANE]["replicas"].as_i64().or(running(CONTROL_PLANE));
        groups.insert(0, Group { list: CONTROL_PLANE.into(), replicas, ..Group::default() });
    }
    groups
}
