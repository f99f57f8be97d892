//! The commands that change the desired state, and those that show what such a change would be.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::args::{ChangeArgs, InputArgs, PatienceArgs, ResourcesArgs, TargetArg};
use super::daemon::stop_signal;
use super::place::DEFAULT_NAMESPACE;
use super::{Exit, Session, render};
use crate::compose::source::Source;
use crate::compose::{Filter, Placement};
use crate::engine::request::{
    ApplyOptions, ApplyRequest, Ending, Patience, Progress, Report, ResourcesRequest,
};
use crate::error::{Error, Result};
use crate::input;
use crate::model::{Command, Manifest};
use crate::projection::State;
use crate::target::current_context;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

impl From<&PatienceArgs> for Patience {
    fn from(args: &PatienceArgs) -> Self {
        Self {
            wait: args.wait,
            timeout_ms: args.timeout.as_millis().try_into().unwrap_or(u64::MAX),
            ticket: Some(Uuid::new_v4()),
        }
    }
}

/// Bad documents are refused before any target is contacted.
fn read(input: &InputArgs) -> Result<Vec<Manifest>> {
    let mut manifests = input::read(&input.paths)?;
    manifests.iter_mut().try_for_each(Manifest::normalize)?;
    Ok(manifests)
}

fn exit_for(report: &Report) -> Exit {
    if report.actions.iter().all(|action| action.result == Ending::Done) { Exit::Done } else { Exit::Failed }
}

impl Session {
    async fn request(
        &self,
        args: ChangeArgs,
        message: Option<String>,
        patience: Patience,
    ) -> Result<ApplyRequest> {
        let manifests = read(&args.input)?;
        let (location, default_namespace) = self.destination(args.set.as_deref()).await?;
        let ChangeArgs {
            input: InputArgs { include, exclude, reveal_secrets, .. },
            set,
            prune,
            adopt,
            allow_cascade,
        } = args;
        let options = ApplyOptions { set, prune, adopt, allow_cascade, reveal_secrets, include, exclude };
        Ok(ApplyRequest { manifests, location, default_namespace, options, message, patience })
    }

    pub(super) async fn apply(
        &self,
        args: ChangeArgs,
        message: Option<String>,
        patience: &PatienceArgs,
    ) -> Result<Exit> {
        let request = self.request(args, message, patience.into()).await?;
        self.submit("apply", &request, request.patience).await
    }

    pub(super) async fn plan(&self, args: ChangeArgs, check: bool) -> Result<Exit> {
        let report: Report =
            self.client.post("plan", &self.request(args, None, Patience::default()).await?).await?;
        self.out.print(&report, |page| render::report::plan(page, &report));
        let has = |ending| report.actions.iter().any(|action| action.result == ending);
        let changes = has(Ending::Unfinished) || report.actions.iter().any(|action| action.action != "skip");
        Ok(match (has(Ending::Failed) || has(Ending::Held), check && changes) {
            (true, _) => Exit::Failed,
            (false, true) => Exit::ChangesFound,
            (false, false) => Exit::Done,
        })
    }

    pub(super) async fn change(
        &self,
        command: Command,
        args: ResourcesArgs,
        allow_cascade: bool,
        patience: Option<&PatienceArgs>,
    ) -> Result<Exit> {
        let resources = args
            .resources
            .into_iter()
            .map(|resource| self.selection(Some(resource)))
            .collect::<Result<_>>()?;
        let patience = patience.map(Patience::from).unwrap_or_default();
        let request = ResourcesRequest { resources, allow_cascade, message: args.message, patience };
        self.submit(crate::query::command_word(command), &request, patience).await
    }

    async fn submit(&self, route: &str, request: &impl Serialize, patience: Patience) -> Result<Exit> {
        let stop = stop_signal()?;
        let interrupted = async {
            stop.await;
            if self.client.is_alone().await {
                // The engine then answers with where everything stands.
                self.client.interrupt().await;
                std::future::pending::<()>().await;
            }
        };
        let report: Report = tokio::select! {
            report = self.client.post(route, request) => report?,
            () = interrupted => return Err(Error::failed("interrupted").hint("if the change was recorded, the daemon goes on with it")),
            never = self.show_progress(patience) => match never {},
        };
        let alone = self.client.is_alone().await;
        self.out.print(&report, |page| render::report::outcome(page, &report, alone));
        Ok(exit_for(&report))
    }

    async fn show_progress(&self, patience: Patience) -> std::convert::Infallible {
        if !std::io::stderr().is_terminal() || patience.ticket.is_none() {
            return std::future::pending().await;
        }
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let style = ProgressStyle::with_template("{spinner} [{bar:30}] {pos}/{len} settled, {elapsed}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        loop {
            if let Ok(Progress { settled, total }) =
                self.client.get("progress", &[json!({"ticket": patience.ticket})]).await
            {
                bar.set_length(total as u64);
                bar.set_position(settled as u64);
            }
            bar.tick();
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }

    /// Needs neither a target nor the state folder.
    pub(super) fn render(&self, input: &InputArgs) -> Result<()> {
        let of_context =
            current_context().filter(|_| matches!(self.global.target, None | Some(TargetArg::Kube(None))));
        let namespace = self.global.namespace.clone().or(of_context.map(|(_, namespace)| namespace));
        let default_namespace = namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let placement =
            Placement { state: &State::default(), target: "", default_namespace, served: Vec::new() };
        let (mut placed, filter) =
            (placement.place(read(input)?)?, Filter::new(&input.include, &input.exclude)?);
        filter.check(placed.iter().map(|one| one.id.name.as_str()))?;
        placed.retain(|one| filter.excludes(&one.id.name).is_none());
        for source in placed.extract_if(.., |one| Source::of(&one.id).is_some()) {
            tracing::warn!(
                "{} composes from a cluster's objects; `wherefore plan` shows into what",
                source.id
            );
        }
        if !input.reveal_secrets {
            placed.iter().try_for_each(|one| one.refuse_secrets())?;
        }
        let objects: Vec<_> = placed.into_iter().map(|one| one.manifest.object).collect();
        self.out.print(&objects, |page| page.documents(&objects));
        Ok(())
    }
}
