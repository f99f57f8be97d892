//! Deciding on deletions: of withdrawn resources, and of copies that a rename superseded.

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::references::referents;
use wherefore_model::{Action, EventKind, Health, Hold, NewEvent, ResourceId, Seq, Skip, Until, Verb, Wait};

use super::{DecisionContext, Planner};
use crate::state::{Resource, Withdrawal};

/// Superseded copies that stay whether or not they are used, so that a rollback finds them.
const COPIES_KEPT: usize = 5;

/// The names whose users must be looked for before the planner can go on.
pub fn copies_to_scan(id: &ResourceId, resource: &Resource) -> Vec<String> {
    let copies = resource.rename.superseded.iter().map(|copy| copy.name.clone());
    let asked = resource.desired.declared.as_ref().and_then(|desired| desired.policy.keep_copies);
    match resource.skip() {
        Some(Skip::MaybeInUse) => copies.chain([resource.current_name(id).into()]).collect(),
        // The copy under the declared name stays too, unless a number was asked for: an untyped reference may need it.
        Some(Skip::InSync) if kinds::loss::contents(id).is_none() => copies
            .take(resource.rename.superseded.len().saturating_sub(asked.unwrap_or(COPIES_KEPT)))
            .filter(|name| asked.is_some() || *name != id.name)
            .collect(),
        _ => Vec::new(),
    }
}

impl DecisionContext<'_> {
    pub(super) fn remove(&self, withdrawal: Withdrawal) -> Option<NewEvent> {
        let resource = self.resource;
        if let Some((seq, _)) = resource.observed.unreadable {
            let never_ours =
                resource.ownership.uid.is_none() && resource.ownership.unanswered_create.is_none();
            return Some(
                self.skip(if never_ours { Skip::NotOurs } else { Skip::Unreadable }, [withdrawal.seq, seq]),
            );
        }
        let seen = [withdrawal.seq, resource.observed.live.as_ref()?.seq];
        if let Some(resumed) = self.rules.resume(self) {
            return Some(resumed);
        }
        let ours = resource.our_object();
        if withdrawal.adopt
            && resource.ownership.uid.is_none()
            && resource.ownership.deletion_accepted.is_none()
            && let Some(live) = resource.object()
        {
            return Some(
                NewEvent::about(
                    self.id,
                    EventKind::Decided(Action::new(Verb::Claim, self.name(), Some(&live.uid))),
                )
                .because(seen),
            );
        }
        let (verb, name, uid) = match (resource.rename.superseded.first(), ours) {
            (Some(copy), _) => (Verb::Retire, copy.name.as_str(), &copy.uid),
            (None, Some(live))
                if live.health == Health::Terminating || resource.ownership.deletion_accepted.is_some() =>
            {
                return Some(self.skip(Skip::BeingDeleted, seen));
            }
            (None, Some(_)) if withdrawal.has_returned => {
                return Some(self.skip(Skip::Held(Hold::Returned), [withdrawal.seq]));
            }
            (None, Some(live)) => (Verb::Delete, self.name(), &live.uid),
            (None, None) if resource.object().is_some() => return Some(self.skip(Skip::NotOurs, seen)),
            (None, None) => return Some(self.skip(Skip::Gone, seen)),
        };
        let action = NewEvent::about(self.id, EventKind::Decided(Action::new(verb, name, Some(uid))));
        Some(action.because([withdrawal.seq]).because(self.found_unused(name)))
    }

    /// The reference scan that found nothing to refer to this name.
    pub(super) fn found_unused(&self, name: &str) -> Option<Seq> {
        let (reference_scan, unused) = self.resource.rename.unused.as_ref()?;
        unused.iter().any(|unused| unused == name).then_some(*reference_scan)
    }

    /// Deletes a superseded copy that nothing needs any more.
    pub(super) fn retire(&self) -> Option<NewEvent> {
        let resource = self.resource;
        let (copy, reference_scan) = self.rules.copy_to_retire(self)?;
        let action = Action::new(Verb::Retire, &copy.name, Some(&copy.uid));
        let renamed = resource.rename.current.as_ref().map(|(seq, _)| *seq);
        let live = resource.object().map(|live| live.document.value()).unwrap_or_default();
        // The successor stands in for a copy's machines, but not for its data.
        let holds_data = kinds::loss::behind_finalizer(self.id, &live).is_some()
            && !kinds::is_cluster_api(&self.id.group)
            || self.loss_of_dependents("deleting").is_some();
        (!holds_data).then(|| {
            NewEvent::about(self.id, EventKind::Decided(action)).because(reference_scan).because(renamed)
        })
    }
}

impl Planner {
    /// The names of the resource's copies that recorded objects refer to. A folder can't be searched, and a
    /// referrer that is paused or held there has not been repointed.
    pub fn names_in_recorded_use(&self, id: &ResourceId) -> impl Iterator<Item = String> {
        let referrers = self.graph.dependents(id);
        let live = referrers.filter_map(|(other, _)| Some((other, self.state.managed(other)?.object()?)));
        let named = live.flat_map(|(other, live)| referents(other, &live.document.value()));
        let is_mentioned =
            kinds::holds_plain_data(id) && super::mentions_of(&self.state, id).next().is_some();
        let referred_to = named.filter(|to| *to == id.named(&to.name)).map(|to| to.name.clone());
        referred_to.chain(is_mentioned.then(|| id.name.clone()))
    }

    /// Whether `user` is the live object of a resource that is pointed at each new copy of this one.
    pub fn is_repointed(&self, user: &ResourceId, id: &ResourceId) -> bool {
        let owner = self.state.identify(user);
        self.state.managed(owner).is_some_and(|resource| {
            resource.current_name(owner) == user.name
                && self.state.pause_of(resource).is_none()
                && resource.wanted().is_some_and(|desired| desired.refers_to.contains(id))
        })
    }

    /// Whether it was pruned and stays for others, or is a Secret or ConfigMap that stays for one of those.
    pub fn is_kept_for_others(&self, id: &ResourceId) -> bool {
        let Some(resource) = self.state.managed(id) else { return false };
        let is_kept_user = |wait: &Wait| {
            let user = self.state.managed(&wait.resource).filter(|user| user.is_kept_for_others());
            let declared = user.and_then(|user| user.desired.declared.as_ref());
            wait.until == Until::Deleted && declared.is_some_and(|declared| declared.refers_to.contains(id))
        };
        match (resource.desired.withdrawal, resource.skip()) {
            (Some(withdrawal), Some(Skip::Waiting { on })) => {
                withdrawal.pruned && kinds::holds_plain_data(id) && on.iter().all(is_kept_user)
            }
            _ => resource.is_kept_for_others(),
        }
    }

    /// The withdrawn resources whose deletion would take this one with it.
    pub fn cascades_into(&self, id: &ResourceId) -> impl Iterator<Item = &ResourceId> {
        let is_withdrawn =
            |other| self.state.managed(other).is_some_and(|other| other.desired.withdrawal.is_some());
        let needed = self.graph.dependencies(id).map(|(other, _)| other);
        needed.filter(move |other| kinds::loss::contents(other).is_some() && is_withdrawn(other))
    }
}

/// Whether `depends-on` holds the deletion of data that lies outside the dependent's own namespace.
pub fn holds_data_elsewhere(dependent: &ResourceId, needed: &ResourceId) -> bool {
    let is_own_namespace = kinds::kubernetes::definitions::namespace_of(dependent).as_ref() == Some(needed);
    let is_beside = !needed.namespace.is_empty() && needed.namespace == dependent.namespace;
    kinds::loss::contents(needed).is_some() && !(kinds::is_crd(needed) || is_own_namespace || is_beside)
}
