//! The gate, when a write is decided and again when it is about to be sent.

use jiff::Timestamp;
use serde_json::{Value, json};
use wherefore_model::{
    Action, Declaration, Document, EventKind, Hold, NewEvent, Outcome, ResourceId, Seq, Skip, Verb,
};

use super::objects::{config_map, id, machine, namespace, object};
use super::world::withdrawn;
use crate::plan::Planner;
use crate::state::State;

pub fn record(planner: &mut Planner, about: &Value, kind: EventKind, document: Option<&Value>) -> Seq {
    let new_event = NewEvent::about(&id(about), kind).with(document.map(Document::new));
    planner.record(new_event, Timestamp::UNIX_EPOCH).seq
}

fn declare(planner: &mut Planner, object: &Value) {
    record(planner, object, EventKind::Declared(Declaration::default()), Some(object));
}

pub fn observe(planner: &mut Planner, about: &Value, found: Option<&Value>) {
    record(planner, about, EventKind::Observed { gap: None, appeared: false }, found);
}

fn pause() -> EventKind {
    EventKind::Paused { message: String::new(), until: None }
}

/// The write that the next pass decides for this resource.
fn decided(planner: &mut Planner, about: &ResourceId) -> Option<(Verb, Seq)> {
    let events = planner.pass(Timestamp::UNIX_EPOCH, |id| id == about, |_| true, |_, _| true);
    events.iter().find_map(|event| match &event.kind {
        EventKind::Decided(action) => Some((action.verb, event.seq)),
        _ => None,
    })
}

fn with_created(object: &Value) -> Planner {
    let mut planner = Planner::new(State::default());
    declare(&mut planner, object);
    observe(&mut planner, object, None);
    assert_eq!(decided(&mut planner, &id(object)).unwrap().0, Verb::Create);
    record(&mut planner, object, EventKind::Finished(Outcome::Applied), Some(object));
    planner
}

fn withdraw(planner: &mut Planner, object: &Value, allow_cascade: bool) {
    record(planner, object, withdrawn(allow_cascade), None);
}

/// The composer, the Cluster on which it wants a condition, and the decision to write that.
pub fn with_queued_condition() -> (Planner, Value, Value, Seq) {
    let mut planner = Planner::new(State::default());
    let composer =
        json!({"apiVersion": "wherefore.dev/v1", "kind": "UpdatesAvailable", "metadata": {"name": "all"}});
    let cluster = object("cluster.x-k8s.io/v1beta1", "Cluster", "c", json!({}));
    declare(&mut planner, &composer);
    observe(&mut planner, &cluster, Some(&cluster));
    want_condition(&mut planner, &composer, &cluster, "True");
    let decision = planner.decide_condition(&id(&cluster)).unwrap();
    let decision = planner.record(decision, Timestamp::UNIX_EPOCH).seq;
    assert!(planner.may_send(&id(&cluster), decision));
    (planner, composer, cluster, decision)
}

pub fn want_condition(planner: &mut Planner, composer: &Value, cluster: &Value, status: &str) {
    let wanted = json!({"type": "UpdatesAvailable", "status": status});
    record(planner, cluster, EventKind::Evaluated { by: id(composer), offered: Vec::new() }, Some(&wanted));
}

#[test]
fn a_pause_stops_every_kind_of_write() {
    use Verb::*;
    let settings = config_map("settings");
    let mut planner = with_created(&settings);
    let verbs = [Create, Update, Adopt, Rename, Recreate, Delete, Retire, DryRunCreate, SetCondition];
    let answers = |planner: &Planner| {
        verbs.map(|verb| {
            planner
                .gate(&id(&settings), &Action::new(verb, "settings", None))
                .map(|withheld| (withheld.skip, withheld.cause))
        })
    };
    assert_eq!(answers(&planner), verbs.map(|_| None));
    let paused = record(&mut planner, &settings, pause(), None);
    assert_eq!(answers(&planner), verbs.map(|_| Some((Skip::Paused, paused))));
}

#[test]
fn what_is_asked_after_a_decision_stops_its_queued_write() {
    let settings = config_map("settings");
    for later in
        [pause(), withdrawn(false), EventKind::Forgotten, EventKind::Declared(Declaration::default())]
    {
        let mut planner = Planner::new(State::default());
        declare(&mut planner, &settings);
        observe(&mut planner, &settings, None);
        let (_, decision) = decided(&mut planner, &id(&settings)).unwrap();
        assert!(planner.may_send(&id(&settings), decision));
        record(&mut planner, &settings, later.clone(), Some(&settings));
        assert!(!planner.may_send(&id(&settings), decision), "{later:?}");
    }
}

#[test]
fn the_gate_turns_a_deletion_into_a_hold() {
    for (object, skip) in [
        (
            namespace(),
            Skip::Held(Hold::NeedsCascade { loss: "deleting it also deletes everything in it".into() }),
        ),
        (machine("m-1", "a"), Skip::MaybeInUse),
    ] {
        let mut planner = with_created(&object);
        withdraw(&mut planner, &object, false);
        assert_eq!(decided(&mut planner, &id(&object)), None);
        assert_eq!(planner.state().resources[&id(&object)].skip(), Some(&skip));
    }
}

#[test]
fn a_queued_deletion_is_held_once_something_is_declared_that_it_would_take_along() {
    let (namespace, settings) = (namespace(), config_map("settings"));
    let mut planner = with_created(&namespace);
    withdraw(&mut planner, &namespace, true);
    let (verb, decision) = decided(&mut planner, &id(&namespace)).unwrap();
    assert!(verb == Verb::Delete && planner.may_send(&id(&namespace), decision));

    declare(&mut planner, &settings);
    assert!(!planner.may_send(&id(&namespace), decision));
    record(&mut planner, &namespace, EventKind::Finished(Outcome::Cancelled), None);
    assert_eq!(decided(&mut planner, &id(&namespace)), None);
    let in_use = Skip::Held(Hold::InUse { by: id(&settings) });
    assert_eq!(planner.state().resources[&id(&namespace)].skip(), Some(&in_use));
}

#[test]
fn a_pause_of_the_object_or_its_composer_stops_a_queued_condition_until_it_is_resumed() {
    for pauses_composer in [false, true] {
        let (mut planner, composer, cluster, decision) = with_queued_condition();
        // Managed, so that the pass does not put it off until the composer has caught up.
        let create_only = json!({"wherefore.dev/on-change": "never"});
        let mut declared = cluster.clone();
        declared["metadata"]["annotations"] = create_only;
        declare(&mut planner, &declared);
        observe(&mut planner, &cluster, Some(&cluster));
        assert!(planner.may_send(&id(&cluster), decision));

        let paused = if pauses_composer { &composer } else { &cluster };
        record(&mut planner, paused, pause(), None);
        assert!(!planner.may_send(&id(&cluster), decision));
        record(&mut planner, &cluster, EventKind::Finished(Outcome::Cancelled), None);
        assert_eq!(decided(&mut planner, &id(&cluster)), None);
        record(&mut planner, paused, EventKind::Resumed, None);
        assert_eq!(decided(&mut planner, &id(&cluster)).unwrap().0, Verb::SetCondition);
    }
}

#[test]
fn a_queued_condition_that_is_no_longer_wanted_is_not_sent() {
    let (mut planner, composer, cluster, decision) = with_queued_condition();
    want_condition(&mut planner, &composer, &cluster, "False");
    assert!(!planner.may_send(&id(&cluster), decision));

    let (mut planner, composer, cluster, decision) = with_queued_condition();
    record(&mut planner, &composer, EventKind::Forgotten, None);
    assert!(!planner.may_send(&id(&cluster), decision));
}
