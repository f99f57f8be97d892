//! The directory provider: rendered manifests in a folder, where an edit by hand is drift.

mod files;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;
use wherefore_model::provider::{
    Listing, Observation, ObservationSender, ObservedState, Provider, WatchSpec, WriteRequest, WriteResult,
    lock,
};
use wherefore_model::{FailureReason, Outcome, ProviderError, ResourceId, Verb};

use self::files::Fingerprint;

const SHORTEST_POLL: Duration = Duration::from_millis(250);
/// Polling sleeps this many times as long as it works, however many files there are.
const IDLE_FACTOR: u32 = 200;
const OBSERVATIONS_PER_REPORT: usize = 500;

pub struct Directory {
    folder: Arc<Folder>,
    _poller: AbortOnDropHandle<()>,
}

struct Folder {
    root: PathBuf,
    sender: Arc<dyn ObservationSender>,
    /// Held across each read and write, so that versions follow the order of what happened to the files.
    watched: Mutex<WatchedFiles>,
}

#[derive(Default)]
struct WatchedFiles {
    version: u64,
    /// `None` until the file has been reported.
    fingerprints: HashMap<ResourceId, Option<Fingerprint>>,
    polled_at: Option<Timestamp>,
}

impl Directory {
    pub fn new(root: &Path, sender: Arc<dyn ObservationSender>) -> Self {
        let folder = Arc::new(Folder { root: root.into(), sender, watched: Mutex::default() });
        Self { _poller: AbortOnDropHandle::new(tokio::spawn(poll(folder.clone()))), folder }
    }
}

async fn poll(folder: Arc<Folder>) {
    let mut interval = SHORTEST_POLL;
    loop {
        tokio::time::sleep(interval).await;
        let folder = folder.clone();
        folder.sender.ready().await;
        let scan = spawn_blocking(move || {
            let (started, now) = (Instant::now(), Timestamp::now());
            let objects: Vec<_> = lock(&folder.watched).fingerprints.keys().cloned().collect();
            folder.report_changes(&objects);
            lock(&folder.watched).polled_at = Some(now);
            started.elapsed()
        });
        interval =
            (scan.await.unwrap_or_default() * IDLE_FACTOR).clamp(SHORTEST_POLL, Duration::from_secs(60));
    }
}

impl Folder {
    fn report_changes(&self, objects: &[ResourceId]) {
        for chunk in objects.chunks(OBSERVATIONS_PER_REPORT) {
            let observations: Vec<_> = chunk.iter().filter_map(|object| self.observe(object)).collect();
            if !observations.is_empty() {
                self.sender.send(observations);
            }
        }
    }

    fn observe(&self, object: &ResourceId) -> Option<Observation> {
        let path = files::path_of(&self.root, object);
        let mut watched = lock(&self.watched);
        let (started, fingerprint) = (Instant::now(), Fingerprint::of(&path));
        let before = watched.fingerprints.get_mut(object)?.replace(fingerprint);
        if before == Some(fingerprint) {
            return None;
        }
        watched.version += 1;
        let listing = before.is_none().then_some(Listing { started, watched_until: None });
        Some(Observation {
            object: object.clone(),
            found: files::read(&path),
            version: Some(watched.version),
            listing,
        })
    }

    fn execute(&self, write: WriteRequest) -> WriteResult {
        let path = files::path_of(&self.root, &write.object);
        let request = files::without_text_field(write.request);
        let mut watched = lock(&self.watched);
        let (outcome, done) = match write.action.verb {
            Verb::DryRunCreate => return Outcome::Accepted.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate if !write.dry_run && !path.exists() => {
                return Outcome::AlreadyGone.into();
            }
            Verb::Delete | Verb::Retire | Verb::Recreate if write.dry_run => return Outcome::Deleted.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate => (Outcome::Deleted, files::remove(&path)),
            verb => match (verb == Verb::Rename && write.action.uid.is_none()).then(|| files::read(&path)) {
                Some(ObservedState::Object(found)) => {
                    return WriteResult { object: Some(found), ..Outcome::Taken.into() };
                }
                _ if write.dry_run => (Outcome::Applied, Ok(())),
                _ => {
                    let private = !wherefore_kinds::sensitive_paths(&write.object, &request, &[]).is_empty();
                    (Outcome::Applied, files::write(&path, &request, private, write.action.uid.is_some()))
                }
            },
        };
        if let Err(error) = done {
            let reason = match error.kind() {
                ErrorKind::AlreadyExists => FailureReason::Conflict,
                ErrorKind::PermissionDenied => FailureReason::Forbidden,
                _ => FailureReason::NotSent,
            };
            return ProviderError::because(reason, format!("{}: {error}", path.display())).into();
        }
        if outcome == Outcome::Deleted {
            drop(watched);
            self.report_changes(&[write.object]);
            return outcome.into();
        }
        watched.version += 1;
        if !write.dry_run
            && let Some(fingerprint @ Some(_)) = watched.fingerprints.get_mut(&write.object)
        {
            *fingerprint = Some(Fingerprint::of(&path));
        }
        WriteResult { object: Some(request), version: Some(watched.version), ..outcome.into() }
    }
}

impl Provider for Directory {
    fn watch(&self, watch_specs: Vec<WatchSpec>) {
        let objects: Vec<_> = watch_specs.into_iter().map(|watch_spec| watch_spec.object).collect();
        lock(&self.folder.watched).fingerprints.extend(objects.iter().map(|object| (object.clone(), None)));
        let folder = self.folder.clone();
        spawn_blocking(move || folder.report_changes(&objects));
    }

    fn unwatch(&self, watch_spec: &WatchSpec) {
        lock(&self.folder.watched).fingerprints.remove(&watch_spec.object);
    }

    fn watched_until(&self) -> Option<Timestamp> {
        lock(&self.folder.watched).polled_at
    }

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult> {
        let folder = self.folder.clone();
        let work = spawn_blocking(move || folder.execute(write));
        Box::pin(async { work.await.unwrap_or_else(|_| Outcome::Interrupted.into()) })
    }
}
