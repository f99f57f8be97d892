//! `proposals`, `approve` and `reject`.

use clap::Args;
use serde_json::json;
use wherefore_model::proposals::{ApproveRequest, Proposal, ProposalDetails, Proposals, RejectRequest};
use wherefore_model::{Digest, Error, Result, Seq};

use super::args::Format;
use super::submit::WaitArgs;
use super::{Exit, Invocation, render};

#[derive(Args)]
pub struct ProposalsArgs {
    /// Show this one, with its plan
    id: Option<Seq>,
    /// List only those of this set
    #[arg(long, value_name = "NAME", conflicts_with = "id")]
    set: Option<String>,
}

#[derive(Args)]
pub struct ApproveArgs {
    id: Seq,
    /// Of the plan that you have read, as `wherefore proposals ID` prints it
    #[arg(long, value_parser = |text: &str| text.parse::<Digest>().map_err(|_| "expected all 64 digits of it"))]
    digest: Digest,
    #[command(flatten)]
    wait_options: WaitArgs,
}

#[derive(Args)]
pub struct RejectArgs {
    id: Seq,
    /// Why you are doing this
    #[arg(short, long)]
    message: Option<String>,
}

impl Invocation {
    pub(super) async fn proposals(&self, ProposalsArgs { id, set }: ProposalsArgs) -> Result<()> {
        let Some(id) = id else { return self.list_proposals(set).await };
        let details: ProposalDetails = self.client.get("proposal", &[json!({"id": id})]).await?;
        self.client.close().await?;
        let parts = render::proposals::parts(&details, self.is_full);
        match self.global.output {
            Format::Markdown => self.out.print_verbatim(&render::markdown::report(&parts)),
            _ => self.out.print(&details, |page| {
                render::proposals::heading(page, &details.proposal);
                parts.draw(page);
            }),
        }
        Ok(())
    }

    async fn list_proposals(&self, set: Option<String>) -> Result<()> {
        if self.is_full || self.global.output == Format::Markdown {
            return Err(Error::input("--full and -o markdown are for one proposal").hint("give its id"));
        }
        let all: Proposals = self.client.get("proposals", &[json!({"set": set})]).await?;
        self.client.close().await?;
        self.out.print(&all, |page| render::proposals::list(page, &all.proposals));
        Ok(())
    }

    pub(super) async fn approve(
        &self,
        ApproveArgs { id, digest, wait_options }: ApproveArgs,
    ) -> Result<Exit> {
        let request = ApproveRequest { id, digest, wait_options: (&wait_options).into() };
        self.submit("approve", &request, request.wait_options).await
    }

    pub(super) async fn reject(&self, RejectArgs { id, message }: RejectArgs) -> Result<()> {
        let rejected: Proposal = self.client.post("reject", &RejectRequest { id, message }).await?;
        self.out
            .print(&rejected, |page| page.plain(format!("Proposal {id} is rejected. Nothing was changed.")));
        Ok(())
    }
}
