//! An account's region as a provider: its stacks, and the look-ups that nodegroups need.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;
use wherefore_model::provider::{
    ObservationSender, ProgressSender, Provider, WatchSpec, WriteRequest, WriteResult, lock,
};
use wherefore_model::{AwsCredentials, FailureReason, ProviderError, Verb, object};

use super::Accounts;
use super::calls::Priority;
use super::execute::Execution;
use super::watch::{Connect, Poller};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intervals {
    pub poll: Duration,
    pub drift_detection: Option<Duration>,
}

impl Default for Intervals {
    fn default() -> Self {
        Self { poll: wherefore_model::provider::POLL_INTERVAL, drift_detection: None }
    }
}

pub struct Aws {
    connect: Connect,
    poller: Poller,
    /// By StackId, what dry runs have answered. Each plan has a provider of its own.
    previews: Arc<Mutex<HashMap<String, Value>>>,
}

impl Aws {
    /// It connects when that is first needed, and only to this account.
    pub fn new(
        accounts: Arc<Accounts>,
        account: &str,
        region: &str,
        credentials: &AwsCredentials,
        sender: Arc<dyn ObservationSender>,
        intervals: Intervals,
    ) -> Self {
        let place = (accounts, account.to_owned(), region.to_owned(), credentials.clone());
        let connect: Connect = Arc::new(move || {
            let (accounts, account, region, credentials) = place.clone();
            async move { accounts.connect(&account, &region, &credentials).await }.boxed()
        });
        Self { poller: Poller::new(connect.clone(), sender, intervals), connect, previews: Arc::default() }
    }

    fn start(
        &self,
        write: WriteRequest,
        progress: Option<ProgressSender>,
    ) -> BoxFuture<'static, WriteResult> {
        let (connect, previews) = (self.connect.clone(), self.previews.clone());
        let record_own_change = self.poller.own_change_recorder();
        Box::pin(async move {
            let account = match connect().await {
                Ok(account) => account,
                Err(error) => return ProviderError::because(FailureReason::NotSent, error.message).into(),
            };
            let previewed = write.action.uid.as_ref().and_then(|id| lock(&previews).get(id).cloned());
            let result = Execution { account: &account, write: &write, progress, previewed }.run().await;
            match (write.action.verb, &result.object) {
                (_, Some(stack)) if write.dry_run => {
                    lock(&previews).insert(object::uid(stack).into(), stack.clone());
                }
                (Verb::Create | Verb::Rename | Verb::Delete | Verb::Retire | Verb::Recreate, _)
                    if !write.dry_run =>
                {
                    record_own_change();
                }
                _ => {}
            }
            result
        })
    }
}

impl Provider for Aws {
    fn watch(&self, watch_specs: Vec<WatchSpec>) {
        self.poller.watch(watch_specs, Priority::Awaited);
    }

    fn resume_watching(&self, watch_specs: Vec<WatchSpec>) {
        self.poller.watch(watch_specs, Priority::Routine);
    }

    fn unwatch(&self, watch_spec: &WatchSpec) {
        self.poller.unwatch(&watch_spec.object);
    }

    fn watched_until(&self) -> Option<Timestamp> {
        self.poller.watched_until()
    }

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult> {
        self.start(write, None)
    }

    fn execute_with_progress(
        &self,
        write: WriteRequest,
        progress: ProgressSender,
    ) -> BoxFuture<'static, WriteResult> {
        self.start(write, Some(progress))
    }
}
