//! `notify test`.

use std::path::PathBuf;

use clap::Subcommand;
use wherefore_model::Result;
use wherefore_model::notices::{TestNoticeRequest, TestedReceivers};

use super::server::not_with_server;
use super::settings::DaemonOptions;
use super::{Exit, Invocation, render};

#[derive(Subcommand)]
pub enum NotifyCommand {
    /// Send one notice to each receiver, and say how each has answered
    Test {
        /// Send to the receivers in this file, from this process [default: a running daemon sends to its own]
        #[arg(long, value_name = "FILE")]
        settings: Option<PathBuf>,
    },
}

impl Invocation {
    pub(super) async fn notify(&self, NotifyCommand::Test { settings }: NotifyCommand) -> Result<Exit> {
        if settings.is_some() && self.client.is_remote() {
            return Err(not_with_server("--settings", "the server sends to its own receivers"));
        }
        let tested: TestedReceivers =
            if settings.is_none() && (self.client.is_remote() || self.client.finds_daemon().await?) {
                self.client.post("test-notice", &TestNoticeRequest {}).await?
            } else {
                DaemonOptions::default().or_from_file(settings.as_deref())?.receivers()?.test().await?
            };
        self.out.print(&tested, |page| render::status::tested(page, &tested));
        let has_failed = tested.receivers.iter().any(|receiver| receiver.problem.is_some());
        Ok(if has_failed { Exit::Failed } else { Exit::Done })
    }
}
