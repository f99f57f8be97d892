//! The clusters that are asked about callers. They have connections of their own, so that no review delays a repair.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};
use wherefore_kube::reviews::{self, NamedRules, ResourceAttributes, ServedKinds, UserInfo};
use wherefore_kube::{Cluster, locate_cluster};
use wherefore_model::provider::lock;
use wherefore_model::{Class, Context, Error, Location, OUR_GROUP, Result};

use crate::expiring::Expiring;

const REVIEWS_AT_ONCE: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Clusters {
    home_context: Option<String>,
    /// It is found at the first request, so that the daemon also starts while the cluster is down.
    home: OnceCell<Arc<ReviewingCluster>>,
    known: Mutex<Vec<Arc<ReviewingCluster>>>,
}

pub struct ReviewingCluster {
    pub cluster: Cluster,
    turns: Semaphore,
    catalog: Expiring<(), OnceCell<Result<Arc<Catalog>>>>,
}

pub struct Catalog {
    pub kinds: ServedKinds,
    pub named_rules: Option<NamedRules>,
}

/// The cause is for the log: it names addresses and accounts, and the caller may be anybody.
pub fn unavailable(cause: Error) -> Error {
    tracing::warn!("cannot ask a cluster about a caller: {cause}");
    Error::new(Class::Busy, "the cluster cannot be asked who you are, or what you may do")
        .hint("try again; the daemon's log has the cause, and its socket still answers")
}

/// An empty name stands for every set.
pub fn on_set(verb: &'static str, name: &str) -> ResourceAttributes {
    ResourceAttributes {
        verb,
        group: OUR_GROUP.into(),
        resource: "sets".into(),
        namespace: String::new(),
        name: name.into(),
    }
}

impl Clusters {
    pub fn new(home_context: Option<String>) -> Self {
        Self { home_context, home: OnceCell::new(), known: Mutex::default() }
    }

    pub async fn home(&self) -> Result<Arc<ReviewingCluster>> {
        let located = self
            .home
            .get_or_try_init(async || Ok(self.at(&locate_cluster(self.home_context.as_deref()).await?.0)));
        let located = tokio::time::timeout(CONNECT_TIMEOUT, located).await.cannot("reach the home cluster");
        located.flatten().cloned().map_err(unavailable)
    }

    pub fn at(&self, location: &Location) -> Arc<ReviewingCluster> {
        let mut known = lock(&self.known);
        known.iter().find(|it| it.cluster.location().is_same_place(location)).cloned().unwrap_or_else(|| {
            let (cluster, turns) = (Cluster::new(location.clone()), Semaphore::new(REVIEWS_AT_ONCE));
            known
                .push_mut(Arc::new(ReviewingCluster { cluster, turns, catalog: Expiring::default() }))
                .clone()
        })
    }
}

impl ReviewingCluster {
    pub async fn is_allowed(&self, user: &UserInfo, attributes: &ResourceAttributes) -> Result<bool> {
        let _turn = self.turns.acquire().await;
        reviews::is_allowed(&self.cluster, user, attributes).await.map_err(unavailable)
    }

    /// A failure is kept too, so that a cluster which is down costs one wait for all callers.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        let read = async || {
            let read =
                futures::try_join!(ServedKinds::of(&self.cluster, None), NamedRules::of(&self.cluster));
            read.map(|(kinds, named_rules)| Arc::new(Catalog { kinds, named_rules })).map_err(unavailable)
        };
        self.catalog.get(&()).get_or_init(read).await.clone()
    }
}
