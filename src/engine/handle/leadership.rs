//! The handle of a daemon that shares its journal with others.

use std::sync::{Arc, mpsc};

use tokio::sync::watch;
use wherefore_core::storage::FollowedLog;
use wherefore_model::leadership::Leadership;
use wherefore_model::provider::Connector;
use wherefore_model::{FailureReason, Result, Seq};

use super::Handle;
use crate::Settings;
use crate::message::{Message, Timer};
use crate::queries::QueryPool;
use crate::standby::Standby;

impl Handle {
    /// `committed` has the last event of the log.
    pub fn for_standby(
        log: Box<dyn FollowedLog>,
        committed: watch::Receiver<Seq>,
        leadership: watch::Receiver<Leadership>,
        connector: Arc<dyn Connector>,
    ) -> Self {
        let ((inbox, messages), (has_ended, ended)) = (mpsc::channel(), watch::channel(None));
        let standby = Standby { log, leadership: leadership.clone() };
        tokio::task::spawn_blocking(move || {
            standby.run(&messages);
            has_ended.send_replace(Some(Ok(())))
        });
        Self {
            inbox,
            connector,
            settings: Settings::default(),
            is_daemon: true,
            is_dry_run: false,
            is_for_daemon: true,
            queries: QueryPool::default(),
            committed,
            ended,
            leadership: Some(leadership),
            is_standby: true,
        }
    }

    pub fn as_leader(self, leadership: watch::Receiver<Leadership>) -> Self {
        Self { leadership: Some(leadership), ..self }
    }

    pub fn leadership(&self) -> Option<watch::Receiver<Leadership>> {
        self.leadership.clone()
    }

    pub fn refuse_on_standby(&self) -> Result<()> {
        self.leadership.as_ref().filter(|_| self.is_standby).map_or(Ok(()), |it| Err(it.borrow().refusal()))
    }

    /// As `stop`, and then no query is reading its files, which another engine may take.
    pub async fn stop_with_queries(&self) -> Result<()> {
        let stopped = self.stop().await;
        drop(self.queries.lock_history().await);
        stopped
    }

    /// Ends the backoff of each write that was not sent, for a reason that starts so.
    pub async fn retry_unsent(&self, reason: &'static str) -> Result<()> {
        let waiting = self.read(move |view| {
            let failures = view.state.resources.iter().filter_map(|(id, resource)| {
                let of_condition = || resource.desired.condition.as_ref()?.failure.as_ref();
                let failure = resource.attempt.failure.as_deref().or_else(of_condition)?;
                let is_meant = failure.fault.reason == Some(FailureReason::NotSent)
                    && failure.fault.message.starts_with(reason);
                is_meant.then(|| Timer::Retry(id.clone(), failure.seq))
            });
            Ok(Vec::from_iter(failures))
        });
        waiting.await?.into_iter().for_each(|timer| drop(self.inbox.send(Message::Timer(timer))));
        Ok(())
    }
}
