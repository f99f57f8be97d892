//! sled, on a thread that can be left behind. After a failed write, any call to it may wait for ever, and so may
//! closing it. On some damage it panics.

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

const CACHE_BYTES: u64 = 4 << 20;
const POLL: Duration = Duration::from_millis(50);
/// Counted, and not timed, so that a process that was suspended does not give up on waking.
const POLLS_FOR_A_CALL: u32 = 200;
const POLLS_TO_OPEN: u32 = 600;
const LONGEST_CLOSE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce(&sled::Db) + Send>;

pub struct SledThread {
    /// `None` ends the thread.
    jobs: Sender<Option<Job>>,
    /// Disconnected once sled is closed.
    closed: Mutex<Receiver<()>>,
    /// Has the error of a write in the background, of which sled does not always tell those who wait.
    config: sled::Config,
    folder: Arc<File>,
    has_failed: AtomicBool,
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
        let ((jobs, queue), (report, opened), (running, closed)) =
            (mpsc::channel::<Option<Job>>(), mpsc::channel(), mpsc::channel());
        let held = (folder.clone(), running);
        let sled =
            Self { jobs, closed: closed.into(), config: config.clone(), folder, has_failed: false.into() };
        let serve = move || {
            let _held = held;
            match config.open() {
                Ok(db) => {
                    let _ = report.send(Ok(()));
                    queue.into_iter().map_while(|job| job).for_each(|job| job(&db));
                }
                Err(cause) => drop(report.send(Err(cause))),
            }
        };
        std::thread::Builder::new().name("index".into()).spawn(serve).cannot(&task)?;
        sled.wait(&opened, POLLS_TO_OPEN).cannot(&task)?;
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
        let (reply, answer) = mpsc::channel();
        let job = move |db: &sled::Db| drop(catch_unwind(AssertUnwindSafe(|| reply.send(work(db)))));
        let outcome = if self.has_failed() {
            Err("it has failed before".into())
        } else {
            let _ = self.jobs.send(Some(Box::new(job)));
            self.wait(&answer, POLLS_FOR_A_CALL)
        };
        outcome.cannot(format_args!("{verb} the index"))
    }

    pub fn flush(&self) -> Result<()> {
        self.run("write", |db| db.flush().map(drop)).inspect(|()| ownership::secure_contents(&self.folder))
    }

    fn wait<T>(&self, answer: &Receiver<sled::Result<T>>, polls: u32) -> std::result::Result<T, String> {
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
        let _ = self.jobs.send(None);
        if !self.has_failed() {
            let _ = lock(&self.closed).recv_timeout(LONGEST_CLOSE);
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
