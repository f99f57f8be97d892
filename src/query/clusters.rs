//! `clusters`: a row for each Cluster of Cluster API.

mod rollout;

use std::collections::HashMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_core::plan::Membership;
use wherefore_core::state::{Resource, State};
use wherefore_kinds::cluster_api::census::Census;
use wherefore_kinds::cluster_api::overview::{
    is_worker_group, offered_versions, running_version, updates_condition,
};
use wherefore_kinds::cluster_api::parts::{cluster_named_by, control_plane_of, is_cluster};
use wherefore_kinds::cluster_api::upgrades::{self, KubernetesVersion};
use wherefore_model::{Error, Reason, ResourceId, Result, Selection, Seq};

pub use self::rollout::Rollout;
use crate::resolver::Listing;
use crate::{Resolver, SyncStatus, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Clusters {
    /// The last event that this reflects.
    pub seq: Seq,
    pub clusters: Vec<ClusterSummary>,
}

/// What is not known is null.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSummary {
    pub id: ResourceId,
    /// The oldest Kubernetes version that its control plane reports.
    pub version: Option<String>,
    /// The version that its topology or its control plane asks for, unless that is known to be reached.
    pub wanted_version: Option<String>,
    pub control_plane: Machines,
    pub workers: Machines,
    pub rollout: Rollout,
    /// Which object is the reason for `rollout`, and what it says.
    pub rollout_detail: Option<String>,
    /// The Cluster and the parts that are not in sync, those that need a person first.
    pub out_of_sync: Vec<OutOfSync>,
    /// The versions on offer, by its `UpdatesAvailable` condition.
    pub updates: Option<Vec<String>>,
    /// The last change to the Cluster or to one of its parts.
    pub last_change: Option<LastChange>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Machines {
    pub desired: Option<u64>,
    /// Old and surplus ones too.
    pub current: Option<u64>,
    pub ready: Option<u64>,
    pub up_to_date: Option<u64>,
}

/// As `status` has it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutOfSync {
    pub id: ResourceId,
    #[schemars(with = "String")]
    pub sync: Reason,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LastChange {
    pub id: ResourceId,
    pub event: Seq,
    /// Null if the event has been compacted.
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
}

impl From<Census> for Machines {
    fn from(Census { desired, current, ready, up_to_date }: Census) -> Self {
        Self { desired, current, ready, up_to_date }
    }
}

/// A Cluster or one of its parts.
struct Member<'a> {
    id: &'a ResourceId,
    resource: &'a Resource,
    /// Null if it is absent, has not been seen, or can no longer be read.
    live: Value,
}

impl<'a> Member<'a> {
    fn of(state: &'a State, id: &ResourceId) -> Option<Self> {
        let (id, resource) = state.resources.get_key_value(state.identify(id))?;
        let live = resource.object().filter(|_| resource.observed.unreadable.is_none());
        Some(Self { id, resource, live: live.map(|live| live.document.value()).unwrap_or_default() })
    }

    fn declared(&self) -> Value {
        self.resource.wanted().map(|desired| desired.document.value()).unwrap_or_default()
    }

    fn live_version(&self) -> Option<KubernetesVersion> {
        upgrades::version(self.id, &self.live)
    }

    fn wanted_version(&self) -> Option<KubernetesVersion> {
        upgrades::version(self.id, &self.declared()).or_else(|| self.live_version())
    }
}

pub fn clusters(view: View, selection: &Selection) -> Result<Clusters> {
    let state = view.state;
    let resolver = Resolver::new(state, selection);
    let listing = Listing::new(&resolver, Some(view.history))?;
    let chosen = match selection.resource {
        Some(_) => vec![named_cluster(&resolver)?],
        None => {
            Vec::from_iter(present(state, is_cluster).filter(|id| listing.has(id, &state.resources[*id])))
        }
    };
    if chosen.is_empty() {
        return Ok(Clusters { seq: state.seq, clusters: Vec::new() });
    }
    let (membership, mut groups) = (Membership::of(state), worker_groups(state));
    let summaries = chosen.into_iter().filter_map(|id| Member::of(state, id)).map(|cluster| {
        let mut parts = membership.parts_of(state, cluster.id);
        parts.extend(groups.remove(cluster.id).unwrap_or_default());
        summary(view, cluster, parts)
    });
    Ok(Clusters { seq: state.seq, clusters: summaries.collect::<Result<_>>()? })
}

fn named_cluster<'a>(resolver: &Resolver<'a, '_>) -> Result<&'a ResourceId> {
    let (id, _) = resolver.resolve()?;
    if !is_cluster(id) {
        return Err(Error::input(format!("{id} is no Cluster of Cluster API")).hint("write cluster/NAME"));
    }
    Ok(id)
}

/// The resources of these kinds that are declared, or were there when last seen.
fn present(state: &State, is_of_kind: fn(&ResourceId) -> bool) -> impl Iterator<Item = &ResourceId> {
    let kinds = state.first_of_each_kind().filter(move |first| is_of_kind(first));
    (kinds.flat_map(|first| state.of_kind(&first.target, &first.group, &first.kind)))
        .filter(|(id, resource)| {
            !id.is_collection() && (resource.desired.declared.is_some() || resource.object().is_some())
        })
        .map(|(id, _)| id)
}

/// By their Cluster. Unlike its parts, they include those that are only observed.
fn worker_groups(state: &State) -> HashMap<ResourceId, Vec<ResourceId>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for group in present(state, is_worker_group).filter_map(|id| Member::of(state, id)) {
        if let Some(cluster) = cluster_named_by(group.id, &group.live) {
            groups.entry(cluster).or_default().push(group.id.clone());
        }
    }
    groups
}

fn summary(view: View, cluster: Member, mut parts: Vec<ResourceId>) -> Result<ClusterSummary> {
    let control_plane_id = control_plane_of(cluster.id, &cluster.live)
        .or_else(|| control_plane_of(cluster.id, &cluster.declared()));
    let control_plane_id = control_plane_id.map(|id| view.state.identify(&id).clone());
    parts.extend(control_plane_id.clone());
    parts.retain(|part| part != cluster.id);
    parts.sort();
    parts.dedup();
    let parts = Vec::from_iter(parts.iter().filter_map(|part| Member::of(view.state, part)));
    let members = Vec::from_iter([&cluster].into_iter().chain(&parts));

    let control_plane = parts.iter().find(|part| Some(part.id) == control_plane_id.as_ref());
    let live_control_plane = control_plane.map_or(&Value::Null, |control_plane| &control_plane.live);
    let groups = parts.iter().filter(|part| is_worker_group(part.id) && part.resource.object().is_some());
    let control_plane_machines = Census::of_control_plane(&cluster.live, live_control_plane);
    let workers = Census::of_workers(&cluster.live, &Vec::from_iter(groups.map(|group| &group.live)));

    let version = running_version(&cluster.live, live_control_plane);
    let wanted_version = cluster.wanted_version().or_else(|| control_plane?.wanted_version());
    let sent_version = cluster.live_version().or_else(|| control_plane?.live_version());
    let is_rolling =
        version.as_ref().zip(sent_version).is_some_and(|(running, sent)| !running.has_reached(&sent))
            || [control_plane_machines, workers].iter().any(Census::has_outdated_machines);
    let is_running = |wanted: &KubernetesVersion| {
        version.as_ref().is_some_and(|running| running.has_reached(wanted) && wanted.has_reached(running))
    };

    let out_of_sync = out_of_sync(view.state, &members);
    let (rollout, rollout_detail) = rollout::of(&cluster, &members, is_rolling, out_of_sync.is_empty());
    Ok(ClusterSummary {
        id: cluster.id.clone(),
        wanted_version: wanted_version.filter(|wanted| !is_running(wanted)).map(|wanted| wanted.to_string()),
        version: version.map(|version| version.to_string()),
        control_plane: control_plane_machines.into(),
        workers: workers.into(),
        rollout,
        rollout_detail,
        out_of_sync,
        updates: updates(&cluster),
        last_change: last_change(view, &members)?,
    })
}

fn out_of_sync(state: &State, members: &[&Member]) -> Vec<OutOfSync> {
    let mut found = Vec::new();
    for Member { id, resource, .. } in members {
        let SyncStatus { reason, message, .. } = SyncStatus::of(state, id, resource);
        if !matches!(
            reason,
            Reason::InSync | Reason::CreateOnly | Reason::Completed | Reason::Hook | Reason::Unmanaged
        ) {
            found.push(OutOfSync { id: (*id).clone(), sync: reason, message });
        }
    }
    found.sort_by_key(|part| matches!(part.sync, Reason::Waiting | Reason::Pending | Reason::Applying));
    found
}

/// A composer's own result is newer than what it has written.
fn updates(cluster: &Member) -> Option<Vec<String>> {
    match &cluster.resource.desired.condition {
        Some(condition) => offered_versions(&condition.wanted.as_ref()?.value()),
        None => offered_versions(updates_condition(&cluster.live)?),
    }
}

fn last_change(View { history, .. }: View, members: &[&Member]) -> Result<Option<LastChange>> {
    let changes =
        members.iter().filter_map(|member| Some((member.resource.observed.last_change?, member.id)));
    let Some((event, id)) = changes.max() else { return Ok(None) };
    let time = if history.lacks(event) { None } else { Some(history.event(event)?.time) };
    Ok(Some(LastChange { id: id.clone(), event, time }))
}
