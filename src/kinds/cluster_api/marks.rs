//! Cluster API's own stop signs: a pause, and the mark that `clusterctl move` leaves just before it deletes.

use serde_json::Value;
use wherefore_model::{Document, ResourceId};

use crate::catalog::is_cluster_api;

pub(super) const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub fn is_paused(id: &ResourceId, live: &Document) -> bool {
    if !is_cluster_api(&id.group)
        || ![r#""paused":true"#, PAUSED].iter().any(|mark| live.text().contains(mark))
    {
        return false;
    }
    let live = live.value();
    live["spec"]["paused"] == true || live["metadata"]["annotations"][PAUSED].is_string()
}

/// A move takes Secrets and ConfigMaps too, so any kind can have the mark.
pub fn is_marked_for_move(live: &Value) -> bool {
    live["metadata"]["annotations"][DELETE_FOR_MOVE].is_string()
}
