//! The one writer. Each step takes what has arrived, decides, commits all of it with one sync, and only then acts.

mod admit;
mod backoff;
mod bystander;
mod change;
mod compact;
mod dispatch;
mod handle;
mod host;
mod intake;
mod job;
mod last_seen;
mod lock;
mod members;
mod news;
mod parts;
mod pretence;
mod recheck;
mod report;
pub mod request;
mod settings;
mod settle;
#[cfg(test)]
mod simulation;
mod survey;
mod tracking;
mod vitals;
mod waiter;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{oneshot, watch};

pub use handle::Handle;
pub use lock::StateLock;
pub use parts::Role;
pub use settings::Settings;

use self::bystander::Bystander;
use self::change::Change;
use self::dispatch::Dispatch;
use self::host::Host;
use self::parts::Parts;
use self::recheck::Rechecks;
use self::request::Report;
use self::survey::Surveys;
use self::tracking::Tracking;
use self::waiter::Waiter;
use crate::error::Result;
use crate::model::{Actor, Draft, Event, Fact, ResourceId, Seq};
use crate::plan::Planner;
use crate::projection::{State, Store};
use crate::secrets::Vault;
use crate::target::{self, Answer, Sighting, Sink, Target};

/// Bounds a step, so that a flood of news cannot put off the commit.
const MESSAGES_PER_STEP: usize = 1_000;
const LONGEST_GATHERING: Duration = Duration::from_millis(10);
const MOST_UNINDEXED: usize = 20_000;
/// How long a stop waits for the answers to requests that are under way.
const STOP_GRACE: Duration = Duration::from_secs(5);

type Read = Box<dyn FnOnce(&mut Engine) + Send>;

enum Message {
    Change(Change, Actor, oneshot::Sender<Result<Report>>),
    Sighted(Vec<Sighting>),
    Answered(ResourceId, Answer),
    Surveyed(ResourceId, Result<BTreeSet<String>>),
    SurveyDue(ResourceId, Duration),
    RechecksDue,
    /// With the baseline that it was asked against.
    Rechecked(ResourceId, Seq, Answer),
    /// The backoff that began with this event is over.
    RetryDue(ResourceId, Seq),
    /// The snapshot of this start has been written.
    Compact(crate::journal::Start, Actor, oneshot::Sender<Result<Seq>>),
    /// Runs after the commit, so that it sees only what is durable.
    Read(Read),
    /// Only makes the engine take a step.
    Tick,
    Stop,
}

struct Engine {
    planner: Planner,
    /// `None` in a preview, which records nothing.
    store: Option<Store>,
    vault: Vault,
    folder: PathBuf,
    host: Box<dyn Host>,
    settings: Settings,
    targets: HashMap<String, Arc<dyn Target>>,
    /// What may be acted on. `None` in the daemon, which acts on everything.
    focus: Option<BTreeSet<ResourceId>>,
    /// The state was imported, and has not been activated.
    is_inert: bool,
    bystander: Bystander,
    tracking: Tracking,
    dispatch: Dispatch,
    surveys: Surveys,
    rechecks: Rechecks,
    waiters: Vec<Waiter>,
    uncommitted: Vec<Event>,
    unindexed: Vec<Event>,
    stop_by: Option<Instant>,
    inbox: mpsc::Sender<Message>,
    committed: watch::Sender<Seq>,
}

impl Engine {
    fn state(&self) -> &State {
        self.planner.state()
    }

    fn is_daemon(&self) -> bool {
        self.focus.is_none()
    }

    fn is_preview(&self) -> bool {
        self.store.is_none()
    }

    fn acts_on(&self, id: &ResourceId) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.contains(id))
    }

    fn run(mut self, messages: &mpsc::Receiver<Message>) -> Result<()> {
        let mut outcome = self.start();
        while outcome.is_ok() && !self.has_stopped() {
            outcome = self.step(self.gather(messages));
        }
        self.end(outcome)
    }

    /// With many requests under way it waits a moment for some answers, which then share one commit.
    fn gather(&self, messages: &mpsc::Receiver<Message>) -> Vec<Message> {
        let mut batch = Vec::from_iter(messages.recv());
        let (mut awaited, began) = (self.dispatch.sent() / 4, self.host.instant());
        while batch.len() <= MESSAGES_PER_STEP {
            awaited = awaited.saturating_sub(matches!(batch.last(), Some(Message::Answered(..))).into());
            let patience = if awaited > 0 { LONGEST_GATHERING } else { Duration::ZERO };
            match messages.recv_timeout(patience.saturating_sub(self.host.instant() - began)) {
                Ok(message) => batch.push(message),
                Err(_) => break,
            }
        }
        batch
    }

    fn start(&mut self) -> Result<()> {
        if self.is_daemon() {
            self.take_up(
                self.state().all_managed().filter(|_| !self.is_inert).map(|(id, ..)| id.clone()).collect(),
            );
            self.send_after(last_seen::INTERVAL, Message::Tick);
            self.schedule_rechecks();
        }
        self.step(Vec::new())
    }

    fn has_stopped(&self) -> bool {
        self.stop_by.is_some_and(|deadline| self.dispatch.is_idle() || self.host.instant() >= deadline)
    }

    fn end(mut self, outcome: Result<()>) -> Result<()> {
        for waiter in std::mem::take(&mut self.waiters) {
            let answer = outcome.clone().map(|()| self.report(&waiter));
            waiter.answer(answer);
        }
        if outcome.is_ok() {
            self.save_last_seen();
            self.index();
            if let Some(store) = self.store.take() {
                store.close(self.state());
            }
        }
        outcome
    }

    fn step(&mut self, messages: Vec<Message>) -> Result<()> {
        let mut reads = Vec::new();
        for message in messages {
            match message {
                Message::Change(change, actor, reply) => self.change(change, actor, reply),
                Message::Sighted(sightings) => {
                    sightings.into_iter().for_each(|sighting| self.sighted(sighting))
                }
                Message::Answered(id, answer) => self.answered(&id, answer),
                Message::Surveyed(id, names) => self.surveyed(&id, names),
                Message::SurveyDue(id, interval) => self.survey_due(&id, interval),
                Message::RechecksDue => self.rechecks_due(),
                Message::Rechecked(id, baseline, answer) => self.rechecked(&id, baseline, answer),
                Message::RetryDue(id, since) => self.retry_due(&id, since),
                Message::Compact(start, actor, reply) => reads.push(self.compact(start, actor, reply)),
                Message::Read(read) => reads.push(read),
                Message::Tick => self.save_last_seen_if_due(),
                Message::Stop => self.stop(),
            }
        }
        self.release_delayed();
        self.start_watches();
        self.decide();
        self.start_watches();

        let events = std::mem::take(&mut self.uncommitted);
        if let Some(store) = &mut self.store {
            let began = self.host.instant();
            self.vault.save()?;
            store.commit(&events)?;
            crate::metrics::count_commit(events.len(), self.host.instant() - began);
            self.finish_activation(&events)?;
        }
        self.send_queued();
        self.settle_waiters();
        let copies = std::mem::take(&mut self.dispatch.answered_copies);
        for event in events.iter().filter(|_| self.is_daemon()) {
            crate::query::trace(event, copies.get(&event.seq).map(String::as_str));
        }
        self.unindexed.extend(events);
        // The index waits while requests are under way, since only queries need it.
        if !reads.is_empty() || self.dispatch.is_idle() || self.unindexed.len() >= MOST_UNINDEXED {
            self.index();
        }
        let seq = self.state().seq;
        self.committed.send_if_modified(|committed| std::mem::replace(committed, seq) != seq);
        reads.into_iter().for_each(|read| read(self));
        Ok(())
    }

    fn index(&mut self) {
        let events = std::mem::take(&mut self.unindexed);
        if let Some(store) = &mut self.store {
            store.catch_up(&events, self.planner.state());
        }
    }

    fn decide(&mut self) {
        if self.stop_by.is_some() || self.is_inert {
            return;
        }
        if self.planner.has_stale_compositions() && self.tracking.all_current() {
            let focus = &self.focus;
            for event in self
                .planner
                .compose(self.host.now(), |id| focus.as_ref().is_none_or(|focus| focus.contains(id)))
            {
                self.widen(event.resource.as_ref());
                self.react(event);
            }
        }
        let (focus, dispatch, tracking) = (&self.focus, &self.dispatch, &self.tracking);
        let may_decide =
            |id: &_| focus.as_ref().is_none_or(|focus| focus.contains(id)) && !dispatch.is_busy(id);
        for event in self.planner.pass(self.host.now(), may_decide, |id| tracking.is_current(id)) {
            self.react(event);
        }
    }

    /// What a composer brings up is the concern of every command that waits for a source.
    fn widen(&mut self, to: Option<&ResourceId>) {
        let waiters =
            self.waiters.iter_mut().filter(|waiter| waiter.composes).map(|waiter| &mut waiter.affected);
        waiters.chain(&mut self.focus).for_each(|concerns| concerns.extend(to.cloned()));
    }

    fn record(&mut self, draft: Draft) -> Seq {
        let event = self.planner.record(draft, self.host.now());
        let seq = event.seq;
        self.react(event);
        seq
    }

    /// Lines up what an event calls for. Nothing is written to a target before the event is committed.
    fn react(&mut self, event: Event) {
        if let Fact::Target { name, .. } = &event.fact {
            self.reconnect(name);
        }
        if let Some(id) = &event.resource {
            self.track_after(id, &event.fact);
            self.schedule_after(id, &event);
        }
        self.uncommitted.push(event);
    }

    /// Starts to keep these resources in line, from wherever an earlier run left them.
    fn take_up(&mut self, ids: Vec<ResourceId>) {
        for id in ids {
            self.planner.touch(&id);
            self.track_with_inputs(&id);
            self.resume_schedule(&id);
        }
    }

    fn stop(&mut self) {
        self.stop_by.get_or_insert(self.host.instant() + STOP_GRACE);
        self.cancel_queued();
        self.send_after(STOP_GRACE, Message::Tick);
    }

    fn target(&mut self, name: &str) -> Option<Arc<dyn Target>> {
        if !self.targets.contains_key(name) {
            let (location, inbox) = (self.state().targets.get(name)?, self.inbox.clone());
            let sink: Sink = Arc::new(move |sightings| drop(inbox.send(Message::Sighted(sightings))));
            let open = |sink| self.host.open(location, sink);
            let target = if self.is_preview() { target::preview(sink, open) } else { open(sink) };
            self.targets.insert(name.into(), target);
        }
        self.targets.get(name).cloned()
    }

    fn send_after(&self, delay: Duration, message: Message) {
        self.send_when_ready(self.host.sleep(delay).map(|()| message));
    }

    fn send_when_ready(&self, message: impl Future<Output = Message> + Send + 'static) {
        let inbox = self.inbox.clone();
        self.host.spawn(async move { drop(inbox.send(message.await)) }.boxed());
    }
}
