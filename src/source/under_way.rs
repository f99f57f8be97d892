//! Counts the syncs that have yet to be applied, so that traces can leave the processor to them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct SyncsUnderWay(Arc<AtomicUsize>);

/// It counts until it is dropped.
pub struct SyncUnderWay(SyncsUnderWay);

impl SyncsUnderWay {
    pub fn begin(&self) -> SyncUnderWay {
        self.0.fetch_add(1, Ordering::Relaxed);
        SyncUnderWay(self.clone())
    }

    /// Blocks while there are any, and returns for how long it has.
    pub fn wait(&self, longest: Duration) -> Duration {
        let started = Instant::now();
        while self.0.load(Ordering::Relaxed) > 0 && started.elapsed() < longest {
            std::thread::sleep(PAUSE);
        }
        started.elapsed()
    }
}

impl Drop for SyncUnderWay {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
