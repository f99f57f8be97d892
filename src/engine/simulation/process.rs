//! A real engine on the simulated world, stepped by hand, and started again whenever it dies.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::oneshot;

use super::clock::Tasks;
use super::network::World;
use super::weather::chance;
use crate::audit::compact::{Compactor, last_before};
use crate::engine::{Engine, Message, Parts, Role};
use crate::files::simulated::{Mishap, Mounted};
use crate::journal::Head;
use crate::model::{Actor, Seq};
use crate::query::Moment;
use crate::secrets;

pub const USER: Actor = Actor { uid: 1000, name: None };

/// Decides, at each point where the process could die, whether it does.
#[derive(Default)]
pub struct Fate {
    pub points_passed: Cell<usize>,
    /// A mishap that is to happen at that point, whatever the weather.
    pub planned: Cell<Option<(usize, Mishap)>>,
    struck: Cell<Option<Mishap>>,
}

impl Fate {
    fn roll(&self, world: &World) -> Option<Mishap> {
        let point = self.points_passed.replace(self.points_passed.get() + 1);
        let planned = self.planned.get().filter(|(at, _)| *at == point).map(|(_, mishap)| mishap);
        let by_chance = || {
            fastrand::choice([Mishap::Refusal, Mishap::Kill, Mishap::PowerCut])
                .filter(|_| chance(world.weather().mishap))
        };
        // The dead write nothing more.
        let mishap = self.struck.get().or(planned).or_else(by_chance);
        self.struck.set(mishap.filter(|mishap| *mishap != Mishap::Refusal));
        mishap
    }
}

pub struct Machine {
    pub world: World,
    pub fate: Rc<Fate>,
    pub process: Option<Process>,
    /// The end of the journal when something was last answered or sent.
    pub acknowledged: Head,
    pub deaths: usize,
    pub folder: TempDir,
    disk: Mounted,
    tasks: Tasks,
}

pub struct Process {
    pub engine: Engine,
    messages: mpsc::Receiver<Message>,
}

impl Machine {
    pub fn new(world: World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // With a known key, a seed gives the same journal each time.
        std::fs::create_dir(folder.path().join("secrets")).unwrap();
        std::fs::write(folder.path().join("secrets/key"), [7; 32]).unwrap();
        let fate = Rc::<Fate>::default();
        let disk = Mounted::new({
            let (fate, world) = (fate.clone(), world.clone());
            move || fate.roll(&world)
        });
        let (acknowledged, tasks) = Default::default();
        Self { world, fate, process: None, acknowledged, deaths: 0, folder, disk, tasks }
    }

    pub fn engine(&self) -> &Engine {
        &self.process.as_ref().expect("no engine is running").engine
    }

    /// Returns the last event that it found, if it got that far.
    pub fn start(&mut self, role: Role) -> Option<Seq> {
        // A start takes longer than a request of the process before.
        while self.world.lock().on_their_way > 0 {
            self.tick(Duration::MAX);
        }
        let parts = Parts::open(self.folder.path()).inspect_err(|error| self.die_of(&error.message)).ok()?;
        let found = parts.planner.state().seq;
        let store = parts.store.as_ref().unwrap();
        let Head { seq, hash } = self.acknowledged;
        let is_archived = seq <= store.horizon().map_or(0, |horizon| horizon.through);
        let is_kept = is_archived || store.hashed_event(seq).is_ok_and(|(_, found)| found == hash);
        assert!(is_kept, "event {seq} was acknowledged, and is lost");
        for (id, _, desired) in parts.planner.state().all_managed().filter(|(id, ..)| id.kind == "Secret") {
            let unsealed = secrets::unseal(&parts.vault, &mut desired.document.value(), &desired.document);
            assert!(unsealed.is_some(), "the value of {id} was acknowledged, and is lost");
        }
        let (inbox, messages) = mpsc::channel();
        let engine = Engine::new(parts, role, Box::new(self.world.clone()), inbox);
        self.process = Some(Process { engine, messages });
        self.step(Engine::start);
        Some(found)
    }

    /// What `Handle::compact` does, with no thread of its own.
    pub fn compact(&mut self, before: Moment) {
        let Some(last) = last_before(self.engine().store.as_ref().unwrap(), before).unwrap() else { return };
        let compactor = Compactor::begin(self.folder.path()).unwrap();
        let compacted = compactor.prepare(last).and_then(|start| {
            let (reply, mut answer) = oneshot::channel();
            self.step_with(Message::Compact(start, USER, reply));
            match answer.try_recv() {
                Ok(event) if self.process.is_some() => compactor.end(Some(event?)).map(drop),
                _ => Ok(()),
            }
        });
        if let Some(error) = compacted.err() {
            self.die_of(&error.message);
        }
    }

    pub fn send(&self, message: Message) {
        self.engine().inbox.send(message).unwrap();
    }

    /// Lets one thing happen. Returns false if nothing does before `limit`.
    pub fn tick(&mut self, limit: Duration) -> bool {
        self.tasks.run(&self.world.clock);
        // Messages that arrive close together may share a step.
        if chance(0.3)
            && self.world.clock.advance(limit.min(self.world.clock.elapsed() + Duration::from_millis(5)))
        {
            return true;
        }
        let messages = self.process.iter().flat_map(|process| process.messages.try_iter());
        let batch: Vec<_> = messages.take(fastrand::usize(1..12)).collect();
        if batch.is_empty() {
            return self.world.clock.advance(limit);
        }
        self.step(|engine| engine.step(batch));
        true
    }

    pub fn step_with(&mut self, message: Message) {
        self.step(|engine| engine.step(vec![message]));
    }

    fn step(&mut self, step: impl FnOnce(&mut Engine) -> crate::error::Result<()>) {
        let engine = &mut self.process.as_mut().unwrap().engine;
        if let Err(error) = step(engine) {
            return self.die_of(&error.message);
        }
        self.acknowledged = engine.store.as_ref().unwrap().head();
        if engine.has_stopped() {
            self.process.take().unwrap().engine.end(Ok(())).unwrap();
        }
        if self.fate.roll(&self.world).is_some() {
            self.die();
        }
    }

    fn die_of(&mut self, error: &str) {
        assert!(error.contains("simulated"), "the engine failed of itself: {error}");
        self.die();
    }

    fn die(&mut self) {
        (self.process, self.deaths) = (None, self.deaths + 1);
        if self.fate.struck.take() == Some(Mishap::PowerCut) {
            self.disk.cut_power();
        }
    }
}
