//! A cluster that Cluster API is not running here is left alone, and what a live one stands on stays.

use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::marks::is_paused;
use wherefore_kinds::cluster_api::parts::{is_cluster, outlasts_cluster};
use wherefore_model::{ClusterState, Health, Hold, ResourceId, Skip, Until, Wait};

use crate::plan::gate::Withheld;
use crate::plan::intent::Intent;
use crate::plan::{DecisionContext, Link};
use crate::state::Resource;

/// What the object's own marks, or its absence, say.
fn state_of(id: &ResourceId, resource: &Resource) -> Option<ClusterState> {
    let is_marked = resource.observed.in_cluster.as_ref().is_some_and(|said| said.is_marked_for_move);
    let seen = resource.observed.live.as_ref()?;
    match &seen.object {
        Some(_) if is_marked => Some(ClusterState::Moving),
        Some(live) if is_cluster(id) && live.health == Health::Terminating => Some(ClusterState::Terminating),
        Some(live) => is_paused(id, &live.document).then_some(ClusterState::Paused),
        None if resource.ownership.deletion_accepted.is_some() => None,
        None if is_marked => Some(ClusterState::Moved),
        // What a composer declares only mirrors another object, which still stands for the cluster.
        None if resource.composed().is_some() => None,
        None => (is_cluster(id) && has_existed(resource)).then_some(ClusterState::Vanished),
    }
}

fn has_existed(resource: &Resource) -> bool {
    let was_seen_to_go =
        resource.observed.last_change == resource.observed.live.as_ref().map(|live| live.seq);
    match resource.desired.declared {
        Some(_) => resource.ownership.baseline.is_some() || was_seen_to_go,
        None => resource.observed.last_change.is_some(),
    }
}

impl<'a> DecisionContext<'a> {
    pub(super) fn left_alone(&self, intent: &Intent, is_partial: bool) -> Option<Withheld> {
        if self.state.is_directory(&self.id.target) {
            return None;
        }
        let is_lost = self.resource.object().is_none() && has_existed(self.resource);
        let is_repair = is_lost
            || self.baseline_of(intent).is_some()
            || (is_partial && !self.is_edited_beside_machines());
        let hold = |of: &ResourceId| {
            let resource = self.state.resources.get(of)?;
            let state = state_of(of, resource)?;
            let stands = match state {
                ClusterState::Moving | ClusterState::Terminating => true,
                ClusterState::Paused => is_repair && !(is_lost && self.may_restore(of)),
                // Somebody else's Cluster may be made again by whoever made it, from parts that we declare.
                ClusterState::Moved | ClusterState::Vanished => {
                    (is_lost || resource.wanted().is_some()) && !self.may_restore(of)
                }
            };
            let cause = resource.observed.live.as_ref()?.seq;
            stands.then(|| {
                (state, Withheld { skip: Skip::Held(Hold::Cluster { of: of.clone(), state }), cause })
            })
        };
        let (by_cluster, by_itself) = (self.cluster().and_then(hold), hold(self.id));
        match by_cluster {
            // A move begins with a pause.
            Some((ClusterState::Paused, _)) => {
                by_itself.filter(|(state, _)| *state != ClusterState::Paused).or(by_cluster)
            }
            _ => by_cluster.or(by_itself),
        }
        .map(|(_, withheld)| withheld)
    }

    /// Whether a person has said that what has gone with `of` is to be made again here.
    fn may_restore(&self, of: &ResourceId) -> bool {
        let named = self.open_declaration().map_or(&[][..], |declaration| &declaration.replaced_clusters);
        let is_named =
            self.planner.membership.clusters_on(self.id).iter().any(|cluster| named.contains(cluster));
        // Naming a part does not bring back its Cluster, unless that is not ours to bring back.
        let may_stand_alone = of == self.id || self.state.managed(of).is_none();
        is_named
            || (may_stand_alone && self.may_replace())
            || self.planner.context(of).is_some_and(|cluster| is_cluster(of) && cluster.may_replace())
    }

    /// A Cluster that is to stay, and the declared resource by which it stands on this one.
    fn stood_on_by(&self) -> Option<(&'a ResourceId, &'a ResourceId)> {
        let (membership, state) = (&self.planner.membership, self.state);
        let stays = |cluster: &&ResourceId| {
            let resource = state.resources.get(cluster);
            resource
                .is_some_and(|resource| resource.object().is_some() && resource.desired.withdrawal.is_none())
        };
        let mut users = membership
            .users_of(self.id)
            .filter(|user| state.managed(user).and_then(Resource::wanted).is_some());
        users.find_map(|user| Some((membership.clusters_on(user).into_iter().find(stays)?, user)))
    }

    /// A template has a guard of its own, and loses nothing once it is unused.
    pub(in crate::plan) fn loss_to_cluster(&self, doing: &str) -> Option<String> {
        let (cluster, _) = self.stood_on_by().filter(|_| !kinds::is_kept_while_used(self.id))?;
        self.resource.desired.withdrawal.map(|_| format!("{doing} it takes away what {cluster} stands on"))
    }

    /// Like a Cluster, it stays while it is needed, whatever is allowed. Credentials and classes outlast the Cluster.
    pub(in crate::plan) fn cluster_in_the_way(&self) -> Option<Skip> {
        let is_moving = |id: &&ResourceId| {
            self.state.resources.get(id).and_then(|found| state_of(id, found)) == Some(ClusterState::Moving)
        };
        let own_cluster = self.cluster().filter(|cluster| self.state.managed(cluster).is_some());
        if let Some(of) = own_cluster.into_iter().chain([self.id]).find(is_moving) {
            return Some(Skip::Held(Hold::Cluster { of: of.clone(), state: ClusterState::Moving }));
        }
        if let Some((_, user)) = self.stood_on_by() {
            return Some(Skip::Held(Hold::InUse { by: user.clone() }));
        }
        let is_going = |cluster: &&ResourceId| {
            self.state.managed(cluster).is_some_and(|resource| resource.desired.withdrawal.is_some())
                && self.graph.binds(cluster, self.id, Link::Reference)
        };
        let clusters = outlasts_cluster(self.id).then(|| self.planner.membership.clusters_on(self.id))?;
        let last = clusters.into_iter().rfind(is_going)?;
        Some(Skip::Waiting { on: vec![Wait { resource: last.clone(), until: Until::Deleted }] })
    }
}
