use wherefore_core::storage::{History, Log};
use wherefore_model::{Command, EventKind, Moment};
use wherefore_query::moment::last_to_compact;

use crate::Store;
mod recovery;

use std::collections::BTreeSet;
use std::fs;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use wherefore_core::state::State;
use wherefore_model::{
    Action, Actor, Declaration, Document, NewEvent, Outcome, ResourceId, Selection, Skip, Verb,
};
use wherefore_query::View;
use wherefore_query::blame::blame;
use wherefore_query::causes::{KeptCauses, kept_causes};
use wherefore_query::log::{LogFilter, log};
use wherefore_query::status::{show, status};
use wherefore_query::why::{why, why_event};

use super::*;
use crate::journal::start;
use crate::maintenance::verify::verify;
use crate::maintenance::{export, import, replay};
use wherefore_model::verification::Archive;

fn commit(store: &mut Store, state: &mut State, new_events: impl IntoIterator<Item = NewEvent>) {
    let events = Vec::from_iter(
        new_events.into_iter().map(|new_event| state.record(new_event, Timestamp::UNIX_EPOCH)),
    );
    store.append(store.head(), &events).unwrap();
    store.index(&events, state);
}

/// Calls `pause` after each step that leaves something on disk.
fn compact_with_pauses(folder: &Path, before: Seq, mut pause: impl FnMut()) {
    let (mut store, mut state) = Store::open(folder).unwrap();
    let compactor = JournalCompactor::begin(folder).unwrap();
    if let Some(last) = last_to_compact(&store.committed(), Moment::Event(before)).unwrap() {
        let KeptCauses { events, traces } = kept_causes(View::new(&store.committed(), &state), last).unwrap();
        let start = compactor.prepare(last, &events).unwrap();
        pause();
        commit(&mut store, &mut state, traces.into_iter().chain([NewEvent::new(start.voucher())]));
        pause();
        store.start_from(start, &state).unwrap();
        pause();
    }
    Box::new(compactor).end(None).unwrap();
}

fn compact(folder: &Path, before: Seq) {
    compact_with_pauses(folder, before, || {});
}

/// `status`, and of each current resource `show`, `blame`, `why`, and `why` of each field and what holds it.
fn answers(folder: &Path) -> Vec<Value> {
    let (store, state) = Store::open(folder).unwrap();
    let history = store.committed();
    let view = View::new(&history, &state);
    let mut answers =
        vec![json!(status(view, &Selection::default(), &Default::default()).unwrap().resources)];
    for (id, resource) in state.resources.iter().filter(|(id, _)| !id.is_collection()) {
        if resource.desired.declared.is_none() && resource.object().is_none() {
            continue;
        }
        let namespace = Some(id.namespace.clone());
        let it =
            Selection { resource: Some(format!("{}/{}", id.kind, id.name)), namespace, ..Default::default() };
        let blamed = blame(view, &it);
        answers.extend([json!(show(view, &it, false)), json!(why(view, &it, None).unwrap()), json!(blamed)]);
        if resource.object().is_none() {
            continue;
        }
        let fields = blamed.iter().flat_map(|blamed| &blamed.fields);
        let paths =
            fields.flat_map(|field| (1..=field.path.0.len()).map(|depth| field.path.0[..depth].to_vec()));
        for path in BTreeSet::from_iter(paths.map(|path| wherefore_model::FieldPath(path).to_string())) {
            let why = why(view, &it, Some(&path)).unwrap();
            answers.push(json!([path, why.last_change]));
        }
    }
    answers
}

#[track_caller]
fn assert_same(found: &[Value], expected: &[Value]) {
    found
        .iter()
        .zip(expected)
        .for_each(|(found, expected)| assert_eq!(found.to_string(), expected.to_string()));
    assert_eq!(found.len(), expected.len());
}

/// Every event after the compaction point can be listed, and every event that is kept can be explained.
fn read_the_rest(folder: &Path) {
    let (store, state) = Store::open(folder).unwrap();
    let history = store.committed();
    let view = View::new(&history, &state);
    let page = log(view, &Selection::default(), &LogFilter::default()).unwrap();
    assert_eq!(page.compacted, store.committed().compaction_point());
    for seq in (1..=state.seq).filter(|seq| !store.committed().lacks(*seq)) {
        why_event(view, Some(seq)).unwrap();
    }
    assert_eq!(store.committed().state_at(state.seq).unwrap(), state);
}

fn recorded(name: &str) -> (TempDir, Seq) {
    let (folder, file) =
        (TempDir::new().unwrap(), wherefore_test_support::in_repository(format!("replay/{name}.jsonl")));
    let head = import::import(Path::new(&file), folder.path()).unwrap();
    (folder, head.seq)
}

fn exported(history: HistorySource, salvage: bool) -> tempfile::NamedTempFile {
    let (file, mut text) = (tempfile::NamedTempFile::new().unwrap(), String::new());
    let emit = |line: &export::Line| {
        text += &format!("{}\n", json!(line));
        true
    };
    export::write(history, salvage, emit).unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn imported(history: HistorySource) -> TempDir {
    let folder = TempDir::new().unwrap();
    import::import(exported(history, false).path(), folder.path()).unwrap();
    folder
}

fn archive_check(folder: &Path) -> Option<Archive> {
    verify(HistorySource::Journal(folder), None).unwrap().archive
}

#[test]
fn recorded_histories_answer_and_replay_the_same_wherever_they_are_compacted() {
    for name in ["node-rollout", "drift-fight", "failed-stack", "crash"] {
        let (folder, last) = recorded(name);
        let (folder, before) = (folder.path(), answers(folder.path()));
        for fifths in 1..=5 {
            compact(folder, last * fifths / 5 + 1);
            assert_same(&answers(folder), &before);
            assert!(replay::replay(HistorySource::Journal(folder)).unwrap().difference.is_none(), "{name}");
            read_the_rest(folder);
        }
        assert!(matches!(archive_check(folder), Some(Archive::Matches)));
        fs::remove_dir_all(archive_in(folder)).unwrap();
        fs::remove_dir_all(folder.join("index")).unwrap();
        assert!(matches!(archive_check(folder), Some(Archive::Missing)));
        assert_same(&answers(folder), &before);
        assert_same(&answers(imported(HistorySource::Journal(folder)).path()), &before);
    }
}

fn copy(from: &Path) -> TempDir {
    let to = TempDir::new().unwrap();
    for entry in walkdir::WalkDir::new(from).min_depth(1).into_iter().map(|entry| entry.unwrap()) {
        let place = to.path().join(entry.path().strip_prefix(from).unwrap());
        let copied = if entry.path().is_dir() {
            fs::create_dir(place)
        } else {
            fs::copy(entry.path(), place).map(drop)
        };
        copied.unwrap();
    }
    to
}

#[test]
fn a_crash_between_any_two_steps_loses_nothing() {
    let (folder, last) = recorded("node-rollout");
    let (before, mut crashed) = (answers(folder.path()), Vec::new());
    compact_with_pauses(folder.path(), last / 2, || crashed.push(copy(folder.path())));
    let (first, start) = ("00000000000000000001.seg", "journal/start");
    let [split, half_split, half_moved] = [(); 3].map(|()| copy(crashed[2].path()));
    for unswitched in [&split, &half_split] {
        fs::remove_file(unswitched.path().join(start)).unwrap();
    }
    fs::copy(journal_in(crashed[1].path()).join(first), journal_in(half_split.path()).join(first)).unwrap();
    fs::rename(archive_in(folder.path()), archive_in(half_moved.path())).unwrap();

    for crashed in crashed.iter().chain([&split, &half_split, &half_moved]).map(TempDir::path) {
        assert!(!matches!(archive_check(crashed), Some(Archive::Missing)));
        assert_same(&answers(crashed), &before);
        for again in [last / 3, last + 1] {
            compact(crashed, again);
            assert!(matches!(archive_check(crashed), Some(Archive::Matches)));
        }
        assert_same(&answers(crashed), &before);
        assert_eq!(
            fs::read_dir(journal_in(crashed)).unwrap().count(),
            4,
            "head, start, a snapshot and a segment"
        );
    }
}

#[test]
fn a_snapshot_must_be_vouched_for_and_be_the_fold() {
    let (folder, last) = recorded("node-rollout");
    let (folder, journal) = (folder.path(), journal_in(folder.path()));
    compact(folder, last + 1);
    let mut parts = BulkWriter::of_snapshot(&journal).unwrap();
    let forge = |item, _: &_| match item {
        HistoryRecord::Part(mut part) => {
            if let Part::State(entry) = &mut part {
                entry.resource.ownership.uid = Some("forged".into());
            }
            parts.push(part.encode(), None)
        }
        HistoryRecord::Event(_) => Ok(()),
    };
    HistorySource::Journal(folder).read_all(forge).unwrap();
    let forged = parts.finish_snapshot(&journal, start::read(&journal).unwrap().unwrap().after).unwrap();
    crate::journal::start::write(forged, &journal).unwrap();
    let refusal = || verify(HistorySource::Journal(folder), None).err().unwrap().message;
    assert!(refusal().contains("no event vouches"));
    let (mut store, mut state) = Store::open(folder).unwrap();
    commit(&mut store, &mut state, [NewEvent::new(forged.voucher())]);
    assert!(refusal().contains("not the fold"));
}

#[test]
fn no_line_of_a_compacted_export_can_be_lost_moved_or_altered() {
    let (folder, last) = recorded("failed-stack");
    compact(folder.path(), last / 2);
    let file = exported(HistorySource::Journal(folder.path()), false);
    let lines = Vec::from_iter(fs::read_to_string(&file).unwrap().lines().map(String::from));
    for at in 0..lines.len() {
        let [mut lost, mut moved, mut altered] = [(); 3].map(|()| lines.clone());
        lost.remove(at);
        moved.swap(at, (at + 1) % lines.len());
        altered[at] = altered[at].replacen("\"seq\":", "\"seq\":1", 1);
        for damaged in [lost, moved, altered].into_iter().filter(|damaged| *damaged != lines) {
            fs::write(&file, damaged.join("\n")).unwrap();
            assert!(verify(HistorySource::Export(file.path()), None).is_err(), "line {at}");
        }
    }
}

#[test]
fn what_is_salvaged_from_before_the_voucher_can_be_imported() {
    let (folder, last) = recorded("failed-stack");
    compact(folder.path(), last / 2);
    let through = start::read(&journal_in(folder.path())).unwrap().unwrap().after.seq;
    let segment = journal_in(folder.path()).join(format!("{:020}.seg", through + 1));
    let bytes = fs::read(&segment).unwrap();
    fs::write(&segment, &bytes[..bytes.len() / 2]).unwrap();
    let salvaged = exported(HistorySource::Journal(folder.path()), true);
    assert_eq!(import::import(salvaged.path(), TempDir::new().unwrap().path()).unwrap().seq, through + 1);
}

/// What happens, to which resource, and two values for it.
type Operation = (u8, u8, u8, u8);

fn edit(object: &mut Value, field: u8, value: u8) {
    let spec = &mut object["spec"];
    match (field, value) {
        (0..3, 0) => drop(spec["data"].as_object_mut().unwrap().remove(&format!("key{field}"))),
        (0..3, _) => spec["data"][format!("key{field}")] = json!(value),
        (3, _) => {
            let arguments = spec["args"].as_array_mut().unwrap();
            match arguments.iter().position(|argument| *argument == value) {
                Some(at) => drop(arguments.remove(at)),
                None => arguments.push(json!(value)),
            }
        }
        _ => spec["containers"][usize::from(field % 2)]["image"] = json!(value),
    }
}

/// The events of an operation, with the causes that the engine would give them.
fn new_events(state: &State, (what, resource, field, value): Operation) -> Vec<NewEvent> {
    let id = ResourceId::new("kube", "example.com", "Widget", "default", &format!("w{resource}"));
    let (known, next) = (state.resources.get(&id).cloned().unwrap_or_default(), state.seq + 1);
    let about = |kind, object: Option<&Value>| NewEvent::about(&id, kind).with(object.map(Document::new));
    let seen = |object| vec![about(EventKind::Observed { gap: None, appeared: false }, object)];
    let mut declared =
        known.desired.declared.as_ref().map(|desired| desired.document.value()).unwrap_or(json!({
            "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": id.name},
            "spec": {"data": {}, "args": [], "containers": [{"name": "a"}, {"name": "b"}]},
        }));
    let live = known.object().map(|live| live.document.value());
    match (what, live, &known.desired.declared) {
        (0..4, ..) => {
            edit(&mut declared, field, value);
            let actor = Actor::local(next as u32, None);
            let declaration =
                about(EventKind::Declared(Declaration::default()), Some(&declared)).because([next]);
            vec![
                NewEvent::new(EventKind::Change { command: Command::Apply, actor, message: None }),
                declaration,
            ]
        }
        (4..9, live, Some(desired)) => {
            let verb = if what == 8 { Verb::Rename } else { Verb::Update };
            let kept =
                if verb == Verb::Update { live.map(|mut live| live["metadata"]["uid"].take()) } else { None };
            declared["metadata"]["uid"] = kept.unwrap_or(json!(next.to_string()));
            let causes = desired.unapplied.iter().chain(&known.observed.drift).chain([&desired.seq]).copied();
            vec![
                about(EventKind::Decided(Action::new(verb, &id.name, None)), None).because(causes),
                about(EventKind::Finished(Outcome::Applied), Some(&declared)).because([next]),
                about(EventKind::Skipped(Skip::InSync), None).because([next + 1]),
            ]
        }
        (9..13, Some(mut live), _) => {
            edit(&mut live, field, value);
            seen(Some(&live))
        }
        (13, Some(mut live), _) if value == 0 => {
            live["metadata"]["uid"] = json!(next.to_string());
            seen(Some(&live))
        }
        (13, Some(_), _) if value == 1 => seen(None),
        _ => Vec::new(),
    }
}

/// Returns the last event's number.
fn play(folder: &Path, operations: &[Operation]) -> Seq {
    let (mut store, mut state) = Store::open(folder).unwrap();
    let mut events = Vec::new();
    for one in operations {
        events.extend(
            new_events(&state, *one)
                .into_iter()
                .map(|new_event| state.record(new_event, Timestamp::UNIX_EPOCH)),
        );
    }
    store.append(store.head(), &events).unwrap();
    state.seq
}

#[test]
fn what_is_kept_does_not_grow_and_nothing_is_made_up_about_the_rest() {
    let folder = TempDir::new().unwrap();
    let apply = |field, value| [(0, 0, field, value), (4, 0, 0, 0)];
    play(folder.path(), &[apply(1, 1), apply(0, 1), apply(0, 2), apply(1, 0)].concat());
    let kept = [(); 3].map(|()| {
        compact(folder.path(), play(folder.path(), &[apply(0, 1), apply(0, 2)].repeat(20).concat()) + 1);
        Box::new(JournalCompactor::begin(folder.path()).unwrap()).end(None).unwrap().kept
    });
    assert!(kept[0] < 25 && kept == [kept[0]; 3], "{kept:?}");

    let (store, state) = Store::open(folder.path()).unwrap();
    let history = store.committed();
    let view = View::new(&history, &state);
    let it = Selection { resource: Some("widget/w0".into()), ..Selection::default() };
    assert!(why(view, &it, Some("spec.data.key1")).unwrap_err().message.contains("was compacted"));
    assert!(why_event(view, Some(100)).unwrap_err().message.contains("was compacted"));
    assert_eq!(last_to_compact(&store.committed(), Moment::Event(state.seq + 1)).unwrap(), None);
}

#[test]
fn a_replacement_before_renames_and_a_swap_before_shifts_outlast_two_compactions() {
    let [write, rename, replace] = [(4, 0, 0, 0), (8, 0, 0, 0), (13, 0, 0, 0)];
    let (declare_argument, toggle_argument) = (|value| (0, 0, 3, value), |value| (9, 0, 3, value));
    let noise = [(9, 0, 0, 1), (9, 0, 0, 2), (9, 0, 0, 3)];
    let replaced = [&[declare_argument(1), write, replace, rename][..], &noise, &[rename]].concat();
    let swapped = [
        &[declare_argument(0), declare_argument(1), declare_argument(2), write][..],
        &[toggle_argument(0), toggle_argument(0), write],
        &noise,
        &[toggle_argument(3)],
        &noise,
        &[toggle_argument(0), toggle_argument(0), toggle_argument(1)],
    ];
    for operations in [replaced, swapped.concat()] {
        let folder = TempDir::new().unwrap();
        for operations in [&operations[..], &noise] {
            compact(folder.path(), play(folder.path(), operations) + 1);
        }
        assert_same(
            &answers(folder.path()),
            &answers(imported(HistorySource::Archived(folder.path())).path()),
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 200, ..wherefore_test_support::seeded() })]

    #[test]
    fn later_answers_too_are_those_of_the_whole_history(
        rounds in prop::collection::vec((prop::collection::vec((0..14u8, 0..2u8, 0..6u8, 0..4u8), 10..60), 0..30u64), 3),
    ) {
        let folder = TempDir::new().unwrap();
        for (operations, spared) in &rounds {
            compact(folder.path(), (play(folder.path(), operations) + 1).saturating_sub(*spared));
        }
        play(folder.path(), &rounds[0].0[..10]);
        assert_same(&answers(folder.path()), &answers(imported(HistorySource::Archived(folder.path())).path()));
        read_the_rest(folder.path());
    }
}
