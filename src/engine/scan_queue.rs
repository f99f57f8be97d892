//! Bounds the scans that are under way at each target. Those of one sort in one namespace share their listings, and
//! so count as one.

use std::collections::HashMap;
use std::sync::{Arc, Weak, mpsc};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use wherefore_model::{ResourceId, Scan};

use crate::message::Message;

/// It is given up when the last of its scans ends.
type Turn = OnceCell<Option<OwnedSemaphorePermit>>;

pub struct ScanQueue {
    at_once: usize,
    inbox: mpsc::Sender<Message>,
    /// By target.
    permits: HashMap<String, Arc<Semaphore>>,
    /// By target, namespace and sort.
    turns: HashMap<(String, String, Scan), Weak<Turn>>,
    unstarted: Vec<BoxFuture<'static, ()>>,
}

impl ScanQueue {
    pub fn new(at_once: usize, inbox: mpsc::Sender<Message>) -> Self {
        Self { at_once, inbox, permits: HashMap::new(), turns: HashMap::new(), unstarted: Vec::new() }
    }

    pub fn add(
        &mut self,
        id: &ResourceId,
        scan: Scan,
        answer: impl Future<Output = Message> + Send + 'static,
    ) {
        let permits =
            self.permits.entry(id.target.clone()).or_insert_with(|| Arc::new(Semaphore::new(self.at_once)));
        let known = self.turns.entry((id.target.clone(), id.namespace.clone(), scan)).or_default();
        let (turn, permits, inbox) =
            (known.upgrade().unwrap_or_default(), permits.clone(), self.inbox.clone());
        *known = Arc::downgrade(&turn);
        self.unstarted.push(Box::pin(async move {
            turn.get_or_init(|| permits.acquire_owned().map(Result::ok)).await;
            let _ = inbox.send(answer.await);
        }));
    }

    /// One task for all that were added since the last call.
    pub fn take(&mut self) -> Option<BoxFuture<'static, ()>> {
        if self.unstarted.is_empty() {
            return None;
        }
        self.turns.retain(|_, turn| turn.strong_count() > 0);
        Some(FuturesUnordered::from_iter(self.unstarted.drain(..)).collect::<()>().boxed())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn only_so_many_namespaces_of_a_target_are_scanned_at_once() {
        let (inbox, messages) = mpsc::channel();
        let (mut queue, started) = (ScanQueue::new(2, inbox), Arc::new(AtomicUsize::new(0)));
        let (release, released) = futures::channel::oneshot::channel::<()>();
        let released = released.shared();
        for (target, namespace) in [("t", "a"), ("t", "b"), ("t", "c"), ("t", "c"), ("t", "a"), ("u", "a")] {
            let (started, released) = (started.clone(), released.clone());
            queue.add(&ResourceId::new(target, "", "Secret", namespace, "login"), Scan::Users, async move {
                started.fetch_add(1, Relaxed);
                released.await.unwrap();
                Message::Stop
            });
        }
        let mut task = queue.take().unwrap();
        assert!((&mut task).now_or_never().is_none());
        assert_eq!(started.load(Relaxed), 4);
        release.send(()).unwrap();
        futures::executor::block_on(task);
        assert_eq!(messages.try_iter().count(), 6);
    }
}
