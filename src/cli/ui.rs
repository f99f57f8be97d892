//! `ui`: the web view, until Ctrl-C.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use serde_json::json;
use tempfile::TempDir;
use wherefore_api::{FolderAccess, Relay};
use wherefore_model::{Context, Error, Result};
use wherefore_query::head::HistoryHead;
use wherefore_store::StateLock;
use wherefore_store::maintenance::{self, HistorySource};
use wherefore_web::{WebServer, loopback_address};

use super::daemon::stop_signal;
use super::{Invocation, render, wiring};

#[derive(Args)]
pub struct UiArgs {
    /// An address on loopback. Port 0 is any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = loopback_address)]
    listen: SocketAddr,
    /// Show these audit logs, from a state folder that is removed at the end
    #[arg(long, value_name = "FILE", num_args = 1..)]
    ingest: Vec<PathBuf>,
    /// Show this export, from a state folder that is removed at the end
    #[arg(long, value_name = "FILE", conflicts_with = "ingest")]
    import: Option<PathBuf>,
}

impl UiArgs {
    pub fn temporary_folder(&self, matches: &ArgMatches) -> Result<Option<TempDir>> {
        if self.ingest.is_empty() && self.import.is_none() {
            return Ok(None);
        }
        if matches.value_source("state") == Some(ValueSource::CommandLine) {
            return Err(Error::input(
                "--ingest and --import use a state folder of their own, and take no --state",
            )
            .hint("to keep it, run `wherefore ingest` or `wherefore import` first"));
        }
        TempDir::with_prefix("wherefore-ui-").map(Some).cannot("make a temporary folder")
    }
}

const ACCESS: FolderAccess = FolderAccess {
    for_queries: wiring::engine_for_queries,
    for_changes: wiring::engine_for_changes,
    verify: |folder, head| maintenance::verify::verify(HistorySource::Journal(folder), head),
    last_event: wherefore_store::last_event,
};

impl Invocation {
    pub(super) async fn ui(&self, UiArgs { listen, ingest, import }: UiArgs) -> Result<()> {
        let server = WebServer::listen(listen).await?;
        if !ingest.is_empty() {
            self.ingest_quietly(&ingest)?;
        }
        if let Some(export) = import {
            let _lock = self.lock_alone(StateLock::try_take_to_fill)?;
            maintenance::import::import(&export, &self.folder)?;
        }
        // A folder that cannot be opened is better told of here than on the page.
        let head: HistoryHead = self.client.get("head", &[]).await?;
        if head.seq == 0 && !head.daemon {
            tracing::warn!("{} has no history yet", self.folder.display());
        } else if !head.ingested {
            self.introduce_at_current_cluster().await?;
        }
        self.client.close().await?;
        let relay = Relay::start(&self.folder, ACCESS, self.client.caller());
        let (stop, link) = (stop_signal()?, server.link());
        self.out.print(&json!({"url": link}), |page| {
            page.plain(&link);
            page.plain("Open this link in a browser. It works once. Ctrl-C stops the web view.");
        });
        server.serve(relay.routes(), render::presentation::present, stop).await;
        relay.stop().await
    }
}
