//! A change as it was asked for: enough to plan it, and to carry it out now or after an approval.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use serde::{Deserialize, Serialize};
use wherefore_model::request::{
    AllowCascade, ApplyOptions, ApplyRequest, ConfigureRequest, Planned, Report, ResourcesRequest,
    RestoredMoment, RollbackRequest, WaitOptions,
};
use wherefore_model::{Actor, Command, Moment, Result};
use wherefore_query::{moment, sets};

use crate::Handle;
use crate::commands::{CommandRequest, EarlierState, check_rollback};
use crate::hand_back::hand_back;
use crate::plans::reviewed::{self, Review};

/// Proposals store it, so variants and fields are only added.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Apply(Box<ApplyRequest>),
    Resources(Command, Box<ResourcesRequest>),
    Configure(Box<ConfigureRequest>),
    Rollback(Box<RollbackRequest>),
}

/// The report on a change that the engine has.
pub type Pending<'a> = BoxFuture<'a, Result<Report>>;

impl Change {
    pub fn command(&self) -> Command {
        match self {
            Self::Apply(request) => request.options.command(),
            Self::Resources(command, _) => *command,
            Self::Configure(_) => Command::Configure,
            Self::Rollback(_) => Command::Rollback,
        }
    }

    pub fn message_and_wait_options(&mut self) -> (&Option<String>, &mut WaitOptions) {
        match self {
            Self::Apply(it) => (&it.message, &mut it.wait_options),
            Self::Resources(_, it) => (&it.message, &mut it.wait_options),
            Self::Configure(it) => (&it.message, &mut it.wait_options),
            Self::Rollback(it) => (&it.message, &mut it.wait_options),
        }
    }

    /// The flags that allow more than a plan shows, since they still hold when the target has changed.
    pub fn consents(&self) -> Vec<&'static str> {
        let cascade = |allowed: &AllowCascade| ("--allow-cascade", *allowed != AllowCascade::All(false));
        let flags = match self {
            Self::Apply(request) => {
                let ApplyOptions { adopt, allow_cascade, replace, allow_skew, .. } = &request.options;
                let replace = ("--replace", !replace.is_empty());
                vec![("--adopt", *adopt), cascade(allow_cascade), replace, ("--allow-skew", *allow_skew)]
            }
            Self::Resources(_, it) => vec![cascade(&it.allow_cascade)],
            Self::Rollback(it) => vec![cascade(&it.allow_cascade), ("--allow-skew", it.allow_skew)],
            Self::Configure(_) => Vec::new(),
        };
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)).collect()
    }

    /// With a digest.
    pub async fn plan(mut self, engine: &Handle, actor: Actor) -> Result<Report> {
        *self.message_and_wait_options().1 = WaitOptions::default();
        match &mut self {
            Self::Apply(_) => {}
            Self::Resources(_, request) => request.dry_run = true,
            Self::Configure(request) => request.dry_run = true,
            Self::Rollback(request) => request.dry_run = true,
        }
        match self {
            Self::Apply(request) => engine.plan(*request, actor).await,
            other => other.begin(engine, actor, None).await?.await,
        }
    }

    /// Leaves out what tied it to a review, and fixes a moment such as `2h` to the one that this plan has.
    pub fn keep_for_later(&mut self, plan: &Report) {
        match self {
            Self::Apply(request) => request.options.planned = None,
            Self::Resources(_, request) => request.digest = None,
            Self::Configure(_) => {}
            Self::Rollback(request) => {
                (request.to, request.previous) = (plan.restores.map(|it| Moment::Event(it.event)), false);
                request.digest = None;
            }
        }
    }

    /// With `planned`, it is refused if that plan no longer holds.
    pub async fn begin(self, engine: &Handle, actor: Actor, planned: Option<Planned>) -> Result<Pending<'_>> {
        let report = match self {
            Self::Apply(mut request) => {
                request.options.planned = planned.or(request.options.planned);
                return Ok(engine.send_apply(*request, actor).await?.boxed());
            }
            Self::Resources(command, request) => {
                of_resources(engine, command, *request, actor, planned).await
            }
            Self::Configure(request) => {
                let review = Review { is_dry_run: request.dry_run, digest: None, planned };
                let make = |wait_options| {
                    CommandRequest::Configure(Box::new(ConfigureRequest { wait_options, ..*request.clone() }))
                };
                reviewed::run(engine, make, request.wait_options, actor, review).await
            }
            Self::Rollback(request) => rollback(engine, *request, actor, planned).await,
        };
        report.map(|report| ready(Ok(report)).boxed())
    }
}

async fn of_resources(
    engine: &Handle,
    command: Command,
    request: ResourcesRequest,
    actor: Actor,
    planned: Option<Planned>,
) -> Result<Report> {
    let mut before = None;
    if command == Command::Forget && !request.dry_run && !engine.needs_activation().await? {
        before = Some(engine.state().await?);
    }
    let make = |wait_options| {
        CommandRequest::Resources(command, ResourcesRequest { wait_options, ..request.clone() })
    };
    let review = Review { is_dry_run: request.dry_run, digest: request.digest, planned };
    let mut report = reviewed::run(engine, make, request.wait_options, actor, review).await?;
    if let Some(before) = before {
        hand_back(engine.connector(), &before, &mut report.actions).await;
    }
    Ok(report)
}

async fn rollback(
    engine: &Handle,
    request: RollbackRequest,
    actor: Actor,
    planned: Option<Planned>,
) -> Result<Report> {
    check_rollback(&request)?;
    let RollbackRequest { to, dry_run, digest, prune, .. } = request;
    let set = request.set.clone().unwrap_or_default();
    let then = engine
        .read(move |view| {
            let to = to.map_or_else(|| sets::previous(view, &set, prune).map(Moment::Event), Ok)?;
            view.at(Some(moment::end_of_change(to, view.history)?), EarlierState::of).map(Box::new)
        })
        .await?;
    let make = |wait_options| {
        CommandRequest::Rollback(Box::new(RollbackRequest { wait_options, ..request.clone() }), then.clone())
    };
    let review = Review { is_dry_run: dry_run, digest, planned };
    let report = reviewed::run(engine, make, request.wait_options, actor, review).await?;
    Ok(Report { restores: Some(RestoredMoment { event: then.state.seq, time: then.state.time }), ..report })
}
