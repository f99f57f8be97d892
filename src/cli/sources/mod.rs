//! `source`, and `plan --source`.

mod add;

use clap::{Args, Subcommand};
use serde_json::json;
use wherefore_model::request::Report;
use wherefore_model::sources::{Consent, PlanSourceRequest, SourceRequest, SyncSourceRequest};
use wherefore_model::{Moment, Result};
use wherefore_query::sources::Sources;

use super::args::{AtArg, Format};
use super::consent::CascadeArg;
use super::submit::WaitArgs;
use super::{Exit, Invocation, render};

#[derive(Subcommand)]
pub enum SourceCommand {
    /// Have a set follow a folder of a git repository, or change how it does
    Add(Box<add::AddArgs>),
    /// List the sources, with their commits, ages and errors
    List(AtArg),
    /// Fetch now, and return when each resource is applied, failed or held
    Sync(SyncArgs),
    /// Take no new commit. Repairs go on
    Pause(NameArgs),
    /// Take new commits again
    Resume(NameArgs),
    /// Stop following. Nothing is deleted, and the set stays as it is declared
    Remove(NameArgs),
}

#[derive(Args)]
pub struct NameArgs {
    /// The source, and its set
    #[arg(id = "source", value_name = "NAME")]
    name: String,
    /// Why you are doing this
    #[arg(short, long)]
    message: Option<String>,
}

#[derive(Args)]
pub struct SyncArgs {
    #[command(flatten)]
    source: NameArgs,
    /// Let a commit that is held go ahead. With an id, only if the source still has that commit
    #[arg(long, value_name = "COMMIT", require_equals = true)]
    accept: Option<Option<String>>,
    #[command(flatten)]
    allow_cascade: CascadeArg,
    /// Replace or run again these resources, if that is what it takes to undo what others did
    #[arg(long, value_name = "RESOURCE", value_delimiter = ',')]
    replace: Vec<String>,
    /// Renew the values that the chart generates in these resources
    #[arg(long, value_name = "RESOURCE", value_delimiter = ',')]
    regenerate: Vec<String>,
    /// Try the failed rollback of these stacks again
    #[arg(long, value_name = "STACK", value_delimiter = ',')]
    continue_rollback: Vec<String>,
    /// Allow a Kubernetes version that breaks the skew policy, skips a minor version or goes back one
    #[arg(long)]
    allow_skew: bool,
    #[command(flatten)]
    wait_options: WaitArgs,
}

impl Invocation {
    pub(super) async fn source(&self, command: SourceCommand) -> Result<Exit> {
        let (route, NameArgs { name, message }) = match command {
            SourceCommand::Add(args) => return self.add_source(*args).await,
            SourceCommand::List(moment) => return self.list_sources(moment.at).await.map(|()| Exit::Done),
            SourceCommand::Sync(args) => return self.sync_source(args).await,
            SourceCommand::Pause(args) => ("pause-source", args),
            SourceCommand::Resume(args) => ("resume-source", args),
            SourceCommand::Remove(args) => ("remove-source", args),
        };
        self.submit(route, &SourceRequest { name, message }, Default::default()).await
    }

    async fn list_sources(&self, at: Option<Moment>) -> Result<()> {
        let sources: Sources = self.client.get("sources", &[json!({"at": at})]).await?;
        self.client.close().await?;
        let is_unpolled = at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&sources, |page| render::sources::list(page, &sources.sources, is_unpolled));
        Ok(())
    }

    async fn sync_source(&self, args: SyncArgs) -> Result<Exit> {
        let SyncArgs {
            source,
            accept,
            allow_cascade,
            replace,
            regenerate,
            continue_rollback,
            allow_skew,
            wait_options,
        } = args;
        let consent = Consent {
            accept: accept.is_some(),
            commit: accept.flatten(),
            allow_cascade: allow_cascade.into(),
            replace,
            allow_skew,
            continue_rollback,
            regenerate,
        };
        let request = SyncSourceRequest {
            name: source.name,
            consent,
            message: source.message,
            wait_options: (&wait_options).into(),
        };
        self.submit("sync-source", &request, request.wait_options).await
    }

    pub(super) async fn plan_source(
        &self,
        name: String,
        reference: Option<String>,
        check: bool,
    ) -> Result<Exit> {
        let request = PlanSourceRequest { name, reference };
        let plan: Report = self.client.post("plan-source", &request).await.inspect_err(|error| {
            if matches!(self.global.output, Format::Markdown) {
                self.out.print_verbatim(&render::pull_request::failure(&request.name, error));
            }
        })?;
        let is_held = plan.causes.as_ref().is_some_and(|causes| !causes.holds.is_empty());
        let exit = self.show_plan(plan, check);
        Ok(if is_held { Exit::Failed } else { exit })
    }
}
