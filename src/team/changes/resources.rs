//! The changes to what is recorded already.

use std::collections::BTreeSet;

use axum::response::Response;
use wherefore_api::request::changes;
use wherefore_model::request::{ResourcesRequest, RollbackRequest};
use wherefore_model::{Command, ErrorReason, Result, Selection};
use wherefore_query::{Resolver, View};

use super::gate::EnteredSet;
use super::{ADMIN, Gate, needs_set, only_local, verb_for};

pub async fn change(gate: Gate, command: Command, request: ResourcesRequest) -> Result<Response> {
    let mut request = changes::resources(command, request)?;
    if !request.unmanaged_nodegroups.is_empty() {
        return Err(only_local("a nodegroup that no set has"));
    } else if request.all {
        return gate.pass(&gate.enter_every_set().await?, &request, request.wait_options).await;
    }
    request.resources.iter().try_for_each(refuse_context)?;
    let (verb, given) = (verb_for(request.dry_run), request.resources);
    // Who has no right to the set that they name hears that, whatever else is wrong.
    let named = given.iter().find_map(|selection| selection.set.as_deref());
    let entered = match named {
        Some(set) => Some(gate.enter(verb, set).await?),
        None => None,
    };
    let mut pinned = Vec::new();
    for selection in given {
        pinned.push(pin_visible_or_member(&gate, command, selection, entered.as_ref()).await?);
    }
    let sets: BTreeSet<_>;
    (request.resources, sets) = pinned.into_iter().unzip();
    let set = match (&Vec::from_iter(sets)[..], entered) {
        ([Some(only)], Some(entered)) if *only == entered.grant.set => entered,
        ([Some(only)], None) => gate.enter(verb, only).await?,
        _ => return Err(needs_set()),
    };
    gate.pass(&set, &request, request.wait_options).await
}

/// Whoever may prune a set's member may also name it, with the set, though they may not get it.
async fn pin_visible_or_member(
    gate: &Gate,
    command: Command,
    selection: Selection,
    entered: Option<&EnteredSet>,
) -> Result<(Selection, Option<String>)> {
    let own = selection.clone();
    let refusal = match gate.reader().read(move |view| pin(view, command, &own)).await {
        Err(refusal) if refusal.reason == Some(ErrorReason::NotFound) => refusal,
        outcome => return outcome,
    };
    let Some(set) = entered.map(|entered| entered.grant.set.clone()) else { return Err(refusal) };
    let member = gate.daemon.engine.read(move |view| pin(view, command, &selection)).await;
    member.ok().filter(|(_, own)| *own == Some(set)).ok_or(refusal)
}

/// Finds a named resource among what the caller may see, so that the engine can mean no other. With its set.
fn pin(view: View, command: Command, selection: &Selection) -> Result<(Selection, Option<String>)> {
    if selection.resource.is_none() {
        return Ok((selection.clone(), selection.set.clone()));
    }
    view.recalling(selection, |view| {
        let (id, _) = Resolver::for_change(view.state, selection, command)?;
        let (target, namespace) = (Some(id.target.clone()), Some(id.namespace.clone()));
        Ok((Selection { target, namespace, ..selection.clone() }, view.last_set_of(id)))
    })
}

pub async fn rollback(gate: Gate, request: RollbackRequest) -> Result<Response> {
    refuse_context(&request.caller)?;
    let name = request.set.as_deref().unwrap_or_default();
    let mut set = gate.enter(verb_for(request.dry_run), name).await?;
    // It restores the set's rules too.
    set.grant.may_configure = gate.caller.may(ADMIN, name).await?;
    gate.pass(&set, &request, request.wait_options).await
}

/// With these, a target would be a context to reach the cluster through. Without, it only chooses among resources.
pub fn refuse_context(selection: &Selection) -> Result<()> {
    let Selection { context, cluster_endpoint, cluster_uid, aws_account, .. } = selection;
    if context.is_some() || cluster_endpoint.is_some() || cluster_uid.is_some() || aws_account.is_some() {
        return Err(only_local("a context, a cluster or an AWS account"));
    }
    Ok(())
}
