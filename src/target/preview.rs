//! A target that only pretends: every write is a dry run, and each object is reported once.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::{Answer, Found, Interest, Job, Sighting, Sink, Target, lock};
use crate::error::Result;
use crate::model::{Outcome, ResourceId, Verb};

struct Preview {
    real: Arc<dyn Target>,
    sink: Sink,
    awaited: Arc<Mutex<HashSet<ResourceId>>>,
    /// What has been pretended to be written or deleted. The real target would contradict it.
    pretended: Arc<Mutex<HashSet<ResourceId>>>,
}

pub fn preview(sink: Sink, open: impl FnOnce(Sink) -> Arc<dyn Target>) -> Arc<dyn Target> {
    let awaited = Arc::<Mutex<HashSet<ResourceId>>>::default();
    let (filter, forward) = (awaited.clone(), sink.clone());
    let real = open(Arc::new(move |mut sightings: Vec<Sighting>| {
        sightings.retain(|sighting| lock(&filter).remove(&sighting.object));
        forward(sightings);
    }));
    Arc::new(Preview { real, sink, awaited, pretended: Arc::default() })
}

impl Target for Preview {
    fn watch(&self, mut interests: Vec<Interest>) {
        interests.retain(|interest| !lock(&self.pretended).contains(&interest.object));
        lock(&self.awaited).extend(interests.iter().map(|interest| interest.object.clone()));
        self.real.watch(interests);
    }

    fn unwatch(&self, interest: &Interest) {
        self.real.unwatch(interest);
    }

    fn watched_until(&self) -> Option<Timestamp> {
        None
    }

    fn execute(&self, job: Job) -> BoxFuture<'static, Answer> {
        let (object, sink) = (job.object.clone(), self.sink.clone());
        let job = Job { dry_run: true, ..job };
        let pretended_before = !lock(&self.pretended).insert(object.clone());
        // A stack, known by its token, is previewed whether or not its name is free.
        if pretended_before && job.action.verb == Verb::Create && job.action.token.is_none() {
            // The object that it replaces is still there. A rehearsal has checked the request.
            return Box::pin(async {
                Answer { outcome: Outcome::Applied, object: Some(job.request), version: None }
            });
        }
        let answer = self.real.execute(job);
        Box::pin(async move {
            let answer = answer.await;
            if matches!(answer.outcome, Outcome::Deleted | Outcome::AlreadyGone) {
                sink(vec![Sighting { object, found: Found::Absent, version: None, listing: None }]);
            }
            Answer { version: None, ..answer }
        })
    }

    fn names_in_use(&self, like: &ResourceId) -> BoxFuture<'static, Result<BTreeSet<String>>> {
        self.real.names_in_use(like)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Action;
    use crate::model::scope::Scope;

    /// A target that has lost everything.
    struct Emptied;

    impl Target for Emptied {
        fn watch(&self, _: Vec<Interest>) {}

        fn unwatch(&self, _: &Interest) {}

        fn watched_until(&self) -> Option<Timestamp> {
            None
        }

        fn execute(&self, _: Job) -> BoxFuture<'static, Answer> {
            Box::pin(async { Outcome::AlreadyGone.into() })
        }

        fn names_in_use(&self, _: &ResourceId) -> BoxFuture<'static, Result<BTreeSet<String>>> {
            Box::pin(async { Ok(BTreeSet::new()) })
        }
    }

    #[tokio::test]
    async fn what_is_gone_already_is_reported_absent() {
        let seen = Arc::<Mutex<Vec<Sighting>>>::default();
        let log = seen.clone();
        let target = preview(Arc::new(move |sightings| lock(&log).extend(sightings)), |_| Arc::new(Emptied));
        let job = Job {
            object: ResourceId::new("t", "", "ConfigMap", "default", "a"),
            api_version: "v1".into(),
            action: Action::new(Verb::Delete, "a", Some("uid")),
            request: serde_json::Value::Null,
            scope: Scope::All,
            dry_run: false,
        };
        assert_eq!(target.execute(job).await.outcome, Outcome::AlreadyGone);
        assert!(matches!(lock(&seen)[..], [Sighting { found: Found::Absent, .. }]));
    }
}
