//! What the parts' unit tests share: a ledger in memory, and short ways to fill it. None needs a runtime.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use wherefore_core::plan::Planner;
use wherefore_core::state::State;
use wherefore_core::storage::{Activation, BeginCompaction, History, LastSeenTimes, Log, Start, Vault};
use wherefore_model::provider::{Listing, Observation, ObservedState, lock};
use wherefore_model::{
    Action, ClusterIdentity, Declaration, Digest, Document, Error, Event, EventKind, Head, Location,
    NewEvent, Outcome, ResourceId, Result, Seq, Verb,
};
use wherefore_store::FileVault;

use crate::host::Clock;
use crate::ledger::Ledger;

pub struct TestClock {
    origin: Instant,
    elapsed: Mutex<Duration>,
}

impl Default for TestClock {
    fn default() -> Self {
        Self { origin: Instant::now(), elapsed: Mutex::default() }
    }
}

impl TestClock {
    pub fn advance(&self, time: Duration) {
        *lock(&self.elapsed) += time;
    }
}

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + *lock(&self.elapsed)
    }

    fn instant(&self) -> Instant {
        self.origin + *lock(&self.elapsed)
    }
}

/// Its copies share the events.
#[derive(Clone, Default)]
pub struct MemoryLog {
    pub events: Arc<Mutex<Vec<Event>>>,
    pub indexed: Arc<Mutex<Vec<Seq>>>,
}

impl Log for MemoryLog {
    fn head(&self) -> Head {
        Head { seq: lock(&self.events).len() as Seq, hash: Digest::default() }
    }

    fn append(&mut self, expected_head: Head, events: &[Event]) -> Result<Head> {
        if expected_head != self.head() {
            return Err(Error::failed("another writer has appended"));
        }
        lock(&self.events).extend_from_slice(events);
        Ok(self.head())
    }

    fn index(&mut self, events: &[Event], _: &State) {
        lock(&self.indexed).extend(events.iter().map(|event| event.seq));
    }

    fn history(&mut self) -> Result<Arc<dyn History>> {
        unimplemented!("no part reads the history")
    }

    fn compaction(&self) -> BeginCompaction {
        unimplemented!("no part compacts")
    }

    fn start_from(&mut self, _: Start, _: &State) -> Result<()> {
        unimplemented!("no part compacts")
    }

    fn close(self: Box<Self>, _: &State) {}
}

#[derive(Clone, Default)]
pub struct MemoryTimes(pub Arc<Mutex<BTreeMap<String, Timestamp>>>);

impl LastSeenTimes for MemoryTimes {
    fn load(&self) -> BTreeMap<String, Timestamp> {
        lock(&self.0).clone()
    }

    fn save(&self, times: &BTreeMap<String, Timestamp>) -> Result<()> {
        lock(&self.0).clone_from(times);
        Ok(())
    }
}

/// Holds whether activation is needed.
#[derive(Clone, Default)]
pub struct MemoryActivation(pub Arc<AtomicBool>);

impl Activation for MemoryActivation {
    fn is_needed(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn activate(&self) -> Result<()> {
        self.0.store(false, Ordering::Relaxed);
        Ok(())
    }
}

pub fn cluster(name: &str) -> Location {
    let identity = ClusterIdentity::new(Some(name.into()), Digest::of(name.as_bytes()));
    Location::Kubernetes { context: Some(name.into()), identity }
}

/// It knows the clusters `kube` and `other`.
pub fn ledger_on(log: MemoryLog, clock: Arc<TestClock>) -> Ledger {
    let vault = FileVault::open(tempfile::tempdir().unwrap().path()).unwrap().for_dry_run();
    let mut ledger = Ledger::new(Planner::new(State::default()), Box::new(log), vault, clock);
    for name in ["kube", "other"] {
        ledger.record(NewEvent::new(EventKind::Target { name: name.into(), location: cluster(name) }));
    }
    ledger.take_new();
    ledger
}

pub fn ledger() -> Ledger {
    ledger_on(MemoryLog::default(), Arc::default())
}

pub fn config_map(name: &str) -> ResourceId {
    ResourceId::new("kube", "", "ConfigMap", "shop", name)
}

pub fn manifest(id: &ResourceId, colour: &str) -> Value {
    json!({"apiVersion": "v1", "kind": id.kind, "metadata": {"name": id.name, "namespace": id.namespace}, "data": {"colour": colour}})
}

/// As the server has it after our apply.
pub fn live(id: &ResourceId, colour: &str) -> Value {
    let mut object = manifest(id, colour);
    object["metadata"]["uid"] = format!("uid-of-{}", id.name).into();
    object["metadata"]["managedFields"] =
        json!([{"manager": "wherefore", "operation": "Apply", "fieldsV1": {"f:data": {"f:colour": {}}}}]);
    object
}

pub fn watched(id: &ResourceId, object: Option<Value>, version: u64) -> Observation {
    let found = object.map_or(ObservedState::Absent, ObservedState::Object);
    Observation { object: id.clone(), found, version: Some(version), listing: None }
}

pub fn listed(id: &ResourceId, object: Option<Value>, version: u64, started: Instant) -> Observation {
    Observation { listing: Some(Listing { started, watched_until: None }), ..watched(id, object, version) }
}

pub fn record(ledger: &mut Ledger, id: &ResourceId, kind: EventKind, document: Option<&Value>) -> Seq {
    ledger.record(NewEvent::about(id, kind).with(document.map(Document::new)))
}

pub fn declare(ledger: &mut Ledger, id: &ResourceId, object: &Value) -> Seq {
    record(ledger, id, EventKind::Declared(Declaration::default()), Some(object))
}

pub fn observe(ledger: &mut Ledger, id: &ResourceId, object: Option<&Value>) -> Seq {
    record(ledger, id, EventKind::Observed { gap: None, appeared: false }, object)
}

/// Lets the planner decide, with everything current.
pub fn decide(ledger: &mut Ledger) {
    ledger.decide(|_| true, |_| true, |_, _| true);
}

/// Declares it and creates it, and the server answers with `answer`.
pub fn create(ledger: &mut Ledger, id: &ResourceId, declared: &Value, answer: &Value) {
    declare(ledger, id, declared);
    observe(ledger, id, None);
    decide(ledger);
    record(ledger, id, EventKind::Finished(Outcome::Applied), Some(answer));
    decide(ledger);
}

pub fn decision(verb: Verb, id: &ResourceId) -> EventKind {
    EventKind::Decided(Action::new(verb, &id.name, None))
}

/// The events recorded since the last call.
pub fn new_events(ledger: &mut Ledger) -> Vec<Event> {
    ledger.take_new().0.to_vec()
}

pub fn withdrawn() -> EventKind {
    EventKind::Withdrawn {
        allow_cascade: false,
        adopt: false,
        pruned: false,
        part_of: Vec::new(),
        deletion: None,
    }
}
