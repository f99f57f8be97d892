//! Manifests, and plans of them.

use std::collections::{BTreeSet, HashSet};

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use wherefore_api::request::changes::region_of;
use wherefore_engine::{needs_role, not_open, open_plan};
use wherefore_model::object::text;
use wherefore_model::request::{ApplyPlanRequest, ApplyRequest};
use wherefore_model::{Error, Location, Result};

use super::gate::EnteredSet;
use super::{APPLY, Gate, PLAN, only_local};

pub async fn apply(gate: Gate, verb: &'static str, mut request: ApplyRequest) -> Result<Response> {
    let mut set = place(&gate, verb, &mut request).await?;
    set.own.objects = named_in(&request);
    gate.pass(&set, &request, request.wait_options).await
}

pub async fn save_plan(gate: Gate, mut request: ApplyRequest) -> Result<Response> {
    let mut set = place(&gate, PLAN, &mut request).await?;
    set.own.objects = named_in(&request);
    let saved = gate.send(&set, &request, request.wait_options).await?;
    refuse_hidden(&gate, &set, &saved["plan"]).await?;
    Ok(Json(saved).into_response())
}

pub async fn apply_plan(gate: Gate, request: ApplyPlanRequest) -> Result<Response> {
    let (planned, _) = open_plan(&gate.daemon.engine, request.saved.clone()).await?;
    let name = planned.options.set.clone().unwrap_or_default();
    let set = gate.enter(APPLY, &name).await?;
    if planned.location.as_ref().is_some_and(|location| !location.is_same_place(&set.location)) {
        return Err(not_open(&name).at("in the plan's cluster"));
    }
    // It may be somebody else's plan, so the answer is not told of its objects by name.
    let mut with_input = set.clone();
    with_input.own.objects = named_in(&planned);
    refuse_hidden(&gate, &with_input, &request.saved.plan).await?;
    gate.pass(&set, &request, request.wait_options).await
}

/// Each as its kind and its name.
fn named_in(request: &ApplyRequest) -> HashSet<(String, String)> {
    tokio::task::block_in_place(|| {
        let objects = request.manifests.iter().map(|manifest| manifest.object.value());
        objects.map(|it| (text(&it, "/kind").into(), text(&it, "/metadata/name").into())).collect()
    })
}

/// A saved plan cannot be altered, and so cannot be masked. Of what is in sync, it has no more than the input.
async fn refuse_hidden(gate: &Gate, set: &EnteredSet, plan: &Value) -> Result<()> {
    let mut plan = plan.clone();
    if let Some(Value::Array(actions)) = plan.get_mut("actions") {
        actions.retain(|action| {
            let name = (text(action, "/id/kind").into(), text(action, "/id/name").into());
            action["reason"] != "in-sync"
                || action.get("changes").is_some()
                || !set.own.objects.contains(&name)
        });
    }
    match gate.mask(set, plan).await? {
        (_, false) => Ok(()),
        (_, true) => Err(Error::forbidden(
            "a saved plan shows everything, and this one changes objects that you may not get",
        )
        .hint("`wherefore plan` without --out shows which; apply without a saved plan, or ask for `get` on those")),
    }
}

/// Gives the request its set's cluster and role.
async fn place(gate: &Gate, verb: &'static str, request: &mut ApplyRequest) -> Result<EnteredSet> {
    if request.location.is_some() || !request.accounts.is_empty() {
        return Err(only_local("a location or an account: the set alone says where a change goes"));
    }
    let set = gate.enter(verb, request.options.set.as_deref().unwrap_or_default()).await?;
    let regions = request.manifests.iter().filter_map(|manifest| region_of(manifest).transpose());
    for region in regions.collect::<Result<BTreeSet<_>>>()? {
        let credentials = set.aws_role.clone().ok_or_else(|| needs_role(&set.grant.set))?;
        let account = credentials.account().unwrap_or_default().into();
        request.accounts.push(Location::Aws { account, region, credentials });
    }
    request.location = Some(set.location.clone());
    Ok(set)
}
