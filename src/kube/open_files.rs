//! Shares the process's open files among the clusters. A quarter is left for the journal, the socket and the rest.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use tokio::process::Command;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wherefore_model::limits::BeyondLimit;
use wherefore_model::provider::lock;

const USUAL_LIMIT: usize = 1024;
/// Any limit above this is as good as none.
const HIGHEST_LIMIT: usize = 1 << 20;

/// The soft and the hard limit that the process was started with.
static INHERITED: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();
pub static OPEN_FILES: LazyLock<Arc<OpenFiles>> = LazyLock::new(|| {
    let soft = getrlimit(Resource::RLIMIT_NOFILE).map(|(soft, _)| soft.try_into().unwrap_or(usize::MAX));
    OpenFiles::new(soft.unwrap_or(USUAL_LIMIT))
});

/// Raises the soft limit to the hard one. Call it before any cluster is contacted.
pub fn raise_open_files_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < hard
        && setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok()
    {
        let _ = INHERITED.set((soft, hard));
    }
}

/// Some programs fail, or crawl, under a high limit.
pub fn restore_limit_for(command: &mut Command) {
    if let Some(&(soft, hard)) = INHERITED.get() {
        // SAFETY: between fork and exec it makes one system call, and allocates nothing.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
    }
}

pub struct OpenFiles {
    limit: usize,
    /// Connections that stay open: watches, and each watched cluster's heartbeat and idle ones.
    lasting: Mutex<usize>,
    requests: Arc<Semaphore>,
}

impl OpenFiles {
    fn new(limit: usize) -> Arc<Self> {
        let limit = limit.min(HIGHEST_LIMIT);
        Arc::new(Self { limit, lasting: Mutex::default(), requests: Arc::new(Semaphore::new(limit / 8)) })
    }

    pub fn idle_per_cluster(&self) -> usize {
        (self.limit / 512).max(1)
    }

    /// Whether it is time to make do with fewer watches.
    pub fn are_scarce(&self) -> bool {
        *lock(&self.lasting) > self.most_lasting() / 3
    }

    fn most_lasting(&self) -> usize {
        self.limit / 8 * 5
    }
}

/// One cluster's part of the connections that stay open.
pub struct WatchQuota {
    files: Arc<OpenFiles>,
    /// It changes only under the lock on `files.lasting`.
    watches: AtomicUsize,
}

pub struct WatchPermit(Arc<WatchQuota>);

impl WatchQuota {
    pub fn new(files: &Arc<OpenFiles>) -> Arc<Self> {
        Arc::new(Self { files: files.clone(), watches: AtomicUsize::new(0) })
    }

    pub fn take(self: &Arc<Self>) -> Result<WatchPermit, BeyondLimit> {
        let (mut lasting, most) = (lock(&self.files.lasting), self.files.most_lasting());
        let watches = self.watches.load(Relaxed);
        // The last quarter is for the clusters that have few.
        let most = if watches > most / 16 { most / 4 * 3 } else { most };
        if *lasting + self.cost_after(watches) > most {
            return Err(BeyondLimit(format!(
                "{} open files are too few for another watch; raise the hard limit (ulimit -Hn, LimitNOFILE)",
                self.files.limit
            )));
        }
        *lasting += self.cost_after(self.watches.fetch_add(1, Relaxed));
        Ok(WatchPermit(self.clone()))
    }

    fn cost_after(&self, watches: usize) -> usize {
        if watches == 0 { 2 + self.files.idle_per_cluster() } else { 1 }
    }
}

impl Drop for WatchPermit {
    fn drop(&mut self) {
        let Self(quota) = self;
        let mut lasting = lock(&quota.files.lasting);
        *lasting -= quota.cost_after(quota.watches.fetch_sub(1, Relaxed) - 1);
    }
}

/// One cluster's part of the requests that may be under way.
pub struct RequestQuota {
    shared: Arc<Semaphore>,
    /// These use its idle connections, so that clusters that hang never hold it up altogether.
    reserved: Arc<Semaphore>,
    most: Arc<Semaphore>,
}

pub type RequestPermit = [Option<OwnedSemaphorePermit>; 2];

impl RequestQuota {
    pub fn new(files: &OpenFiles) -> Self {
        Self {
            shared: files.requests.clone(),
            reserved: Arc::new(Semaphore::new(files.idle_per_cluster())),
            most: Arc::new(Semaphore::new((files.limit / 16).max(1))),
        }
    }

    pub async fn take(&self) -> RequestPermit {
        let within_quota = self.most.clone().acquire_owned().await;
        let connection = tokio::select! {
            biased;
            permit = self.reserved.clone().acquire_owned() => permit,
            permit = self.shared.clone().acquire_owned() => permit,
        };
        [within_quota.ok(), connection.ok()]
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_cluster_with_many_watches_leaves_room_for_others_and_gives_all_back() {
        let files = OpenFiles::new(1024);
        let (greedy, modest) = (WatchQuota::new(&files), WatchQuota::new(&files));
        let many = Vec::from_iter(std::iter::from_fn(|| greedy.take().ok()));
        assert!(many.len() > 400 && files.are_scarce());
        assert!(greedy.take().err().unwrap().0.starts_with("1024 open files are too few"));
        let few = [(); 25].map(|()| modest.take().unwrap());
        drop((many, few));
        assert_eq!(*lock(&files.lasting), 0);
    }

    #[test]
    fn clusters_that_hang_do_not_stop_the_requests_of_another() {
        let files = OpenFiles::new(1024);
        let take_all = || {
            let quota = RequestQuota::new(&files);
            Vec::from_iter(std::iter::from_fn(|| quota.take().now_or_never()))
        };
        let held = [(); 4].map(|()| take_all());
        assert_eq!(held.each_ref().map(Vec::len), [64, 64, 6, 2]);
    }
}
