//! A provider observes the objects at one target, and writes to them. It never knows why an action was chosen.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;

use crate::ownership::FieldManager;
use crate::scope::Scope;
use crate::{
    Action, CopyUser, Document, KindInfo, Location, Outcome, ProviderError, Related, ResourceId, Result,
    ScanRequest, ServiceAccount,
};

/// An object to report on, under the name that it has at the target.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchSpec {
    pub object: ResourceId,
    /// `None` leaves it to the server.
    pub api_version: Option<String>,
    /// What to ask, if it is a look-up.
    pub query: Option<Document>,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub object: ResourceId,
    pub found: ObservedState,
    /// Grows with every write at the target.
    pub version: Option<u64>,
    /// `None` if it was seen as it happened.
    pub listing: Option<Listing>,
}

#[derive(Clone, Debug)]
pub enum ObservedState {
    Object(Value),
    Absent,
    Unreadable(String),
    /// Of a collection: members that have changed or, with a `listing`, one page of its members.
    Members {
        api_version: String,
        members: Vec<Observation>,
        /// With the last page of a listing, the members on all its pages. Any other is gone.
        all_listed: Option<BTreeSet<ResourceId>>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// The listing reflects every write that was answered before this.
    pub started: Instant,
    /// Until when earlier observations were known to be complete.
    pub watched_until: Option<Timestamp>,
}

/// How the reason starts when nothing at all can be read or written, so that an outage is told once.
pub const UNREACHABLE: &str = "the cluster cannot be reached";

/// How often a target that has no watches is read, unless a setting says otherwise.
pub const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// The way from a provider to the engine. It is bounded: a provider waits for `ready` before it reads more.
pub trait ObservationSender: Send + Sync {
    /// Never waits, so that it can be called under the lock that keeps observations in order.
    fn send(&self, observations: Vec<Observation>);

    /// Resolves when the engine has room for more.
    fn ready(&self) -> BoxFuture<'static, ()>;
}

/// An action with its request, in which secrets are in the clear.
#[derive(Clone)]
pub struct WriteRequest {
    pub object: ResourceId,
    pub api_version: String,
    pub action: Action,
    pub request: Value,
    pub scope: Scope,
    pub dry_run: bool,
    /// Without one, it is sent with our own credentials.
    pub impersonate: Option<ServiceAccount>,
}

pub struct WriteResult {
    pub outcome: Outcome,
    pub object: Option<Value>,
    pub version: Option<u64>,
    /// What the target said of a request besides its answer. They may quote the request.
    pub warnings: Vec<String>,
}

impl From<Outcome> for WriteResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, object: None, version: None, warnings: Vec::new() }
    }
}

impl From<ProviderError> for WriteResult {
    fn from(error: ProviderError) -> Self {
        Outcome::Failed(error).into()
    }
}

/// Takes the steps of a write that runs for long, in words that quote no value.
pub type ProgressSender = Arc<dyn Fn(Vec<String>) + Send + Sync>;

/// A forgotten object, from which our field manager and our history's annotation are to be taken.
pub struct HandBack {
    pub object: ResourceId,
    pub api_version: String,
    pub uid: String,
    pub history: String,
    /// The manager that it was adopted from.
    pub to: Option<FieldManager>,
    pub impersonate: Option<ServiceAccount>,
}

/// What a repair has put back, for those who look at the object and not at us.
pub struct RepairEvent {
    pub object: ResourceId,
    pub api_version: String,
    pub uid: String,
    pub message: String,
    pub impersonate: Option<ServiceAccount>,
}

/// Dropping a provider ends its watches.
pub trait Provider: Send + Sync {
    /// Reports each object's state soon, with a `listing`, even if it is watched already, and then each change to it.
    fn watch(&self, specs: Vec<WatchSpec>);

    /// As `watch`, for all that a daemon takes up when it starts, and that nobody waits for.
    fn resume_watching(&self, specs: Vec<WatchSpec>) {
        self.watch(specs);
    }

    fn unwatch(&self, spec: &WatchSpec);

    /// Until when every change to a watched object is known to have been reported.
    fn watched_until(&self) -> Option<Timestamp>;

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult>;

    /// Only a stack's operations have steps to tell of.
    fn execute_with_progress(
        &self,
        write: WriteRequest,
        _: ProgressSender,
    ) -> BoxFuture<'static, WriteResult> {
        self.execute(write)
    }

    /// Only a cluster has Events. A failure is no failure of the repair.
    fn post_event(&self, _: RepairEvent) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    /// What refers to these copies of the resource. Only a cluster can be searched.
    fn users_of(&self, _: &ResourceId, _copies: Vec<String>) -> BoxFuture<'static, Result<Vec<CopyUser>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Only a cluster has objects that act on each other.
    fn scan(&self, _: ScanRequest) -> BoxFuture<'static, Result<Vec<Related>>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

/// Opens the provider for a location.
pub trait Connector: Send + Sync {
    fn open(&self, location: &Location, sender: Arc<dyn ObservationSender>) -> Arc<dyn Provider>;

    /// The kinds served in these API versions, or in all if `None`. Fails if our credentials lead elsewhere.
    fn kinds<'a>(
        &'a self,
        location: &'a Location,
        api_versions: Option<BTreeSet<String>>,
    ) -> BoxFuture<'a, Result<Vec<KindInfo>>>;

    fn hand_back<'a>(&'a self, location: &'a Location, request: HandBack) -> BoxFuture<'a, Result<()>>;

    /// The same connections, with providers that start no drift detection.
    fn for_dry_run(&self) -> Arc<dyn Connector>;
}

/// Doubles from a tenth of a second up to `longest`, less up to a quarter at random.
pub fn backoff(attempt: u32, longest: Duration) -> Duration {
    let doubled = Duration::from_millis(100).saturating_mul(1 << attempt.saturating_sub(1).min(20));
    doubled.min(longest).mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// What a mutex guards here stays sound when its holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
