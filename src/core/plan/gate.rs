//! The gate that every write passes twice: when it is decided, and when its turn comes to be sent.

use wherefore_kinds as kinds;
use wherefore_kinds::composer::ComposerKind;
use wherefore_model::{Action, ActionKind, EventKind, Hold, ResourceId, Seq, Skip, Until, Verb, Wait};

use super::{DecisionContext, Link, Planner};
use crate::state::{Resource, Withdrawal};

/// Why a write must not be made now.
#[derive(Debug, PartialEq)]
pub(super) struct Withheld {
    pub skip: Skip,
    pub cause: Seq,
}

impl Planner {
    /// `None` if the write may go ahead. It reads only the state, so that history can be decided again.
    pub(super) fn gate(&self, id: &ResourceId, action: &Action) -> Option<Withheld> {
        if let Some(pause) = self.pause_over(self.state.resources.get(id)?, action) {
            return Some(Withheld { skip: Skip::Paused, cause: pause });
        }
        let context = self.context(id)?;
        let for_cluster = context.withheld_for_cluster(action.verb, action.intent.is_none());
        if matches!(for_cluster, Some(Withheld { skip: Skip::Held(_), .. })) {
            return for_cluster;
        }
        // A drain is the first half of a deletion, and needs all that the deletion does.
        let as_deletion = (action.verb == Verb::Drain)
            .then(|| Action { verb: context.resource.served_verb(action), ..action.clone() });
        let (step, action) = (action, as_deletion.as_ref().unwrap_or(action));
        let deletion = match action.verb {
            Verb::Delete | Verb::Retire => context.resource.desired.withdrawal,
            _ => None,
        };
        let marked = || deletion.filter(|deletion| deletion.pruned).and_then(|_| context.marked_since());
        let lost = || {
            let destroys = matches!(action.verb, Verb::Delete | Verb::Retire | Verb::Recreate);
            let live = context
                .resource
                .object()
                .filter(|_| destroys && (deletion.is_some() || !context.may_adopt()))?;
            context.other_history(&live.document)
        };
        let held = lost().or_else(marked).or_else(|| context.guard(action)).map(Skip::Held);
        let skip = match context.rules.withhold(&context, step).or(for_cluster.map(|withheld| withheld.skip))
        {
            Some(skip @ Skip::Held(_)) => skip,
            withheld => held.or_else(|| context.deletion_in_the_way(deletion?, &action.name)).or(withheld)?,
        };
        let is_repair = matches!(skip, Skip::Held(Hold::NeedsReplace { .. }));
        let drift = if is_repair { context.resource.observed.drift.last().copied() } else { None };
        // A change set may be for another stack's new output.
        let output =
            action.change_set.as_ref().and_then(|_| context.intent().ok()?.upstream.into_iter().max());
        Some(Withheld { skip, cause: drift.or(context.resource.asked_at().max(output))? })
    }

    /// Whether a write would be made, or be in question, if the resource were not paused.
    pub fn is_held_back_by_pause(&self, id: &ResourceId) -> bool {
        let Some(context) = self.context(id).filter(|_| self.state.is_paused(id)) else {
            return false;
        };
        if context.resource.desired.withdrawal.is_some() {
            return true;
        }
        if ComposerKind::of(id).is_some() {
            return !context.desired.unapplied.is_empty();
        }
        match context.yields().or_else(|| context.converge()).map(|proposed| proposed.kind) {
            Some(EventKind::Decided(action)) => action.verb != Verb::Retire,
            Some(EventKind::Skipped(skip)) => !matches!(
                skip,
                Skip::InSync
                    | Skip::CreateOnly
                    | Skip::Completed
                    | Skip::Hook
                    | Skip::OtherHistory
                    | Skip::DriftReported
                    | Skip::Yielding { .. }
            ),
            _ => false,
        }
    }

    /// Whether a decided write is still to be sent. It may have queued for long, and what was asked since comes first.
    pub fn may_send(&self, id: &ResourceId, decision: Seq) -> bool {
        let Some(resource) = self.state.resources.get(id) else { return false };
        let Some(pending) = &resource.attempt.pending else { return false };
        let asked_at = match pending.action.verb {
            Verb::SetCondition => resource.desired.condition.as_ref().map(|condition| condition.seq),
            _ => resource.asked_at(),
        };
        pending.seq == decision
            && asked_at.is_some_and(|asked_at| asked_at < decision)
            && resource.desired.rules_changed < Some(decision)
            && self.gate(id, &pending.action).is_none()
    }

    /// A condition is also stopped by a pause of the composer that wants it.
    fn pause_over(&self, resource: &Resource, action: &Action) -> Option<Seq> {
        let pause = self.state.pause_of(resource).or_else(|| match &resource.desired.condition {
            Some(condition) if action.verb == Verb::SetCondition => {
                self.state.pause_of(self.state.resources.get(&condition.by)?)
            }
            _ => None,
        });
        pause.map(|pause| pause.seq)
    }
}

impl DecisionContext<'_> {
    /// What a deletion that is allowed must still wait for.
    fn deletion_in_the_way(&self, withdrawal: Withdrawal, name: &str) -> Option<Skip> {
        let first_half = || {
            let set = &self.desired.declaration.set;
            if withdrawal.pruned {
                self.planner.prunes.in_the_way(self.state, set, |id| self.planner.is_assumed(id))
            } else {
                None
            }
        };
        let may_be_in_use = || kinds::is_kept_while_used(self.id) && self.found_unused(name).is_none();
        (self.user_in_the_way().or_else(|| self.whole_in_the_way()).or_else(first_half))
            .or_else(|| self.cluster_in_the_way())
            .or_else(|| self.first_to_go(withdrawal))
            .or_else(|| self.dependent_in_the_way())
            .or_else(|| may_be_in_use().then_some(Skip::MaybeInUse))
    }

    fn dependents(&self) -> impl Iterator<Item = (&ResourceId, Link, &Resource)> {
        self.graph.dependents(self.id).filter_map(|(id, link)| Some((id, link, self.state.managed(id)?)))
    }

    /// A declared resource that the deletion would harm.
    fn user_in_the_way(&self) -> Option<Skip> {
        let harms = kinds::loss::contents(self.id).is_some()
            || kinds::is_kept_while_used(self.id)
            || self.resource.rename.current.is_some();
        if !harms {
            return None;
        }
        let users =
            self.dependents().filter(|(_, link, other)| *link != Link::Former && other.wanted().is_some());
        Some(Skip::Held(Hold::InUse { by: users.map(|(id, ..)| id).min()?.clone() }))
    }

    /// Something that it belongs to, and that is not known to be going too.
    fn whole_in_the_way(&self) -> Option<Skip> {
        self.resource.desired.part_of.iter().find_map(|id| {
            let whole = self.state.resources.get(id)?;
            if whole.wanted().is_some() || whole.desired.forgotten.is_some() {
                return Some(Skip::Held(Hold::blocked(
                    format!("it was to go with {id}, which stays"),
                    "to keep it, declare it again or forget it; to go ahead, delete or prune it again",
                )));
            }
            let is_going = match whole.skip() {
                _ if whole.desired.withdrawal.is_none() || whole.ownership.deletion_accepted.is_some() => {
                    true
                }
                Some(skip) => matches!(
                    skip,
                    Skip::Waiting { .. } | Skip::MaybeInUse | Skip::BeingDeleted | Skip::Retrying
                ),
                None => whole
                    .attempt
                    .pending
                    .as_ref()
                    .is_some_and(|pending| pending.action.verb.action_kind() == ActionKind::Delete),
            };
            (!is_going)
                .then(|| Skip::Waiting { on: vec![Wait { resource: id.clone(), until: Until::Allowed }] })
        })
    }

    /// One that goes first, in the reverse of the dependency order.
    fn dependent_in_the_way(&self) -> Option<Skip> {
        let mut waits: Vec<_> = self
            .dependents()
            .filter_map(|(id, link, other)| match other.desired.withdrawal {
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
