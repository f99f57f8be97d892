//! A provider that changes nothing: every write is a dry run, and each object is reported once.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use jiff::Timestamp;
use wherefore_core::plan::{may_cause, namespace_of};
use wherefore_model::provider::{
    Observation, ObservationSender, ObservedState, Provider, WatchSpec, WriteRequest, WriteResult, lock,
};
use wherefore_model::{CopyUser, Location, Outcome, Related, ResourceId, Result, Scan, ScanRequest, Verb};

use super::other_namespace::try_elsewhere;

pub struct DryRunProvider {
    real: Arc<dyn Provider>,
    first_observations: Arc<FirstObservations>,
    written: Arc<Mutex<HashSet<ResourceId>>>,
    /// AWS previews a creation whether or not the name is free.
    previews_taken_names: bool,
    deleted: Arc<Mutex<HashSet<ResourceId>>>,
    /// `None` unless the target is a cluster.
    created: Option<Mutex<HashSet<ResourceId>>>,
}

/// Passes on one listing of each awaited object, with all its pages.
struct FirstObservations {
    awaited: Mutex<HashSet<ResourceId>>,
    engine: Arc<dyn ObservationSender>,
}

impl ObservationSender for FirstObservations {
    fn send(&self, mut observations: Vec<Observation>) {
        observations.retain(|observation| match observation.found {
            _ if observation.listing.is_none() => false,
            ObservedState::Members { all_listed: None, .. } => {
                lock(&self.awaited).contains(&observation.object)
            }
            _ => lock(&self.awaited).remove(&observation.object),
        });
        self.engine.send(observations);
    }

    fn ready(&self) -> BoxFuture<'static, ()> {
        self.engine.ready()
    }
}

impl DryRunProvider {
    pub fn new(
        location: &Location,
        written: Arc<Mutex<HashSet<ResourceId>>>,
        sender: Arc<dyn ObservationSender>,
        open: impl FnOnce(Arc<dyn ObservationSender>) -> Arc<dyn Provider>,
    ) -> Self {
        let first_observations = Arc::new(FirstObservations { awaited: Mutex::default(), engine: sender });
        let previews_taken_names = matches!(location, Location::Aws { .. });
        Self {
            real: open(first_observations.clone()),
            first_observations,
            written,
            previews_taken_names,
            deleted: Arc::default(),
            created: matches!(location, Location::Kubernetes { .. }).then(Mutex::default),
        }
    }
}

fn absence_of(object: ResourceId) -> Observation {
    Observation { object, found: ObservedState::Absent, version: None, listing: None }
}

impl Provider for DryRunProvider {
    fn watch(&self, mut specs: Vec<WatchSpec>) {
        // What the plan has deleted may still be read, as a Cluster is by its last parts.
        let gone = specs.iter().filter(|spec| lock(&self.deleted).contains(&spec.object));
        gone.for_each(|spec| self.first_observations.engine.send(vec![absence_of(spec.object.clone())]));
        specs.retain(|spec| !lock(&self.written).contains(&spec.object));
        lock(&self.first_observations.awaited).extend(specs.iter().map(|spec| spec.object.clone()));
        self.real.watch(specs);
    }

    fn unwatch(&self, spec: &WatchSpec) {
        self.real.unwatch(spec);
    }

    fn watched_until(&self) -> Option<Timestamp> {
        None
    }

    fn execute(&self, write: WriteRequest) -> BoxFuture<'static, WriteResult> {
        let (object, sender) = (write.object.clone(), self.first_observations.engine.clone());
        let write = WriteRequest { dry_run: true, ..write };
        let was_written = !lock(&self.written).insert(object.clone());
        if was_written && write.action.verb == Verb::Create && !self.previews_taken_names {
            // The object that it replaces is still there. An earlier dry run has checked the request.
            return Box::pin(async {
                WriteResult { object: Some(write.request), ..Outcome::Applied.into() }
            });
        }
        if let Some(mut created) =
            self.created.as_ref().filter(|_| write.action.verb == Verb::Create).map(lock)
        {
            if object.namespace.is_empty() {
                created.insert(object.clone());
            } else if namespace_of(&object).is_some_and(|namespace| created.contains(&namespace)) {
                return Box::pin(try_elsewhere(self.real.clone(), write));
            }
        }
        let is_deletion = matches!(write.action.verb, Verb::Delete | Verb::Retire);
        let (result, deleted) = (self.real.execute(write), self.deleted.clone());
        Box::pin(async move {
            let mut result = result.await;
            // A webhook that the plan has deleted is still asked.
            if is_deletion
                && let Outcome::Failed(error) = &result.outcome
                && lock(&deleted).iter().any(|other| may_cause(other, &object, &error.message))
            {
                result = Outcome::Deleted.into();
            }
            if matches!(result.outcome, Outcome::Deleted | Outcome::AlreadyGone) {
                lock(&deleted).insert(object.clone());
                sender.send(vec![absence_of(object)]);
            }
            WriteResult { version: None, ..result }
        })
    }

    /// What the plan has written counts as the planner knows it, and not as the target still has it.
    fn users_of(&self, id: &ResourceId, copies: Vec<String>) -> BoxFuture<'static, Result<Vec<CopyUser>>> {
        let (users, written) = (self.real.users_of(id, copies), self.written.clone());
        Box::pin(async move {
            let mut users = users.await?;
            users.retain(|user| !lock(&written).contains(&user.object));
            Ok(users)
        })
    }

    fn scan(&self, request: ScanRequest) -> BoxFuture<'static, Result<Vec<Related>>> {
        let (is_for_autoscalers, deleted) = (request.scan == Scan::Autoscalers, self.deleted.clone());
        let found = self.real.scan(request);
        Box::pin(async move {
            let mut found = found.await?;
            found.retain(|related| !(is_for_autoscalers && lock(&deleted).contains(&related.object)));
            Ok(found)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use wherefore_model::Action;
    use wherefore_model::scope::Scope;

    use super::*;
    use crate::dry_run::DryRun;
    use crate::message::Message;
    use crate::observation_queue::ObservationQueue;
    use crate::testing::TestClock;

    /// A target that has lost everything.
    struct Emptied;

    impl Provider for Emptied {
        fn watch(&self, _: Vec<WatchSpec>) {}

        fn unwatch(&self, _: &WatchSpec) {}

        fn watched_until(&self) -> Option<Timestamp> {
            None
        }

        fn execute(&self, _: WriteRequest) -> BoxFuture<'static, WriteResult> {
            Box::pin(async { Outcome::AlreadyGone.into() })
        }
    }

    #[test]
    fn every_page_of_the_first_listing_is_passed_on_and_nothing_else() {
        let (inbox, messages) = std::sync::mpsc::channel();
        let object = ResourceId::collection("t", "", "ConfigMap");
        let awaited = Mutex::new(HashSet::from([object.clone()]));
        let filter = FirstObservations {
            awaited,
            engine: Arc::new(ObservationQueue::new(inbox, Arc::new(TestClock::default()))),
        };
        let listing = Some(wherefore_model::provider::Listing {
            started: std::time::Instant::now(),
            watched_until: None,
        });
        let passed =
            [(None, false), (listing, false), (listing, true), (listing, false)].map(|(listing, is_last)| {
                let all_listed = is_last.then(BTreeSet::new);
                let found =
                    ObservedState::Members { api_version: "v1".into(), members: Vec::new(), all_listed };
                filter.send(vec![Observation { object: object.clone(), found, version: None, listing }]);
                matches!(messages.try_recv(), Ok(Message::Observed(passed, ..)) if !passed.is_empty())
            });
        assert_eq!(passed, [false, true, true, false]);
    }

    #[tokio::test]
    async fn what_is_gone_already_is_reported_absent() {
        let (inbox, messages) = std::sync::mpsc::channel();
        let location = Location::Directory { path: "out".into() };
        let target = DryRun::default().wrap(
            &location,
            Arc::new(ObservationQueue::new(inbox, Arc::new(TestClock::default()))),
            |_| Arc::new(Emptied),
        );
        let write = WriteRequest {
            object: ResourceId::new("t", "", "ConfigMap", "default", "a"),
            api_version: "v1".into(),
            action: Action::new(Verb::Delete, "a", Some("uid")),
            request: serde_json::Value::Null,
            scope: Scope::All,
            dry_run: false,
            impersonate: None,
        };
        assert_eq!(target.execute(write).await.outcome, Outcome::AlreadyGone);
        let Ok(Message::Observed(seen, ..)) = messages.try_recv() else { panic!("nothing was observed") };
        assert!(matches!(seen[..], [Observation { found: ObservedState::Absent, .. }]));
    }
}
