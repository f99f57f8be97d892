//! `pause`, `resume` and `forget`.

use clap::Args;
use jiff::SignedDuration;
use wherefore_model::Result;
use wherefore_model::request::ResourcesRequest;

use super::args::duration;
use super::resource_args::SeveralResources;
use super::submit::WaitArgs;
use super::{Exit, Invocation};

#[derive(Args)]
#[command(mut_arg("message", |message| message.required(true)))]
pub struct PauseArgs {
    #[command(flatten)]
    resources: SeveralResources,
    /// Everything, in every set and target, also what is applied meanwhile
    #[arg(long, conflicts_with_all = ["resources", "set", "selector"])]
    all: bool,
    /// End the pause after this long, such as 1h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    duration: Option<SignedDuration>,
}

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    resources: SeveralResources,
    /// End the pause of `pause --all`. Other pauses stay
    #[arg(long, conflicts_with_all = ["resources", "set", "selector"])]
    all: bool,
    /// Only show what resuming would do
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait_options: WaitArgs,
}

impl Invocation {
    async fn request_for(&self, args: SeveralResources, all: bool) -> Result<ResourcesRequest> {
        let resources =
            if all { Vec::new() } else { self.locate_selections(args.selections()?, None).await? };
        Ok(ResourcesRequest { resources, all, message: args.message, ..ResourcesRequest::default() })
    }

    pub(super) async fn forget(&self, args: SeveralResources) -> Result<Exit> {
        let request = self.request_for(args, false).await?;
        self.submit("forget", &request, request.wait_options).await
    }

    pub(super) async fn pause(&self, PauseArgs { resources, all, duration }: PauseArgs) -> Result<Exit> {
        let duration_ms = duration.map(|duration| duration.as_millis().try_into().unwrap_or(u64::MAX));
        let request = ResourcesRequest { duration_ms, ..self.request_for(resources, all).await? };
        self.submit("pause", &request, request.wait_options).await
    }

    pub(super) async fn resume(
        &self,
        ResumeArgs { resources, all, dry_run, wait_options }: ResumeArgs,
    ) -> Result<Exit> {
        let request = ResourcesRequest {
            dry_run,
            wait_options: (&wait_options).into(),
            ..self.request_for(resources, all).await?
        };
        if dry_run {
            return self.dry_run("resume", &request).await;
        }
        self.submit("resume", &request, request.wait_options).await
    }
}
