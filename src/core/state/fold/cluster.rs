//! The fold of what concerns a cluster of Cluster API: what its objects say of it, and its turn in waves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use wherefore_kinds::cluster_api::marks::is_marked_for_move;
use wherefore_kinds::cluster_api::parts::{
    cluster_named_by, control_plane_of, is_cluster, is_made_to_be_shared,
};
use wherefore_model::{Action, Event, EventKind, ResourceId, Skip, Turn, TurnStep, Waves};

use crate::state::{InCluster, Resource, State};

/// To be called when `object` has become the live one.
pub fn follow(id: &ResourceId, resource: &mut Resource, object: &Value) {
    if resource.desired.declared.is_none() && !is_cluster(id) {
        return;
    }
    let said = InCluster {
        cluster: cluster_named_by(id, object),
        control_plane: control_plane_of(id, object),
        is_marked_for_move: is_marked_for_move(object),
    };
    resource.observed.in_cluster = (said != InCluster::default()).then(|| Box::new(said));
}

impl State {
    /// To be called before a Cluster's manifest is dropped. Only that may have said what its parts are.
    pub(super) fn leave_cluster_to_its_parts(&mut self, id: &ResourceId, event: &EventKind) {
        if !is_cluster(id) || !matches!(event, EventKind::Forgotten | EventKind::Skipped(Skip::Gone)) {
            return;
        }
        let declared = self.managed(id).and_then(|cluster| cluster.desired.declared.as_ref());
        for part in declared.map(|desired| desired.refers_to.clone()).unwrap_or_default() {
            if self.managed(&part).is_some() && !is_made_to_be_shared(&part) {
                let said =
                    &mut self.resources.get_or_insert_with(&part, Resource::default).observed.in_cluster;
                said.get_or_insert_default().cluster = Some(id.clone());
            }
        }
    }
}

pub fn follow_waves(all: &mut BTreeMap<String, Waves>, event: &Event) {
    match (&event.kind, &event.resource) {
        (EventKind::WavesPlanned { set, waves }, _) => drop(all.insert(set.clone(), waves.clone())),
        (EventKind::Turn { set, step }, Some(cluster)) => {
            all.get_mut(set).into_iter().for_each(|waves| take_step(waves, cluster, step, event));
        }
        (EventKind::Decided(Action { turn_of: Some(cluster), .. }), Some(part)) => {
            let turns = all.values_mut().flat_map(|waves| &mut waves.rolling);
            for turn in turns.filter(|turn| turn.cluster == *cluster) {
                turn.rolled.insert(part.clone());
            }
        }
        _ => return,
    }
    all.retain(|_, waves| !waves.is_over());
}

fn take_step(waves: &mut Waves, cluster: &ResourceId, step: &TurnStep, event: &Event) {
    let trouble = match step {
        TurnStep::Started => {
            waves.waiting.retain(|other| other != cluster);
            let (cluster, seq, time) = (cluster.clone(), event.seq, event.time);
            return waves.rolling.push(Turn { cluster, seq, time, rolled: BTreeSet::new(), trouble: None });
        }
        TurnStep::Finished => {
            waves.waiting.retain(|other| other != cluster);
            return waves.rolling.retain(|turn| turn.cluster != *cluster);
        }
        TurnStep::Stopped(trouble) => Some(trouble.clone()),
        TurnStep::Continued => None,
    };
    if let Some(turn) = waves.rolling.iter_mut().find(|turn| turn.cluster == *cluster) {
        turn.trouble = trouble;
    }
}
