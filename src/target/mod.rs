//! Targets: each observes objects and carries out actions. None knows why an action was chosen.

pub mod aws;
mod directory;
mod kubernetes;
mod preview;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;

pub use kubernetes::{current_context, has_context, locate_cluster, prepare_tls};
pub use preview::preview;

use crate::error::Result;
use crate::model::kinds::KindInfo;
use crate::model::scope::Scope;
use crate::model::{Action, Document, Fault, Location, Outcome, ResourceId};

/// An object to report on, under the name that it has at the target.
#[derive(Clone, Debug, PartialEq)]
pub struct Interest {
    pub object: ResourceId,
    /// `None` leaves it to the server.
    pub api_version: Option<String>,
    /// What to ask, if it is a look-up.
    pub query: Option<Document>,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub object: ResourceId,
    pub found: Found,
    /// Grows with every write at the target.
    pub version: Option<u64>,
    /// `None` if it was seen as it happened.
    pub listing: Option<Listing>,
}

#[derive(Clone, Debug)]
pub enum Found {
    Object(Value),
    Absent,
    Unreadable(String),
    /// Of a collection: news of its members. With a `listing`, these are all of them.
    Members {
        api_version: String,
        members: Vec<Sighting>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// The listing reflects every write that was answered before this.
    pub started: Instant,
    /// Until when earlier sightings were known to be complete.
    pub watched_until: Option<Timestamp>,
}

pub type Sink = Arc<dyn Fn(Vec<Sighting>) + Send + Sync>;

/// An action with its request, in which secrets are in the clear.
#[derive(Clone)]
pub struct Job {
    pub object: ResourceId,
    pub api_version: String,
    pub action: Action,
    pub request: Value,
    pub scope: Scope,
    pub dry_run: bool,
}

pub struct Answer {
    pub outcome: Outcome,
    pub object: Option<Value>,
    pub version: Option<u64>,
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, object: None, version: None }
    }
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        Outcome::Failed(fault).into()
    }
}

/// Dropping a target ends its watches.
pub trait Target: Send + Sync {
    /// Reports each object's state soon, even if it is watched already, and then each change to it.
    fn watch(&self, interests: Vec<Interest>);

    fn unwatch(&self, interest: &Interest);

    /// Until when every change to a watched object is known to have been reported.
    fn watched_until(&self) -> Option<Timestamp>;

    fn execute(&self, job: Job) -> BoxFuture<'static, Answer>;

    /// The names, of objects of the same kind and namespace as `like`, that anything at the target refers to.
    fn names_in_use(&self, like: &ResourceId) -> BoxFuture<'static, Result<BTreeSet<String>>>;
}

/// Opens targets, and shares one connection per cluster among them.
#[derive(Clone)]
pub struct Connections {
    clusters: Arc<Mutex<Vec<Arc<kubernetes::Cluster>>>>,
    intervals: aws::Intervals,
}

impl Connections {
    pub fn new(intervals: aws::Intervals) -> Self {
        Self { clusters: Arc::default(), intervals }
    }

    /// The same connections, for a preview: it starts no drift detection.
    pub fn for_preview(&self) -> Self {
        Self { intervals: aws::Intervals::default(), ..self.clone() }
    }

    /// To be called within the runtime.
    pub fn open(&self, location: &Location, sink: Sink) -> Arc<dyn Target> {
        match location {
            Location::Aws { account, region } => {
                Arc::new(aws::Aws::new(account, region, sink, self.intervals))
            }
            Location::Directory { path } => Arc::new(directory::Directory::new(path, sink)),
            Location::Kubernetes { .. } => {
                Arc::new(kubernetes::Kubernetes::new(self.cluster(location), sink))
            }
        }
    }

    /// The kinds served in these API versions, or in all if `None`. Fails if our credentials lead elsewhere.
    pub async fn kinds(
        &self,
        location: &Location,
        api_versions: Option<BTreeSet<String>>,
    ) -> Result<Vec<KindInfo>> {
        match location {
            Location::Directory { .. } => Ok(Vec::new()),
            Location::Aws { account, region } => {
                aws::Account::connect(account, region).await.map(|_| Vec::new())
            }
            Location::Kubernetes { .. } => self.cluster(location).kinds(api_versions).await,
        }
    }

    fn cluster(&self, location: &Location) -> Arc<kubernetes::Cluster> {
        let mut clusters = lock(&self.clusters);
        clusters.iter().find(|cluster| cluster.location() == location).cloned().unwrap_or_else(|| {
            let cluster = Arc::new(kubernetes::Cluster::new(location.clone()));
            clusters.push(cluster.clone());
            cluster
        })
    }
}

/// Doubles from a tenth of a second up to `longest`, less up to a quarter at random.
pub fn backoff(attempt: u32, longest: Duration) -> Duration {
    let doubled = Duration::from_millis(100).saturating_mul(1 << attempt.saturating_sub(1).min(20));
    doubled.min(longest).mul_f64(1.0 - fastrand::f64() / 4.0)
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A background task that ends with its owner.
struct Task(tokio::task::JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
