//! The end of a proposal.

use axum::Json;
use axum::response::{IntoResponse, Response};
use wherefore_model::proposals::{ApproveRequest, RejectRequest};
use wherefore_model::request::WaitOptions;
use wherefore_model::{ALL_SETS, Error, Result, Seq};
use wherefore_query::proposals::{RecordedProposal, not_found};

use super::gate::EnteredSet;
use super::{APPROVE, Gate};

pub async fn approve(gate: Gate, request: ApproveRequest) -> Result<Response> {
    let (recorded, set) = enter(&gate, request.id).await?;
    // It is this plan whose objects are reviewed, so no other may be approved.
    recorded.refuse_unless_waiting(Some(request.digest))?;
    let (_, has_hidden) = gate.reader().read(move |view| recorded.visible_plan(view)).await?;
    if has_hidden {
        return Err(Error::forbidden(format_args!(
            "proposal {} changes objects that you may not get",
            request.id
        ))
        .hint("an approver must be able to read all that they approve"));
    }
    gate.pass(&set, &request, request.wait_options).await
}

pub async fn reject(gate: Gate, request: RejectRequest) -> Result<Response> {
    let (_, set) = enter(&gate, request.id).await?;
    Ok(Json(gate.send(&set, &request, WaitOptions::default()).await?).into_response())
}

/// To somebody who may neither see nor end it, it does not exist.
async fn enter(gate: &Gate, id: Seq) -> Result<(RecordedProposal, EnteredSet)> {
    let recorded = gate.daemon.engine.read(move |view| RecordedProposal::read(view, id)).await;
    let recorded = recorded.map_err(|error| if error.reason.is_some() { not_found(id) } else { error })?;
    let set = recorded.proposal.set.clone();
    let name = if set == ALL_SETS { "" } else { &set };
    if !gate.caller.may(APPROVE, name).await? && !gate.caller.may("get", name).await? {
        return Err(not_found(id));
    }
    gate.caller.require(APPROVE, name).await?;
    Ok((recorded, gate.look_up(set, false).await?))
}
