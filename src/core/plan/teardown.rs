//! Custom resources and webhooks are wholly gone before the workloads and rights of the same deletion are touched.
//! A finalizer is only ever removed by an operator that still runs.

use std::collections::{BTreeSet, HashMap};

use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::parts::needs_credentials_to_go;
use wherefore_kinds::kubernetes::webhooks::{forwards_requests, may_serve_others};
use wherefore_model::{Event, EventKind, ResourceId, Seq, Skip, Until, Wait};

use super::{DecisionContext, Link, Planner};
use crate::state::{State, Withdrawal};

/// A CRD takes with it the objects that nobody declared.
fn goes_first(id: &ResourceId) -> bool {
    (kinds::is_custom(id) && !may_serve_others(id)) || kinds::is_crd(id) || forwards_requests(id)
}

/// Worked out when a deletion is recorded: which of its resources take part.
#[derive(Default)]
pub struct Teardown {
    deletion: Option<Seq>,
    members: BTreeSet<ResourceId>,
}

impl Teardown {
    pub fn among(planner: &Planner, withdrawn: &[ResourceId]) -> Self {
        let state = planner.state();
        let in_clusters = || withdrawn.iter().filter(|id| state.is_cluster(&id.target));
        let mut members: BTreeSet<_> = in_clusters().filter(|id| goes_first(id)).cloned().collect();
        // What depends on one of those is deleted before it, and serves none.
        let dependents = planner.graph.with_dependents(members.iter().cloned());
        // An identity need not say where its Secret is.
        let needs_secrets = members.iter().any(needs_credentials_to_go);
        let serves = |id: &ResourceId| may_serve_others(id) || (needs_secrets && kinds::is_secret(id));
        let servers = Vec::from_iter(in_clusters().filter(|id| serves(id) && !dependents.contains(id)));
        if members.is_empty() || servers.is_empty() {
            return Self::default();
        }
        members.extend(servers.into_iter().cloned());
        let earlier = members.iter().find_map(|id| state.managed(id)?.desired.withdrawal?.deletion);
        Self { deletion: earlier.or(Some(state.seq + 1)), members }
    }

    /// What to record in the resource's withdrawal. One that goes first stays in the way of those that wait for it.
    pub fn deletion_of(&self, id: &ResourceId, earlier: Option<Withdrawal>) -> Option<Seq> {
        let earlier = earlier.filter(|_| goes_first(id)).and_then(|earlier| earlier.deletion);
        self.deletion.filter(|_| self.members.contains(id)).or(earlier)
    }
}

/// By deletion, those that go first and are not gone.
#[derive(Clone, Default)]
pub(super) struct FirstToGo(HashMap<Seq, BTreeSet<ResourceId>>);

impl FirstToGo {
    pub fn of(state: &State) -> Self {
        let mut first = Self::default();
        state.all_managed().for_each(|(id, ..)| first.add(state, id));
        first
    }

    pub fn follow(&mut self, state: &State, event: &Event) {
        use EventKind::{Declared, Forgotten, Skipped, Withdrawn};
        if let Some(id) = &event.resource
            && matches!(
                event.kind,
                Declared(_) | Withdrawn { .. } | Forgotten | Skipped(Skip::Gone | Skip::NotOurs)
            )
        {
            self.0.retain(|_, first| !first.remove(id) || !first.is_empty());
            self.add(state, id);
        }
    }

    fn add(&mut self, state: &State, id: &ResourceId) {
        let Some(withdrawal) = state.managed(id).and_then(|resource| resource.desired.withdrawal) else {
            return;
        };
        if let Some(deletion) = withdrawal.deletion
            && goes_first(id)
        {
            self.0.entry(deletion).or_default().insert(id.clone());
        }
    }
}

impl DecisionContext<'_> {
    /// It names the last, so that the answer changes seldom.
    pub(super) fn first_to_go(&self, withdrawal: Withdrawal) -> Option<Skip> {
        let first = self.planner.first_to_go.0.get(&withdrawal.deletion.filter(|_| !goes_first(self.id))?)?;
        // People uninstall an operator and keep its CRDs. So one that is held counts only for its declared objects.
        let counts = |crd: &&ResourceId| {
            self.state
                .managed(crd)
                .and_then(|crd| crd.desired.withdrawal)
                .is_some_and(|crd| crd.allow_cascade)
                || self.graph.dependents(crd).any(|(_, link)| link == Link::Definition)
        };
        let is_going = |id: &&ResourceId| !kinds::is_crd(id) && !self.planner.is_kept_for_others(id);
        let id = first
            .iter()
            .rfind(is_going)
            .or_else(|| first.iter().filter(|id| kinds::is_crd(id)).rfind(counts))?;
        Some(Skip::Waiting { on: vec![Wait { resource: id.clone(), until: Until::Deleted }] })
    }
}
