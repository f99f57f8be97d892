use std::fs;

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::model::{Action, Declaration, Document, Draft, Fact, Outcome, Skip, Verb};

/// What happens, to which resource, with which value.
type Move = (u8, u8, u8);

fn commits() -> impl Strategy<Value = Vec<Vec<Move>>> {
    prop::collection::vec(prop::collection::vec((0..9u8, 0..2u8, 0..4u8), 1..8), 8..16)
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 12, max_shrink_iters: 50, ..crate::testing::seeded() }
}

fn id(resource: u8) -> ResourceId {
    ResourceId::new("kube", "", "ConfigMap", "default", &format!("map-{resource}"))
}

fn drafts((what, resource, value): Move) -> Vec<Draft> {
    let id = id(resource);
    let about = |fact| Draft::about(&id, fact);
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": id.name, "uid": "u"},
        "data": {"value": value}});
    let document = Some(Document::new(&object));
    let write = |verb, name: &str| {
        let applied = about(Fact::Finished(Outcome::Applied)).with(document.clone());
        vec![about(Fact::Decided(Action::new(verb, name, None))), applied]
    };
    match what {
        0 | 1 => vec![about(Fact::Declared(Declaration::default())).with(document)],
        2 => vec![about(Fact::Observed { gap: None, appeared: false }).with(document.filter(|_| value > 0))],
        3 => write(Verb::Update, &id.name),
        4 => write(Verb::Rename, &format!("{}-{value}", id.name)),
        5 => vec![about(Fact::Withdrawn { allow_cascade: false, adopt: false })],
        6 => vec![about(Fact::Skipped(if value == 0 { Skip::Gone } else { Skip::InSync }))],
        7 => vec![about(Fact::Paused { message: value.to_string() })],
        _ => vec![about(Fact::Resumed)],
    }
}

/// Appends the commits with checkpoints close together, closes the store, and returns the new events.
fn record(folder: &Path, commits: &[Vec<Move>]) -> Vec<Event> {
    let (mut store, mut state) = Store::open_spaced(folder, 1).unwrap();
    let mut all = Vec::new();
    for moves in commits {
        let mut events = Vec::new();
        for draft in moves.iter().copied().flat_map(drafts) {
            let cause = Some(state.seq / 2).filter(|cause| *cause > 0);
            events.push(state.record(draft.because(cause), Timestamp::UNIX_EPOCH));
        }
        store.commit(&events).unwrap();
        store.catch_up(&events, &state);
        all.extend(events);
    }
    store.close(&state);
    all
}

/// Checks all that the index serves against the events themselves, and returns the number of checkpoints.
fn check(folder: &Path, events: &[Event]) -> usize {
    let (store, opened) = Store::open_spaced(folder, 1).unwrap();
    let those =
        |keep: &dyn Fn(&Event) -> bool| Vec::from_iter(events.iter().filter(|e| keep(e)).map(|e| e.seq));
    let mut folded = State::default();
    assert_eq!(store.state_at(0).unwrap(), folded);
    for event in events {
        folded.apply(event);
        assert_eq!(store.state_at(event.seq).unwrap(), folded);
        assert_eq!(store.effects(event.seq).unwrap(), those(&|other| other.causes.contains(&event.seq)));
    }
    assert_eq!(opened, folded);
    for id in folded.resources.keys() {
        assert_eq!(store.history(id).unwrap(), those(&|event| event.resource.as_ref() == Some(id)));
    }
    let checkpoints = store.index().unwrap().checkpoints().unwrap();
    checkpoints.into_iter().filter(|seq| store.checkpoint_before(*seq).unwrap().seq == *seq).count()
}

#[test]
fn damage_that_only_a_query_meets_is_repaired_and_the_query_answered() {
    let folder = TempDir::new().unwrap();
    let events = record(folder.path(), &[Vec::from_iter((0..=u8::MAX).map(|resource| (0, resource, 0)))]);
    let (store, state) = Store::open(folder.path()).unwrap();
    let db = folder.path().join("index/db");
    fs::write(&db, vec![0x55; fs::metadata(&db).unwrap().len() as usize]).unwrap();
    assert!(
        state.resources.keys().any(|id| store.index().unwrap().history(id).is_err()),
        "no damage was met"
    );
    for event in events {
        assert_eq!(store.history(&event.resource.unwrap()).unwrap(), [event.seq]);
    }
}

#[test]
fn a_compaction_builds_the_index_and_its_checkpoints_beforehand() {
    let folder = TempDir::new().unwrap();
    let mut events = record(folder.path(), &[vec![(8, 0, 0); CHECKPOINT_SPACING as usize + 10]]);
    let (mut store, mut state) = Store::open(folder.path()).unwrap();
    let start = crate::audit::compact::Compactor::begin(folder.path()).unwrap().prepare(5).unwrap();
    events.push(state.record(Draft::about(&id(0), Fact::Resumed), Timestamp::UNIX_EPOCH));
    store.commit(&events[events.len() - 1..]).unwrap();
    store.start_from(start, &state).unwrap();
    assert_eq!(store.index().unwrap().checkpoints().unwrap(), [5 + CHECKPOINT_SPACING]);
    assert_eq!(store.checkpoint_before(state.seq).unwrap().seq, 5 + CHECKPOINT_SPACING);
    assert_eq!(store.history(&id(0)).unwrap(), Vec::from_iter(1..=state.seq));
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_state_at_an_event_is_the_fold_of_the_events_up_to_it(first in commits(), second in commits()) {
        let folder = TempDir::new().unwrap();
        let events = [record(folder.path(), &first), record(folder.path(), &second)].concat();
        prop_assert!(check(folder.path(), &events) >= 2, "too few checkpoints were crossed");
    }

    #[test]
    fn a_damaged_or_stale_index_is_rebuilt(first in commits(), second in commits(), at in 0.0..1.0f64) {
        let [ours, other] = [(); 2].map(|()| TempDir::new().unwrap());
        let (index, db) = (ours.path().join("index"), ours.path().join("index/db"));
        let mut events = record(ours.path(), &first);
        let stale = fs::read(&db).unwrap();
        events.extend(record(ours.path(), &second));
        record(other.path(), &second);
        let foreign = fs::read(other.path().join("index/db")).unwrap();
        let sound = fs::read(&db).unwrap();
        let at = (sound.len() as f64 * at) as usize;
        let mut flipped = sound.clone();
        flipped[at] ^= 0xff;
        for bytes in [&stale[..], &foreign, &sound[..at], &flipped, b"rubbish"] {
            fs::remove_dir_all(&index).unwrap();
            fs::create_dir(&index).unwrap();
            fs::write(&db, bytes).unwrap();
            check(ours.path(), &events);
        }
    }
}
