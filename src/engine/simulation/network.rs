//! The way from the engine to the simulated server, on which things are delayed, repeated and lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::future::{BoxFuture, RemoteHandle};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use wherefore_model::provider::{
    Listing, Observation, ObservationSender, ObservedState, Provider, WatchSpec, WriteRequest, WriteResult,
};
use wherefore_model::{
    CopyUser, Error, Location, ProviderError, Related, ResourceId, Result, Retry, ScanRequest,
};

use super::clock::Clock;
use super::cluster::Cluster;
use super::fault_rates::{FaultRates, chance};
use super::server::{Objects, Server, collection_of, refusal};
use crate::host::{self, Host};

/// All that outlives a process.
#[derive(Clone)]
pub struct Environment {
    pub clock: Clock,
    network: Arc<Mutex<Network>>,
    /// It serves the engine of a plan, which may send only dry runs.
    is_for_plan: bool,
    /// Its writes carry it.
    term: u64,
}

pub struct Network {
    pub servers: [Server; 2],
    pub fault_rates: FaultRates,
    /// Every write that an engine has handed over, but for those of plans.
    pub sent: Vec<WriteRequest>,
    /// Requests that the server has not seen yet.
    pub in_transit: usize,
    pub keeps_arrivals: bool,
    /// Those that nobody has judged yet.
    pub arrivals: Vec<Arrival>,
    /// The servers refuse an earlier one.
    term: u64,
    pub stale_requests: usize,
}

/// What a request did at the server.
pub struct Arrival {
    /// Where it is among those sent.
    pub place: usize,
    pub before: Objects,
    pub after: Objects,
}

impl Network {
    pub fn server(&mut self, cluster: Cluster) -> &mut Server {
        &mut self.servers[cluster as usize]
    }

    fn deliver(&mut self, cluster: Cluster, write: &WriteRequest, place: usize) -> WriteResult {
        let before = (self.keeps_arrivals && !write.dry_run).then(|| self.server(cluster).objects.clone());
        let answer = self.server(cluster).handle(write);
        if let Some(before) = before {
            let after = self.server(cluster).objects.clone();
            self.arrivals.push(Arrival { place, before, after });
        }
        answer
    }
}

impl Environment {
    pub fn new() -> Self {
        let (fault_rates, sent, in_transit, keeps_arrivals, arrivals) = Default::default();
        let network = Network {
            servers: Cluster::ALL.map(Server::new),
            fault_rates,
            sent,
            in_transit,
            keeps_arrivals,
            arrivals,
            term: 0,
            stale_requests: 0,
        };
        Self { clock: Clock::new(), network: Arc::new(Mutex::new(network)), is_for_plan: false, term: 0 }
    }

    pub fn raise_fence(&mut self, term: u64) {
        self.term = term;
        self.lock().term = term;
    }

    pub fn for_plan(&self) -> Self {
        Self { is_for_plan: true, ..self.clone() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Network> {
        self.network.lock().unwrap()
    }

    pub fn fault_rates(&self) -> FaultRates {
        self.lock().fault_rates
    }

    fn delay(&self) -> BoxFuture<'static, ()> {
        self.clock.sleep(self.fault_rates().latency())
    }

    async fn request(self, cluster: Cluster, write: WriteRequest, place: usize) -> WriteResult {
        let no_answer = || ProviderError::new(Retry::Transient, "no answer").into();
        self.delay().await;
        self.lock().in_transit -= 1;
        let fault_rates = self.fault_rates();
        let answer = if self.term < self.lock().term {
            self.lock().stale_requests += 1;
            refusal(Retry::Transient, 403, "a later leader has taken over")
        } else if chance(fault_rates.throttling) {
            refusal(Retry::Transient, 429, "too many requests")
        } else if chance(fault_rates.lost_request) {
            no_answer()
        } else {
            let answer = self.lock().deliver(cluster, &write, place);
            if chance(fault_rates.lost_reply) { no_answer() } else { answer }
        };
        self.delay().await;
        answer
    }

    /// Lists, then watches until the watch breaks, as the real target does.
    async fn watch(
        self,
        cluster: Cluster,
        kind: String,
        objects: BTreeSet<ResourceId>,
        sender: Arc<dyn ObservationSender>,
    ) {
        loop {
            let listing = Some(Listing { started: self.clock.instant(), watched_until: None });
            self.delay().await;
            if chance(self.fault_rates().failed_listing) {
                let found = ObservedState::Unreadable("the server is away".into());
                let unreadable = |id: &ResourceId| Observation {
                    object: id.clone(),
                    found: found.clone(),
                    version: None,
                    listing,
                };
                sender.send(objects.iter().map(unreadable).collect());
                self.clock.sleep(Duration::from_secs(1)).await;
                continue;
            }
            let (watcher, mut events) = mpsc::unbounded();
            self.lock().server(cluster).watchers.push((kind.clone(), watcher));
            let listed = objects.iter().map(|id| self.lock().server(cluster).list(id, listing)).collect();
            self.delay().await;
            sender.send(listed);
            let mut delivered = Vec::new();
            while let Some(event) = events.next().await
                && !chance(self.fault_rates().broken_watch)
            {
                self.delay().await;
                for collection in objects.iter().filter(|id| id.is_collection() && id.covers(&event.object)) {
                    let event = collection_of(collection, vec![event.clone()], None);
                    delivered.push(event.clone());
                    sender.send(vec![event]);
                }
                if objects.contains(&event.object) {
                    delivered.push(event.clone());
                    sender.send(vec![event]);
                }
                if chance(self.fault_rates().repeated_event) {
                    sender.send(fastrand::choice(&delivered).into_iter().cloned().collect());
                }
            }
        }
    }
}

impl host::Clock for Environment {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn instant(&self) -> Instant {
        self.clock.instant()
    }
}

impl Host for Environment {
    fn sleep(&self, delay: Duration) -> BoxFuture<'static, ()> {
        self.clock.sleep(delay)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.clock.spawn(task);
    }

    fn open(&self, location: &Location, sender: Arc<dyn ObservationSender>) -> Arc<dyn Provider> {
        Arc::new(Connection {
            environment: self.clone(),
            cluster: Cluster::at(location),
            sender,
            kinds: Mutex::default(),
        })
    }
}

struct Connection {
    cluster: Cluster,
    environment: Environment,
    sender: Arc<dyn ObservationSender>,
    kinds: Mutex<BTreeMap<String, Watched>>,
}

#[derive(Default)]
struct Watched {
    objects: BTreeSet<ResourceId>,
    /// Dropping it ends the watch.
    running: Option<RemoteHandle<()>>,
}

impl Provider for Connection {
    fn watch(&self, watch_specs: Vec<WatchSpec>) {
        let mut kinds = self.kinds.lock().unwrap();
        for WatchSpec { object, .. } in &watch_specs {
            let watched = kinds.entry(object.kind.clone()).or_default();
            watched.objects.insert(object.clone());
            watched.running = None;
        }
        for (kind, watched) in kinds.iter_mut().filter(|(_, watched)| watched.running.is_none()) {
            let (task, running) = self
                .environment
                .clone()
                .watch(self.cluster, kind.clone(), watched.objects.clone(), self.sender.clone())
                .remote_handle();
            self.environment.clock.spawn(task);
            watched.running = Some(running);
        }
    }

    fn unwatch(&self, WatchSpec { object, .. }: &WatchSpec) {
        self.kinds.lock().unwrap().entry(object.kind.clone()).and_modify(|watched| {
            watched.objects.remove(object);
        });
    }

    fn watched_until(&self) -> Option<Timestamp> {
        None
    }

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult> {
        let mut network = self.environment.lock();
        let place = network.sent.len();
        if self.environment.is_for_plan {
            assert!(write.dry_run, "a plan writes to {}", write.object);
        } else if self.environment.term == network.term {
            network.sent.push(write.clone());
        }
        network.in_transit += 1;
        self.environment.clone().request(self.cluster, write, place).boxed()
    }

    fn scan(&self, request: ScanRequest) -> BoxFuture<'static, Result<Vec<Related>>> {
        let (environment, cluster) = (self.environment.clone(), self.cluster);
        Box::pin(async move {
            environment.delay().await;
            let found = environment.lock().server(cluster).scan(&request);
            environment.delay().await;
            if chance(environment.fault_rates().failed_listing) {
                return Err(Error::failed("the server is away"));
            }
            Ok(found)
        })
    }

    fn users_of(&self, like: &ResourceId, copies: Vec<String>) -> BoxFuture<'static, Result<Vec<CopyUser>>> {
        let (environment, cluster, like) = (self.environment.clone(), self.cluster, like.clone());
        Box::pin(async move {
            environment.delay().await;
            let used: Vec<_> = environment
                .lock()
                .server(cluster)
                .references()
                .map(|(user, to)| (user.clone(), to))
                .collect();
            environment.delay().await;
            if chance(environment.fault_rates().failed_listing) {
                return Err(Error::failed("the server is away"));
            }
            let users =
                used.into_iter().filter(|(_, to)| *to == like.named(&to.name) && copies.contains(&to.name));
            Ok(users
                .map(|(object, to)| CopyUser { copy: to.name.clone(), object, is_leaving: false })
                .collect())
        })
    }
}
