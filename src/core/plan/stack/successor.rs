//! A change that takes a new nodegroup: making the successor, finding one that exists, and going back.

use wherefore_kinds::eksctl::nodegroup::{self, Reconciled};
use wherefore_kinds::stack::{RemoteNodegroups, changes, live_nodegroup, parts};
use wherefore_model::{Action, EventKind, Hold, NewEvent, Verb};

use super::nodegroup::{Comparison, config_hold};
use crate::plan::DecisionContext;
use crate::plan::converge::{PlannedWrite, Proposal};
use crate::plan::intent::Intent;
use crate::plan::names::next_name;
use crate::state::{LiveObject, Superseded};

impl DecisionContext<'_> {
    /// The cluster's nodegroups, and the start of their stacks' names.
    fn remote_nodegroups(&self) -> Option<(RemoteNodegroups, String)> {
        let listing = &self.desired.lookups.as_ref()?.listing;
        let remote =
            serde_json::from_value(self.state.resources.get(listing)?.object()?.document.value()).ok()?;
        Some((remote, nodegroup::prefix(&listing.name)))
    }

    /// EKS would refuse a second nodegroup of this stack's name, after minutes.
    pub(super) fn is_held_without_stack(&self, stack: &str) -> bool {
        self.remote_nodegroups().is_some_and(|(remote, prefix)| {
            stack.strip_prefix(&prefix).and_then(|name| remote.nodegroups.get(name)) == Some(&None)
        })
    }

    pub(super) fn follow_successor_if_absent(&self) -> Option<NewEvent> {
        let is_absent =
            self.resource.object().is_none() && self.resource.ownership.deletion_accepted.is_none();
        if is_absent { self.follow_successor() } else { None }
    }

    /// Takes the name of the group that a rename, perhaps from another state folder, has made in this one's place.
    fn follow_successor(&self) -> Option<NewEvent> {
        let (remote, prefix) = self.remote_nodegroups()?;
        let newest = remote.successors.get(self.id.name.strip_prefix(&prefix)?)?.last()?;
        let named = self.id.named(newest);
        let is_known = newest == self.name()
            || self.resource.rename.superseded.iter().any(|copy| copy.name == *newest)
            || self.state.managed(&named).is_some()
            || self.state.aliases.contains_key(&named);
        let follow = EventKind::Decided(Action::new(Verb::Follow, newest, None));
        (!is_known).then(|| NewEvent::about(self.id, follow).because([self.desired.seq]))
    }

    /// A rename with no answer may have left a group running. If it is not going to be sent again, that is looked for.
    pub(super) fn await_abandoned_successor(&self) -> Option<NewEvent> {
        let last = self.resource.stack.operation.as_ref()?;
        let causes = [last.unanswered?, last.decided];
        let is_wanted = || {
            self.resource.wanted().is_some() && self.intent().ok().map(|now| now.digest) == last.action.intent
        };
        let is_abandoned = match last.action.verb {
            Verb::Rename => last.action.uid.is_none() && !is_wanted(),
            verb => verb == Verb::AwaitCreation,
        };
        let action = Action {
            token: last.action.token.clone(),
            ..Action::new(Verb::AwaitCreation, &last.action.name, None)
        };
        is_abandoned.then(|| NewEvent::about(self.id, EventKind::Decided(action)).because(causes))
    }

    pub(super) fn replace_nodegroup(
        &self,
        intent: &Intent,
        live: &LiveObject,
        comparison: &Comparison,
        reasons: &str,
        is_asked: bool,
    ) -> Result<Proposal, Hold> {
        let is_asked = !self.desired.unapplied.is_empty() && (is_asked || self.may_replace());
        let mut copies = self.resource.rename.superseded.iter().rev();
        if is_asked && let Some(write) = copies.find_map(|copy| self.go_back_to(copy, intent)) {
            return Ok(Proposal::Write(write));
        }
        if !self.resource.is_ours()
            && let Some(follow) = self.follow_successor()
        {
            return Ok(Proposal::Event(follow));
        }
        let hold = |remedy: &str| Hold::blocked(format!("it takes a new nodegroup: {reasons}"), remedy);
        if !self.renames() {
            return Err(hold(
                "give it a new name, or set wherefore.dev/on-change: rename in the config's metadata.annotations",
            ));
        }
        if !is_asked {
            let flag = self.id.as_flag_value();
            return Err(hold(&format!(
                "no edit has asked for that; to go ahead, apply the config with --replace {flag}"
            )));
        }
        let name = self.free_name()?;
        let request = comparison.request(comparison.reconciliation().successor(&name).map_err(config_hold)?);
        if parts::node_role_name(&request)
            .is_some_and(|role| Some(role) == parts::node_role_name(&comparison.deployed))
        {
            return Err(hold("both groups exist for a while, so give iam.instanceRoleName a new value too"));
        }
        self.refuse_losses_with_old_group(comparison)?;
        if !self.resource.is_ours() {
            return Ok(self.claim(intent, live));
        }
        Ok(Proposal::Write(PlannedWrite { request: Some(request), ..PlannedWrite::new(Verb::Rename, &name) }))
    }

    fn refuse_losses_with_old_group(&self, comparison: &Comparison) -> Result<(), Hold> {
        let data = changes::data_beside_nodegroup(&comparison.deployed).join(", ");
        if !data.is_empty() {
            return Err(Hold::blocked(
                format!("it takes a new nodegroup, and the old one's stack would take {data} with it"),
                "give that DeletionPolicy: Retain in the deployed template, and apply again",
            ));
        }
        let lost = comparison.reconciliation().lost_to_successor().map_err(config_hold)?;
        if lost.is_empty() || self.may_replace() {
            return Ok(());
        }
        Err(Hold::blocked(
            format!("it takes a new nodegroup, which would not have {}", lost.join("; ")),
            format!(
                "write that in the config; or to do without, apply with --replace {}",
                self.id.as_flag_value()
            ),
        ))
    }

    /// The rename to an earlier group, if that can serve the config. The provider says whether it is still whole.
    fn go_back_to(&self, copy: &Superseded, intent: &Intent) -> Option<PlannedWrite> {
        let last = copy.baseline.as_deref().filter(|_| !self.is_found_taken(&copy.name))?;
        let comparison = self.comparison(intent, &copy.name, &last.answer, Some(last)).ok()?;
        let step = comparison.reconciliation().next_step().ok()?;
        // An autoscaler may have moved all the work to the group that is now given up.
        let mut request = comparison.request_as_it_was();
        let size = live_nodegroup::size(&self.resource.object()?.document.value());
        request["spec"]["scalingConfig"]["desiredSize"] = size.into();
        (!matches!(step, Reconciled::Replace { .. } | Reconciled::Foreign)).then(|| PlannedWrite {
            uid: Some(copy.uid.clone()),
            request: Some(request),
            is_partial: true,
            ..PlannedWrite::new(Verb::Rename, &copy.name)
        })
    }

    fn is_found_taken(&self, name: &str) -> bool {
        self.resource.rename.taken.iter().any(|(taken, _)| taken == name)
    }

    fn free_name(&self) -> Result<String, Hold> {
        let mut name = self.name().to_owned();
        loop {
            name = next_name(&name).map_err(|problem| Hold::NoFreeName { problem })?;
            if !self.planner.is_name_reserved(&self.id.named(&name))
                && !self.is_held_without_stack(&name)
                && !self.is_found_taken(&name)
            {
                return Ok(name);
            }
        }
    }
}
