//! Bounds the observations that wait for the engine, so that a flood at a target stays at the target.

use std::sync::{Arc, mpsc};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::watch;
use wherefore_model::provider::{Observation, ObservationSender, ObservedState};

use crate::host::Clock;
use crate::message::Message;

/// Each watch may add one more batch to these. A parsed object takes many times the room of a recorded one, so a
/// listing's next page is read only when the last has been recorded.
const CAPACITY: usize = 500;

pub struct ObservationQueue {
    inbox: mpsc::Sender<Message>,
    clock: Arc<dyn Clock>,
    waiting: watch::Sender<usize>,
}

/// Frees its room in the queue when it is dropped.
pub struct Permit {
    count: usize,
    waiting: watch::Sender<usize>,
}

impl ObservationQueue {
    pub fn new(inbox: mpsc::Sender<Message>, clock: Arc<dyn Clock>) -> Self {
        Self { inbox, clock, waiting: watch::Sender::new(0) }
    }
}

impl ObservationSender for ObservationQueue {
    fn send(&self, observations: Vec<Observation>) {
        let count = observations.iter().map(places_taken).sum();
        self.waiting.send_modify(|waiting| *waiting += count);
        let _ = self.inbox.send(Message::Observed(
            observations,
            self.clock.now(),
            Permit { count, waiting: self.waiting.clone() },
        ));
    }

    fn ready(&self) -> BoxFuture<'static, ()> {
        let mut waiting = self.waiting.subscribe();
        async move { drop(waiting.wait_for(|waiting| *waiting < CAPACITY).await) }.boxed()
    }
}

/// A large object counts as several, so that the queue is bounded in memory too.
fn places_taken(observation: &Observation) -> usize {
    const BYTES_PER_PLACE: usize = 256 << 10;
    1 + match &observation.found {
        ObservedState::Members { members, .. } => members.iter().map(places_taken).sum(),
        ObservedState::Object(object) => bytes_in_memory(object) / BYTES_PER_PLACE,
        _ => 0,
    }
}

/// Roughly. A map's node has room for eleven members.
fn bytes_in_memory(value: &Value) -> usize {
    const NODE: usize = 11 * size_of::<(String, Value)>();
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| size_of::<Value>() + bytes_in_memory(item)).sum(),
        Value::Object(members) => {
            let inside: usize = members.iter().map(|(key, member)| key.len() + bytes_in_memory(member)).sum();
            inside + members.len().div_ceil(11) * NODE
        }
        _ => 0,
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.waiting.send_modify(|waiting| *waiting -= self.count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_provider_waits_until_the_engine_has_taken_what_it_sent() {
        let (inbox, messages) = mpsc::channel();
        let queue = ObservationQueue::new(inbox, Arc::new(TestClock::default()));
        let send = |count| queue.send(vec![watched(&config_map("a"), None, 1); count]);
        send(CAPACITY - 1);
        assert!(queue.ready().now_or_never().is_some());
        send(1);
        let mut ready = queue.ready();
        assert!((&mut ready).now_or_never().is_none());
        drop(messages.recv());
        assert!(ready.now_or_never().is_some());
    }

    #[test]
    fn a_large_object_takes_several_places() {
        let places = |object| places_taken(&watched(&config_map("a"), Some(object), 1));
        let (text, tiny_maps) = ("x".repeat(1 << 20), vec![serde_json::json!({"a": 1}); 1_000]);
        assert_eq!([Value::Null, text.into(), tiny_maps.into()].map(places), [1, 5, 3]);
    }

    #[test]
    fn nobody_waits_for_an_engine_that_has_ended() {
        let (inbox, messages) = mpsc::channel();
        let queue = ObservationQueue::new(inbox, Arc::new(TestClock::default()));
        queue.send(vec![watched(&config_map("a"), None, 1); CAPACITY]);
        drop(messages);
        assert!(queue.ready().now_or_never().is_some());
    }
}
