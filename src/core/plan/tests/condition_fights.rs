//! A condition that another writer keeps removing.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wherefore_model::{EventKind, NewEvent, Outcome};

use super::gate::{observe, record, want_condition, with_queued_condition};
use super::objects::id;
use crate::plan::Planner;

/// Accepts the pending write, undoes it, and returns what is decided next.
fn undo(planner: &mut Planner, cluster: &Value, after: SignedDuration) -> EventKind {
    let time = planner.state().time + after;
    planner.record(NewEvent::about(&id(cluster), EventKind::Finished(Outcome::Accepted)), time);
    let mut written = cluster.clone();
    written["status"] = json!({"conditions": [{"type": "UpdatesAvailable", "status": "True"}]});
    observe(planner, cluster, Some(&written));
    observe(planner, cluster, Some(cluster));
    let next = planner.decide_condition(&id(cluster)).unwrap();
    planner.record(next, time).kind
}

/// With its composer and its Cluster.
fn contested() -> (Planner, Value, Value) {
    let (mut planner, composer, cluster, _) = with_queued_condition();
    let is_contested =
        |_: &_| undo(&mut planner, &cluster, SignedDuration::ZERO) == EventKind::ConditionContested;
    assert_eq!((0..100).find(is_contested), Some(10), "the first write is no repair");
    assert_eq!(planner.decide_condition(&id(&cluster)), None);
    (planner, composer, cluster)
}

fn writes_next(planner: &Planner, cluster: &Value) -> bool {
    planner.decide_condition(&id(cluster)).is_some_and(|next| matches!(next.kind, EventKind::Decided(_)))
}

#[test]
fn repairs_that_are_far_apart_are_no_fight() {
    let (mut planner, _, cluster, _) = with_queued_condition();
    for _ in 0..30 {
        assert!(matches!(undo(&mut planner, &cluster, SignedDuration::from_secs(11)), EventKind::Decided(_)));
    }
}

#[test]
fn only_its_own_backoff_ends_the_pause() {
    let (mut planner, _, cluster) = contested();
    let since = planner.state().seq;
    record(&mut planner, &cluster, EventKind::RetryDue, None);
    assert!(!writes_next(&planner, &cluster));
    planner
        .record(NewEvent::about(&id(&cluster), EventKind::RetryDue).because([since]), Timestamp::UNIX_EPOCH);
    assert!(writes_next(&planner, &cluster));
}

#[test]
fn a_new_answer_does_not_wait_for_the_pause() {
    let (mut planner, composer, cluster) = contested();
    want_condition(&mut planner, &composer, &cluster, "False");
    assert!(writes_next(&planner, &cluster));
}
