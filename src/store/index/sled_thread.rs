//! sled, on a thread that can be left behind. After a failed write, any call to it may wait for ever, and so may
//! closing it. It waits with a lock that every sled in the process shares. On some damage it panics.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wherefore_model::provider::lock;
use wherefore_model::{Context, Result};

use crate::files::{self, Access, ownership};

const CACHE_BYTES: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(50);
/// Counted, and not timed, so that a process that was suspended does not give up on waking.
const POLLS_FOR_A_CALL: u32 = 200;
const POLLS_TO_OPEN: u32 = 600;
const LONGEST_CLOSE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

pub struct SledThread {
    jobs: Sender<Job>,
    /// `None` while it is opened, and once it is handed over to be closed.
    db: Option<Arc<sled::Db>>,
    /// Disconnected once sled is closed.
    closed: Mutex<Receiver<()>>,
    /// Has the error of a write in the background, of which sled does not always tell those who wait.
    config: sled::Config,
    folder: Arc<File>,
    has_failed: Arc<AtomicBool>,
}

impl SledThread {
    pub fn open(path: &Path) -> Result<Self> {
        let task = format!("open the index in {}", path.display());
        let folder = files::create_private_folder(path).and_then(|()| File::open(path));
        let folder = Arc::new(folder.cannot_access(&task)?);
        // By its descriptor, so that a sled that was left behind never writes into the folder of the next.
        // No flusher thread: an idle daemon stays idle, and what is not flushed is caught up from the journal.
        let config = sled::Config::new()
            .path(files::path_of(&folder))
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let ((jobs, queue), (running, closed)) = (mpsc::channel::<Job>(), mpsc::channel());
        let serve = move || {
            let _running = running;
            queue.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
        };
        std::thread::Builder::new().name("index".into()).spawn(serve).cannot(&task)?;
        let (closed, held) = (Mutex::new(closed), folder.clone());
        let mut sled =
            Self { jobs, db: None, closed, config: config.clone(), folder, has_failed: Arc::default() };
        let open = move || {
            let _held = held;
            config.open()
        };
        sled.db = Some(Arc::new(sled.call(open, POLLS_TO_OPEN).cannot(&task)?));
        ownership::secure_contents(&sled.folder);
        Ok(sled)
    }

    /// From the first failure on, every call fails at once.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn run<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&sled::Db) -> sled::Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = match self.db.clone().filter(|_| !self.has_failed()) {
            Some(db) => self.call(move || work(&db), POLLS_FOR_A_CALL),
            None => Err("it has failed before".into()),
        };
        outcome.cannot(format_args!("{verb} the index"))
    }

    pub fn flush(&self) -> Result<()> {
        self.run("write", |db| db.flush().map(drop)).inspect(|()| ownership::secure_contents(&self.folder))
    }

    fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> sled::Result<T> + Send + 'static,
        polls: u32,
    ) -> std::result::Result<T, String> {
        let ((reply, answer), has_failed) = (mpsc::channel(), self.has_failed.clone());
        // The flag is set here too, before a call that is queued behind this one can start.
        let job = move || {
            if !has_failed.load(Ordering::Relaxed) {
                drop(reply.send(work().inspect_err(|_| has_failed.store(true, Ordering::Relaxed))));
            }
        };
        let _ = self.jobs.send(Box::new(job));
        let poll = |_| match answer.recv_timeout(POLL) {
            Ok(outcome) => Some(outcome.map_err(|cause| cause.to_string())),
            Err(RecvTimeoutError::Disconnected) => Some(Err("it is damaged".into())),
            Err(RecvTimeoutError::Timeout) if self.has_failed() => Some(Err("it has failed before".into())),
            Err(RecvTimeoutError::Timeout) => {
                self.config.global_error().err().map(|cause| Err(cause.to_string()))
            }
        };
        let outcome = (0..polls).find_map(poll).unwrap_or_else(|| Err("it does not answer".into()));
        outcome.inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }
}

impl Drop for SledThread {
    /// The next to open the folder needs sled's lock on it, or else rebuilds the index.
    fn drop(&mut self) {
        let Some(db) = self.db.take() else { return };
        let open = (db, self.folder.clone());
        if !self.has_failed() {
            let _ = self.jobs.send(Box::new(move || drop(open)));
            // The thread ends with its queue.
            self.jobs = mpsc::channel().0;
            let _ = lock(&self.closed).recv_timeout(LONGEST_CLOSE);
        } else if self.config.global_error().is_err() {
            // sled knows of this failure, and so does not wait. A flush wakes a call that missed the news.
            let _ = std::thread::Builder::new().spawn(move || {
                let open = open;
                drop(open.0.flush());
            });
        } else {
            std::mem::forget(open);
        }
        ownership::secure_contents(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    static BLOB: [u8; 300_000] = [7; 300_000];

    #[test]
    fn after_a_failed_write_nothing_waits() {
        let folder = tempfile::tempdir().unwrap();
        let sled = SledThread::open(folder.path()).unwrap();
        fs::remove_dir(folder.path().join("blobs")).unwrap();
        assert!(sled.run("write", |db| db.insert("large", &BLOB[..])).is_err());
        assert_eq!(sled.flush().unwrap_err().message, "cannot write the index: it has failed before");
        drop(sled);
        let other = tempfile::tempdir().unwrap();
        SledThread::open(other.path())
            .unwrap()
            .run("write", |db| db.apply_batch(Default::default()))
            .unwrap();
    }

    #[test]
    fn a_sled_that_was_left_behind_cannot_write_into_its_successors_folder() {
        let place = tempfile::tempdir().unwrap();
        let folder = place.path().join("index");
        let first = SledThread::open(&folder).unwrap();
        fs::remove_dir_all(&folder).unwrap();
        let _second = SledThread::open(&folder).unwrap();
        assert!(first.run("write", |db| db.insert("large", &BLOB[..])).is_err());
        assert_eq!(fs::read_dir(folder.join("blobs")).unwrap().count(), 0);
    }
}
