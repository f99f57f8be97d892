//! How much one caller may have under way, so that none can keep others out, or delay a repair.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wherefore_model::provider::lock;
use wherefore_model::{Error, ErrorReason, Result};

const REQUESTS_PER_CALLER: usize = 32;
/// Plans count. Each holds its manifests, and an engine of its own.
const CHANGES_PER_CALLER: usize = 4;
const QUESTIONS_PER_CALLER: usize = 2;
/// Of all callers. It leaves some of the engine's threads for questions to the socket and to sources.
const QUESTIONS_AT_ONCE: usize = 6;

pub struct Limits {
    questions: Arc<Semaphore>,
    by_user: Mutex<HashMap<String, Arc<Quota>>>,
}

pub struct Quota {
    requests: Arc<Semaphore>,
    changes: Arc<Semaphore>,
    questions: Semaphore,
    questions_of_all: Arc<Semaphore>,
}

/// A request's share of a quota, until it is dropped.
pub struct Admitted {
    _permits: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
    _quota: Arc<Quota>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { questions: Arc::new(Semaphore::new(QUESTIONS_AT_ONCE)), by_user: Mutex::default() }
    }
}

impl Limits {
    pub fn quota_of(&self, user: &str) -> Arc<Quota> {
        let quota = || Quota {
            requests: Arc::new(Semaphore::new(REQUESTS_PER_CALLER)),
            changes: Arc::new(Semaphore::new(CHANGES_PER_CALLER)),
            questions: Semaphore::new(QUESTIONS_PER_CALLER),
            questions_of_all: self.questions.clone(),
        };
        lock(&self.by_user).entry(user.into()).or_insert_with(|| Arc::new(quota())).clone()
    }

    pub fn drop_unused(&self) {
        lock(&self.by_user).retain(|_, quota| Arc::strong_count(quota) > 1);
    }
}

impl Quota {
    pub fn admit(self: &Arc<Self>, is_change: bool) -> Result<Admitted> {
        let take = |permits: &Arc<Semaphore>, most, what| {
            permits.clone().try_acquire_owned().map_err(|_| {
                Error::failed(format!("you have {most} {what} under way, which is the most for one caller"))
                    .because(ErrorReason::TooManyRequests)
                    .hint("try again when one has ended")
            })
        };
        let change =
            is_change.then(|| take(&self.changes, CHANGES_PER_CALLER, "changes and plans")).transpose()?;
        let request = take(&self.requests, REQUESTS_PER_CALLER, "requests")?;
        Ok(Admitted { _permits: (request, change), _quota: self.clone() })
    }

    /// Callers take turns, since each has only so many in the common queue.
    pub async fn turn_to_ask(&self) -> impl Send {
        (self.questions.acquire().await, self.questions_of_all.acquire().await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_at_the_limit_keeps_nobody_else_out_and_is_let_in_again() {
        let limits = Limits::default();
        let admit = |user, is_change| limits.quota_of(user).admit(is_change);
        let mut held = Vec::from_iter((0..CHANGES_PER_CALLER).map(|_| admit("a", true).unwrap()));
        assert!(admit("a", true).is_err());
        held.extend((CHANGES_PER_CALLER..REQUESTS_PER_CALLER).map(|_| admit("a", false).unwrap()));
        limits.drop_unused();
        assert_eq!(admit("a", false).err().unwrap().reason, Some(ErrorReason::TooManyRequests));
        assert!(admit("b", true).is_ok());
        held.remove(0);
        assert!(admit("a", true).is_ok());
    }
}
