//! `move`: a set follows its cluster when that is built anew.

use clap::Args;
use wherefore_model::request::{MoveRequest, WaitOptions};
use wherefore_model::{Error, Result};

use super::submit::WaitArgs;
use super::{Exit, Invocation};

#[derive(Args)]
pub struct MoveArgs {
    /// The set. It goes to the cluster of --target, or of the current context
    #[arg(long, value_name = "NAME")]
    set: String,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Why you are moving it
    #[arg(short, long)]
    message: Option<String>,
    #[command(flatten)]
    wait_options: WaitArgs,
}

impl Invocation {
    pub(super) async fn move_set(&self, args: MoveArgs) -> Result<Exit> {
        let MoveArgs { set, dry_run, message, wait_options } = args;
        let location = self
            .destination(None, true)
            .await?
            .0
            .ok_or_else(|| Error::input("name a cluster with --target"))?;
        self.introduce_at(Some(&location)).await;
        let request =
            MoveRequest { set, location, dry_run, message, wait_options: WaitOptions::from(&wait_options) };
        if dry_run {
            return self.dry_run("move", &request).await;
        }
        self.submit("move", &request, request.wait_options).await
    }
}
