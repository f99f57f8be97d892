//! All that is managed, on one screen: what needs a person first, and no more of each list than can be read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::state::{PauseScope, Resource};
use wherefore_kinds::causes::owners::controller_uid;
use wherefore_kinds::causes::workloads::replica_noun;
use wherefore_model::{AuditLogStatus, Health, Reason, ResourceId, Result, Selection, Seq};

use crate::View;
use crate::clusters::{ClusterSummary, Rollout, clusters};
use crate::observed_kinds::{ObservedKind, ever_observed};
use crate::sets::{SetSummary, summaries};
use crate::sources::{SourceStatus, sources};
use crate::status::{self, ResourceStatus};

const MOST_LISTED: usize = 50;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// The last event that this reflects.
    pub seq: Seq,
    /// The resources that have a problem, but for those in `waiting`. Their `drift` is left out, here and there.
    pub problems: FirstOf<ResourceStatus>,
    /// Those for which nothing happens until somebody decides. A paused set is told once, among the sets.
    pub waiting: FirstOf<ResourceStatus>,
    /// Objects that are only observed, and are not healthy. What a controller has made is here only once it has failed.
    pub unhealthy: FirstOf<ResourceStatus>,
    pub sets: FirstOf<SetSummary>,
    pub sources: FirstOf<SourceStatus>,
    /// Those that wait for approval, oldest first.
    pub proposals: Vec<wherefore_model::proposals::Proposal>,
    pub clusters: FirstOf<ClusterSummary>,
    pub targets: Vec<TargetSummary>,
    pub audit_logs: Vec<AuditLogStatus>,
    pub receivers: Vec<wherefore_model::notices::ReceiverStatus>,
}

/// The start of a list. Those with a problem come first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FirstOf<T> {
    pub total: usize,
    pub items: Vec<T>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TargetSummary {
    pub name: String,
    /// How many resources are managed there, and how many `status --problems` lists.
    pub managed: usize,
    pub problems: usize,
    /// Why some of them cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    pub observed: Vec<ObservedKind>,
}

impl<T> FirstOf<T> {
    pub(crate) fn of(all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Self {
        let all = all.into_iter();
        Self { total: all.len(), items: all.take(MOST_LISTED).collect() }
    }
}

/// `observing` has the collections that a daemon observes at this moment.
pub fn overview(view: View, observing: Option<&[ResourceId]>) -> Result<Overview> {
    let state = view.state;
    let mut targets = BTreeMap::from_iter(
        (state.targets.keys()).map(|name| (name, TargetSummary { name: name.clone(), ..Default::default() })),
    );
    let collections = observing.map_or_else(|| ever_observed(state), Vec::from);
    let (mut problems, mut waiting, mut unhealthy) = (Vec::new(), Vec::new(), Vec::new());
    let sets = summaries(view, |id, resource, standing| {
        let Some((sync, has_problem)) = standing else {
            let is_observed = || collections.iter().any(|collection| collection.covers(id));
            return unhealthy.extend((is_unhealthy(id, resource) && is_observed()).then_some((id, resource)));
        };
        let is_paused_alone = || {
            state
                .pause_of(resource)
                .is_some_and(|it| matches!(it.scope, PauseScope::Resource | PauseScope::Annotation))
        };
        match sync {
            Reason::Held | Reason::NameTaken | Reason::DriftReported | Reason::OtherHistory => {
                waiting.push((id, resource));
            }
            Reason::Paused if is_paused_alone() => waiting.push((id, resource)),
            _ if has_problem => {
                problems.push((!matches!(sync, Reason::Failed | Reason::Contested), id, resource))
            }
            _ => {}
        }
        let Some(target) = targets.get_mut(&id.target) else { return };
        target.managed += usize::from(resource.desired.declared.is_some());
        target.problems += usize::from(has_problem);
        if let (None, Some((_, reason))) = (&target.unreadable, &resource.observed.unreadable) {
            target.unreadable = Some(reason.clone());
        }
    })?;
    for collection in &collections {
        let Some(target) = targets.get_mut(&collection.target) else { continue };
        target.observed.push(ObservedKind::of(state, collection));
    }
    problems.sort_by_key(|(is_minor, ..)| *is_minor);
    let mut sets = Vec::from_iter(sets.into_values());
    sets.sort_by_key(|set| (set.problems == 0, set.pause.is_none()));
    let mut clusters = clusters(view, &Selection::default())?.clusters;
    clusters.sort_by_key(|cluster| match cluster.rollout {
        Rollout::Failed | Rollout::Missing => 0,
        Rollout::Complete => 2,
        _ => 1,
    });
    let mut sources = sources(view, None)?.sources;
    sources.sort_by_key(|source| !source.has_problem());
    let mut targets = Vec::from_iter(targets.into_values());
    targets.sort_by_key(|it| it.problems == 0 && it.observed.iter().all(|kind| kind.unreadable.is_none()));
    Ok(Overview {
        seq: state.seq,
        problems: statuses(view, problems.into_iter().map(|(_, id, resource)| (id, resource)).collect())?,
        waiting: statuses(view, waiting)?,
        unhealthy: statuses(view, unhealthy)?,
        sets: FirstOf::of(sets),
        sources: FirstOf::of(sources),
        clusters: FirstOf::of(clusters),
        targets,
        proposals: crate::proposals::proposals(view, None)?.proposals,
        receivers: status::receivers(view),
        audit_logs: status::audit_logs(state, view.history)?,
    })
}

fn is_unhealthy(id: &ResourceId, resource: &Resource) -> bool {
    resource.object().is_some_and(|live| match live.health {
        Health::Failed(_) => true,
        Health::Progressing(_) => {
            replica_noun(id).is_none() && controller_uid(&live.document.value()).is_none()
        }
        _ => false,
    })
}

fn statuses(view: View, resources: Vec<(&ResourceId, &Resource)>) -> Result<FirstOf<ResourceStatus>> {
    let brief = |(id, resource)| ResourceStatus { drift: Vec::new(), ..status::of(view.state, id, resource) };
    let mut first = FirstOf::of(resources.into_iter().map(brief));
    status::add_pauses(view, &mut first.items).map(|()| first)
}
