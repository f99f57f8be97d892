//! A connection that is made on demand, and only ever to the cluster that was recorded.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use wherefore_model::provider::lock;
use wherefore_model::{Error, FailureReason, KindInfo, Location, ProviderError, Result, ServiceAccount};

use super::connect::{connect, is_outage};
use super::discovery::Discovery;
use super::errors::{failed_to, is_beyond_limit, may_pass};
use super::fence::{Fence, Fencing};
use super::http::{Api, Reply};
use super::kubeconfig::has_context;
use super::open_files::{OPEN_FILES, WatchQuota};
use super::preferred::PreferredVersions;
use super::retry::{Outage, retrying};

/// How long a failure to connect is passed on, so that a queue of writes does not wait out a time-out each.
const FAILURE_KEPT: Duration = Duration::from_millis(200);

pub struct Cluster {
    location: Location,
    connection: Mutex<Option<(Instant, Result<Api>)>>,
    /// A connection from before this is not used again. It is apart, so that nobody waits for a connect to say so.
    disconnected: std::sync::Mutex<Instant>,
    outage: Outage,
    /// Only under a daemon that may be deposed.
    pub(super) fence: Option<Fence>,
    pub(super) discovery: Discovery,
    pub(super) preferred: PreferredVersions,
    pub(super) watch_quota: Arc<WatchQuota>,
}

impl Cluster {
    pub fn new(location: Location) -> Self {
        let disconnected = Instant::now().into();
        Self {
            location,
            connection: Mutex::default(),
            disconnected,
            outage: Outage::default(),
            fence: None,
            discovery: Discovery::default(),
            preferred: PreferredVersions::default(),
            watch_quota: WatchQuota::new(&OPEN_FILES),
        }
    }

    /// Its writes carry the term, and none is sent unless the cluster refuses those of earlier ones.
    pub fn fenced(location: Location, fencing: Arc<Fencing>) -> Self {
        Self { fence: Some(Fence::new(fencing)), ..Self::new(location) }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    async fn connected(&self) -> Result<Api> {
        let mut connection = self.connection.lock().await;
        match &*connection {
            Some((at, Ok(api))) if *at > *lock(&self.disconnected) && !api.is_silent() => Ok(api.clone()),
            Some((at, Err(error))) if at.elapsed() < FAILURE_KEPT => Err(error.clone()),
            _ => {
                let outcome = self.connect().await;
                self.outage.note(outcome.as_ref().is_err_and(is_outage));
                connection.insert((Instant::now(), outcome)).1.clone()
            }
        }
    }

    async fn connect(&self) -> Result<Api> {
        let Location::Kubernetes { context, identity } = &self.location else {
            return Err(Error::failed(format!("{} is not a cluster", self.location)));
        };
        // The daemon's kubeconfig may name its contexts otherwise than the client's.
        let connection = connect(context.as_deref().filter(|name| has_context(name))).await?;
        if !connection.identity.matches(identity) {
            return Err(Error::input(format!(
                "the credentials at hand lead to another cluster than the one recorded as {}",
                self.location
            ))
            .hint("give wherefore, and its daemon, a kubeconfig whose context leads to that cluster"));
        }
        Ok(connection.api)
    }

    pub(super) async fn api(&self) -> Reply<Api> {
        self.connected().await.map_err(|error| ProviderError::because(FailureReason::NotSent, error.message))
    }

    /// For all writes but dry runs.
    pub(super) async fn api_for_writing(&self, account: Option<&ServiceAccount>) -> Reply<Api> {
        let api = self.api().await?;
        match &self.fence {
            Some(fence) => Ok(api.impersonating(fence.impersonation(self, account).await?)),
            None => Ok(api.writing_as(account)),
        }
    }

    pub(super) async fn api_with_retries(&self) -> Reply<Api> {
        retrying(|error| may_pass(error) && !self.outage.has_outlasted_retries(), || self.api()).await
    }

    /// After a lost connection the address may lead elsewhere. If the credentials fail, the kubeconfig may hold new ones.
    pub(super) fn disconnect_after(&self, error: &ProviderError) {
        let is_lost = !error.is_explained() && !is_beyond_limit(error);
        if is_lost || error.code == Some(401) || error.reason == Some(FailureReason::NotSent) {
            *lock(&self.disconnected) = Instant::now();
        }
    }

    pub async fn kinds(&self, api_versions: Option<BTreeSet<String>>) -> Result<Vec<KindInfo>> {
        let api = retrying(is_outage, || self.connected()).await?;
        self.discovery.kinds(&api, api_versions).await.map_err(|error| {
            self.disconnect_after(&error);
            failed_to(format_args!("discover the kinds of {}", self.location), error)
        })
    }
}
