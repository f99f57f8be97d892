//! Makes the requests of one watch, in the order that its state calls for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, sleep_until, timeout};
use wherefore_model::provider::{ObservationSender, ObservedState};
use wherefore_model::{ProviderError, ResourceId};

use super::objects::WatchedObjects;
use super::reporter::Reporter;
use super::state::{SLOW_POLL, WATCH_TIMEOUT, WatchState, WatchStep};
use super::stream::{WatchEvent, WatchStream};
use crate::Cluster;
use crate::discovery::{ApiResource, KindName};
use crate::errors::{is_conversion_failure, transient};
use crate::heartbeat;
use crate::http::{Api, Reply};
use crate::list::Pager;
use crate::open_files::WatchPermit;
use crate::unserved::confirm_gone;

/// The server ends even an idle watch request sooner, so one that is silent for this long has lost its connection.
const LONGEST_SILENCE: Duration = WATCH_TIMEOUT.saturating_add(Duration::from_secs(5));
/// A cluster that has gone silent is given this long to answer on a new connection.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(4);

pub struct WatchTask {
    cluster: Arc<Cluster>,
    /// `None` while there are too few open files.
    permit: Option<WatchPermit>,
    kind: KindName,
    /// `None` for a watch across the cluster that can be split by namespace.
    namespace: Option<String>,
    objects: Arc<WatchedObjects>,
    reporter: Reporter,
    state: WatchState,
    /// The kind, as it was served when it was last listed.
    resource: Option<ApiResource>,
    discovery_changes: Receiver<()>,
    /// The objects that are due a report, whether or not they change.
    unread: BTreeSet<ResourceId>,
}

impl WatchTask {
    pub fn new(
        cluster: Arc<Cluster>,
        sender: Arc<dyn ObservationSender>,
        kind: KindName,
        namespace: Option<String>,
        objects: Arc<WatchedObjects>,
    ) -> Self {
        Self {
            permit: cluster.watch_quota.take().ok(),
            discovery_changes: cluster.discovery.subscribe(),
            reporter: Reporter { sender, objects: objects.clone() },
            cluster,
            kind,
            namespace,
            objects,
            state: WatchState::default(),
            resource: None,
            unread: BTreeSet::new(),
        }
    }

    /// Returns only if a watch across the cluster is denied.
    pub async fn run(mut self) {
        loop {
            self.reporter.sender.ready().await;
            match self.step().await {
                Ok(()) => {}
                Err(error) if error.is_forbidden() && self.namespace.is_none() => return,
                Err(error) => self.recover(error).await,
            }
        }
    }

    async fn step(&mut self) -> Reply<()> {
        self.take_requests();
        if self.state.step() == WatchStep::List {
            self.unread = self.objects.all();
        }
        if self.permit.is_none() {
            self.permit = Some(self.cluster.watch_quota.take()?);
        }
        let started = Instant::now();
        let api =
            self.cluster.api().await.inspect_err(|_| self.state.waited_since(started))?.without_retries();
        match (self.state.step(), self.resource.clone()) {
            (WatchStep::Watch, Some(resource)) => self.watch(&api, &resource).await,
            (WatchStep::CheckVersion, Some(resource)) => self.check_version(&api, &resource).await,
            (WatchStep::List, _) | (_, None) => self.list(&api).await,
        }
    }

    async fn recover(&mut self, error: ProviderError) {
        let was_listing = self.state.step() == WatchStep::List;
        let recovery = self.state.failed(&error, Instant::now());
        let next = self.state.step();
        tracing::debug!(within = self.namespace, ?next, "cannot watch {}: {}", self.kind.kind, error.message);
        self.cluster.disconnect_after(&error);
        if error.is_not_found()
            && let Some(resource) = &self.resource
        {
            self.cluster.discovery.forget(&resource.api_version);
        }
        if recovery.is_unreadable || error == heartbeat::silence() && !self.reconnects().await {
            if !was_listing {
                self.unread = self.objects.all();
            }
            self.state.list_again();
            self.reporter.report_each(
                &self.unread,
                &ObservedState::Unreadable(error.message),
                Instant::now(),
            );
        }
        let _ = timeout(recovery.delay, self.objects.wait_for_request()).await;
    }

    async fn reconnects(&self) -> bool {
        matches!(timeout(RECONNECT_TIMEOUT, self.cluster.api()).await, Ok(Ok(_)))
    }

    fn take_requests(&mut self) {
        self.unread.extend(self.objects.take_requested());
        // Events from before a collection's listing could bring back members that it has shown to be gone.
        if self.unread.first().is_some_and(ResourceId::is_collection) {
            self.state.list_again();
        }
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    async fn list(&mut self, api: &Api) -> Reply<()> {
        let (started, now) = (Instant::now(), Timestamp::now());
        self.discovery_changes.mark_unchanged();
        self.resource = self.cluster.discovery.resolve(api, &self.kind).await?;
        let Some(resource) = self.resource.clone() else {
            if !self.state.is_gone()
                && let Some(like) = self.unread.first()
            {
                confirm_gone(api, like).await?;
            }
            self.reporter.report_each(&self.unread, &ObservedState::Absent, started);
            self.state.not_served();
            self.objects.advance_to(now);
            tokio::select! {
                _ = self.discovery_changes.changed() => {}
                () = self.objects.wait_for_request() => {}
                () = sleep(SLOW_POLL) => {}
            }
            return Ok(());
        };
        let namespace = self.namespace().to_owned();
        self.state.served();
        match self.reporter.read(api, &resource, &namespace, &mut self.unread).await {
            Ok(version) => self.state.listed(version),
            Err(error) if self.may_be_neighbours(&error) => return self.poll(api, &resource).await,
            Err(error) => return Err(error),
        }
        self.objects.advance_to(now);
        Ok(())
    }

    /// Whether a listing may have failed for an object that is not ours. One that cannot be converted also keeps
    /// the server's cache from starting, and that refuses even a list of one name.
    fn may_be_neighbours(&self, error: &ProviderError) -> bool {
        (is_conversion_failure(error) || error.message.contains("storage is (re)initializing"))
            && !self.unread.iter().any(ResourceId::is_collection)
    }

    async fn poll(&mut self, api: &Api, resource: &ApiResource) -> Reply<()> {
        let now = Timestamp::now();
        self.reporter.get_each(api, resource, &mut self.unread).await?;
        self.objects.advance_to(now);
        let _ = timeout(self.state.polled(), self.objects.wait_for_request()).await;
        Ok(())
    }

    async fn check_version(&mut self, api: &Api, resource: &ApiResource) -> Reply<()> {
        let (now, selector) = (Timestamp::now(), self.objects.field_selector());
        let server_version = Pager::new(api, resource, self.namespace(), &selector).current_version().await?;
        if self.state.checked(&server_version) {
            self.objects.advance_to(now);
        }
        Ok(())
    }

    /// Follows one watch request. New objects are read between its frames, so that no read overwrites a later event.
    async fn watch(&mut self, api: &Api, resource: &ApiResource) -> Reply<()> {
        let (namespace, selector) = (self.namespace().to_owned(), self.objects.field_selector());
        self.reporter.read(api, resource, &namespace, &mut self.unread).await?;
        let is_other_version =
            self.kind.api_version.as_ref().is_some_and(|preferred| *preferred != resource.api_version);
        let (path, opened, opened_at) = (resource.list_path(&namespace), Instant::now(), Timestamp::now());
        let opening =
            timeout(LONGEST_SILENCE, WatchStream::open(api, &path, &selector, self.state.version()));
        let mut stream = opening.await.map_err(|_| silence())??;
        self.state.opened();
        let (accepted, mut last_heard) = (Instant::now(), Instant::now());
        let end = loop {
            let events = tokio::select! {
                biased;
                () = self.objects.wait_for_request() => {
                    self.take_requests();
                    let covers_all = selector.is_empty() || selector == self.objects.field_selector();
                    if !covers_all || self.state.step() != WatchStep::Watch {
                        return Ok(());
                    }
                    self.reporter.read(api, resource, &namespace, &mut self.unread).await?;
                    continue;
                }
                _ = self.discovery_changes.changed(), if is_other_version => {
                    self.state.list_again();
                    return Ok(());
                }
                events = stream.next_events() => events,
                () = sleep_until((last_heard + LONGEST_SILENCE).into()) => return Err(silence()),
            };
            let Ok(Some(events)) = events else { break events };
            for event in events {
                let event = event?;
                self.state.delivered(event.resource_version());
                // Any event may have been long on its way. A bookmark follows all from before the request.
                if matches!(event, WatchEvent::Bookmark(_)) {
                    self.objects.advance_to(opened_at);
                }
                self.reporter.report_event(resource, event);
            }
            self.reporter.sender.ready().await;
            last_heard = Instant::now();
        };
        self.state.closed_after(accepted.elapsed());
        end?;
        if opened.elapsed() < WATCH_TIMEOUT - Duration::from_secs(1) {
            return Err(transient("the watch was closed early"));
        }
        if self.state.timed_out() {
            self.objects.advance_to(opened_at);
        }
        Ok(())
    }
}

fn silence() -> ProviderError {
    transient(format!("the watch delivered nothing for {} seconds", LONGEST_SILENCE.as_secs()))
}
