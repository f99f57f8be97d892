//! A stand-in for Cluster API's controllers, and for one infrastructure provider, in one namespace.
//!
//! It sets owners, labels, finalizers, endpoints and status, and collects what a deleted Cluster owned. It makes no
//! Machines, and has no webhooks. A rollout is two writes of status: one as it begins, and one as it ends.

mod cluster;
mod definitions;
mod deletion;
mod machines;
mod manifests;
mod mover;
mod objects;
mod server;
mod status;
mod topology;

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use crate::Cluster;
pub use definitions::ApiVersion;
pub use manifests::ClusterManifests;
pub use mover::Move;
use objects::name;
use server::Server;

/// How often it looks whether a watch or the test has news. That takes no request.
const POLL: Duration = Duration::from_millis(50);

/// Stops on drop. Objects then keep their status and their finalizers.
pub struct ClusterApi {
    version: ApiVersion,
    kubeconfig: Value,
    namespace: String,
    steering: Arc<Mutex<Steering>>,
    rollouts: Arc<Mutex<Vec<RolloutEvent>>>,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

/// The names of the Clusters that the test has asked something for.
#[derive(Clone, Default, PartialEq)]
struct Steering {
    rollouts_held: HashSet<String>,
    deletion_held: HashSet<String>,
    failing: HashSet<String>,
}

struct RolloutEvent {
    cluster: String,
    object: String,
    has_ended: bool,
}

impl ClusterApi {
    /// The server needs the kinds: see [`ApiVersion::shared_server`] and [`ApiVersion::install`].
    pub fn start(cluster: &Cluster, version: ApiVersion, namespace: &str) -> Self {
        let kubeconfig = cluster.kubeconfig(&cluster.harness(), "cluster-api", None);
        let (steering, rollouts) = (Arc::<Mutex<Steering>>::default(), Arc::default());
        let mut controllers = Controllers {
            server: Server::connect(kubeconfig.clone(), version, namespace),
            version,
            steering: Steering::default(),
            machines: HashMap::new(),
            rollouts: Arc::clone(&rollouts),
        };
        let (stop, stopped) = mpsc::channel();
        let asked = Arc::clone(&steering);
        let thread = thread::spawn(move || {
            controllers.server.watch();
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                controllers.run_round(&asked);
            }
        });
        let namespace = namespace.to_owned();
        Self { version, kubeconfig, namespace, steering, rollouts, stop, thread: Some(thread) }
    }

    /// The cluster's rollouts still begin, but none ends. Nor do its first machines get ready.
    pub fn hold_rollouts(&self, cluster: &str) {
        self.steering.lock().unwrap().rollouts_held.insert(cluster.to_owned());
    }

    pub fn release_rollouts(&self, cluster: &str) {
        self.steering.lock().unwrap().rollouts_held.remove(cluster);
    }

    /// The cluster's deletion still begins, but nothing of it loses its finalizer.
    pub fn hold_deletion(&self, cluster: &str) {
        self.steering.lock().unwrap().deletion_held.insert(cluster.to_owned());
    }

    pub fn release_deletion(&self, cluster: &str) {
        self.steering.lock().unwrap().deletion_held.remove(cluster);
    }

    /// Whatever part of the cluster needs new machines, now or later, reports a failure and gets none.
    pub fn fail(&self, cluster: &str) {
        self.steering.lock().unwrap().failing.insert(cluster.to_owned());
    }

    pub fn recover(&self, cluster: &str) {
        self.steering.lock().unwrap().failing.remove(cluster);
    }

    /// In order: `began KubeadmControlPlane/edge`, `ended KubeadmControlPlane/edge`. First machines and scaling
    /// are no rollouts.
    pub fn rollouts(&self) -> Vec<String> {
        let describe = |event: &RolloutEvent| {
            format!("{} {}", if event.has_ended { "ended" } else { "began" }, event.object)
        };
        self.rollouts.lock().unwrap().iter().map(describe).collect()
    }

    /// The greatest number of Clusters that have replaced machines at the same time.
    pub fn most_rolling_at_once(&self) -> usize {
        let events = self.rollouts.lock().unwrap();
        let mut cluster_by_object = HashMap::new();
        let mut most = 0;
        for event in events.iter() {
            if event.has_ended {
                cluster_by_object.remove(&event.object);
            } else {
                cluster_by_object.insert(&event.object, &event.cluster);
            }
            most = most.max(cluster_by_object.values().collect::<HashSet<_>>().len());
        }
        most
    }

    /// Does all that `clusterctl move` does at its source.
    pub fn move_away(&self, cluster: &str) {
        self.prepare_move(cluster).finish();
    }

    /// A move of which no step has been taken yet.
    pub fn prepare_move(&self, cluster: &str) -> Move {
        Move::prepare(Server::connect(self.kubeconfig.clone(), self.version, &self.namespace), cluster)
    }
}

impl Drop for ClusterApi {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Controllers {
    server: Server,
    version: ApiVersion,
    steering: Steering,
    /// By the uid of their control plane, deployment or pool.
    machines: HashMap<String, machines::Machines>,
    rollouts: Arc<Mutex<Vec<RolloutEvent>>>,
}

impl Controllers {
    fn run_round(&mut self, asked: &Mutex<Steering>) {
        let Ok(has_news) = self.server.refresh() else { return };
        // Read after the objects, so that what a test asked for before an edit holds for that edit.
        let steering = asked.lock().unwrap().clone();
        if !has_news && steering == self.steering {
            return;
        }
        self.steering = steering;
        // A request that fails leaves its kind stale, which brings another round.
        for class in self.server.all("ClusterClass") {
            let _ = self.reconcile_class(class);
        }
        for cluster in self.server.all("Cluster") {
            let _ = self.reconcile_cluster(cluster);
        }
    }

    fn record_rollout(&self, cluster: &Value, object: &Value, has_ended: bool) {
        let event =
            RolloutEvent { cluster: name(cluster).into(), object: objects::describe(object), has_ended };
        self.rollouts.lock().unwrap().push(event);
    }
}
