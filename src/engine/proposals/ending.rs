//! `approve` and `reject`.

use wherefore_model::proposals::{Admission, Approval, ApproveRequest, Proposal, RejectRequest};
use wherefore_model::request::{Planned, Report, WaitOptions};
use wherefore_model::{Actor, Digest, Error, ErrorReason, Result, Seq};
use wherefore_query::proposals::RecordedProposal;
use wherefore_query::review;
use wherefore_query::sources::record_of;

use super::sealed::Sealed;
use super::{begin, is_overtaken, plan, to_record};
use crate::Handle;
use crate::change::Change;
use crate::commands::{CommandRequest, ProposalChange};
use crate::plans::reviewed::ATTEMPTS;

/// Whether the approver has the verb, and may see the objects, is for the cluster to say before.
pub async fn approve(engine: &Handle, request: ApproveRequest, approver: Actor) -> Result<Report> {
    let ApproveRequest { id, digest, wait_options } = request;
    let Some(user) = approver.caller.user.clone().filter(|_| approver.is_remote()) else {
        return Err(Error::forbidden("only a signed-in user approves")
            .hint("pass --server with a token of your own, or use the daemon's web view"));
    };
    let mut attempts = 1..ATTEMPTS;
    loop {
        let (recorded, shown) = waiting(engine, id, digest, user.clone()).await?;
        let (mut change, actor) = open(engine, recorded).await?;
        let again = |error: Error| error.hint(format!("if that stays so: wherefore reject {id}"));
        let (now, planned) = plan(engine, &change, &actor).await.map_err(again)?;
        if now.digest != Some(digest) {
            let change = ProposalChange::PlanAgain(id, to_record(&now)?);
            engine.run_command(CommandRequest::Proposal(change, None), approver, false).await?;
            let stale = Error::failed(format!(
                "proposal {id} was stale, so nothing was approved, and it is planned again"
            ))
            .because(ErrorReason::Stale)
            .hint(format!("read it again: wherefore proposals {id}"));
            return Err(Error { differences: review::differences(&shown, &now), ..stale });
        }
        // Whether a prune waits for health is part of the change.
        let (_, own) = change.message_and_wait_options();
        *own = WaitOptions { wait: own.wait || wait_options.wait, ..wait_options };
        let admission = Some(Admission::Approved { proposal: id, digest, wait_options });
        let actor = Actor { approval: Some(Approval { proposal: id, by: user.clone() }), ..actor };
        match begin(engine, change, actor, Some(Planned { admission, ..planned })).await {
            Err(error) if is_overtaken(&error) && attempts.next().is_some() => {}
            begun => return begun?.await,
        }
    }
}

/// With the plan that has this digest.
async fn waiting(
    engine: &Handle,
    id: Seq,
    digest: Digest,
    user: String,
) -> Result<(RecordedProposal, Report)> {
    let read = engine.read(move |view| {
        let recorded = RecordedProposal::read(view, id)?;
        if recorded.is_by(&user) {
            return Err(Error::forbidden(format_args!("proposal {id} is your own"))
                .hint("somebody else must approve it"));
        }
        recorded.refuse_unless_waiting(Some(digest))?;
        match recorded.plan(view)? {
            (plan, false) => Ok((recorded, plan)),
            (_, true) => Err(Error::failed(format!(
                "the plan of proposal {id} was redacted, and no longer shows all of it"
            ))
            .hint("reject it, and propose it again")),
        }
    });
    read.await
}

/// With its author, who has the rights that they had then.
async fn open(
    engine: &Handle,
    RecordedProposal { proposal, actor, .. }: RecordedProposal,
) -> Result<(Change, Actor)> {
    let Proposal { id, set, .. } = proposal;
    let mut sealed = Sealed::open(engine, id, &set).await?;
    if let Some(sync) = &mut sealed.sync {
        // Anything else that has happened to the source would have superseded it.
        (sync.based_on, sync.is_news) = (record_of(&engine.state().await?, &set)?, true);
        if sync.based_on.paused.is_some() {
            return Err(Error::failed(format!("source {set} is paused"))
                .hint(format!("wherefore source resume {set}")));
        }
    }
    let actor = Actor { grant: sealed.grant.take(), ..actor };
    Ok((sealed.into_change(), actor))
}

pub async fn reject(
    engine: &Handle,
    RejectRequest { id, message }: RejectRequest,
    actor: Actor,
) -> Result<Proposal> {
    let read = || engine.read(move |view| RecordedProposal::read(view, id));
    read().await?.refuse_unless_waiting(None)?;
    match engine
        .run_command(CommandRequest::Proposal(ProposalChange::Reject(id), message), actor, false)
        .await
    {
        Ok(_) => Ok(read().await?.proposal),
        Err(error) => read().await?.refuse_unless_waiting(None).and(Err(error)),
    }
}
