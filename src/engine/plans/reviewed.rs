//! A command that brings no manifests, and that is carried out only while its plan is the one that was shown.

use serde_json::{Value, json};
use wherefore_model::request::{Planned, Report, WaitOptions};
use wherefore_model::{ALL_SETS, Actor, Digest, Error, ErrorReason, ResourceId, Result};
use wherefore_query::review;

use crate::Handle;
use crate::commands::CommandRequest;

/// How often it plans again because something changed between the plan and the change.
pub const ATTEMPTS: usize = 5;

pub(super) fn stale() -> Error {
    Error::failed("the plan is stale, so nothing was applied")
        .because(ErrorReason::Stale)
        .hint("plan again, and review that")
}

/// What a plan's resources do not show of the request.
fn options_of(request: &CommandRequest) -> Value {
    match request {
        CommandRequest::Resources(command, it) => json!([command, it.duration_ms, it.allow_cascade]),
        CommandRequest::Rollback(it, _) => {
            json!([it.set, it.prune, it.allow_cascade, it.allow_skew, it.keep_rules])
        }
        CommandRequest::Configure(it) => json!([it.set, it.rules, it.unset]),
        _ => Value::Null,
    }
}

pub struct Review {
    pub is_dry_run: bool,
    /// That of the plan which was shown.
    pub digest: Option<Digest>,
    /// Set if the plan has just been made.
    pub planned: Option<Planned>,
}

/// `request` makes the command, with these options for waiting.
pub async fn run(
    engine: &Handle,
    request: impl Fn(WaitOptions) -> CommandRequest,
    wait_options: WaitOptions,
    actor: Actor,
    Review { is_dry_run: dry_run, digest: reviewed, planned }: Review,
) -> Result<Report> {
    if let Some(planned) = planned {
        return engine
            .run_command(CommandRequest::Planned(Box::new(request(wait_options)), planned), actor, false)
            .await;
    }
    if !dry_run && reviewed.is_none() {
        return engine.run_command(request(wait_options), actor, false).await;
    }
    let mut attempts = 1..ATTEMPTS;
    loop {
        let before = engine.state().await?;
        let planned = request(WaitOptions { wait: wait_options.wait && dry_run, ..wait_options });
        let options = options_of(&planned);
        let plan = engine.run_command(planned, actor.clone(), true).await?;
        let digest = review::digest_of_command(&options, &plan, &before);
        if reviewed.is_some_and(|reviewed| reviewed != digest) {
            return Err(stale());
        }
        if dry_run {
            return Ok(Report { digest: Some(digest), ..plan });
        }
        let resources = plan.actions.into_iter().map(|action| action.id).chain([ResourceId::set(ALL_SETS)]);
        let planned = Planned { seq: before.seq, resources: resources.collect(), admission: None };
        let guarded = CommandRequest::Planned(Box::new(request(wait_options)), planned);
        match engine.run_command(guarded, actor.clone(), false).await {
            Err(error) if error.reason == Some(ErrorReason::Stale) && attempts.next().is_some() => {}
            outcome => return outcome,
        }
    }
}
