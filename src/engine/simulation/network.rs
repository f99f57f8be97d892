//! The way from the engine to the simulated server, on which things are delayed, repeated and lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::future::{BoxFuture, RemoteHandle};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;

use super::clock::Clock;
use super::server::{Server, refusal};
use super::weather::{Weather, chance};
use crate::engine::host::Host;
use crate::error::{Error, Result};
use crate::model::{Fault, Location, Persistence, ResourceId};
use crate::target::{Answer, Found, Interest, Job, Listing, Sighting, Sink, Target};

/// All that outlives a process.
#[derive(Clone)]
pub struct World {
    pub clock: Clock,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
pub struct Shared {
    pub server: Server,
    pub weather: Weather,
    /// Every job that an engine has handed over.
    pub sent: Vec<Job>,
    /// Requests that the server has not seen yet.
    pub on_their_way: usize,
}

impl World {
    pub fn new() -> Self {
        Self { clock: Clock::new(), shared: Arc::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }

    pub fn weather(&self) -> Weather {
        self.lock().weather
    }

    fn travel(&self) -> BoxFuture<'static, ()> {
        self.clock.sleep(self.weather().latency())
    }

    async fn request(self, job: Job) -> Answer {
        let silence = || Fault::new(Persistence::Passing, "no answer").into();
        self.travel().await;
        self.lock().on_their_way -= 1;
        let weather = self.weather();
        let answer = if chance(weather.throttling) {
            refusal(Persistence::Passing, 429, "too many requests")
        } else if chance(weather.lost_request) {
            silence()
        } else {
            let answer = self.lock().server.handle(&job);
            if chance(weather.lost_reply) { silence() } else { answer }
        };
        self.travel().await;
        answer
    }

    /// Lists, then watches until the watch breaks, as the real target does.
    async fn watch(self, kind: String, objects: BTreeSet<ResourceId>, sink: Sink) {
        loop {
            let listing = Some(Listing { started: self.clock.instant(), watched_until: None });
            self.travel().await;
            if chance(self.weather().failed_listing) {
                let found = Found::Unreadable("the server is away".into());
                let unreadable = |id: &ResourceId| Sighting {
                    object: id.clone(),
                    found: found.clone(),
                    version: None,
                    listing,
                };
                sink(objects.iter().map(unreadable).collect());
                self.clock.sleep(Duration::from_secs(1)).await;
                continue;
            }
            let (watcher, mut events) = mpsc::unbounded();
            self.lock().server.watchers.push((kind.clone(), watcher));
            let listed =
                objects.iter().map(|id| Sighting { listing, ..self.lock().server.sighting(id) }).collect();
            self.travel().await;
            sink(listed);
            let mut delivered = Vec::new();
            while let Some(event) = events.next().await.filter(|_| !chance(self.weather().broken_watch)) {
                self.travel().await;
                if objects.contains(&event.object) {
                    delivered.push(event.clone());
                    sink(vec![event]);
                }
                if chance(self.weather().repeated_event) {
                    sink(fastrand::choice(&delivered).into_iter().cloned().collect());
                }
            }
        }
    }
}

impl Host for World {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn instant(&self) -> Instant {
        self.clock.instant()
    }

    fn sleep(&self, delay: Duration) -> BoxFuture<'static, ()> {
        self.clock.sleep(delay)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.clock.spawn(task);
    }

    fn open(&self, _: &Location, sink: Sink) -> Arc<dyn Target> {
        Arc::new(Connection { world: self.clone(), sink, kinds: Mutex::default() })
    }
}

struct Connection {
    world: World,
    sink: Sink,
    kinds: Mutex<BTreeMap<String, Watched>>,
}

#[derive(Default)]
struct Watched {
    objects: BTreeSet<ResourceId>,
    /// Dropping it ends the watch.
    running: Option<RemoteHandle<()>>,
}

impl Target for Connection {
    fn watch(&self, interests: Vec<Interest>) {
        let mut kinds = self.kinds.lock().unwrap();
        for Interest { object, .. } in &interests {
            let watched = kinds.entry(object.kind.clone()).or_default();
            watched.objects.insert(object.clone());
            watched.running = None;
        }
        for (kind, watched) in kinds.iter_mut().filter(|(_, watched)| watched.running.is_none()) {
            let (task, running) = self
                .world
                .clone()
                .watch(kind.clone(), watched.objects.clone(), self.sink.clone())
                .remote_handle();
            self.world.clock.spawn(task);
            watched.running = Some(running);
        }
    }

    fn unwatch(&self, Interest { object, .. }: &Interest) {
        self.kinds.lock().unwrap().entry(object.kind.clone()).and_modify(|watched| {
            watched.objects.remove(object);
        });
    }

    fn watched_until(&self) -> Option<Timestamp> {
        None
    }

    fn execute(&self, job: Job) -> BoxFuture<'static, Answer> {
        let mut shared = self.world.lock();
        shared.sent.push(job.clone());
        shared.on_their_way += 1;
        self.world.clone().request(job).boxed()
    }

    fn names_in_use(&self, like: &ResourceId) -> BoxFuture<'static, Result<BTreeSet<String>>> {
        let (world, like) = (self.world.clone(), like.clone());
        Box::pin(async move {
            world.travel().await;
            let used: Vec<_> = world.lock().server.references().map(|(_, to)| to).collect();
            world.travel().await;
            if chance(world.weather().failed_listing) {
                return Err(Error::failed("the server is away"));
            }
            Ok(used.into_iter().filter(|to| *to == like.named(&to.name)).map(|to| to.name.clone()).collect())
        })
    }
}
