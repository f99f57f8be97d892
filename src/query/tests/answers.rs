use serde_json::json;
use wherefore_model::{
    Action, ActionKind, Declaration, EventKind, Moment, NewEvent, Outcome, ProviderError, Reason, ResourceId,
    Retry, Selection, Skip, Verb,
};

use super::memory_history::{MemoryHistory, config_map, select};
use crate::blame::{Author, blame};
use crate::diff::{DifferenceKind, diff};
use crate::graph::graph;
use crate::log::{LogFilter, log};
use crate::status::{show, status};
use crate::why::{Explanation, why, why_event};

const TARGET: &str = "kube:test";

/// `cm/a` is created red in events 2 to 6, and made blue in 7 to 11.
fn edited() -> (MemoryHistory, ResourceId) {
    let (mut history, id) = (MemoryHistory::default(), config_map(TARGET, "a"));
    history.add_cluster(TARGET, "test", "one");
    history.apply(&id, Verb::Create, "a", "red");
    history.apply(&id, Verb::Update, "a", "blue");
    (history, id)
}

fn lines(explanation: &Explanation) -> Vec<String> {
    let own = format!("{} {}", explanation.event, explanation.summary);
    [own]
        .into_iter()
        .chain(explanation.notes.clone())
        .chain(explanation.because.iter().chain(&explanation.after).flat_map(lines))
        .collect()
}

#[test]
fn status_shows_drift_and_who_wrote_it() {
    let (mut history, id) = edited();
    assert_eq!(
        status(history.view(), &select("cm/a"), &Default::default()).unwrap().resources[0].sync,
        Reason::InSync
    );
    history.edit_outside(&id, "pink");
    history.record(NewEvent::about(&id, EventKind::Skipped(Skip::DriftReported)));
    let answer =
        json!(status(history.view(), &Selection::default(), &Default::default()).unwrap().resources[0]);
    assert_eq!(answer["sync"], "drift-reported");
    assert_eq!(
        answer["drift"],
        json!([{"path": "data.colour", "from": "blue", "to": "pink", "manager": "kubectl"}])
    );
}

#[test]
fn a_pause_shows_before_the_planner_has_run() {
    let (mut history, id) = edited();
    history.record(NewEvent::about(&id, EventKind::Paused { message: "incident".into(), until: None }));
    let answer = &status(history.view(), &select("cm/a"), &Default::default()).unwrap().resources[0];
    assert_eq!(
        (answer.sync, answer.hint.as_deref()),
        (Reason::Paused, Some("wherefore resume configmap/a -n shop"))
    );
}

#[test]
fn a_question_about_the_past_gets_the_answer_of_then() {
    let (history, _) = edited();
    let shown = |at| history.view().at(Some(Moment::Event(at)), |view| show(view, &select("cm/a"), false));
    assert_eq!([6, 11].map(|at| shown(at).unwrap()["data"]["colour"].take()), ["red", "blue"]);
    assert!(shown(12).is_err());
}

#[test]
fn why_leads_from_a_write_to_the_manifest() {
    let (history, _) = edited();
    let answer = why(history.view(), &select("cm/a"), None).unwrap();
    assert!(answer.holding.is_none());
    assert_eq!(
        lines(&answer.last_change.unwrap()),
        [
            "10 ConfigMap shop/a was updated",
            "8 the manifest of ConfigMap shop/a changed",
            "applied by dev (uid 1000) from app.yaml:2"
        ]
    );
}

#[test]
fn why_leads_from_a_repair_to_the_outside_edit() {
    let (mut history, id) = edited();
    let edit = history.edit_outside(&id, "pink");
    history.write(&id, Verb::Update, "a", "blue", edit);
    assert_eq!(
        lines(&why(history.view(), &select("cm/a"), None).unwrap().last_change.unwrap()),
        [
            "14 ConfigMap shop/a was updated",
            "this was a repair of drift",
            "12 ConfigMap shop/a was changed by field manager kubectl",
            "the person is unknown: no audit log is read for this cluster",
        ]
    );
}

#[test]
fn why_names_the_failed_read_that_holds_a_resource() {
    let (mut history, id) = edited();
    let read = history.record(NewEvent::about(&id, EventKind::Unreadable { reason: "forbidden".into() }));
    history.record(NewEvent::about(&id, EventKind::Skipped(Skip::Unreadable)).because([read]));
    assert_eq!(
        lines(&why(history.view(), &select("cm/a"), None).unwrap().holding.unwrap()),
        ["13 ConfigMap shop/a: cannot be read: forbidden", "12 a read that failed: forbidden"]
    );
}

#[test]
fn a_copy_that_was_not_deleted_shows_only_while_another_attempt_is_awaited() {
    let (mut history, id) = edited();
    let mut record = |kind| {
        history.record(NewEvent::about(&id, kind));
        status(history.view(), &select("cm/a"), &Default::default()).unwrap().resources[0].sync
    };
    record(EventKind::Decided(Action::new(Verb::Retire, "a-0", Some("old"))));
    record(EventKind::Finished(Outcome::Failed(ProviderError::new(Retry::Transient, "too many requests"))));
    assert_eq!(record(EventKind::Skipped(Skip::InSync)), Reason::Retrying);
    assert_eq!(record(EventKind::RetryDue), Reason::InSync);
}

#[test]
fn why_refuses_a_field_that_never_was() {
    let error = why(edited().0.view(), &select("cm/a"), Some("data.size")).unwrap_err();
    assert_eq!(error.message, "ConfigMap shop/a has never had the field data.size");
}

#[test]
fn an_event_lists_what_it_went_on_to_cause() {
    let effects = why_event(edited().0.view(), Some(7)).unwrap().effects;
    assert_eq!(Vec::from_iter(effects.iter().map(|it| (it.cause, it.event))), [(7, 8), (8, 9), (9, 10)]);
}

#[test]
fn blame_gives_each_field_its_own_last_change() {
    let (mut history, id) = edited();
    let field = |history: &MemoryHistory, path: &str| {
        let fields = blame(history.view(), &select("cm/a")).unwrap().fields;
        fields
            .into_iter()
            .find(|field| field.path.to_string() == path)
            .map(|field| (field.event, field.by))
            .unwrap()
    };
    assert!(matches!(field(&history, "metadata.name"), (5, Author::Applier { declared: 3, .. })));
    assert!(matches!(
        field(&history, "data.colour"),
        (10, Author::Applier { declared: 8, repair: false, .. })
    ));
    history.edit_outside(&id, "pink");
    assert!(
        matches!(field(&history, "data.colour"), (12, Author::Manager { manager }) if manager == "kubectl")
    );
}

#[test]
fn diff_compares_the_two_ends_and_not_what_lies_between() {
    let (mut history, id) = edited();
    let since = |history: &MemoryHistory, from| {
        let answer = diff(history.view(), &Selection::default(), Some(Moment::Event(from)), false).unwrap();
        Vec::from_iter(answer.resources.iter().map(|one| (one.change, json!(one.changes))))
    };
    assert_eq!(since(&history, 1), [(DifferenceKind::Created, json!([]))]);
    let change = json!([{"path": "data.colour", "from": "red", "to": "blue", "manager": "wherefore"}]);
    assert_eq!(since(&history, 6), [(DifferenceKind::Changed, change)]);
    history.apply(&id, Verb::Update, "a", "red");
    assert_eq!(since(&history, 6), []);
}

#[test]
fn an_object_that_was_only_come_upon_is_found_and_not_created() {
    let (mut history, _) = edited();
    history.edit_outside(&config_map(TARGET, "b"), "pink");
    let difference = diff(history.view(), &select("cm/b"), Some(Moment::Event(11)), false).unwrap();
    assert_eq!(json!(difference)["resources"][0]["change"], "found");
    assert_eq!(json!(blame(history.view(), &select("cm/b")).unwrap())["fields"][0]["by"], "found");
}

#[test]
fn log_filters_by_action_actor_and_range() {
    let (mut history, id) = edited();
    history.edit_outside(&id, "pink");
    let listed = |filter| {
        let page = log(history.view(), &Selection::default(), &filter)?;
        wherefore_model::Result::Ok(Vec::from_iter(page.events.iter().map(|entry| entry.event.seq)))
    };
    let all = LogFilter::default;
    assert_eq!(listed(LogFilter { action: Some(ActionKind::Update), ..all() }).unwrap(), [9, 10]);
    assert_eq!(listed(LogFilter { actor: Some("kubectl".into()), ..all() }).unwrap(), [12]);
    let (since, until) = (Some(Moment::Event(4)), Some(Moment::Event(6)));
    assert_eq!(listed(LogFilter { since, until, ..all() }).unwrap(), [4, 5, 6]);
    assert!(listed(LogFilter { action: Some(ActionKind::Pause), ..all() }).is_err());
}

#[test]
fn the_graph_of_a_resource_leaves_out_what_is_unrelated() {
    let (mut history, a) = edited();
    history.declare(
        &config_map(TARGET, "b"),
        "red",
        Declaration { depends_on: vec![a], ..Declaration::default() },
    );
    history.declare(&config_map(TARGET, "c"), "red", Declaration::default());
    let answer = graph(history.view(), &select("cm/a")).unwrap();
    assert_eq!(Vec::from_iter(answer.nodes.iter().map(|id| id.name.as_str())), ["a", "b"]);
    assert_eq!(Vec::from_iter(answer.edges.iter().map(|edge| (edge.from, edge.to))), [(1, 0)]);
    assert_eq!(graph(history.view(), &Selection::default()).unwrap().nodes.len(), 3);
}
