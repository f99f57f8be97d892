//! Lets scans that are asked for together share their requests.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use wherefore_model::provider::lock;

use crate::http::Reply;

/// The last answer, with the time at which it was asked for.
type Slot<T> = tokio::sync::Mutex<Option<(Instant, Reply<Arc<T>>)>>;

pub struct Shared<Key, T>(Mutex<HashMap<Key, Weak<Slot<T>>>>);

impl<Key, T> Default for Shared<Key, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Hash + Eq, T> Shared<Key, T> {
    /// An answer is shared only with those who asked before its request was made, so none is stale.
    pub async fn get<F: Future<Output = Reply<T>>>(
        &self,
        key: Key,
        fetch: impl FnOnce() -> F,
    ) -> Reply<Arc<T>> {
        self.get_since(Instant::now(), key, fetch).await
    }

    /// As `get`, for a question that was asked earlier. All that were asked before the first of them runs share one.
    pub async fn get_since<F: Future<Output = Reply<T>>>(
        &self,
        asked: Instant,
        key: Key,
        fetch: impl FnOnce() -> F,
    ) -> Reply<Arc<T>> {
        let slot = self.slot(key);
        let mut last = slot.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(started, _)| *started >= asked) {
            return answer.clone();
        }
        let started = Instant::now();
        let answer = fetch().await;
        last.insert((started, answer.map(Arc::new))).1.clone()
    }

    fn slot(&self, key: Key) -> Arc<Slot<T>> {
        let mut slots = lock(&self.0);
        slots.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            slots.retain(|_, slot| slot.strong_count() > 0);
            let slot = Arc::default();
            slots.insert(key, Arc::downgrade(&slot));
            slot
        })
    }
}
