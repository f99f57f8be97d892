//! A whole engine on its own thread, with a real state folder, and another folder as its target.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::json;
use tempfile::TempDir;
use wherefore_directory::Directory;
use wherefore_model::KindInfo;
use wherefore_model::provider::{ObservationSender, Provider, lock};

use super::*;
use crate::testing::{config_map, manifest};

const USER: Actor = Actor::local(1000, None);

struct Folders;

impl Connector for Folders {
    fn open(&self, location: &Location, sender: Arc<dyn ObservationSender>) -> Arc<dyn Provider> {
        let Location::Directory { path } = location else { panic!("{location} is no folder") };
        Arc::new(Directory::new(path, sender))
    }

    fn kinds<'a>(
        &'a self,
        _: &'a Location,
        _: Option<std::collections::BTreeSet<String>>,
    ) -> BoxFuture<'a, Result<Vec<KindInfo>>> {
        async { Ok(Vec::new()) }.boxed()
    }

    fn hand_back<'a>(
        &'a self,
        location: &'a Location,
        _: wherefore_model::provider::HandBack,
    ) -> BoxFuture<'a, Result<()>> {
        panic!("{location} is no cluster")
    }

    fn for_dry_run(&self) -> Arc<dyn Connector> {
        Arc::new(Self)
    }
}

/// A daemon that keeps one file.
struct Daemon {
    engine: Handle,
    file: PathBuf,
    _folder: TempDir,
}

impl Daemon {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let (storage, state) = wherefore_store::open(&folder.path().join("state")).unwrap();
        let engine = Handle::for_daemon(storage, state, Arc::new(Folders), Settings::default());
        let request = json!({
            "manifests": [{"object": manifest(&config_map("a"), "red"), "source": {"file": "f.yaml", "line": 1}}],
            "location": Location::Directory { path: folder.path().join("out") },
            "default_namespace": "shop",
        });
        engine.apply(serde_json::from_str(&request.to_string()).unwrap(), USER).await.unwrap();
        let mut written = walkdir::WalkDir::new(folder.path().join("out"))
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        Self { engine, file: written.find(|path| path.is_file()).unwrap(), _folder: folder }
    }

    async fn repairs_drift(&self) {
        std::fs::remove_file(&self.file).unwrap();
        let repaired = async {
            while !self.file.exists() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        // The limit only ends a test that has failed.
        tokio::time::timeout(Duration::from_secs(90), repaired).await.expect("the file was not put back");
    }

    /// Starts a query that blocks until the sender is dropped, and then reads its whole history.
    async fn blocked_query(&self) -> (mpsc::Sender<()>, tokio::task::JoinHandle<Result<[Seq; 2]>>) {
        let ((release, released), (started, mut has_started)) = (mpsc::channel(), watch::channel(false));
        let (engine, released) = (self.engine.clone(), Mutex::new(released));
        let query = move |view: View| {
            started.send_replace(true);
            let _ = lock(&released).recv();
            let mut indexed = view.history.events_of(view.state.resources.keys().next().unwrap())?;
            (1..=view.state.seq).try_for_each(|seq| view.history.event(seq).map(drop))?;
            Ok([view.history.head().seq, indexed.pop().unwrap()])
        };
        let answer = tokio::spawn(async move { engine.read(query).await });
        has_started.wait_for(|started| *started).await.unwrap();
        (release, answer)
    }

    async fn head(&self) -> Seq {
        self.engine.read(|view| Ok(view.state.seq)).await.unwrap()
    }
}

/// Otherwise a failed test would wait for the engine's thread for ever.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.engine.inbox.send(Message::Stop);
    }
}

#[tokio::test]
async fn drift_is_repaired_while_a_query_is_blocked() {
    let daemon = Daemon::start().await;
    let (before, (release, answer)) = (daemon.head().await, daemon.blocked_query().await);
    daemon.repairs_drift().await;
    assert!(daemon.head().await > before, "other queries are answered meanwhile");
    drop(release);
    assert_eq!(answer.await.unwrap().unwrap(), [before, before], "it sees the history of when it began");
}

#[tokio::test]
async fn drift_is_repaired_after_a_query_has_panicked() {
    let daemon = Daemon::start().await;
    // More than the pool has room for, so that a slot lost in a panic would show.
    for _ in 0..20 {
        let error = daemon.engine.read::<()>(|_| panic!("a bug in a query")).await.unwrap_err();
        assert_eq!(error.message, "the query crashed");
    }
    daemon.repairs_drift().await;
    daemon.engine.stop().await.unwrap();
}

#[tokio::test]
async fn a_compaction_waits_for_a_query_and_repairs_do_not() {
    let daemon = Daemon::start().await;
    let (before, (release, answer)) = (daemon.head().await, daemon.blocked_query().await);
    let engine = daemon.engine.clone();
    let compaction = tokio::spawn(async move { engine.compact(Moment::Event(before + 1), USER).await });
    for _ in 0..2 {
        daemon.repairs_drift().await;
    }
    assert!(!compaction.is_finished());
    drop(release);
    assert_eq!(answer.await.unwrap().unwrap(), [before, before]);
    assert_eq!(compaction.await.unwrap().unwrap().compacted.unwrap().through, before);
    assert!(daemon.head().await > before);
}
