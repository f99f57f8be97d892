use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use wherefore_model::provider::lock;
use wherefore_model::{Gap, JoinKeys, ProviderError, Retry};

use super::*;
use crate::Settings;
use crate::host::Clock;
use crate::testing::*;

const SECOND: Duration = Duration::from_secs(1);

struct Fixture {
    observer: Observer,
    ledger: Ledger,
    dispatcher: Dispatcher,
    clock: Arc<TestClock>,
    times: MemoryTimes,
}

impl Fixture {
    fn new() -> Self {
        let (clock, times) = (Arc::<TestClock>::default(), MemoryTimes::default());
        let observer = Observer::new(Box::new(times.clone()), clock.instant());
        let ledger = ledger_on(MemoryLog::default(), clock.clone());
        Self { observer, ledger, dispatcher: Dispatcher::new(&Settings::default()), clock, times }
    }

    /// It is declared, and was listed in red at version 5.
    fn with(id: &ResourceId) -> Self {
        let mut fixture = Self::new();
        declare(&mut fixture.ledger, id, &manifest(id, "red"));
        fixture.follow();
        fixture.receive(listed(id, Some(live(id, "red")), 5, fixture.clock.instant()));
        fixture.observer.take_watch_changes();
        fixture
    }

    fn follow(&mut self) -> Vec<Event> {
        let events = new_events(&mut self.ledger);
        for event in &events {
            self.observer.follow(&self.ledger, event);
            self.dispatcher.follow(self.ledger.state(), &Mode::Daemon, event);
        }
        events
    }

    fn receive(&mut self, observation: Observation) -> Vec<Event> {
        let arrival = Arrival { observation, time: self.clock.now() };
        self.observer.receive(&mut self.ledger, &self.dispatcher, &Mode::Daemon, arrival);
        self.follow()
    }

    fn started(&mut self) -> Vec<ResourceId> {
        let started = self.observer.take_watch_changes().started;
        started.into_iter().flat_map(|(_, specs)| specs).map(|spec| spec.object).collect()
    }

    fn observe_pods(&mut self) -> ResourceId {
        let pods = ResourceId::collection("kube", "", "Pod");
        self.observer.observe_collections(&self.ledger, vec![pods.clone()]);
        pods
    }
}

fn colours(events: &[Event]) -> Vec<Value> {
    let documents = events.iter().map(|event| event.document.as_ref().map(|document| document.value()));
    documents.map(|object| object.unwrap_or_default()["data"]["colour"].take()).collect()
}

fn pod(name: &str) -> ResourceId {
    ResourceId::new("kube", "", "Pod", "shop", name)
}

fn members(collection: Observation, members: Vec<Observation>) -> Observation {
    let all_listed = collection.listing.map(|_| members.iter().map(|member| member.object.clone()).collect());
    Observation {
        found: ObservedState::Members { api_version: "v1".into(), members, all_listed },
        ..collection
    }
}

#[test]
fn what_is_declared_is_watched_until_it_is_forgotten() {
    let (mut fixture, id) = (Fixture::new(), config_map("a"));
    declare(&mut fixture.ledger, &id, &manifest(&id, "red"));
    fixture.follow();
    assert_eq!(fixture.started(), std::slice::from_ref(&id));
    assert!(!fixture.observer.all_current());
    record(&mut fixture.ledger, &id, EventKind::Forgotten, None);
    fixture.follow();
    assert_eq!(fixture.observer.take_watch_changes().ended[0].1.object, id);
    assert_eq!(fixture.receive(watched(&id, Some(live(&id, "blue")), 9)), []);
}

#[test]
fn only_a_newer_and_different_object_is_recorded() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    assert_eq!(fixture.receive(watched(&id, Some(live(&id, "red")), 6)), []);
    assert_eq!(fixture.receive(watched(&id, Some(live(&id, "stale")), 4)), []);
    assert_eq!(colours(&fixture.receive(watched(&id, Some(live(&id, "blue")), 7))), ["blue"]);
}

#[test]
fn a_listing_begun_after_our_write_is_believed_though_its_version_is_lower() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    let before = fixture.clock.instant();
    fixture.clock.advance(SECOND);
    let result = WriteResult { version: Some(9), ..Outcome::Applied.into() };
    fixture.observer.note_result(&fixture.ledger, &Mode::Daemon, &id, &result);
    fixture.clock.advance(SECOND);
    assert_eq!(fixture.receive(listed(&id, Some(live(&id, "early")), 2, before)), []);
    let restored = fixture.receive(listed(&id, Some(live(&id, "restored")), 2, fixture.clock.instant()));
    assert_eq!(colours(&restored), ["restored"]);
    assert_eq!(
        restored[0].kind,
        EventKind::Observed { gap: Some(Gap { since: Timestamp::UNIX_EPOCH }), appeared: false }
    );
}

#[test]
fn observations_during_a_write_are_held_and_ordered_against_its_result() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    record(&mut fixture.ledger, &id, decision(Verb::Update, &id), None);
    fixture.follow();
    fixture.dispatcher.take_due(&fixture.ledger);
    for version in [6, 8] {
        assert_eq!(fixture.receive(watched(&id, Some(live(&id, "blue")), version)), []);
    }
    let mut result = WriteResult { version: Some(7), ..Outcome::Applied.into() };
    let (earlier, later) = fixture.observer.take_held(&id, Verb::Update, &mut result, fixture.clock.now());
    let versions = |held: Vec<Arrival>| Vec::from_iter(held.iter().filter_map(|one| one.observation.version));
    assert_eq!((versions(earlier), versions(later)), (vec![6], vec![8]));
}

#[test]
fn a_decision_of_an_earlier_run_is_closed_by_the_first_observation() {
    let (mut fixture, id) = (Fixture::new(), config_map("a"));
    declare(&mut fixture.ledger, &id, &manifest(&id, "red"));
    let decided = record(&mut fixture.ledger, &id, decision(Verb::Create, &id), None);
    new_events(&mut fixture.ledger);
    fixture.observer.watch_inputs(fixture.ledger.planner(), &id);
    let events = fixture.receive(listed(&id, None, 1, fixture.clock.instant()));
    assert_eq!(
        (&events[0].kind, &events[0].causes[..]),
        (&EventKind::Finished(Outcome::Interrupted), &[decided][..])
    );
}

#[test]
fn a_new_declaration_after_a_write_with_no_answer_waits_for_a_listing() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    record(&mut fixture.ledger, &id, decision(Verb::Update, &id), None);
    record(
        &mut fixture.ledger,
        &id,
        EventKind::Finished(Outcome::Failed(ProviderError::new(Retry::Transient, "no answer"))),
        None,
    );
    fixture.follow();
    assert!(fixture.observer.is_current(&id));
    declare(&mut fixture.ledger, &id, &manifest(&id, "blue"));
    fixture.follow();
    assert!(!fixture.observer.is_current(&id));
    assert_eq!(fixture.started(), [id]);
}

#[test]
fn join_keys_stand_outside_the_document() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    let mut object = live(&id, "blue");
    object["metadata"]["resourceVersion"] = "7".into();
    object["metadata"]["managedFields"] = json!([
        {"manager": "zeta", "operation": "Update", "time": "2026-01-01T00:00:01Z", "fieldsV1": {}},
        {"manager": "beta", "operation": "Update", "subresource": "status", "time": "2026-01-01T00:00:02Z"},
        {"manager": "alpha", "operation": "Apply", "time": "2026-01-01T00:00:03Z", "fieldsV1": {}},
    ]);
    let event = fixture.receive(watched(&id, Some(object), 7)).remove(0);
    let manager_times = ["2026-01-01T00:00:03Z", "2026-01-01T00:00:01Z"].map(|time| time.parse().ok()).into();
    let expected = JoinKeys {
        arrived: Timestamp::UNIX_EPOCH,
        resource_version: Some("7".into()),
        manager_times,
        controller: None,
        involved: None,
    };
    assert_eq!(*event.join_keys.unwrap(), expected);
    assert_eq!(
        event.document.unwrap().value()["metadata"],
        json!({"name": "a", "namespace": "shop", "uid": "uid-of-a", "managedFields": [
        {"manager": "alpha", "operation": "Apply", "fieldsV1": {}}, {"manager": "zeta", "operation": "Update", "fieldsV1": {}}]})
    );
}

#[test]
fn a_deletion_has_a_version_only_if_a_watch_saw_it() {
    let id = config_map("a");
    let version = |events: Vec<Event>| events[0].join_keys.clone().unwrap().resource_version;
    assert_eq!(version(Fixture::with(&id).receive(watched(&id, None, 8))).as_deref(), Some("8"));
    let mut fixture = Fixture::with(&id);
    assert_eq!(version(fixture.receive(listed(&id, None, 8, fixture.clock.instant()))), None);
}

#[test]
fn an_owned_object_waits_for_its_owner_and_keeps_its_time_of_arrival() {
    let (mut fixture, id) = (Fixture::new(), pod("web"));
    let pods = fixture.observe_pods();
    let mut object = live(&id, "red");
    object["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": "web", "uid": "1", "controller": true}]);
    assert_eq!(fixture.receive(members(watched(&pods, None, 0), vec![watched(&id, Some(object), 3)])), []);
    assert!(fixture.observer.take_delayed(&fixture.ledger, false).is_empty());
    fixture.clock.advance(OWNER_HEAD_START);
    let arrival = fixture.observer.take_delayed(&fixture.ledger, false).remove(0);
    fixture.observer.route(&mut fixture.ledger, &fixture.dispatcher, &Mode::Daemon, &id, arrival);
    let event = fixture.follow().remove(0);
    assert_eq!((event.join_keys.unwrap().arrived, event.time), (Timestamp::UNIX_EPOCH, fixture.clock.now()));
}

#[test]
fn a_member_that_a_listing_lacks_is_gone() {
    let mut fixture = Fixture::new();
    let (pods, started) = (fixture.observe_pods(), fixture.clock.instant());
    let listing = |names: &[&str]| {
        let found = names.iter().map(|name| listed(&pod(name), Some(live(&pod(name), "red")), 1, started));
        members(listed(&pods, None, 2, started), found.collect())
    };
    assert_eq!(fixture.receive(listing(&["a", "b"])).len(), 3);
    let events = fixture.receive(listing(&["a"]));
    assert_eq!(
        Vec::from_iter(events.into_iter().map(|event| (event.resource, event.document))),
        [(Some(pod("b")), None)]
    );
}

#[test]
fn last_seen_times_are_saved_only_while_everything_is_current() {
    let id = config_map("a");
    let mut fixture = Fixture::with(&id);
    let until = |second| vec![("kube".to_owned(), Timestamp::from_second(second).ok())];
    fixture.observer.save_last_seen(until(1));
    fixture.observer.watch_target_again(fixture.ledger.planner(), "kube");
    fixture.observer.save_last_seen(until(2));
    assert_eq!(lock(&fixture.times.0)["kube"].as_second(), 1);
}
