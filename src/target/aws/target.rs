//! An account's region as a target: its stacks, and the look-ups that nodegroups need.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::execute::{Terms, execute};
use super::watch::Poller;
use super::{Account, eks, lookup, remote};
use crate::error::Result;
use crate::model::stack::{self, BARE_NODEGROUP, NODEGROUP_LISTING};
use crate::model::{Fault, Outcome, Persistence, ResourceId, object};
use crate::target::{Answer, Found, Interest, Job, Listing, Sighting, Sink, Target, Task, backoff, lock};

/// What is looked up changes seldom, and takes many calls.
const LOOKUP_ROUNDS_APART: u32 = 10;
const FAILURES_TO_REPORT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intervals {
    pub poll: Duration,
    pub drift_detection: Option<Duration>,
}

impl Default for Intervals {
    fn default() -> Self {
        Self { poll: Duration::from_secs(30), drift_detection: None }
    }
}

/// Connects when it is first needed, and only to the account that was recorded.
#[derive(Clone)]
struct Connection {
    id: String,
    region: String,
    account: Arc<OnceCell<Account>>,
}

impl Connection {
    async fn account(self) -> Result<Account> {
        self.account.get_or_try_init(|| Account::connect(&self.id, &self.region)).await.cloned()
    }

    async fn or_fault(self) -> std::result::Result<Account, Fault> {
        // With a code, the fault says for certain that nothing was sent.
        self.account()
            .await
            .map_err(|error| Fault { code: Some(421), ..Fault::new(Persistence::Passing, error.message) })
    }
}

pub struct Aws {
    connection: Connection,
    sink: Sink,
    poll_interval: Duration,
    stacks: Poller,
    lookups: Mutex<HashMap<ResourceId, Task>>,
}

impl Aws {
    pub fn new(account: &str, region: &str, sink: Sink, intervals: Intervals) -> Self {
        let connection = Connection { id: account.into(), region: region.into(), account: Arc::default() };
        let shared = connection.clone();
        let stacks = Poller::new(
            move || shared.clone().account(),
            sink.clone(),
            intervals.drift_detection,
            intervals.poll,
        );
        Self { connection, sink, poll_interval: intervals.poll, stacks, lookups: Mutex::default() }
    }
}

async fn look(
    connection: Connection,
    Interest { object, query, .. }: &Interest,
) -> std::result::Result<Found, Fault> {
    let account = connection.or_fault().await?;
    Ok(match object.kind.as_str() {
        NODEGROUP_LISTING => Found::Object(json!(remote::nodegroups(&account, &object.name).await?)),
        BARE_NODEGROUP => bare_nodegroup(&account, object).await?.map_or(Found::Absent, Found::Object),
        _ => {
            let query = query
                .as_ref()
                .and_then(|query| serde_json::from_value(query.value()).ok())
                .unwrap_or_default();
            Found::Object(json!(lookup::look_up(&account, &query).await?))
        }
    })
}

async fn bare_nodegroup(account: &Account, id: &ResourceId) -> std::result::Result<Option<Value>, Fault> {
    let (cluster, name) = id.name.split_once('.').unwrap_or_default();
    Ok(eks::describe_nodegroup(account, cluster, name).await?.map(|group| {
        let mut found = json!({"kind": id.kind, "metadata": {"name": id.name, "uid": group["nodegroupArn"]}});
        if group["status"] == "DELETING" {
            found["metadata"]["deletionTimestamp"] = group["modifiedAt"].to_string().into();
        }
        found
    }))
}

async fn delete_bare_nodegroup(account: &Account, job: &Job) -> std::result::Result<Answer, Fault> {
    let found = bare_nodegroup(account, &job.object).await?;
    let is_standing = found.is_some_and(|found| {
        Some(object::uid(&found)) == job.action.uid.as_deref() && !object::is_terminating(&found)
    });
    let (cluster, name) = job.object.name.split_once('.').unwrap_or_default();
    let deleted = is_standing && (job.dry_run || eks::delete_nodegroup(account, cluster, name).await?);
    Ok(if deleted { Outcome::Deleted } else { Outcome::AlreadyGone }.into())
}

async fn keep_looking(connection: Connection, interest: Interest, sink: Sink, interval: Duration) {
    let (mut failures, mut watched_until) = (0, None);
    loop {
        let (listing, now) = (Some(Listing { started: Instant::now(), watched_until }), Timestamp::now());
        let found = match look(connection.clone(), &interest).await {
            Ok(found) => {
                (failures, watched_until) = (0, Some(now));
                Some(found)
            }
            Err(fault) => {
                failures += 1;
                (failures >= FAILURES_TO_REPORT).then_some(Found::Unreadable(fault.message))
            }
        };
        sink(Vec::from_iter(found.map(|found| Sighting {
            object: interest.object.clone(),
            found,
            version: None,
            listing,
        })));
        tokio::time::sleep(if failures == 0 { interval } else { backoff(failures, interval) }).await;
    }
}

impl Target for Aws {
    fn watch(&self, interests: Vec<Interest>) {
        let (stacks, others): (Vec<_>, Vec<_>) =
            interests.into_iter().partition(|interest| stack::is_stack(&interest.object));
        self.stacks.watch(stacks.into_iter().map(|interest| interest.object).collect());
        for interest in others {
            let rounds = if interest.query.is_some() { LOOKUP_ROUNDS_APART } else { 1 };
            let task = keep_looking(
                self.connection.clone(),
                interest.clone(),
                self.sink.clone(),
                self.poll_interval * rounds,
            );
            lock(&self.lookups).insert(interest.object, Task(tokio::spawn(task)));
        }
    }

    fn unwatch(&self, interest: &Interest) {
        self.stacks.unwatch(&interest.object);
        lock(&self.lookups).remove(&interest.object);
    }

    /// Look-ups lag behind stacks, so with any of them no one time holds for all.
    fn watched_until(&self) -> Option<Timestamp> {
        self.stacks.watched_until().filter(|_| lock(&self.lookups).is_empty())
    }

    fn execute(&self, job: Job) -> BoxFuture<'static, Answer> {
        let connection = self.connection.clone();
        Box::pin(async move {
            let account = match connection.or_fault().await {
                Ok(account) => account,
                Err(fault) => return fault.into(),
            };
            if job.object.kind == BARE_NODEGROUP {
                return delete_bare_nodegroup(&account, &job).await.unwrap_or_else(Answer::from);
            }
            let (token, allow_replace) =
                (job.action.token.clone().unwrap_or_default(), job.action.allow_replace.clone());
            let mut answer = execute(&account, job, Terms { token, allow_replace }).await;
            // A dry run answers with the request, whose settings no live stack shows.
            for setting in ["terminationProtection", "templateBucket"] {
                answer.object.iter_mut().for_each(|stack| drop(object::remove(stack, "/spec", setting)));
            }
            answer
        })
    }

    /// The stack that a rename leaves behind is deleted without a survey.
    fn names_in_use(&self, _: &ResourceId) -> BoxFuture<'static, Result<BTreeSet<String>>> {
        Box::pin(async { Ok(BTreeSet::new()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::scope::Scope;
    use crate::model::{Action, Verb};
    use crate::target::aws::signed::fake::Fake;

    #[tokio::test]
    async fn only_a_deletion_that_we_started_is_ours() {
        let gone = (404, r#"{"__type": "ResourceNotFoundException"}"#);
        for (status, reply, outcome, requests) in [
            ("ACTIVE", (200, "{}"), Outcome::Deleted, 2),
            ("ACTIVE", gone, Outcome::AlreadyGone, 2),
            ("DELETING", (200, "{}"), Outcome::AlreadyGone, 1),
        ] {
            let group = json!({"nodegroup": {"nodegroupArn": "arn", "status": status, "modifiedAt": 1}});
            let fake = Fake::answering(&[(200, &group.to_string()), reply]).await;
            let job = Job {
                object: ResourceId::new("aws", "wherefore.dev", BARE_NODEGROUP, "", "demo.web"),
                api_version: "wherefore.dev/v1".into(),
                action: Action::new(Verb::Delete, "demo.web", Some("arn")),
                request: Value::Null,
                scope: Scope::All,
                dry_run: false,
            };
            assert_eq!(delete_bare_nodegroup(&fake.account, &job).await.unwrap().outcome, outcome);
            assert_eq!(fake.requests().len(), requests);
        }
    }
}
