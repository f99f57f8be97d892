//! The commands that change the desired state, and those that show what such a change would be.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::args::{ChangeArgs, DeleteArgs, FilterArgs, InputArgs, PatienceArgs, ResourcesArgs, TargetArg};
use super::daemon::stop_signal;
use super::place::DEFAULT_NAMESPACE;
use super::{Exit, Session, aws, duplicates, render};
use crate::compose::source::Source;
use crate::compose::{Filter, Placed, Placement, eksctl};
use crate::engine::request::{
    ActionReport, ApplyOptions, ApplyRequest, Ending, Patience, Progress, Report, ResourcesRequest,
};
use crate::error::{Error, Result};
use crate::input;
use crate::model::{Command, Location, Manifest};
use crate::projection::State;
use crate::query::Selection;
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
        let ChangeArgs { input, set, prune, only_new, adopt, allow_cascade } = args;
        let InputArgs { paths, filter: FilterArgs { include, exclude }, reveal_secrets } = input;
        // Bad documents are refused before any target is contacted.
        let mut manifests = eksctl::prepare(input::read(&paths)?)?;
        let (location, default_namespace) =
            self.destination(set.as_deref(), manifests.iter().any(aws::needs_target)).await?;
        let mut accounts = Vec::new();
        if location.as_ref().is_some_and(Location::is_directory) {
            for manifest in &mut manifests {
                aws::compose_now(manifest).await?;
            }
        } else {
            accounts = aws::locations(&manifests).await?;
        }
        let existing = Default::default();
        let options = ApplyOptions {
            set,
            prune,
            adopt,
            allow_cascade,
            reveal_secrets,
            include,
            exclude,
            only_new,
            existing,
        };
        Ok(ApplyRequest { manifests, location, accounts, default_namespace, options, message, patience })
    }

    pub(super) async fn apply(
        &self,
        args: ChangeArgs,
        message: Option<String>,
        patience: &PatienceArgs,
    ) -> Result<Exit> {
        let request = self.request(args, message, patience.into()).await?;
        let mut report = self.send("apply", &request, request.patience).await?;
        duplicates::locate(&mut report, &request.manifests);
        Ok(self.show_outcome(&report).await)
    }

    pub(super) async fn plan(&self, args: ChangeArgs, check: bool) -> Result<Exit> {
        let request = self.request(args, None, Patience::default()).await?;
        let mut report: Report = self.client.post("plan", &request).await?;
        duplicates::locate(&mut report, &request.manifests);
        Ok(self.show_plan(&report, check))
    }

    pub(super) fn show_plan(&self, report: &Report, check: bool) -> Exit {
        self.out.print(report, |page| render::report::plan(page, report));
        let has = |ending| report.actions.iter().any(|action| action.result == ending);
        let changes = has(Ending::Unfinished) || report.actions.iter().any(|action| action.action != "skip");
        match (has(Ending::Failed) || has(Ending::Held), check && changes) {
            (true, _) => Exit::Failed,
            (false, true) => Exit::ChangesFound,
            (false, false) => Exit::Done,
        }
    }

    pub(super) async fn change(&self, command: Command, args: ResourcesArgs) -> Result<Exit> {
        let (resources, message) = (self.selections(args.resources)?, args.message);
        let request = ResourcesRequest {
            resources,
            strays: Vec::new(),
            allow_cascade: false,
            message,
            patience: Patience::default(),
        };
        self.submit(crate::query::command_word(command), &request, request.patience, Vec::new()).await
    }

    fn selections(&self, resources: Vec<String>) -> Result<Vec<Selection>> {
        resources.into_iter().map(|resource| self.selection(Some(resource))).collect()
    }

    pub(super) async fn delete(&self, args: DeleteArgs) -> Result<Exit> {
        let DeleteArgs { resources, paths, filter, only_missing, approve, allow_cascade, message, patience } =
            args;
        let (manifests, patience) = (input::read(&paths)?, Patience::from(&patience));
        if only_missing {
            return self
                .delete_missing(
                    &manifests,
                    &Filter::new(&filter.include, &filter.exclude)?,
                    &approve,
                    message,
                    patience,
                )
                .await;
        }
        let mut resources = self.selections(resources)?;
        for Placed { id, .. } in
            if paths.is_empty() { Vec::new() } else { self.place_offline(manifests, &filter)? }
        {
            let mut selection = self.selection(Some(format!("{}.{}/{}", id.kind, id.group, id.name)))?;
            selection.namespace = Some(id.namespace.clone());
            resources.push(selection);
        }
        let request = ResourcesRequest { resources, strays: Vec::new(), allow_cascade, message, patience };
        self.submit("delete", &request, patience, Vec::new()).await
    }

    /// `settled` is what the client has decided itself, and reports with the rest.
    pub(super) async fn submit(
        &self,
        route: &str,
        request: &impl Serialize,
        patience: Patience,
        settled: Vec<ActionReport>,
    ) -> Result<Exit> {
        let mut report = self.send(route, request, patience).await?;
        report.actions.extend(settled);
        Ok(self.show_outcome(&report).await)
    }

    async fn send(&self, route: &str, request: &impl Serialize, patience: Patience) -> Result<Report> {
        let stop = stop_signal()?;
        let interrupted = async {
            stop.await;
            if self.client.is_alone().await {
                // The engine then answers with where everything stands.
                self.client.interrupt().await;
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            report = self.client.post(route, request) => report,
            () = interrupted => Err(Error::failed("interrupted").hint("if the change was recorded, the daemon goes on with it")),
            never = self.show_progress(patience) => match never {},
        }
    }

    async fn show_outcome(&self, report: &Report) -> Exit {
        // A daemon also answers when it is stopping.
        let without_daemon = !self.client.daemon_answers().await;
        self.out.print(report, |page| render::report::outcome(page, report, without_daemon));
        exit_for(report)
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

    /// The documents that the filter takes, placed with neither a target nor the state folder.
    fn place_offline(&self, manifests: Vec<Manifest>, filter: &FilterArgs) -> Result<Vec<Placed>> {
        let of_context =
            current_context().filter(|_| matches!(self.global.target, None | Some(TargetArg::Kube(None))));
        let namespace = self.global.namespace.clone().or(of_context.map(|(_, namespace)| namespace));
        let (state, default_namespace) =
            (&State::default(), namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE));
        let placement = Placement {
            state,
            target: "",
            regions: Default::default(),
            deploys: false,
            default_namespace,
            served: Vec::new(),
        };
        let (mut placed, filter) =
            (placement.place(eksctl::prepare(manifests)?)?, Filter::new(&filter.include, &filter.exclude)?);
        filter.check(placed.iter().map(Placed::filter_name))?;
        placed.retain(|one| filter.excludes(&one.filter_name()).is_none());
        Ok(placed)
    }

    pub(super) async fn render(&self, input: &InputArgs) -> Result<()> {
        let mut objects = Vec::new();
        for mut one in self.place_offline(input::read(&input.paths)?, &input.filter)? {
            if Source::of(&one.id).is_some() {
                tracing::warn!(
                    "{} composes from a cluster's objects; `wherefore plan` shows into what",
                    one.id
                );
                continue;
            }
            if !input.reveal_secrets {
                one.refuse_secrets()?;
            }
            aws::compose_now(&mut one.manifest).await?;
            objects.push(one.manifest.object);
        }
        self.out.print(&objects, |page| page.documents(&objects));
        Ok(())
    }
}
