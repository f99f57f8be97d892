//! The body of an answer, which is read only as far as there is room for it.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Bytes;
use kube::client::Body;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wherefore_model::limits::ANSWER;

use crate::errors::no_answer;
use crate::http::Reply;
use crate::open_files::RequestPermit;

/// A reader that holds more than this waits for its turn.
const LARGE: usize = 1 << 20;
const LARGE_AT_ONCE: usize = 4;

/// Without them, a cluster could fill each of its connections up to the limit.
#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

impl Default for Turns {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(LARGE_AT_ONCE)))
    }
}

pub struct Answer {
    body: Body,
    turns: Turns,
    turn: Option<OwnedSemaphorePermit>,
    _permit: RequestPermit,
}

impl Answer {
    pub fn new(body: Body, turns: Turns, permit: RequestPermit) -> Self {
        Self { body, turns, turn: None, _permit: permit }
    }

    /// Frees its place among the requests, for an answer that lasts.
    pub fn into_stream(self, turns: Turns) -> Self {
        Self::new(self.body, turns, RequestPermit::default())
    }

    /// `held` is how many bytes the caller has of something unfinished. Nothing is lost if it is cancelled.
    pub async fn next_bytes(&mut self, held: usize) -> Reply<Option<Bytes>> {
        ANSWER.check_length(held)?;
        if held <= LARGE {
            self.turn = None;
        } else if self.turn.is_none() {
            self.turn = self.turns.0.clone().acquire_owned().await.ok();
        }
        while let Some(frame) = self.body.frame().await {
            if let Ok(data) = frame.map_err(no_answer)?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// Null if it is not JSON.
    pub async fn into_json(mut self) -> Reply {
        let mut whole = Vec::new();
        while let Some(data) = self.next_bytes(whole.len()).await? {
            whole.extend_from_slice(&data);
        }
        ANSWER.check(&whole)?;
        Ok(serde_json::from_slice(&whole).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_a_few_large_answers_are_read_at_once_and_small_ones_never_wait() {
        let turns = Turns::default();
        let answer = || Answer::new(b"{}".to_vec().into(), turns.clone(), RequestPermit::default());
        let mut first = [(); LARGE_AT_ONCE].map(|()| answer());
        assert!(first.iter_mut().all(|answer| answer.next_bytes(LARGE + 1).now_or_never().is_some()));
        assert!(answer().next_bytes(LARGE + 1).now_or_never().is_none());
        assert!(answer().next_bytes(LARGE).now_or_never().is_some());
        drop(first);
        assert!(answer().next_bytes(LARGE + 1).now_or_never().is_some());
    }
}
