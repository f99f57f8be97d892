//! A real engine on the simulated environment, stepped by hand, and started again whenever it crashes.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::oneshot;
use wherefore_core::plan::Planner;
use wherefore_core::secrets;
use wherefore_core::storage::{History, Storage};
use wherefore_model::request::Report;
use wherefore_model::{Actor, Head, Moment, Seq};
use wherefore_query::View;
use wherefore_query::causes::{KeptCauses, kept_causes};
use wherefore_query::moment::last_to_compact;
use wherefore_store::files::simulated::{DiskFault, SimulatedDisk};

use super::clock::Tasks;
use super::fault_rates::chance;
use super::network::Environment;
use super::standbys::Standbys;
use crate::Settings;
use crate::commands::CommandRequest;
use crate::engine::Engine;
use crate::message::{AfterCommit, Message};
use crate::mode::Mode;

pub const USER: Actor = Actor::local(1000, None);

/// Decides, at each point where the process could crash, whether it does.
#[derive(Default)]
pub struct FaultPlan {
    pub points_passed: Cell<usize>,
    /// A fault that is to happen at that point, whatever the fault rates.
    pub planned: Cell<Option<(usize, DiskFault)>>,
    fatal: Cell<Option<DiskFault>>,
}

impl FaultPlan {
    fn roll(&self, environment: &Environment) -> Option<DiskFault> {
        let point = self.points_passed.replace(self.points_passed.get() + 1);
        let planned = self.planned.get().filter(|(at, _)| *at == point).map(|(_, disk_fault)| disk_fault);
        let by_chance = || {
            let fault = fastrand::choice([DiskFault::Refusal, DiskFault::Kill, DiskFault::PowerCut]);
            if chance(environment.fault_rates().disk_fault) { fault } else { None }
        };
        // A process that was killed writes nothing more.
        let disk_fault = self.fatal.get().or(planned).or_else(by_chance);
        self.fatal.set(disk_fault.filter(|disk_fault| *disk_fault != DiskFault::Refusal));
        disk_fault
    }
}

pub struct SimHost {
    pub environment: Environment,
    pub fault_plan: Rc<FaultPlan>,
    pub process: Option<Process>,
    /// The end of the journal when something was last answered or sent.
    pub acknowledged: Head,
    pub crashes: usize,
    pub folder: TempDir,
    /// With a database, whose leader has `folder` for its mirror.
    pub standbys: Option<Standbys>,
    disk: SimulatedDisk,
    tasks: Tasks,
}

pub struct Process {
    pub engine: Engine,
    inbox: mpsc::Sender<Message>,
    pub messages: mpsc::Receiver<Message>,
}

impl SimHost {
    pub fn new(environment: Environment) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // With a known key, a seed gives the same journal each time.
        std::fs::create_dir(folder.path().join("secrets")).unwrap();
        std::fs::write(folder.path().join("secrets/key"), [7; 32]).unwrap();
        let fault_plan = Rc::<FaultPlan>::default();
        let disk = SimulatedDisk::new({
            let (fault_plan, environment) = (fault_plan.clone(), environment.clone());
            move || fault_plan.roll(&environment)
        });
        let (acknowledged, tasks) = Default::default();
        Self {
            environment,
            fault_plan,
            process: None,
            acknowledged,
            crashes: 0,
            folder,
            standbys: None,
            disk,
            tasks,
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.process.as_ref().expect("no engine is running").engine
    }

    pub fn history(&mut self) -> Arc<dyn History> {
        self.process.as_mut().unwrap().engine.ledger().view().unwrap().0
    }

    /// Returns the last event that it found, if it got that far.
    pub fn start(&mut self, mode: Mode) -> Option<Seq> {
        // A start takes longer than a request of the process before. A takeover need not.
        while self.standbys.is_none() && self.environment.lock().in_transit > 0 {
            self.tick(Duration::MAX);
        }
        let opened = match &mut self.standbys {
            Some(standbys) => standbys.take_over(&mut self.folder),
            None => wherefore_store::open(self.folder.path()).map(|(storage, state)| (storage, state, 0)),
        };
        let (mut storage, state, term) = opened.inspect_err(|error| self.crash_with(&error.message)).ok()?;
        self.environment.raise_fence(term);
        let found = state.seq;
        let history = storage.log.history().unwrap();
        let Head { seq, hash } = self.acknowledged;
        let is_archived =
            seq <= history.compaction_point().map_or(0, |compaction_point| compaction_point.through);
        let is_kept = is_archived || history.hashed_event(seq).is_ok_and(|(_, found)| found == hash);
        assert!(is_kept, "event {seq} was acknowledged, and is lost");
        storage.vault.unlock().unwrap();
        for (id, _, desired) in state.all_managed().filter(|(id, ..)| id.kind == "Secret") {
            let unsealed = secrets::unseal(&*storage.vault, &mut desired.document.value(), &desired.document);
            assert!(unsealed.is_some(), "the value of {id} was acknowledged, and is lost");
        }
        let (inbox, messages) = mpsc::channel();
        let engine = Engine::new(
            Planner::new(state),
            storage,
            mode,
            Settings::default(),
            Arc::new(self.environment.clone()),
            inbox.clone(),
        );
        self.process = Some(Process { engine, inbox, messages });
        self.step(Engine::start);
        Some(found)
    }

    /// What `Handle::compact` does, with no thread of its own.
    pub fn compact(&mut self, before: Moment) {
        let Some(last) = last_to_compact(&*self.history(), before).unwrap() else { return };
        let compactor = self.process.as_mut().unwrap().engine.ledger().compaction()().unwrap();
        let history = self.history();
        let view = View::new(&*history, self.engine().state());
        let KeptCauses { events, traces } = kept_causes(view, last).unwrap();
        drop(history);
        let compacted = compactor.prepare(last, &events).and_then(|start| {
            let (reply, mut answer) = oneshot::channel();
            self.step_with(Message::Compact(start, traces, USER, reply));
            match (answer.try_recv(), &mut self.process) {
                (Ok(event), Some(process)) => {
                    let (event, unneeded) = (event?, compactor.unneeded_secrets()?);
                    if !unneeded.tokens.is_empty() {
                        process.engine.ledger().remove_secrets(unneeded)?;
                    }
                    compactor.end(Some(event)).map(drop)
                }
                _ => Ok(()),
            }
        });
        if let Some(error) = compacted.err() {
            self.crash_with(&error.message);
        }
    }

    /// What a plan starts from. `None` if the engine crashed first.
    pub fn fork(&mut self) -> Option<(Planner, Storage)> {
        let (reply, mut answer) = oneshot::channel();
        self.step_with(Message::AfterCommit(AfterCommit::Fork(reply)));
        answer.try_recv().ok().map(Result::unwrap)
    }

    /// What `Handle::plan` does with a fork. The engine itself stands still, so all that is written meanwhile is the fork's doing.
    pub fn dry_run(&mut self, (planner, storage): (Planner, Storage), request: CommandRequest) -> Report {
        let ((inbox, messages), (reply, mut answer)) = (mpsc::channel(), oneshot::channel());
        let host = Arc::new(self.environment.for_plan());
        let mut engine = Engine::new(planner, storage, Mode::for_dry_run(), Settings::default(), host, inbox);
        engine.start().and_then(|()| engine.step(vec![Message::Command(request, USER, reply)])).unwrap();
        loop {
            if let Ok(report) = answer.try_recv() {
                return report.unwrap_or_else(|error| panic!("a plan was refused: {error}"));
            }
            self.tasks.run(&self.environment.clock);
            let batch = Vec::from_iter(messages.try_iter());
            if batch.is_empty() {
                assert!(self.environment.clock.advance(Duration::MAX), "a plan is never answered");
            } else {
                engine.step(batch).unwrap();
            }
        }
    }

    pub fn send(&self, message: Message) {
        self.process.as_ref().unwrap().inbox.send(message).unwrap();
    }

    /// Lets one thing happen. Returns false if nothing does before `limit`.
    pub fn tick(&mut self, limit: Duration) -> bool {
        self.tasks.run(&self.environment.clock);
        // Messages that arrive close together may share a step.
        if chance(0.3)
            && self
                .environment
                .clock
                .advance(limit.min(self.environment.clock.elapsed() + Duration::from_millis(5)))
        {
            return true;
        }
        let messages = self.process.iter().flat_map(|process| process.messages.try_iter());
        let batch: Vec<_> = messages.take(fastrand::usize(1..12)).collect();
        if batch.is_empty() {
            return self.environment.clock.advance(limit);
        }
        self.step(|engine| engine.step(batch));
        true
    }

    pub fn step_with(&mut self, message: Message) {
        self.step(|engine| engine.step(vec![message]));
    }

    fn step(&mut self, step: impl FnOnce(&mut Engine) -> wherefore_model::Result<()>) {
        let engine = &mut self.process.as_mut().unwrap().engine;
        if let Err(error) = step(engine) {
            return self.crash_with(&error.message);
        }
        self.acknowledged = engine.ledger().head();
        if engine.has_stopped() {
            self.process.take().unwrap().engine.end(Ok(())).unwrap();
        }
        if self.fault_plan.roll(&self.environment).is_some() {
            self.crash();
        }
    }

    pub fn crash_with(&mut self, error: &str) {
        assert!(error.contains("simulated"), "the engine failed of itself: {error}");
        self.crash();
    }

    fn crash(&mut self) {
        (self.process, self.crashes) = (None, self.crashes + 1);
        if self.fault_plan.fatal.take() == Some(DiskFault::PowerCut) {
            self.disk.cut_power();
        }
    }
}
