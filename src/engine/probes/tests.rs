use std::time::Duration;

use serde_json::{Value, json};
use wherefore_model::provider::WriteResult;
use wherefore_model::{CopyUser, Error, EventKind, Outcome, ResourceId};

use super::*;
use crate::dispatcher::Dispatcher;
use crate::ledger::Ledger;
use crate::message::{Effect, Timer};
use crate::mode::Mode;
use crate::observer::{Arrival, Observer};
use crate::testing::*;

fn new_kinds(ledger: &mut Ledger) -> Vec<EventKind> {
    new_events(ledger).into_iter().map(|event| event.kind).collect()
}

/// A Cluster API template whose deletion waits for a scan.
fn withdrawn_template() -> (Ledger, ResourceId) {
    let (mut ledger, id) = (
        ledger(),
        ResourceId::new("kube", "infrastructure.cluster.x-k8s.io", "DockerMachineTemplate", "shop", "nodes"),
    );
    create(&mut ledger, &id, &manifest(&id, "red"), &live(&id, "red"));
    record(&mut ledger, &id, withdrawn(), None);
    decide(&mut ledger);
    new_events(&mut ledger);
    (ledger, id)
}

/// How many of the queued scans start.
fn start(scans: &mut ReferenceScans, ledger: &Ledger) -> usize {
    scans.take_due(ledger.state(), &Dispatcher::new(&Settings::default())).len()
}

#[test]
fn a_scan_is_repeated_until_it_finds_the_object_unused() {
    let ((mut ledger, id), mut scans) = (withdrawn_template(), ReferenceScans::new(Duration::MAX));
    for started in [1, 0] {
        scans.queue(ledger.state(), &id);
        assert_eq!(start(&mut scans, &ledger), started);
    }
    let users = vec![CopyUser { copy: "nodes".into(), object: config_map("user"), is_leaving: false }];
    let found = EventKind::ReferencesScanned { unused: Vec::new(), users: users.clone() };
    for (answer, logged) in [
        (Ok(users.clone()), vec![found]),
        (Ok(users), vec![]),
        (Err(Error::failed("the server is away")), vec![]),
    ] {
        let Some(Effect::StartTimer(_, Timer::ReferenceScans(interval))) =
            scans.finish(&mut ledger, &id, answer)
        else {
            panic!("it is not repeated")
        };
        assert_eq!(new_kinds(&mut ledger), logged);
        scans.timer_due(ledger.state(), interval);
        assert_eq!(start(&mut scans, &ledger), 1);
    }
    scans.finish(&mut ledger, &id, Ok(Vec::new()));
    let unused = EventKind::ReferencesScanned { unused: vec!["nodes".into()], users: Vec::new() };
    assert_eq!(new_kinds(&mut ledger), [unused]);
}

#[test]
fn a_scan_for_a_deletion_that_was_called_off_records_nothing() {
    let ((mut ledger, id), mut scans) = (withdrawn_template(), ReferenceScans::new(Duration::MAX));
    scans.queue(ledger.state(), &id);
    assert_eq!(start(&mut scans, &ledger), 1);
    declare(&mut ledger, &id, &manifest(&id, "red"));
    new_events(&mut ledger);
    assert!(scans.finish(&mut ledger, &id, Ok(Vec::new())).is_none());
    assert_eq!(new_kinds(&mut ledger), []);
}

#[test]
fn no_scan_starts_after_a_stop() {
    let ((ledger, id), mut probes) = (withdrawn_template(), Probes::new(&Settings::default(), &Mode::Daemon));
    probes.stop();
    probes.references.queue(ledger.state(), &id);
    assert_eq!(start(&mut probes.references, &ledger), 0);
}

/// Declares red, which the server stores as `stored`. Then each dry run in turn gets one of the `answers`.
fn probe(stored: &str, answers: &[&str]) -> (usize, Vec<Value>) {
    let (mut ledger, id) = (ledger(), config_map("a"));
    create(&mut ledger, &id, &manifest(&id, "red"), &live(&id, stored));
    let mut observer = Observer::new(Box::new(MemoryTimes::default()), ledger.instant());
    observer.watch_inputs(ledger.planner(), &id);
    let arrival = Arrival {
        observation: listed(&id, Some(live(&id, stored)), 1, ledger.instant()),
        time: ledger.now(),
    };
    observer.receive(&mut ledger, &Dispatcher::new(&Settings::default()), &Mode::Daemon, arrival);
    new_events(&mut ledger);
    let (mut probes, mut asked) = (AdmissionProbes::new(Some(Duration::from_secs(60))), 0);
    for colour in answers {
        let Some(Effect::ProbeAdmission(_, baseline, write)) =
            (0..20).find_map(|_| probes.next_turn(&ledger, &observer))
        else {
            break;
        };
        assert!(write.request.dry_run);
        asked += 1;
        let result = WriteResult { object: Some(live(&id, colour)), ..Outcome::Applied.into() };
        probes.finish(&mut ledger, &observer, &id, baseline, result);
    }
    let logged = new_events(&mut ledger)
        .into_iter()
        .map(|event| event.document.unwrap().value()["data"]["colour"].take());
    (asked, logged.collect())
}

#[test]
fn only_what_admission_rewrote_is_probed() {
    assert_eq!(probe("red", &["red"]), (0, vec![]));
    assert_eq!(probe("green", &["green", "green"]), (2, vec![]));
}

#[test]
fn a_new_answer_counts_when_it_comes_twice_in_a_row() {
    assert_eq!(probe("green", &["red", "green", "blue", "red"]), (4, vec![]));
    assert_eq!(probe("green", &["red", "red", "red", "red"]), (4, vec![json!("red")]));
}
