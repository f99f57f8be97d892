//! A plan that is saved, and carried out later if it still holds.

use serde_json::json;
use wherefore_model::request::{ApplyPlanRequest, ApplyRequest, Planned, Report};
use wherefore_model::review::SavedPlan;
use wherefore_model::{ALL_SETS, Actor, Context, Document, Error, ErrorReason, ResourceId, Result};
use wherefore_query::review;

use super::reviewed::{ATTEMPTS, stale};
use crate::Handle;
use crate::message::AfterCommit;

/// The request opens only under this, so nothing that a reviewer reads can be altered either.
fn label(SavedPlan { format, history, location, plan, .. }: &SavedPlan) -> String {
    Document::new(&json!([format, history, location, plan])).digest().to_string()
}

async fn history_of(engine: &Handle) -> Result<String> {
    engine.read(|view| Ok(view.state.history.clone())).await
}

pub async fn save_plan(
    engine: &Handle,
    request: ApplyRequest,
    notes: Vec<String>,
    actor: Actor,
) -> Result<SavedPlan> {
    let (location, plain) =
        (request.location.clone(), serde_json::value::to_raw_value(&request).cannot("save the plan")?);
    let plan = json!(Report { notes, ..engine.plan(request, actor).await? });
    let saved = SavedPlan {
        format: SavedPlan::FORMAT.into(),
        history: history_of(engine).await?,
        location,
        plan,
        request: String::new(),
    };
    let request = engine.after_commit(AfterCommit::Vault).await?.encrypt(&label(&saved), &plain)?;
    Ok(SavedPlan { request, ..saved })
}

pub async fn open_plan(engine: &Handle, saved: SavedPlan) -> Result<(ApplyRequest, Report)> {
    if saved.format != SavedPlan::FORMAT {
        return Err(
            Error::input(format!("the plan is not in the format {}", SavedPlan::FORMAT)).hint("plan again")
        );
    }
    let elsewhere = "pass the --state that it was planned with, or plan again";
    if !saved.history.is_empty() && saved.history != history_of(engine).await? {
        return Err(Error::input("the plan was made by another history").hint(elsewhere));
    }
    let request = engine.after_commit(AfterCommit::Vault).await?.decrypt(&label(&saved), &saved.request);
    let request = request.ok_or_else(|| {
        Error::input("the plan was altered, or made by a history with another key").hint(elsewhere)
    })?;
    let unreadable = |_| Error::input("the plan was made by another version of wherefore").hint("plan again");
    Ok((
        serde_json::from_str(request.get()).map_err(unreadable)?,
        serde_json::from_value(saved.plan).map_err(unreadable)?,
    ))
}

pub async fn apply_plan(
    engine: &Handle,
    ApplyPlanRequest { saved, message, wait_options }: ApplyPlanRequest,
    actor: Actor,
) -> Result<Report> {
    let (request, saved) = open_plan(engine, saved).await?;
    let mut attempts = 1..ATTEMPTS;
    loop {
        let seq = engine.committed();
        let now = engine.plan(request.clone(), actor.clone()).await?;
        if now.digest != saved.digest {
            return Err(Error { differences: review::differences(&saved, &now), ..stale() });
        }
        let sets = request.options.set.as_deref().into_iter().chain([ALL_SETS]).map(ResourceId::set);
        let resources = now.actions.into_iter().map(|action| action.id).chain(sets).collect();
        let mut request = ApplyRequest {
            message: message.clone().or(request.message.clone()),
            wait_options,
            ..request.clone()
        };
        request.options.planned = Some(Planned { seq, resources, admission: None });
        match engine.apply(request, actor.clone()).await {
            Err(error) if error.reason == Some(ErrorReason::Stale) && attempts.next().is_some() => {}
            outcome => return outcome,
        }
    }
}
