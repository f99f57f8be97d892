//! Carries out what the engine's parts want done, and sends each result back as a message.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use futures::FutureExt;
use wherefore_core::state::State;
use wherefore_model::provider::{Provider, WriteResult};
use wherefore_model::{Error, Outcome, ResourceId, Scan, ScanRequest};

use crate::Settings;
use crate::dispatcher::UnsealedWrite;
use crate::dry_run::DryRun;
use crate::host::Host;
use crate::message::{Effect, Message};
use crate::observation_queue::ObservationQueue;
use crate::observer::{WatchChanges, WatchedUntil};
use crate::route::Route;
use crate::scan_queue::ScanQueue;

pub struct Runtime {
    host: Arc<dyn Host>,
    inbox: mpsc::Sender<Message>,
    observations: Arc<ObservationQueue>,
    /// Each is opened when it is first needed.
    providers: Vec<(Route, Arc<dyn Provider>)>,
    dry_run: Option<DryRun>,
    scans: ScanQueue,
}

impl Runtime {
    pub fn new(
        host: Arc<dyn Host>,
        inbox: mpsc::Sender<Message>,
        dry_run: Option<DryRun>,
        settings: &Settings,
    ) -> Self {
        let observations = Arc::new(ObservationQueue::new(inbox.clone(), host.clone()));
        let scans = ScanQueue::new(settings.requests_at_once, inbox.clone());
        Self { host, inbox, observations, providers: Vec::new(), dry_run, scans }
    }

    pub fn perform(&mut self, state: &State, effects: impl IntoIterator<Item = Effect>) {
        for effect in effects {
            match effect {
                Effect::StartTimer(delay, timer) => {
                    self.send_when_ready(self.host.sleep(delay).map(|()| Message::Timer(timer)))
                }
                Effect::Write(id, write) => {
                    let clock = self.host.clone();
                    self.write(state, id, write, move |id, result| {
                        Message::WriteFinished(id, result, clock.now())
                    });
                }
                Effect::Withhold(id, outcome) => {
                    self.send(Message::WriteFinished(id, outcome.into(), self.host.now()))
                }
                Effect::ScanReferences(id, copies) => self.scan_references(state, id, copies),
                Effect::Scan(id, request) => self.scan(state, id, request),
                Effect::ProbeRefusal(id, failure, write) => {
                    self.write(state, id, write, move |id, result| {
                        Message::RefusalProbed(id, failure, result)
                    });
                }
                Effect::ProbeAdmission(id, baseline, write) => {
                    self.write(state, id, write, move |id, result| {
                        Message::AdmissionProbed(id, baseline, result)
                    });
                }
            }
        }
    }

    /// Starts the scans that were asked for since the last call.
    pub fn start_scans(&mut self) {
        if let Some(scans) = self.scans.take() {
            self.host.spawn(scans);
        }
    }

    pub fn change_watches(&mut self, state: &State, changes: WatchChanges) {
        for (route, spec) in &changes.ended {
            if let Some((_, provider)) = self.providers.iter().find(|(open, _)| open == route) {
                provider.unwatch(spec);
            }
        }
        for (route, specs) in changes.started {
            if let Some(provider) = self.provider_at(state, route) {
                provider.watch(specs);
            }
        }
    }

    /// For the watches that a daemon starts with.
    pub fn resume_watches(&mut self, state: &State, changes: WatchChanges) {
        self.change_watches(state, WatchChanges { ended: changes.ended, started: Vec::new() });
        for (route, specs) in changes.started {
            if let Some(provider) = self.provider_at(state, route) {
                provider.resume_watching(specs);
            }
        }
    }

    /// Ends the target's watches. Returns whether it had any provider open.
    pub fn close(&mut self, target: &str) -> bool {
        self.providers.extract_if(.., |(route, _)| route.target == target).count() > 0
    }

    /// For each target that is open, until when its changes are known to have been reported.
    pub fn watched_until(&self) -> WatchedUntil {
        let mut times = BTreeMap::new();
        for (route, provider) in &self.providers {
            let until = provider.watched_until();
            times
                .entry(route.target.clone())
                .and_modify(|earliest| *earliest = until.min(*earliest))
                .or_insert(until);
        }
        times.into_iter().collect()
    }

    fn write(
        &mut self,
        state: &State,
        id: ResourceId,
        write: UnsealedWrite,
        message: impl FnOnce(ResourceId, WriteResult) -> Message + Send + 'static,
    ) {
        match self.provider(state, &id) {
            Some(provider) => {
                let (inbox, about) = (self.inbox.clone(), id.clone());
                let progress =
                    Arc::new(move |steps| drop(inbox.send(Message::WriteProgressed(about.clone(), steps))));
                self.send_when_ready(write.send(provider, progress).map(|result| message(id, result)))
            }
            None => self.send(message(id, Outcome::Cancelled.into())),
        }
    }

    fn scan_references(&mut self, state: &State, id: ResourceId, copies: Vec<String>) {
        match self.provider(state, &id) {
            Some(provider) => {
                let users = provider.users_of(&id, copies);
                self.scans.add(
                    &id.clone(),
                    Scan::Users,
                    users.map(|users| Message::ReferencesScanned(id, users)),
                )
            }
            None => self.send(Message::ReferencesScanned(id, Err(Error::failed("its target is not known")))),
        }
    }

    fn scan(&mut self, state: &State, id: ResourceId, request: ScanRequest) {
        match self.provider(state, &id) {
            Some(provider) => {
                let (scan, found) = (request.scan, provider.scan(request.clone()));
                self.scans.add(&id.clone(), scan, found.map(|found| Message::Scanned(id, request, found)))
            }
            None => self.send(Message::Scanned(id, request, Err(Error::failed("its target is not known")))),
        }
    }

    fn provider(&mut self, state: &State, id: &ResourceId) -> Option<Arc<dyn Provider>> {
        self.provider_at(state, Route::to(id, state.context_of(id)))
    }

    fn provider_at(&mut self, state: &State, route: Route) -> Option<Arc<dyn Provider>> {
        if let Some((_, provider)) = self.providers.iter().find(|(open, _)| *open == route) {
            return Some(provider.clone());
        }
        let location = route.context.as_deref().or_else(|| state.targets.get(&route.target))?;
        let (open, sender) = (|sender| self.host.open(location, sender), self.observations.clone());
        let provider = match &self.dry_run {
            Some(dry_run) => dry_run.wrap(location, sender, open),
            None => open(sender),
        };
        self.providers.push((route, provider.clone()));
        Some(provider)
    }

    fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }

    fn send_when_ready(&self, message: impl Future<Output = Message> + Send + 'static) {
        let inbox = self.inbox.clone();
        self.host.spawn(async move { drop(inbox.send(message.await)) }.boxed());
    }
}
