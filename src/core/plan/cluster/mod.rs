//! Deciding for the objects of a Cluster API cluster, as parts of one thing.

mod life_cycle;
mod membership;
mod turns;
mod upgrades;
mod waves;

use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::parts::is_cluster;
use wherefore_kinds::cluster_api::upgrades::{self as versions, can_scale_apart};
use wherefore_model::{Document, Hold, ResourceId, Skip, Until, Verb, object, ownership};

pub use self::membership::Membership;
use super::converge::{PlannedWrite, Proposal};
use super::gate::Withheld;
use super::intent::Intent;
use super::{DecisionContext, Planner};
use crate::state::{LiveObject, Resource};

impl<'a> DecisionContext<'a> {
    /// The one Cluster that it belongs to. A Cluster is its own.
    fn cluster(&self) -> Option<&'a ResourceId> {
        self.planner.membership.cluster_of(self.id)
    }

    /// What its decision reads of its cluster, declared or not.
    pub(super) fn cluster_inputs(&self) -> impl Iterator<Item = &'a ResourceId> {
        let cluster = self.cluster().filter(|_| self.state.is_cluster(&self.id.target));
        let pool = cluster.and_then(|_| self.pool()).map(|pool| pool.id);
        let reads_versions = is_cluster(self.id) || versions::has_kubelets(self.id) || pool.is_some();
        let control_plane = cluster.filter(|_| reads_versions).and_then(|_| self.control_plane());
        cluster.into_iter().chain(control_plane).chain(pool)
    }

    /// Of a provider's pool: the MachinePool that says which version its machines have.
    fn pool(&self) -> Option<DecisionContext<'a>> {
        let mut users =
            self.planner.membership.users_of(self.id).filter(|_| versions::is_provider_pool(self.id));
        self.planner.context(users.find(|user| versions::has_kubelets(user))?)
    }

    /// The gate's rules for a write that brings a part in line.
    pub(super) fn withheld_for_cluster(&self, verb: Verb, is_partial: bool) -> Option<Withheld> {
        if !matches!(
            verb,
            Verb::Create | Verb::Update | Verb::Adopt | Verb::Rename | Verb::Recreate | Verb::DryRunCreate
        ) || !self.may_be_in_cluster()
        {
            return None;
        }
        let intent = self.intent().ok()?;
        let by_order = || {
            let skip = self.out_of_order(verb, &intent).filter(|_| !is_partial)?;
            Some(Withheld { skip, cause: self.desired.seq })
        };
        self.left_alone(&intent, is_partial).or_else(by_order)
    }

    fn may_be_in_cluster(&self) -> bool {
        self.planner.membership.knows(self.id) || self.resource.observed.in_cluster.is_some()
    }

    /// Why its machines must not be replaced, or its version changed, as things stand.
    fn out_of_order(&self, verb: Verb, intent: &Intent) -> Option<Skip> {
        // Its new image may be for the pool's new version.
        if let Some(pool) = self.pool().filter(|_| self.rolls(verb, intent))
            && let Some(skip) =
                (pool.intent().ok().and_then(|intent| pool.out_of_order(Verb::Update, &intent)))
                    .or_else(|| pool.unversioned_during_upgrade())
        {
            return Some(skip);
        }
        let skew = self.version_skew(intent).map(|problem| Skip::Held(Hold::VersionSkew { problem }));
        skew.or_else(|| self.out_of_turn(verb, intent)).or_else(|| self.ahead_of_control_plane(intent))
    }

    /// Whether the manifest asks for more than the last write, beside what goes to a group's machines.
    fn is_edited_beside_machines(&self) -> bool {
        self.resource.ownership.baseline.as_ref().is_none_or(|baseline| {
            let written = baseline.declared.value();
            let [now, before] = [&self.desired.document.value(), &written]
                .map(|manifest| versions::with_machines_of(manifest, &written));
            now != before
        })
    }

    /// A group's scaling, and all else that leaves its machines be, goes ahead of a change that has to wait.
    pub(super) fn scaling_ahead(&self, intent: &Intent, live: &LiveObject) -> Option<Proposal> {
        let baseline = self.resource.current_baseline().filter(|_| can_scale_apart(self.id))?;
        if !matches!(self.out_of_order(Verb::Update, intent)?, Skip::Waiting { .. }) {
            return None;
        }
        let current = live.document.value();
        let drift = self.resource.owned_changes(&baseline.answer.value(), &current);
        let has_drifted =
            self.repairs_drift() && drift.iter().any(|change| !versions::is_machine_field(&change.path));
        if !has_drifted && !self.is_edited_beside_machines() {
            return None;
        }
        // Sending what others own would make it ours, and the next write would then remove it.
        let ours = ownership::project(&object::declarable(&current), ownership::our_fields(&current)?, None)?;
        Some(Proposal::Write(PlannedWrite {
            uid: Some(live.uid.clone()),
            onto: Some(live.document.clone()),
            request: Some(versions::with_machines_of(&intent.document.value(), &ours)),
            is_partial: true,
            ..PlannedWrite::new(Verb::Update, self.name())
        }))
    }
}

impl Planner {
    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    /// The membership as it will be once these manifests are declared.
    pub fn membership_with<'a>(
        &self,
        declared: impl Iterator<Item = (&'a ResourceId, &'a Document)>,
    ) -> Membership {
        let mut membership = self.membership.clone();
        declared.for_each(|(id, document)| membership.declare(&self.state, id, Some(document)));
        membership
    }

    /// Whether it is watched only because the decisions for a cluster's declared parts read it.
    pub fn is_read_for_cluster(&self, id: &ResourceId) -> bool {
        self.membership.knows(id)
            && self.state.managed(id).is_none()
            && self.state.is_cluster(&id.target)
            && self.membership.readers_of(id).any(|reader| self.state.managed(reader).is_some())
    }

    /// What a decision for this part could not read of its cluster.
    pub fn unreadable_in_cluster(&self, id: &ResourceId) -> Option<&ResourceId> {
        let (id, _) = self.state.resources.get_key_value(id).filter(|_| kinds::is_cluster_api(&id.group))?;
        let is_unreadable = |input: &&ResourceId| {
            self.state.resources.get(input).is_some_and(|found| found.observed.unreadable.is_some())
        };
        self.context(id)?.cluster_inputs().find(is_unreadable)
    }

    /// The parts that have still to follow a rename of this resource, or to finish the roll that it began.
    pub fn unfinished_followers(&self, id: &ResourceId) -> Vec<&ResourceId> {
        if !self.membership.knows(id)
            || self.state.managed(id).is_none_or(|resource| resource.rename.current.is_none())
        {
            return Vec::new();
        }
        let is_rolling = |part| {
            self.state.waves.values().flat_map(|waves| &waves.rolling).any(|turn| turn.rolled.contains(part))
        };
        let waits = |part| {
            let skip = self.state.managed(part).and_then(Resource::skip);
            matches!(skip, Some(Skip::Waiting { on }) if on.iter().any(|wait| matches!(wait.until, Until::Turn | Until::Upgraded)))
        };
        self.followers(id).into_iter().filter(|part| waits(part) || is_rolling(*part)).collect()
    }

    /// No edge need lead from a Cluster or its control plane to the parts that read them, nor back.
    pub(super) fn mark_cluster_dirty(&mut self, id: &ResourceId) {
        if !self.membership.knows(id) {
            return;
        }
        self.dirty.extend(self.membership.readers_of(id).cloned());
        let cluster = self.membership.cluster_of(id).filter(|_| versions::has_kubelets(id));
        self.dirty.extend(cluster.and_then(|cluster| self.membership.control_plane_of(cluster)).cloned());
    }
}
