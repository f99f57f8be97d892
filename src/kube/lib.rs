//! The Kubernetes provider: any kind, found by discovery, watched, and written by server-side apply.

mod answer;
mod cluster;
mod connect;
mod credentials;
mod discovery;
mod errors;
mod events;
mod execute;
pub mod fence;
mod hand_back;
mod headers;
mod heartbeat;
mod http;
mod identity;
mod kubeconfig;
mod list;
pub mod lookups;
mod managed_fields;
mod nulls;
mod open_files;
mod owners;
mod preferred;
mod proxy;
mod reference_scan;
mod retry;
pub mod reviews;
mod scan;
mod transport;
mod unserved;
mod watch;
mod whoami;

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use jiff::Timestamp;
use wherefore_model::provider::{
    ObservationSender, Provider, RepairEvent, WatchSpec, WriteRequest, WriteResult,
};
use wherefore_model::{CopyUser, Related, ResourceId, Result, ScanRequest};

pub use self::cluster::Cluster;
pub use self::connect::{is_outage, locate_cluster};
pub use self::credentials::stop_plugins;
pub use self::hand_back::hand_back;
pub use self::kubeconfig::{KubeContext, has_context, is_kubeconfig_broken, read_context, use_kubeconfig};
pub use self::open_files::raise_open_files_limit;
use self::scan::Scanner;
pub use self::transport::prepare_tls;
use self::watch::Watches;
pub use self::whoami::{credentials_digest, whoami};

pub struct Kubernetes {
    cluster: Arc<Cluster>,
    watches: Arc<Watches>,
    scanner: Arc<Scanner>,
}

impl Kubernetes {
    pub fn new(cluster: Arc<Cluster>, sender: Arc<dyn ObservationSender>) -> Self {
        Self {
            watches: Watches::new(cluster.clone(), sender),
            scanner: Arc::new(Scanner::new(cluster.clone())),
            cluster,
        }
    }
}

impl Provider for Kubernetes {
    fn watch(&self, specs: Vec<WatchSpec>) {
        self.watches.add(specs);
    }

    fn unwatch(&self, spec: &WatchSpec) {
        self.watches.remove(spec);
    }

    fn watched_until(&self) -> Option<Timestamp> {
        self.watches.watched_until()
    }

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult> {
        Box::pin(execute::execute(self.cluster.clone(), write))
    }

    fn post_event(&self, event: RepairEvent) -> BoxFuture<'static, ()> {
        Box::pin(events::post(self.cluster.clone(), event))
    }

    fn users_of(&self, id: &ResourceId, copies: Vec<String>) -> BoxFuture<'static, Result<Vec<CopyUser>>> {
        let (scanner, id, asked) = (self.scanner.clone(), id.clone(), Instant::now());
        Box::pin(async move { scanner.users_of(asked, &id, &copies).await })
    }

    fn scan(&self, request: ScanRequest) -> BoxFuture<'static, Result<Vec<Related>>> {
        let (scanner, asked) = (self.scanner.clone(), Instant::now());
        Box::pin(async move { scanner.scan(asked, &request).await })
    }
}
