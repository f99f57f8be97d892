//! A control plane is upgraded before its groups, and no version goes outside the skew policy.

use wherefore_kinds::cluster_api::parts::is_cluster;
use wherefore_kinds::cluster_api::upgrades::{
    ControlPlaneVersions, KubernetesVersion, has_kubelets, newest_reported_version, reported_version,
    sets_control_plane_version, version, version_of_running_topology,
};
use wherefore_model::{Health, ResourceId, Skip, Until, Wait};

use crate::plan::intent::Intent;
use crate::plan::{DecisionContext, Planner};
use crate::state::{Resource, State};

fn live_version(state: &State, id: &ResourceId) -> Option<KubernetesVersion> {
    version(id, &state.resources.get(id)?.object()?.document.value())
}

/// What its manifest asks for, where that is written at all, or else what the object does.
fn wanted_version(state: &State, id: &ResourceId) -> Option<KubernetesVersion> {
    let desired = state.resources.get(id).and_then(Resource::wanted);
    let declared =
        desired.and_then(|desired| version(id, &desired.policy.scope.select(&desired.document.value())));
    declared.or_else(|| live_version(state, id))
}

impl<'a> DecisionContext<'a> {
    pub(super) fn control_plane(&self) -> Option<&'a ResourceId> {
        self.planner.membership.control_plane_of(self.cluster()?)
    }

    /// The version that a write would give it, if it does not have that one.
    pub(super) fn new_version(&self, intent: &Intent) -> Option<KubernetesVersion> {
        if !has_kubelets(self.id) && !sets_control_plane_version(self.id) {
            return None;
        }
        let mut wanted = intent.document.value();
        if self.resource.object().is_some() {
            wanted = self.desired.policy.scope.select(&wanted);
        }
        version(self.id, &wanted).filter(|wanted| live_version(self.state, self.id).as_ref() != Some(wanted))
    }

    fn reported_by(&self, control_plane: &ResourceId) -> Option<KubernetesVersion> {
        reported_version(&self.state.resources.get(control_plane)?.object()?.document.value())
    }

    /// Of a group's control plane. In a topology the Cluster says where that is going.
    fn control_plane_versions(&self) -> Option<ControlPlaneVersions> {
        let (cluster, control_plane) = (self.cluster()?, self.control_plane());
        Some(ControlPlaneVersions {
            wanted: wanted_version(self.state, cluster)
                .or_else(|| wanted_version(self.state, control_plane?)),
            reported: control_plane.and_then(|control_plane| self.reported_by(control_plane)),
        })
    }

    pub(super) fn version_skew(&self, intent: &Intent) -> Option<String> {
        if self.open_declaration().is_some_and(|declaration| declaration.allow_skew) {
            return None;
        }
        let new = self.new_version(intent)?;
        if has_kubelets(self.id) {
            return self.control_plane_versions()?.skew_of_group(&new);
        }
        // A new control plane has no step to take, and its groups are judged for themselves.
        let live = self.resource.object()?.document.value();
        let reported = (self.reported_by(self.id))
            .or_else(|| self.reported_by(self.control_plane()?))
            .or_else(|| version_of_running_topology(self.id, &live));
        // Until it has reported, nothing runs that the groups' manifests could not still change.
        let version_of = if reported.is_some() { live_version } else { wanted_version };
        let versions = ControlPlaneVersions { wanted: Some(new), reported };
        versions.skew_of_step(newest_reported_version(&live).as_ref()).or_else(|| {
            let members = self.planner.membership.members_of(self.cluster()?).into_iter();
            let mut groups = members.filter(|id| has_kubelets(id) && self.state.managed(id).is_some());
            groups.find_map(|group| versions.skew_beside(group, &version_of(self.state, group)?))
        })
    }

    /// The control plane that has yet to reach a group's new version.
    fn control_plane_behind(&self, new: &KubernetesVersion) -> Option<&'a ResourceId> {
        self.control_plane().filter(|_| {
            has_kubelets(self.id)
                && self.control_plane_versions().is_some_and(|versions| versions.is_behind(new))
        })
    }

    pub(super) fn ahead_of_control_plane(&self, intent: &Intent) -> Option<Skip> {
        self.wait_for_upgrade_of(self.control_plane_behind(&self.new_version(intent)?)?)
    }

    /// A managed pool may name no version, and have one only by its image.
    pub(super) fn unversioned_during_upgrade(&self) -> Option<Skip> {
        let is_due =
            wanted_version(self.state, self.id).is_none() && self.control_plane_versions()?.is_upgrading();
        self.wait_for_upgrade_of(self.control_plane().filter(|_| is_due)?)
    }

    fn wait_for_upgrade_of(&self, control_plane: &ResourceId) -> Option<Skip> {
        let is_assumed = self.planner.is_assumed(control_plane) || self.upgrade_of_topology_is_assumed();
        (!is_assumed).then(|| Skip::Waiting {
            on: vec![Wait { resource: control_plane.clone(), until: Until::Upgraded }],
        })
    }

    fn upgrade_of_topology_is_assumed(&self) -> bool {
        self.cluster().is_some_and(|cluster| {
            self.planner.is_assumed(cluster) && wanted_version(self.state, cluster).is_some()
        })
    }
}

impl Planner {
    /// A Cluster hears of an upgrade from its parts, and so can look healthy just after its topology has changed.
    pub fn health_of(&self, id: &ResourceId, resource: &Resource) -> Health {
        let lagging = || {
            let context = self.context(id).filter(|_| is_cluster(id))?;
            let (wanted, reported) =
                (live_version(&self.state, id)?, context.reported_by(context.control_plane()?)?);
            (!reported.has_reached(&wanted))
                .then(|| format!("its control plane runs {reported}, and not yet {wanted}"))
        };
        match resource.health() {
            Health::Healthy => lagging().map_or(Health::Healthy, Health::Progressing),
            health => health,
        }
    }

    /// For a plan, in which nothing waits: the control plane that a group's version would wait for.
    pub fn control_plane_awaited_by(&self, id: &ResourceId) -> Option<ResourceId> {
        let context = self.context(id).filter(|_| has_kubelets(id))?;
        context.control_plane_behind(&wanted_version(&self.state, id)?).cloned()
    }
}
