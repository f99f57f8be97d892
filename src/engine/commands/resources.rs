//! `delete`, `forget`, `pause` and `resume`.

use std::collections::BTreeSet;
use wherefore_core::secrets::without_credentials;

use wherefore_core::compose::{unmanaged_nodegroup, would_move};
use wherefore_core::plan::Planner;
use wherefore_core::state::{Resource, State};
use wherefore_model::request::{ActionReport, ResourcesRequest, UnmanagedNodegroup};
use wherefore_model::{
    ActionKind, Command, Declaration, Error, EventKind, NewEvent, Reason, ResourceId, Result,
};
use wherefore_query::{Resolver, Targets};

use super::Accepted;
use super::flags::Candidates;
use super::guards::refuse_composed;
use super::withdrawal::Asked;

pub fn for_resources(planner: &Planner, command: Command, request: &ResourcesRequest) -> Result<Accepted> {
    let state = planner.state();
    let mut accepted = Accepted::default();
    if command == Command::Delete {
        for nodegroup in &request.unmanaged_nodegroups {
            accepted.adopt_to_delete(state, nodegroup)?;
        }
    }
    let (mut seen, mut withdrawn) = (BTreeSet::new(), Vec::new());
    let mut selected = Vec::new();
    for selection in &request.resources {
        let named = Resolver::for_change(state, selection, command)?;
        let parts = if selection.with_parts { with_parts(planner, command, named)? } else { vec![named] };
        selected.extend(parts.into_iter().map(|part| (selection, part)));
    }
    for (selection, (id, resource)) in selected {
        if !seen.insert(id) {
            continue;
        }
        // To forget an output whose move is held is to let that move go ahead.
        if command == Command::Delete || (command == Command::Forget && !would_move(state, id)) {
            refuse_composed(state, id)?;
        }
        let (kind, action, message) = match command {
            Command::Delete if resource.desired.declared.is_none() => {
                accepted.targets.insert(id.target.clone());
                accepted.skip(id, Reason::Gone, "it has been deleted already");
                continue;
            }
            Command::Delete => {
                withdrawn.push(id.clone());
                if let Some(location) = Targets::for_question(state, selection).named_context() {
                    accepted.reach_through(state, &location, std::slice::from_ref(id));
                }
                continue;
            }
            Command::Forget => {
                (EventKind::Forgotten, ActionKind::Forget, "no longer managed, and left in place")
            }
            Command::Pause => (
                EventKind::Paused {
                    message: without_credentials(request.message.clone().unwrap_or_default()),
                },
                ActionKind::Pause,
                "paused",
            ),
            Command::Resume if resource.desired.paused.is_none() => {
                accepted.skip(id, Reason::NotPaused, "it is not paused");
                continue;
            }
            _ => (EventKind::Resumed, ActionKind::Resume, "resumed"),
        };
        accepted.new_events.push(NewEvent::about(id, kind));
        accepted.reports.push(ActionReport::new(id, action, Reason::Requested, message));
    }
    let candidates = Candidates { state, ids: withdrawn.iter().collect(), served: &[] };
    accepted.withdraw(
        planner,
        &withdrawn,
        &candidates.allowed_to_cascade(&request.allow_cascade)?,
        Asked::ByName,
    );
    if !withdrawn.is_empty() {
        // What was held with them goes with them.
        let parts = state
            .all_managed()
            .filter(|(_, part, _)| part.desired.part_of.iter().any(|whole| seen.contains(whole)));
        accepted.retried.extend(parts.map(|(id, ..)| id.clone()));
    }
    if command == Command::Forget {
        refuse_releasing_a_cascade(planner, &seen)?;
    }
    Ok(accepted)
}

type Found<'a> = (&'a ResourceId, &'a Resource);

fn with_parts<'a>(planner: &'a Planner, command: Command, named: Found<'a>) -> Result<Vec<Found<'a>>> {
    let (state, (cluster, resource)) = (planner.state(), named);
    let mut parts = wherefore_query::parts_of(state, planner.membership(), cluster)?;
    if command == Command::Delete {
        // A Secret that a workload reads too is not the cluster's alone.
        let own = BTreeSet::from_iter(parts.clone());
        let is_other = |(user, _): (&ResourceId, _)| {
            !own.contains(user) && state.managed(user).is_some_and(|user| user.wanted().is_some())
        };
        parts.retain(|part| part == cluster || !planner.graph().dependents(part).any(is_other));
    }
    let is_deleted =
        command == Command::Delete && resource.desired.forgotten.is_none() && resource.object().is_none();
    match parts.is_empty() {
        true if is_deleted => Ok(vec![named]),
        true => Err(Error::input(format!("neither {cluster} nor any part of it is managed"))),
        false => Ok(parts.iter().filter_map(|part| state.resources.get_key_value(part)).collect()),
    }
}

/// A held deletion would go ahead, and take with it what is to be left in place.
fn refuse_releasing_a_cascade(planner: &Planner, forgotten: &BTreeSet<&ResourceId>) -> Result<()> {
    for id in forgotten {
        if let Some(other) = planner.cascades_into(id).find(|other| !forgotten.contains(other)) {
            return Err(Error::input(format!("{id} would not stay in place: {other} is to be deleted"))
                .hint(format!("first call that off: wherefore forget {}", other.as_argument())));
        }
    }
    Ok(())
}

impl Accepted {
    /// The declaration and the withdrawal are in one commit, so nothing is ever written to the nodegroup.
    fn adopt_to_delete(&mut self, state: &State, nodegroup: &UnmanagedNodegroup) -> Result<()> {
        let target = self.target(state, &nodegroup.location);
        let (id, document) = unmanaged_nodegroup(nodegroup, &target);
        if state
            .managed(state.identify(&id))
            .is_some_and(|known| known.desired.withdrawal.is_none_or(|withdrawal| !withdrawal.adopt))
        {
            let id = state.identify(&id);
            return Err(Error::input(format!(
                "nodegroup {} is declared, though not in this file",
                nodegroup.name
            ))
            .hint(format!("to delete it: wherefore delete {} --allow-cascade", id.as_argument())));
        }
        let declaration =
            Declaration { set: format!("default@{target}"), adopt: true, ..Declaration::default() };
        self.new_events.push(NewEvent::about(&id, EventKind::Declared(declaration)).with(Some(document)));
        self.new_events.push(NewEvent::about(
            &id,
            EventKind::Withdrawn {
                allow_cascade: true,
                adopt: true,
                pruned: false,
                part_of: Vec::new(),
                deletion: None,
            },
        ));
        self.reach_with(state, &id, &nodegroup.location.aws_credentials().cloned().unwrap_or_default());
        self.awaited.push(id);
        Ok(())
    }
}
