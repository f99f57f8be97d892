//! Deciding on deletions: of withdrawn resources, and of copies that a rename superseded.

use super::{Case, Link};
use crate::model::health::Health;
use crate::model::{Action, Draft, Fact, Hold, ResourceId, Skip, Until, Verb, Wait, kinds};
use crate::projection::{Resource, Withdrawal};

/// Superseded copies that stay whether or not they are used, so that a rollback finds them.
const COPIES_KEPT: usize = 5;

/// The names whose users must be looked for before the planner can go on.
pub fn copies_to_survey(id: &ResourceId, resource: &Resource) -> Vec<String> {
    let copies = resource.superseded.iter().map(|copy| copy.name.clone());
    let asked = resource.desired.as_ref().and_then(|desired| desired.policy.keep_copies);
    match resource.skip() {
        Some(Skip::MaybeInUse) => copies.chain([resource.current_name(id).into()]).collect(),
        // The copy under the declared name stays too, unless a number was asked for: an untyped reference may need it.
        Some(Skip::InSync) if kinds::cascade(id).is_none() => copies
            .take(resource.superseded.len().saturating_sub(asked.unwrap_or(COPIES_KEPT)))
            .filter(|name| asked.is_some() || *name != id.name)
            .collect(),
        _ => Vec::new(),
    }
}

impl Case<'_> {
    pub(super) fn remove(&self, withdrawal: Withdrawal) -> Option<Draft> {
        let resource = self.resource;
        let asked = [withdrawal.seq];
        if let Some((seq, _)) = resource.unreadable {
            let never_ours = resource.owned.is_none() && resource.unanswered_create.is_none();
            return Some(
                self.skip(if never_ours { Skip::NotOurs } else { Skip::Unreadable }, [withdrawal.seq, seq]),
            );
        }
        let seen = [withdrawal.seq, resource.live.as_ref()?.seq];
        let ours = resource.object().filter(|_| resource.is_ours());
        if let Some(live) = resource
            .object()
            .filter(|_| withdrawal.adopt && resource.owned.is_none() && resource.deletion_accepted.is_none())
        {
            return Some(
                Draft::about(self.id, Fact::Decided(Action::new(Verb::Claim, self.name(), Some(&live.uid))))
                    .because(seen),
            );
        }
        let (verb, name, uid) = match (resource.superseded.first(), ours) {
            (Some(copy), _) => (Verb::Retire, copy.name.as_str(), &copy.uid),
            (None, Some(live))
                if live.health == Health::Terminating || resource.deletion_accepted.is_some() =>
            {
                return Some(self.skip(Skip::BeingDeleted, seen));
            }
            (None, Some(live)) => (Verb::Delete, self.name(), &live.uid),
            (None, None) if resource.object().is_some() => return Some(self.skip(Skip::NotOurs, seen)),
            (None, None) => return Some(self.skip(Skip::Gone, seen)),
        };
        if let Some(obstacle) = self.obstacle(withdrawal) {
            return Some(self.skip(obstacle, asked));
        }
        // Machine sets that are being scaled down still read their templates.
        let survey =
            resource.unused.as_ref().filter(|(_, unused)| unused.iter().any(|unused| unused == name));
        if kinds::is_cluster_api_template(self.id) && survey.is_none() {
            return Some(self.skip(Skip::MaybeInUse, asked));
        }
        let action = Draft::about(self.id, Fact::Decided(Action::new(verb, name, Some(uid))));
        Some(self.unless_failed(action.because(asked).because(survey.map(|(seq, _)| *seq))))
    }

    /// Deletes a superseded copy that a survey found unused. A stack needs no survey: the new one is complete.
    pub(super) fn retire(&self) -> Option<Draft> {
        let resource = self.resource;
        let (copy, survey) = match resource.superseded.first().filter(|_| self.is_deployed_stack()) {
            Some(old) => (old, None),
            None => {
                let (survey, unused) = resource.unused.as_ref()?;
                (resource.superseded.iter().find(|copy| unused.contains(&copy.name))?, Some(*survey))
            }
        };
        let backing_off = resource.failure.as_ref().is_some_and(|failure| failure.lifted_by.is_none());
        let action = Action::new(Verb::Retire, &copy.name, Some(&copy.uid));
        let renamed = resource.renamed.as_ref().map(|(seq, _)| *seq);
        (!backing_off).then(|| Draft::about(self.id, Fact::Decided(action)).because(survey).because(renamed))
    }

    /// The guard that every deletion passes, then the reverse of the dependency order.
    fn obstacle(&self, withdrawal: Withdrawal) -> Option<Skip> {
        let cascades = kinds::cascade(self.id).is_some();
        if cascades && !withdrawal.allow_cascade {
            return Some(Skip::Held(Hold::NeedsCascade));
        }
        let dependents = || {
            self.graph.dependents(self.id).filter_map(|(id, link)| Some((id, link, self.state.managed(id)?)))
        };
        if cascades || kinds::is_cluster_api_template(self.id) || self.resource.renamed.is_some() {
            let users =
                dependents().filter(|(_, link, other)| *link != Link::Former && other.wanted().is_some());
            if let Some(by) = users.map(|(id, ..)| id).min() {
                return Some(Skip::Held(Hold::InUse { by: by.clone() }));
            }
        }
        let mut waits: Vec<_> = dependents()
            .filter_map(|(id, link, other)| match other.withdrawal {
                Some(_) => Some((id, link, Until::Deleted)),
                None => (link == Link::Former).then_some((id, link, Until::Repointed)),
            })
            .collect();
        // One is named, and the last by name, since it is deleted last: the answer then changes seldom.
        waits.sort_unstable();
        let (id, _, until) = waits.into_iter().rfind(|(id, link, _)| self.graph.binds(id, self.id, *link))?;
        Some(Skip::Waiting { on: vec![Wait { resource: id.clone(), until }] })
    }
}
