//! `history`: one line for each root cause.

use clap::Args;
use serde_json::json;
use wherefore_model::{Moment, Result, Selection};
use wherefore_query::history::RootCauses;

use super::args::Format;
use super::resource_args::AnyResources;
use super::{Invocation, render};

#[derive(Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    resources: AnyResources,
    /// With a Cluster, also those that reached what belongs to it
    #[arg(long, requires = "resource")]
    with_parts: bool,
    /// Start at an event number, a time or an age such as 2h
    #[arg(long, value_name = "T")]
    since: Option<Moment>,
    /// End at an event number, a time or an age
    #[arg(long, value_name = "T")]
    until: Option<Moment>,
    /// Only what a user or a tool did
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
}

impl Invocation {
    pub(super) async fn root_causes(&self, args: HistoryArgs) -> Result<()> {
        let HistoryArgs { resources, with_parts, since, until, actor } = args;
        let selection = Selection { with_parts, ..resources.within(self.selection(None).await?)? };
        let filter = json!({"since": since, "until": until, "actor": actor});
        let history: RootCauses = self.client.get("history", &[json!(selection), filter]).await?;
        self.client.close().await?;
        history.compacted.inspect(|compaction_point| tracing::warn!("{compaction_point}, and is not listed"));
        history.note.iter().for_each(|note| tracing::warn!("{note}"));
        match self.global.output {
            Format::Csv => self.out.print_verbatim(&render::history::csv(&history.rows)),
            _ => self.out.print(&history, |page| render::history::table(page, &history.rows)),
        }
        Ok(())
    }
}
