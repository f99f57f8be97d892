//! One run: what the user has asked for so far, and the passing of time.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use wherefore_model::request::Report;
use wherefore_model::{Class, Moment, ResourceId, Result, Seq, Verb};

use super::cluster::Cluster;
use super::manifests::{Files, OBSERVED_KINDS, application_of, stem};
use super::network::Environment;
use super::process::{SimHost, USER};
use super::stateful::{self, Asked, Oracle};
use crate::commands::CommandRequest;
use crate::message::Message;
use crate::mode::Mode;

/// A run that takes more steps than this is looping.
const MOST_TICKS: usize = 100_000;

/// What the user has asked of one cluster.
#[derive(Clone, Default)]
pub struct Intent {
    /// `None` until something is applied.
    pub files: Option<Files>,
    /// Applications. None is ever declared again.
    pub forgotten: BTreeSet<usize>,
    pub stateful: Asked,
}

impl Intent {
    pub fn manifests(&self, cluster: Cluster) -> Vec<Value> {
        self.files.iter().flat_map(|files| files.manifests(cluster)).collect()
    }

    pub fn has_forgotten(&self, id: &ResourceId) -> bool {
        application_of(id).is_some_and(|application| self.forgotten.contains(&application))
    }
}

pub struct Scenario {
    pub host: SimHost,
    /// The daemon is started with `--observe` for this cluster.
    pub observed: Option<Cluster>,
    pub observed_kinds: Vec<(&'static str, &'static str)>,
    pub causes_checked: usize,
    /// Whether the last change of intent was lost in a crash.
    pub was_lost: bool,
    /// Objects that were there when they were forgotten, with their uids.
    pub left_in_place: Vec<(ResourceId, String)>,
    /// How many plans would have changed something.
    pub plans: usize,
    pub oracle: Oracle,
    intents: [Intent; 2],
    /// If the last command was cut off, and may not count: the event and the intents before it.
    cut_off: Option<(Seq, [Intent; 2])>,
    /// The command that an engine without a daemon was started for.
    sole_command: Option<oneshot::Receiver<Result<Report>>>,
    answers: Vec<oneshot::Receiver<Result<Report>>>,
    writes_checked: usize,
    ticks: usize,
}

impl Scenario {
    pub fn new() -> Self {
        let (observed, was_lost, left_in_place, plans, intents) = Default::default();
        let (cut_off, sole_command, answers, writes_checked, ticks) = Default::default();
        let host = SimHost::new(Environment::new());
        Self {
            host,
            observed,
            observed_kinds: OBSERVED_KINDS.into(),
            causes_checked: 0,
            was_lost,
            left_in_place,
            plans,
            oracle: Oracle::default(),
            intents,
            cut_off,
            sole_command,
            answers,
            writes_checked,
            ticks,
        }
    }

    pub fn intent(&self, cluster: Cluster) -> &Intent {
        &self.intents[cluster as usize]
    }

    pub fn restart(&mut self) {
        self.host.send(Message::Stop);
        self.wait(Duration::from_secs(10));
        self.ensure_running(|| Mode::Daemon);
    }

    pub fn ensure_running(&mut self, mode: fn() -> Mode) {
        // A command's engine serves nobody else.
        while self
            .host
            .process
            .as_ref()
            .is_some_and(|process| process.engine.is_stopping() || !process.engine.is_daemon())
        {
            self.host.send(Message::Stop);
            self.wait(Duration::from_secs(1));
        }
        self.sole_command = None;
        while self.host.process.is_none() {
            if let Some(found) = self.host.start(mode())
                && let Some((last, before)) = self.cut_off.take()
                && last == found
            {
                (self.intents, self.was_lost) = (before, true);
            }
            self.check_writes();
            if let Some(cluster) = self.observed
                && self.host.process.as_ref().is_some_and(|process| process.engine.is_daemon())
            {
                self.observe(cluster);
            }
        }
    }

    /// Sends a command after which `intent` is in force.
    pub fn change_intent(&mut self, cluster: Cluster, intent: Intent, request: CommandRequest) {
        let before = (self.host.engine().state().seq, self.intents.clone());
        (self.intents[cluster as usize], self.was_lost) = (intent, false);
        self.command(request);
        self.cut_off = self.host.process.is_none().then_some(before);
    }

    /// It gets a step of its own, so that the scenario knows from when it is in force.
    pub fn command(&mut self, request: CommandRequest) {
        let (reply, answer) = oneshot::channel();
        if self.host.engine().is_daemon() {
            self.answers.push(answer)
        } else {
            self.sole_command = Some(answer)
        }
        let history = self.host.history();
        let view = wherefore_query::View::new(&*history, self.host.engine().state());
        let recalled = crate::commands::Mentioned::by(&request).recall(view).unwrap();
        drop(history);
        self.host.step_with(Message::Command(request.recalling(recalled), USER, reply));
        self.check_writes();
    }

    pub fn compact(&mut self) {
        self.host.compact(Moment::Event(fastrand::u64(..=self.host.acknowledged.seq)));
        self.check_writes();
    }

    pub fn wait(&mut self, time: Duration) {
        let limit = self.host.environment.clock.elapsed() + time;
        while self.host.tick(limit) {
            self.ticks += 1;
            assert!(self.ticks < MOST_TICKS, "it never comes to rest");
            self.check_writes();
            self.take_answers();
        }
    }

    fn take_answers(&mut self) {
        let is_open = |answer: &mut oneshot::Receiver<Result<Report>>| match answer.try_recv() {
            Ok(Err(error)) if error.class != Class::Busy => panic!("a command was refused: {error}"),
            outcome => matches!(outcome, Err(oneshot::error::TryRecvError::Empty)),
        };
        self.answers.retain_mut(is_open);
        if self.sole_command.take_if(|answer| !is_open(answer)).is_some() && self.host.process.is_some() {
            self.host.send(Message::Stop);
        }
    }

    /// Judged when it is sent, by the user's files and not by the engine's idea of them.
    pub fn check_writes(&mut self) {
        let mut network = self.host.environment.lock();
        for (id, resource) in
            self.host.process.iter().flat_map(|process| process.engine.state().resources.iter())
        {
            network.server(Cluster::of(id)).known_copies.extend(resource.ownership.uid.clone());
        }
        let first_new = std::mem::replace(&mut self.writes_checked, network.sent.len());
        let state = self.host.process.as_ref().map(|process| process.engine.state());
        self.oracle.follow(
            &mut self.intents[Cluster::First as usize].stateful,
            state,
            &mut network,
            first_new,
        );
        for write in network.sent[first_new..].iter().filter(|write| !stateful::is_member(&write.object)) {
            let (id, verb, cluster) = (&write.object, write.action.verb, Cluster::of(&write.object));
            let intent = self.intent(cluster);
            assert!(!intent.has_forgotten(id), "{verb:?} of {id}, which is forgotten");
            let is_declared = intent
                .manifests(cluster)
                .iter()
                .map(|manifest| cluster.id_of(manifest))
                .any(|declared| declared.kind == id.kind && stem(&declared.name) == stem(&id.name));
            let is_allowed = match verb {
                Verb::Delete => !is_declared,
                Verb::Recreate => is_declared && id.kind == "Service",
                Verb::Retire => true,
                _ => is_declared,
            };
            assert!(is_allowed, "{verb:?} of {id} in {} goes against what is declared", id.target);
        }
    }
}
