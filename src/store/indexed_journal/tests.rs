use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;
use wherefore_core::storage::Compactor;
use wherefore_model::{
    Action, Declaration, Digest, Document, EventKind, NewEvent, Outcome, ResourceId, Skip, Verb,
};

use super::*;

/// What happens, to which resource, with which value.
type Operation = (u8, u8, u8);

fn commits() -> impl Strategy<Value = Vec<Vec<Operation>>> {
    prop::collection::vec(prop::collection::vec((0..9u8, 0..2u8, 0..4u8), 1..8), 8..16)
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 12, max_shrink_iters: 50, ..wherefore_test_support::seeded() }
}

fn id(resource: u8) -> ResourceId {
    ResourceId::new("kube", "", "ConfigMap", "default", &format!("map-{resource}"))
}

fn new_events((what, resource, value): Operation) -> Vec<NewEvent> {
    let id = id(resource);
    let about = |kind| NewEvent::about(&id, kind);
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": id.name, "uid": "u"},
        "data": {"value": value}});
    let document = Some(Document::new(&object));
    let write = |verb, name: &str| {
        let applied = about(EventKind::Finished(Outcome::Applied)).with(document.clone());
        vec![about(EventKind::Decided(Action::new(verb, name, None))), applied]
    };
    match what {
        0 | 1 => vec![about(EventKind::Declared(Declaration::default())).with(document)],
        2 => vec![about(EventKind::Observed { gap: None, appeared: false }).with(if value > 0 {
            document
        } else {
            None
        })],
        3 => write(Verb::Update, &id.name),
        4 => write(Verb::Rename, &format!("{}-{value}", id.name)),
        5 => vec![about(EventKind::Withdrawn {
            allow_cascade: false,
            adopt: false,
            pruned: false,
            part_of: Vec::new(),
            deletion: None,
        })],
        6 => vec![about(EventKind::Skipped(if value == 0 { Skip::Gone } else { Skip::InSync }))],
        7 => vec![about(EventKind::Paused { message: value.to_string(), until: None })],
        _ => vec![about(EventKind::Resumed)],
    }
}

/// Appends the commits with checkpoints close together, closes the store, and returns the new events.
fn record(folder: &Path, commits: &[Vec<Operation>]) -> Vec<Event> {
    let (mut store, mut state) = Store::open_spaced(folder, 1).unwrap();
    let mut all = Vec::new();
    for operations in commits {
        let mut events = Vec::new();
        for new_event in operations.iter().copied().flat_map(new_events) {
            let cause = Some(state.seq / 2).filter(|cause| *cause > 0);
            events.push(state.record(new_event.because(cause), Timestamp::UNIX_EPOCH));
        }
        store.append(store.head(), &events).unwrap();
        store.index(&events, &state);
        all.extend(events);
    }
    Box::new(store).close(&state);
    all
}

fn checkpoints(store: &Store) -> Vec<Seq> {
    store.current_index().unwrap().checkpoints_until(Seq::MAX).map(|one| one.head.seq).collect()
}

/// Checks all that the index serves against the events themselves, and returns the number of checkpoints.
fn check(folder: &Path, events: &[Event]) -> usize {
    let (store, opened) = Store::open_spaced(folder, 1).unwrap();
    let those =
        |keep: &dyn Fn(&Event) -> bool| Vec::from_iter(events.iter().filter(|e| keep(e)).map(|e| e.seq));
    let mut folded = State::default();
    assert_eq!(store.committed().state_at(0).unwrap(), folded);
    for event in events {
        folded.apply(event);
        assert_eq!(store.committed().state_at(event.seq).unwrap(), folded);
        assert_eq!(
            store.committed().effects(event.seq).unwrap(),
            those(&|other| other.causes.contains(&event.seq))
        );
    }
    assert_eq!(opened, folded);
    for id in folded.resources.keys() {
        assert_eq!(
            store.committed().events_of(id).unwrap(),
            those(&|event| event.resource.as_ref() == Some(id))
        );
    }
    checkpoints(&store)
        .into_iter()
        .filter(|seq| store.committed().checkpoint_before(*seq).unwrap().seq == *seq)
        .count()
}

#[test]
fn damage_that_only_a_query_meets_is_repaired_and_the_query_answered() {
    let folder = TempDir::new().unwrap();
    // More than opening reads of the index.
    let (mut store, mut state) = Store::open(folder.path()).unwrap();
    let pause = |number: u32| {
        let id = id(0).named(&Digest::of(&number.to_le_bytes()).to_string());
        state.record(
            NewEvent::about(&id, EventKind::Paused { message: String::new(), until: None }),
            Timestamp::UNIX_EPOCH,
        )
    };
    let events = Vec::from_iter((0..1_000).map(pause));
    store.append(store.head(), &events).unwrap();
    store.index(&events, &state);
    Box::new(store).close(&state);
    let (mut store, state) = Store::open(folder.path()).unwrap();
    let db = folder.path().join("index/db");
    fs::write(&db, vec![0x55; fs::metadata(&db).unwrap().len() as usize]).unwrap();
    assert!(state.resources.keys().any(|id| store.committed().events_of(id).is_err()), "no damage was met");
    assert!(store.committed().needs_repair());
    let history = store.history().unwrap();
    for event in events {
        assert_eq!(history.events_of(&event.resource.unwrap()).unwrap(), [event.seq]);
    }
}

#[test]
fn a_compaction_builds_the_index_and_its_checkpoints_beforehand() {
    let folder = TempDir::new().unwrap();
    let mut events = record(folder.path(), &[vec![(8, 0, 0); CHECKPOINT_SPACING as usize + 10]]);
    let (mut store, mut state) = Store::open(folder.path()).unwrap();
    let start =
        crate::maintenance::compact::JournalCompactor::begin(folder.path()).unwrap().prepare(5, &[]).unwrap();
    events.push(state.record(NewEvent::about(&id(0), EventKind::Resumed), Timestamp::UNIX_EPOCH));
    store.append(store.head(), &events[events.len() - 1..]).unwrap();
    store.start_from(start, &state).unwrap();
    assert_eq!(checkpoints(&store), [5 + CHECKPOINT_SPACING]);
    assert_eq!(store.committed().checkpoint_before(state.seq).unwrap().seq, 5 + CHECKPOINT_SPACING);
    assert_eq!(store.committed().events_of(&id(0)).unwrap(), Vec::from_iter(1..=state.seq));
}

/// Commits and indexes one event, which is caused by the first.
fn append_one(store: &mut Store, state: &mut State, document: Option<Document>) -> Event {
    let cause = (state.seq > 0).then_some(1);
    let new_event = NewEvent::about(&id(0), EventKind::Observed { gap: None, appeared: false });
    let events = [state.record(new_event.with(document).because(cause), Timestamp::UNIX_EPOCH)];
    store.append(store.head(), &events).unwrap();
    store.index(&events, state);
    events[0].clone()
}

#[test]
fn an_append_at_another_head_is_refused_and_writes_nothing() {
    let folder = TempDir::new().unwrap();
    let (mut store, mut state) = Store::open(folder.path()).unwrap();
    append_one(&mut store, &mut state, None);
    let head = store.head();
    let next = [state.record(NewEvent::about(&id(0), EventKind::Resumed), Timestamp::UNIX_EPOCH)];
    for wrong in
        [Head::default(), Head { seq: 2, ..head }, Head { hash: Digest::of(b"another history"), ..head }]
    {
        let error = store.append(wrong, &next).unwrap_err();
        assert_eq!(error.message, "the journal ends at event 1, and not where its writer expects");
        assert_eq!(store.head(), head);
    }
    let head = store.append(head, &next).unwrap();
    drop(store);
    assert_eq!((head.seq, Store::open(folder.path()).unwrap().0.head()), (2, head));
}

#[test]
fn a_history_stays_as_it_was_while_the_writer_appends_and_starts_segments() {
    let folder = TempDir::new().unwrap();
    let (mut store, mut state) = Store::open_spaced(folder.path(), 1).unwrap();
    let events = Vec::from_iter((0..3).map(|_| append_one(&mut store, &mut state, None)));
    let (history, head, then) = (store.history().unwrap(), store.head(), state.clone());
    let check = || {
        assert_eq!(history.head(), head);
        assert_eq!(Vec::from_iter((1..=3).map(|seq| history.event(seq).unwrap())), events);
        assert!(history.event(4).is_err());
        assert_eq!(history.events_of(&id(0)).unwrap(), [1, 2, 3]);
        assert_eq!(history.effects(1).unwrap(), [2, 3]);
        assert_eq!(history.state_at(3).unwrap(), then);
    };
    let segments = || {
        let paths = fs::read_dir(journal_in(folder.path())).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "seg")).count()
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            // Noise does not compress, so a few events fill a segment.
            let (mut noise, mut bytes) = (blake3::Hasher::new().finalize_xof(), vec![0; 1 << 20]);
            while segments() < 2 {
                noise.fill(&mut bytes);
                let document = Document::new(&json!({"data": BASE64_STANDARD.encode(&bytes)}));
                append_one(&mut store, &mut state, Some(document));
            }
            // Enough for a checkpoint that is later than the history.
            for _ in 0..8 {
                append_one(&mut store, &mut state, None);
            }
        });
        while !writer.is_finished() {
            check();
            std::thread::yield_now();
        }
    });
    check();
    assert_eq!(store.history().unwrap().events_of(&id(0)).unwrap(), Vec::from_iter(1..=state.seq));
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
