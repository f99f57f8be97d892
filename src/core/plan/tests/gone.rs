//! Which resources leave the state, and the planner's tables with them.

use serde_json::json;
use wherefore_model::{Declaration, Document, EventKind, NewEvent, Prune, ResourceId, Skip};

use crate::plan::Planner;
use crate::state::{SWEEP_INTERVAL, State};

fn pod(name: &str) -> ResourceId {
    ResourceId::new("t", "", "Pod", "batch", name)
}

fn record(planner: &mut Planner, new_event: NewEvent) {
    planner.record(new_event, Default::default());
}

fn come_and_go(planner: &mut Planner, id: &ResourceId) {
    for document in [Some(Document::new(&json!({"metadata": {"uid": "u"}}))), None] {
        record(
            planner,
            NewEvent::about(id, EventKind::Observed { gap: None, appeared: true }).with(document),
        );
    }
}

fn churn(planner: &mut Planner) {
    (0..4 * SWEEP_INTERVAL).for_each(|number| come_and_go(planner, &pod(&format!("job-{number}"))));
}

fn declare(planner: &mut Planner, id: &ResourceId, depends_on: Vec<ResourceId>) {
    let declaration = Declaration { set: "preview".into(), depends_on, ..Declaration::default() };
    record(
        planner,
        NewEvent::about(id, EventKind::Declared(declaration)).with(Some(Document::new(&json!({})))),
    );
}

#[test]
fn what_is_gone_leaves_unless_a_decision_reads_it() {
    let mut planner = Planner::new(State::default());
    let cluster = ResourceId::new("t", "cluster.x-k8s.io", "Cluster", "fleet", "vanished");
    let [user, needed, other] = ["user", "needed", "other"].map(pod);
    declare(&mut planner, &user, vec![needed.clone()]);
    [&cluster, &needed, &other].into_iter().for_each(|id| come_and_go(&mut planner, id));
    let known = |planner: &Planner| {
        [&user, &cluster, &needed, &other].map(|id| planner.state().resources.contains_key(id))
    };
    churn(&mut planner);
    assert_eq!(known(&planner), [true, true, true, false]);
    assert!(planner.state().resources.len() as u64 <= SWEEP_INTERVAL + 3);

    record(&mut planner, NewEvent::about(&user, EventKind::Forgotten));
    churn(&mut planner);
    assert_eq!(known(&planner), [false, true, false, false]);
    assert_eq!(planner.state().present(), 1);
}

#[test]
fn a_prune_is_cleared_away_with_the_last_member_of_its_set() {
    let (mut planner, members) = (Planner::new(State::default()), ["first", "last"].map(pod));
    members.iter().for_each(|id| declare(&mut planner, id, Vec::new()));
    let prune = Prune { after: [members[0].clone()].into(), healthy: false };
    record(&mut planner, NewEvent::new(EventKind::Pruning { set: "preview".into(), prune }));
    let left = members.map(|id| {
        record(&mut planner, NewEvent::about(&id, EventKind::Skipped(Skip::Gone)));
        planner.take_spent_prunes().into_iter().for_each(|spent| record(&mut planner, spent));
        planner.state().prunes.len()
    });
    assert_eq!(left, [1, 0]);
}
