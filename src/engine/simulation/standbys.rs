//! Daemons that share a database, and take over from each other.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use wherefore_core::state::State;
use wherefore_core::storage::Storage;
use wherefore_model::Result;
use wherefore_model::provider::lock;
use wherefore_store::maintenance::HistorySource;
use wherefore_store::maintenance::verify::verify;
use wherefore_store::mirror::{Joining, Mirror, Progress, SealingKey, rebuild};
use wherefore_store::{JournalLock, journal_in};

use super::cluster::Cluster;
use super::database::{SimDatabase, SimTerm};
use super::fault_rates::{FaultRates, chance};
use super::manifests::Files;
use super::process::Process;
use super::scenario::Scenario;
use crate::message::Message;
use crate::mode::Mode;

pub const SITUATIONS: [&str; 6] =
    ["lost acknowledgement", "late write", "stale append", "stale request", "rebuild", "thaw"];

pub struct Standbys {
    database: Arc<SimDatabase>,
    key: SealingKey,
    idle: Vec<TempDir>,
    frozen: Vec<(Process, TempDir)>,
    /// It misses no compaction, and so has the whole history for the checks. It leads last.
    witness: Option<TempDir>,
}

impl Standbys {
    /// Another folder may take the place of the last leader's. Returns its term too.
    pub fn take_over(&mut self, folder: &mut TempDir) -> Result<(Storage, State, u64)> {
        if self.witness.is_some() && chance(0.7) {
            let other = fastrand::usize(..self.idle.len());
            std::mem::swap(folder, &mut self.idle[other]);
        }
        // A late write may land between the two.
        let mirror = self.catch_up(folder.path())?;
        let (term, database) = (lock(&self.database.0).claim(), self.database.clone());
        match mirror.lead(database.clone(), Arc::new(SimTerm { database, term, ended: None.into() })) {
            Err(error) if error.message.contains("rebuilt") => self.take_over(folder),
            led => led.map(|(storage, state, _)| (storage, state, term)),
        }
    }

    fn catch_up(&self, folder: &Path) -> Result<Mirror> {
        let mut mirror = Mirror::open(folder, &self.key)?;
        loop {
            match mirror.follow(&*self.database)?.0 {
                Progress::Current => return Ok(mirror),
                Progress::Behind => {}
                Progress::NeedsRebuild => {
                    mirror.close();
                    lock(&self.database.0).count("rebuild");
                    rebuild(
                        folder,
                        &self.key,
                        &*self.database,
                        &JournalLock::for_rewriting(&journal_in(folder))?,
                    )?;
                    mirror = Mirror::open(folder, &self.key)?;
                }
                Progress::Lost(error) => panic!("{error}"),
            }
        }
    }

    /// It goes on with the messages that it had, until the database stops it.
    fn thaw_one(&mut self) {
        let Some((mut process, folder)) = self.frozen.pop() else { return };
        let head = lock(&self.database.0).journal.head;
        let _ = process.engine.step(process.messages.try_iter().collect());
        let mut tables = lock(&self.database.0);
        assert_eq!(tables.journal.head, head, "a deposed leader has appended");
        tables.count("thaw");
        self.idle.push(folder);
    }

    pub fn reached(&self) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        lock(&self.database.0).reached.clone().into_iter()
    }
}

impl Scenario {
    pub fn take_over_under_faults(&mut self) {
        let key = SealingKey::read(&self.host.folder.path().join("secrets/key")).unwrap();
        let join =
            |folder: &Path| Joining::begin(folder, &key).and_then(|it| it.finish("", "")).map(drop).unwrap();
        let mirror = || Some(tempfile::tempdir().unwrap()).inspect(|folder| join(folder.path()));
        join(self.host.folder.path());
        let (idle, witness) = (Vec::from_iter([mirror(), mirror()].into_iter().flatten()), mirror());
        let database = Arc::<SimDatabase>::default();
        lock(&database.0).fault_rate = 0.08 * fastrand::f64();
        self.host.standbys = Some(Standbys { database, key, idle, frozen: Vec::new(), witness });
        self.host.environment.lock().fault_rates = FaultRates::random();

        let mut files = Files::default();
        for _ in 0..fastrand::usize(10..30) {
            while chance(self.host.environment.fault_rates().interference) {
                self.host.environment.lock().server(Cluster::First).interfere();
                self.wait_a_while();
            }
            self.ensure_running(|| Mode::Daemon);
            match fastrand::u8(..10) {
                0 => self.host.send(Message::Stop),
                1 => self.compact_after_witness(),
                2 | 3 => self.standbys().thaw_one(),
                _ => {
                    if !self.was_lost || fastrand::bool() {
                        files.edit();
                    }
                    self.apply(Cluster::First, files.clone());
                    if chance(0.4) {
                        self.freeze_leader();
                    }
                }
            }
            self.wait_a_while();
        }
        self.hand_over_to_witness();
    }

    fn standbys(&mut self) -> &mut Standbys {
        self.host.standbys.as_mut().unwrap()
    }

    /// Its requests are still on their way when the next begins.
    fn freeze_leader(&mut self) {
        self.wait(Duration::from_millis(fastrand::u64(..60)));
        let standbys = self.host.standbys.as_mut().unwrap();
        if standbys.idle.len() > 1
            && let Some(process) = self.host.process.take()
        {
            let folder = std::mem::replace(&mut self.host.folder, standbys.idle.pop().unwrap());
            standbys.frozen.push((process, folder));
            self.ensure_running(|| Mode::Daemon);
        }
    }

    fn compact_after_witness(&mut self) {
        let standbys = self.standbys();
        match standbys.catch_up(standbys.witness.as_ref().unwrap().path()) {
            Ok(_) => self.compact(),
            Err(error) => self.host.crash_with(&error.message),
        }
    }

    fn hand_over_to_witness(&mut self) {
        self.host.environment.lock().fault_rates = FaultRates::default();
        lock(&self.standbys().database.0).fault_rate = 0.0;
        self.wait(Duration::from_secs(10));
        self.ensure_running(|| Mode::Daemon);
        self.standbys().thaw_one();
        self.host.send(Message::Stop);
        self.wait(Duration::from_secs(20));
        let standbys = self.host.standbys.as_mut().unwrap();
        standbys.idle.push(std::mem::replace(&mut self.host.folder, standbys.witness.take().unwrap()));
        let head = lock(&standbys.database.0).journal.head;
        for folder in standbys.idle.iter().map(TempDir::path) {
            standbys.catch_up(folder).unwrap().close();
            assert_eq!(verify(HistorySource::Journal(folder), None).unwrap().head, head);
        }
    }
}
