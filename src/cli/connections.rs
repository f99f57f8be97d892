//! Chooses the provider for each kind of target.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use wherefore_aws::{Accounts, Aws, Intervals};
use wherefore_directory::Directory;
use wherefore_kube::fence::Fencing;
use wherefore_kube::{Cluster, Kubernetes};
use wherefore_model::leadership::Lease;
use wherefore_model::provider::{Connector, HandBack, ObservationSender, Provider, lock};
use wherefore_model::{KindInfo, Location, Result};

/// The providers of one cluster share one connection.
pub struct Connections {
    clusters: Arc<Mutex<Vec<Arc<Cluster>>>>,
    accounts: Arc<Accounts>,
    intervals: Intervals,
    fencing: Option<Arc<Fencing>>,
}

impl Connections {
    pub fn new(intervals: Intervals) -> Self {
        Self { clusters: Arc::default(), accounts: Arc::default(), intervals, fencing: None }
    }

    /// For one term of a leader.
    pub fn fenced(intervals: Intervals, lease: Arc<dyn Lease>, fencing: Arc<Fencing>) -> Self {
        Self { accounts: Accounts::under(lease).into(), fencing: Some(fencing), ..Self::new(intervals) }
    }

    pub fn cluster(&self, location: &Location) -> Arc<Cluster> {
        let mut clusters = lock(&self.clusters);
        clusters.iter().find(|cluster| cluster.location() == location).cloned().unwrap_or_else(|| {
            let cluster = Arc::new(match self.fencing.clone() {
                Some(fencing) => Cluster::fenced(location.clone(), fencing),
                None => Cluster::new(location.clone()),
            });
            clusters.push(cluster.clone());
            cluster
        })
    }
}

impl Connector for Connections {
    fn open(&self, location: &Location, sender: Arc<dyn ObservationSender>) -> Arc<dyn Provider> {
        match location {
            Location::Aws { account, region, credentials } => Arc::new(Aws::new(
                self.accounts.clone(),
                account,
                region,
                credentials,
                sender,
                self.intervals,
            )),
            Location::Directory { path } => Arc::new(Directory::new(path, sender)),
            Location::Kubernetes { .. } => Arc::new(Kubernetes::new(self.cluster(location), sender)),
            Location::AuditLog => unreachable!("a history from audit logs has nothing to watch or to write"),
        }
    }

    fn kinds<'a>(
        &'a self,
        location: &'a Location,
        api_versions: Option<BTreeSet<String>>,
    ) -> BoxFuture<'a, Result<Vec<KindInfo>>> {
        async move {
            match location {
                Location::Directory { .. } | Location::AuditLog => Ok(Vec::new()),
                Location::Aws { account, region, credentials } => {
                    self.accounts.connect(account, region, credentials).await.map(|_| Vec::new())
                }
                Location::Kubernetes { .. } => self.cluster(location).kinds(api_versions).await,
            }
        }
        .boxed()
    }

    fn hand_back<'a>(&'a self, location: &'a Location, request: HandBack) -> BoxFuture<'a, Result<()>> {
        async move { wherefore_kube::hand_back(&self.cluster(location), &request).await }.boxed()
    }

    fn for_dry_run(&self) -> Arc<dyn Connector> {
        Arc::new(Self {
            clusters: self.clusters.clone(),
            accounts: self.accounts.clone(),
            intervals: Intervals::default(),
            fencing: self.fencing.clone(),
        })
    }
}
