//! Keeps a command within the rights that it came with. It looks at the events, so no command can get round it.

use std::collections::{HashMap, HashSet};

use wherefore_core::plan::holds_data_elsewhere;
use wherefore_core::state::State;
use wherefore_model::{
    ALL_SETS, Actor, Command, Declaration, Error, EventKind, Grant, Location, NewEvent, OUR_GROUP,
    ResourceId, Result,
};

use super::Accepted;

pub fn check(state: &State, accepted: &Accepted, command: Command, actor: &Actor) -> Result<()> {
    // They change nothing but a proposal. What that asks for is checked when it is made, and when it is approved.
    if matches!(command, Command::Propose | Command::PlanAgain | Command::Reject) {
        return Ok(());
    }
    let declarations = accepted.new_events.iter().filter_map(|new| match (&new.resource, &new.kind) {
        (Some(id), EventKind::Declared(declaration)) => Some((id, declaration, new)),
        _ => None,
    });
    let mut is_open = HashMap::new();
    let in_open_sets = Vec::from_iter(declarations.filter(|(_, Declaration { set, .. }, _)| {
        *is_open.entry(set).or_insert_with(|| state.service_account_of(set).is_some())
    }));
    let declared = HashSet::from_iter(in_open_sets.iter().map(|(id, ..)| *id));
    // Whoever can push to a source is no more trusted than a remote caller.
    let is_trusted = !actor.is_remote() && command != Command::Sync;
    for (id, declaration, new) in in_open_sets {
        check_target(state, accepted.location_of(state, &id.target), &declaration.set)?;
        if !is_trusted {
            refuse_outputs_of_others(state, &declared, (id, declaration, new))?;
            refuse_holding_others(state, &declared, id, declaration)?;
        }
    }
    actor.grant.iter().try_for_each(|grant| refuse_beyond(state, accepted, &declared, command, grant))
}

/// Only a cluster can be written to as a service account.
pub fn check_target(state: &State, location: Option<Location>, set: &str) -> Result<()> {
    match location {
        Some(Location::Aws { .. }) if state.aws_role_of(set).is_none() => Err(needs_role(set)),
        Some(location @ Location::Directory { .. }) => Err(Error::input(format!(
            "set {set} cannot have both a service account and the target {location}"
        ))
        .hint("choose another set name")),
        _ => Ok(()),
    }
}

pub fn needs_role(set: &str) -> Error {
    Error::forbidden(format_args!(
        "set {set} has a service account and no AWS role, and so may hold no stack and no nodegroup"
    ))
    .hint(format!("on the daemon's machine, run: wherefore configure --set {set} --aws-role ARN"))
}

pub fn not_open(set: &str) -> Error {
    Error::forbidden(format_args!("set {set} is not open to changes over HTTPS")).hint(format!(
        "its admin opens it with: wherefore configure --set {set} --service-account NAMESPACE/NAME"
    ))
}

/// We would read them with another set's credentials, and write them where this one can read.
fn refuse_outputs_of_others(
    state: &State,
    declared: &HashSet<&ResourceId>,
    (id, declaration, new): (&ResourceId, &Declaration, &NewEvent),
) -> Result<()> {
    let is_own = |stack| declared.contains(stack) || state.set_of(stack) == Some(&declaration.set);
    // What a stack imports, CloudFormation reads with the set's own role.
    let only_imports =
        || id.group == OUR_GROUP && new.document.as_ref().is_some_and(|it| !it.text().contains("${stack:"));
    if declaration.uses.iter().all(is_own) || only_imports() {
        return Ok(());
    }
    Err(Error::forbidden(format_args!(
        "{id} uses the output of a stack that is not in set {}",
        declaration.set
    ))
    .hint("write the value itself, or apply this on the daemon's machine"))
}

/// The other set could not delete it, nor find out why.
fn refuse_holding_others(
    state: &State,
    declared: &HashSet<&ResourceId>,
    id: &ResourceId,
    Declaration { set, depends_on, .. }: &Declaration,
) -> Result<()> {
    let is_own = |needed| declared.contains(needed) || state.set_of(needed) == Some(set);
    match depends_on.iter().find(|needed| holds_data_elsewhere(id, needed) && !is_own(needed)) {
        Some(needed) => Err(Error::forbidden(format_args!(
            "{id} depends on a {} that is neither in its namespace nor in set {set}, and would hold its deletion",
            needed.kind
        ))
        .hint("take that out of depends-on, or apply this on the daemon's machine")),
        None => Ok(()),
    }
}

fn refuse_beyond(
    state: &State,
    accepted: &Accepted,
    declared: &HashSet<&ResourceId>,
    command: Command,
    Grant { set, may_configure }: &Grant,
) -> Result<()> {
    if set != ALL_SETS && command != Command::Configure && state.service_account_of(set).is_none() {
        return Err(not_open(set));
    }
    for NewEvent { resource, kind, .. } in &accepted.new_events {
        let Some(id) = resource else { continue };
        if *kind == EventKind::Configured && !may_configure {
            return Err(Error::forbidden(format_args!(
                "this would change the rules of set {set}, which needs the verb admin on it"
            ))
            .hint("to take back only the manifests, pass --keep-rules"));
        }
        let is_declared_elsewhere =
            matches!(kind, EventKind::Declared(declaration) if declaration.set != *set);
        let is_own = match state.set_of(id) {
            _ if id.is_set() => id.name == *set,
            Some(own) => own == set,
            None => declared.contains(id),
        };
        if is_declared_elsewhere || !is_own {
            return Err(Error::forbidden(format_args!("this would change {id}, which is not in set {set}")));
        }
    }
    Ok(())
}
