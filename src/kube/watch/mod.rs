//! Keeps one watch running for each kind and namespace that has watched objects, and for each collection.

mod objects;
mod reporter;
mod state;
mod stream;
mod task;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;
use wherefore_model::ResourceId;
use wherefore_model::provider::{ObservationSender, WatchSpec, lock};

use self::objects::WatchedObjects;
use self::task::WatchTask;
use crate::Cluster;
use crate::discovery::KindName;
use crate::open_files::OPEN_FILES;

/// Each watch takes a connection. Past this many namespaces a kind is watched across the cluster, if we may.
const NAMESPACES_WATCHED_SINGLY: usize = 8;

/// Dropping it ends them all.
pub struct Watches {
    cluster: Arc<Cluster>,
    sender: Arc<dyn ObservationSender>,
    kinds: Mutex<HashMap<KindName, KindWatches>>,
    collections: Mutex<HashMap<ResourceId, RunningWatch>>,
}

#[derive(Default)]
struct KindWatches {
    by_namespace: BTreeMap<String, BTreeSet<ResourceId>>,
    /// By namespace, or under `None` for all of them.
    running: HashMap<Option<String>, RunningWatch>,
    is_cluster_wide_denied: bool,
}

struct RunningWatch {
    objects: Arc<WatchedObjects>,
    _task: AbortOnDropHandle<()>,
}

impl Watches {
    pub fn new(cluster: Arc<Cluster>, sender: Arc<dyn ObservationSender>) -> Arc<Self> {
        Arc::new(Self { cluster, sender, kinds: Mutex::default(), collections: Mutex::default() })
    }

    pub fn add(self: &Arc<Self>, specs: Vec<WatchSpec>) {
        let mut by_kind = BTreeMap::<KindName, Vec<ResourceId>>::new();
        for WatchSpec { object, api_version, .. } in specs {
            let kind = KindName::new(&object, api_version);
            if !object.is_collection() {
                by_kind.entry(kind).or_default().push(object);
                continue;
            }
            let mut collections = lock(&self.collections);
            match collections.get(&object) {
                Some(running) => running.objects.request([object]),
                None => {
                    let running = self.start(&kind, Some(object.namespace.clone()), vec![object.clone()]);
                    collections.insert(object, running);
                }
            }
        }
        let mut kinds = lock(&self.kinds);
        for (kind, objects) in by_kind {
            self.add_to_kind(&kind, kinds.entry(kind.clone()).or_default(), objects);
        }
    }

    pub fn remove(&self, WatchSpec { object, api_version, .. }: &WatchSpec) {
        lock(&self.collections).remove(object);
        let (kind, namespace) = (KindName::new(object, api_version.clone()), &object.namespace);
        let mut kinds = lock(&self.kinds);
        let Some(watches) = kinds.get_mut(&kind) else { return };
        let Some(objects) = watches.by_namespace.get_mut(namespace) else { return };
        objects.remove(object);
        if let Some(running) = watches.running.get(&None).or(watches.running.get(&Some(namespace.clone()))) {
            running.objects.remove(object);
        }
        if objects.is_empty() {
            watches.by_namespace.remove(namespace);
            watches.running.remove(&Some(namespace.clone()));
        }
        if watches.by_namespace.is_empty() {
            kinds.remove(&kind);
        }
    }

    pub fn watched_until(&self) -> Option<Timestamp> {
        let (kinds, collections) = (lock(&self.kinds), lock(&self.collections));
        let running = kinds.values().flat_map(|watches| watches.running.values()).chain(collections.values());
        running.map(|running| running.objects.watched_until()).min()?
    }

    fn add_to_kind(
        self: &Arc<Self>,
        kind: &KindName,
        watches: &mut KindWatches,
        mut objects: Vec<ResourceId>,
    ) {
        for object in &objects {
            watches.by_namespace.entry(object.namespace.clone()).or_default().insert(object.clone());
        }
        let was_cluster_wide = watches.running.contains_key(&None);
        let most_singly = if OPEN_FILES.are_scarce() { 1 } else { NAMESPACES_WATCHED_SINGLY };
        let is_cluster_wide =
            was_cluster_wide || watches.by_namespace.len() > most_singly && !watches.is_cluster_wide_denied;
        if is_cluster_wide && !was_cluster_wide {
            objects = watches.stop_all();
        }
        let mut by_watch = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            let namespace = if is_cluster_wide { None } else { Some(object.namespace.clone()) };
            by_watch.entry(namespace).or_default().push(object);
        }
        for (namespace, objects) in by_watch {
            match watches.running.get(&namespace) {
                Some(running) => running.objects.request(objects),
                None => {
                    let running = self.start(kind, namespace.clone(), objects);
                    watches.running.insert(namespace, running);
                }
            }
        }
    }

    fn start(
        self: &Arc<Self>,
        kind: &KindName,
        namespace: Option<String>,
        ids: Vec<ResourceId>,
    ) -> RunningWatch {
        let objects = Arc::new(WatchedObjects::default());
        objects.request(ids);
        let task = WatchTask::new(
            self.cluster.clone(),
            self.sender.clone(),
            kind.clone(),
            namespace,
            objects.clone(),
        );
        let (watches, kind) = (Arc::downgrade(self), kind.clone());
        let task = tokio::spawn(async move {
            task.run().await;
            if let Some(watches) = watches.upgrade() {
                watches.split_by_namespace(&kind);
            }
        });
        RunningWatch { objects, _task: AbortOnDropHandle::new(task) }
    }

    fn split_by_namespace(self: &Arc<Self>, kind: &KindName) {
        if let Some(watches) = lock(&self.kinds).get_mut(kind) {
            watches.is_cluster_wide_denied = true;
            let objects = watches.stop_all();
            self.add_to_kind(kind, watches, objects);
        }
    }
}

impl KindWatches {
    /// Returns the objects that are left without a watch.
    fn stop_all(&mut self) -> Vec<ResourceId> {
        self.running.clear();
        self.by_namespace.values().flatten().cloned().collect()
    }
}
