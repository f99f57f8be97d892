//! One run: a user changes the desired state in bad weather, and then the weather clears.

use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;

use super::manifests::{self, Files, id_of};
use super::network::World;
use super::process::{Machine, USER};
use super::weather::{Weather, chance};
use crate::engine::request::Report;
use crate::engine::{Change, Message, Role};
use crate::error::{Class, Result};
use crate::model::{Command, Hold, Seq, Skip, Verb};
use crate::query::Moment;

const COMMANDS: std::ops::Range<usize> = 3..30;
/// More than the longest backoff and a survey's interval together.
const SETTLING: Duration = Duration::from_secs(400);
/// A run that takes more steps than this is looping.
const MOST_TICKS: usize = 100_000;

pub struct Run {
    pub machine: Machine,
    /// Every apply so far.
    applies: Vec<Files>,
    /// The apply that is in force.
    current: usize,
    /// If the last apply was cut off, and may not count: the event and the apply before it.
    cut_off: Option<(Seq, usize)>,
    /// The command that an engine without a daemon was started for.
    sole_command: Option<oneshot::Receiver<Result<Report>>>,
    answers: Vec<oneshot::Receiver<Result<Report>>>,
    jobs_checked: usize,
    ticks: usize,
}

fn daemon() -> Role {
    Role::Daemon(Default::default())
}

impl Run {
    pub fn new() -> Self {
        let (cut_off, sole_command, answers, current, jobs_checked, ticks) = Default::default();
        let machine = Machine::new(World::new());
        let applies = vec![Files::default()];
        Self { machine, applies, current, cut_off, sole_command, answers, jobs_checked, ticks }
    }

    pub fn files(&self) -> &Files {
        &self.applies[self.current]
    }

    pub fn apply_in_turn(&mut self, all: impl IntoIterator<Item = Files>) {
        for files in all {
            self.ensure_running(daemon());
            self.apply(files);
            self.wait(Duration::from_secs(5));
            self.ensure_running(daemon());
            self.settle();
        }
    }

    pub fn storm(&mut self) {
        self.machine.world.lock().weather = Weather::random();
        for _ in 0..fastrand::usize(COMMANDS) {
            while chance(self.machine.world.weather().meddling) {
                self.machine.world.lock().server.meddle();
                self.wait_a_while();
            }
            self.ensure_running(if chance(0.2) { Role::Command } else { daemon() });
            match fastrand::u8(..20) {
                0 => self.pause(),
                1 | 2 => self.resume(),
                3 => self.machine.send(Message::Stop),
                4 => self.compact(),
                _ => {
                    let mut files = self.applies[self.applies.len() - 1].clone();
                    if self.current + 1 == self.applies.len() || fastrand::bool() {
                        files.edit();
                    }
                    self.apply(files);
                }
            }
            self.wait_a_while();
        }
    }

    /// Stops the faults, and does only what a person would have to do.
    pub fn calm(&mut self) {
        self.machine.world.lock().weather = Weather::default();
        self.machine.fate.planned.set(None);
        if self.machine.process.as_ref().is_some_and(|process| process.engine.focus.is_some()) {
            self.machine.send(Message::Stop);
        }
        self.wait(Duration::from_secs(10));
        self.ensure_running(daemon());
        self.resume();
        self.settle();
        let is_held = |(_, resource, _): (_, &crate::projection::Resource, _)| {
            resource.skip() == Some(&Skip::Held(Hold::NeedsApply))
        };
        if self.current == 0 || self.machine.engine().state().all_managed().any(is_held) {
            self.apply(self.files().clone());
            self.settle();
        }
    }

    fn settle(&mut self) {
        for _ in 0..2 {
            self.machine.world.lock().server.step_aside();
            self.wait(SETTLING);
        }
    }

    pub fn restart(&mut self) {
        self.machine.send(Message::Stop);
        self.wait(Duration::from_secs(10));
        self.ensure_running(daemon());
    }

    fn ensure_running(&mut self, role: Role) {
        // A command's engine serves nobody else.
        while self
            .machine
            .process
            .as_ref()
            .is_some_and(|process| process.engine.stop_by.is_some() || process.engine.focus.is_some())
        {
            self.machine.send(Message::Stop);
            self.wait(Duration::from_secs(1));
        }
        self.sole_command = None;
        while self.machine.process.is_none() {
            if let Some(found) = self.machine.start(role) {
                let lost = self.cut_off.take().filter(|(last, _)| *last == found);
                self.current = lost.map_or(self.current, |(_, before)| before);
            }
            self.check_jobs();
        }
    }

    fn apply(&mut self, files: Files) {
        let source = json!({"file": "shop.yaml", "line": 1});
        let manifests = Vec::from_iter(
            files.manifests().iter().map(|object| json!({"object": object, "source": source})),
        );
        let request = json!({
            "manifests": manifests,
            "location": manifests::location(),
            "default_namespace": "default",
            "options": {"set": "shop", "prune": true},
            "patience": {"timeout_ms": 30_000},
        });
        let before = (self.machine.engine().state().seq, self.current);
        self.current = self.applies.len();
        self.applies.push(files);
        self.command(Change::Apply(serde_json::from_value(request).unwrap(), Vec::new()));
        self.cut_off = self.machine.process.is_none().then_some(before);
    }

    fn compact(&mut self) {
        self.machine.compact(Moment::Event(fastrand::u64(..=self.machine.acknowledged.seq)));
        self.check_jobs();
    }

    fn pause(&mut self) {
        let managed = Vec::from_iter(self.machine.engine().state().all_managed().map(|(id, ..)| id));
        let Some(id) = fastrand::choice(managed) else { return };
        let resource = format!("{}/{}", id.kind, id.name);
        self.command_on(Command::Pause, &[resource]);
    }

    fn resume(&mut self) {
        let paused =
            self.machine.engine().state().all_managed().filter(|(_, resource, _)| resource.paused.is_some());
        let resources = Vec::from_iter(paused.map(|(id, ..)| format!("{}/{}", id.kind, id.name)));
        self.command_on(Command::Resume, &resources);
    }

    fn command_on(&mut self, command: Command, resources: &[String]) {
        let resources = Vec::from_iter(resources.iter().map(|resource| json!({"resource": resource})));
        self.command(Change::Resources(
            command,
            serde_json::from_value(json!({"resources": resources})).unwrap(),
        ));
    }

    /// It gets a step of its own, so that the run knows from when it is in force.
    fn command(&mut self, change: Change) {
        let (reply, answer) = oneshot::channel();
        match self.machine.engine().focus {
            Some(_) => self.sole_command = Some(answer),
            None => self.answers.push(answer),
        }
        self.machine.step_with(Message::Change(change, USER, reply));
        self.check_jobs();
    }

    fn wait_a_while(&mut self) {
        let longest = fastrand::choice([10, 60, 300, 3_000, 20_000]).unwrap();
        self.wait(Duration::from_millis(fastrand::u64(..longest)));
    }

    pub fn wait(&mut self, time: Duration) {
        let limit = self.machine.world.clock.elapsed() + time;
        while self.machine.tick(limit) {
            self.ticks += 1;
            assert!(self.ticks < MOST_TICKS, "it never comes to rest");
            self.check_jobs();
            self.take_answers();
        }
    }

    fn take_answers(&mut self) {
        let is_open = |answer: &mut oneshot::Receiver<Result<Report>>| match answer.try_recv() {
            Ok(Err(error)) if error.class != Class::Busy => panic!("a command was refused: {error}"),
            outcome => matches!(outcome, Err(oneshot::error::TryRecvError::Empty)),
        };
        self.answers.retain_mut(is_open);
        if self.sole_command.take_if(|answer| !is_open(answer)).is_some() && self.machine.process.is_some() {
            self.machine.send(Message::Stop);
        }
    }

    /// Judged when it is sent, by the user's files and not by the engine's idea of them.
    fn check_jobs(&mut self) {
        let mut shared = self.machine.world.lock();
        let resources =
            self.machine.process.iter().flat_map(|process| process.engine.state().resources.values());
        shared.server.known_copies.extend(resources.filter_map(|resource| resource.owned.clone()));
        for job in &shared.sent[std::mem::replace(&mut self.jobs_checked, shared.sent.len())..] {
            let stem = |name: &str| {
                name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '-').to_owned()
            };
            let declared = self.applies[self.current].manifests().into_iter().find(|manifest| {
                let id = id_of(manifest);
                id.kind == job.object.kind && stem(&id.name) == stem(&job.object.name)
            });
            let may_recreate = declared.as_ref().is_some_and(|manifest| manifest["kind"] == "Service");
            let is_allowed = match job.action.verb {
                Verb::Delete => declared.is_none(),
                Verb::Recreate => may_recreate,
                Verb::Retire => true,
                _ => declared.is_some(),
            };
            assert!(is_allowed, "{:?} of {} goes against what is declared", job.action.verb, job.object);
        }
    }
}
