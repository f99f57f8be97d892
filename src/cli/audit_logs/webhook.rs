//! The batches that an API server sends to our audit webhook, on their way to the matcher.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use tokio::sync::{Mutex, mpsc};
use wherefore_audit::{Record, read_record};
use wherefore_model::{Class, Context, Error, Result};
use wherefore_team::AuditHook;

use super::cluster::Batch;

/// An API server holds a batch back for up to this long, unless it is told otherwise.
pub const BATCH_WAIT: Duration = Duration::from_secs(30);
const BATCHES_KEPT: usize = 16;
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);

/// It outlasts the engine, as the listener does.
pub struct Inbox {
    sender: mpsc::Sender<Batch>,
    receiver: Mutex<mpsc::Receiver<Batch>>,
    /// A batch was refused, and the API server may have given up on it.
    has_lost: AtomicBool,
}

impl Inbox {
    pub fn new() -> Arc<Self> {
        let (sender, receiver) = mpsc::channel(BATCHES_KEPT);
        Arc::new(Self { sender, receiver: Mutex::new(receiver), has_lost: false.into() })
    }

    pub fn hook(self: &Arc<Self>, token_file: &Path) -> AuditHook {
        let inbox = self.clone();
        AuditHook {
            token_file: token_file.into(),
            take: Box::new(move |body| inbox.clone().take(body).boxed()),
        }
    }

    async fn take(self: Arc<Self>, body: Result<Bytes>) -> Result<()> {
        let outcome = async { self.queue(body?).await }.await;
        self.has_lost.fetch_or(outcome.is_err(), Ordering::Relaxed);
        outcome
    }

    async fn queue(&self, body: Bytes) -> Result<()> {
        let reading = tokio::task::spawn_blocking(move || {
            let mut records = Vec::new();
            read_record(&body, &mut |record| records.push(record));
            records
        });
        let records = reading.await.cannot("read the batch")?;
        if matches!(records[..], [Record::Unreadable]) {
            return Err(Error::input("expected an EventList of audit.k8s.io/v1, in JSON"));
        }
        let room = tokio::time::timeout(LONGEST_WAIT_FOR_ROOM, self.sender.reserve())
            .await
            .ok()
            .and_then(|it| it.ok());
        let room =
            room.ok_or_else(|| Error::new(Class::Busy, "the batches before this one are not matched yet"))?;
        room.send(Batch {
            records,
            follows_loss: self.has_lost.swap(false, Ordering::Relaxed),
            ..Batch::default()
        });
        Ok(())
    }

    pub async fn read(&self, matcher: mpsc::Sender<Batch>) {
        let mut receiver = self.receiver.lock().await;
        while let (Ok(room), Some(batch)) = (matcher.reserve().await, receiver.recv().await) {
            room.send(batch);
        }
    }
}
