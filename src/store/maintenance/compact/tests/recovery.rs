//! What a compaction, redaction or kill leaves for the commands after it.

use wherefore_core::storage::Vault;

use super::*;
use crate::Store;
use crate::journal::start;
use crate::maintenance::backup::{backup, restore};
use crate::maintenance::redact::redact;

const USER: Actor = Actor::local(1000, None);

fn widget() -> ResourceId {
    ResourceId::new("kube", "example.com", "Widget", "default", "w")
}

fn observation(colour: &str) -> NewEvent {
    let document = Document::new(&json!({"spec": {"colour": colour}}));
    NewEvent::about(&widget(), EventKind::Observed { gap: None, appeared: false }).with(Some(document))
}

/// Returns the last event's number.
fn append(folder: &Path, new_events: impl IntoIterator<Item = NewEvent>) -> Seq {
    let (mut store, mut state) = Store::open(folder).unwrap();
    commit(&mut store, &mut state, new_events);
    state.seq
}

fn plant(folder: &Path, file: &str) -> PathBuf {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "hunter2").unwrap();
    path
}

fn salvaged(folder: &Path) -> Seq {
    let file = exported(HistorySource::Journal(folder), true);
    import::import(file.path(), TempDir::new().unwrap().path()).unwrap().seq
}

#[test]
fn leftovers_go_with_a_compaction_and_with_any_redaction() {
    let (folder, last) = recorded("failed-stack");
    let folder = folder.path();
    let plant_all = || {
        ["journal/torn-after-3", "journal/.tmpA", "archive/.tmpB", "journal.new/journal/head", "index.new/db"]
            .map(|file| plant(folder, file))
    };
    let (old, recent) = (plant_all(), plant(folder, &format!("journal/torn-after-{last}")));
    compact(folder, last / 2);
    assert_eq!(old.iter().find(|file| file.exists()), None);
    assert!(recent.exists());
    let old = plant_all();
    assert_eq!(redact(folder, "hunter2", USER, None).unwrap().event, None);
    assert_eq!(old.iter().chain([&recent]).find(|file| file.exists()), None);
}

#[test]
fn a_copy_keeps_nothing_of_the_history_that_was_there() {
    let ((original, _), folder) = (recorded("failed-stack"), TempDir::new().unwrap());
    let stale =
        ["last-seen.json", "index/db", "journal.new/journal/head"].map(|file| plant(folder.path(), file));
    import::import(exported(HistorySource::Journal(original.path()), false).path(), folder.path()).unwrap();
    assert_eq!(stale.iter().find(|file| file.exists()), None);
}

#[test]
fn the_decision_of_a_forgotten_resource_is_kept_for_its_result() {
    let folder = TempDir::new().unwrap();
    let about = |kind| NewEvent::about(&widget(), kind);
    let decision = about(EventKind::Decided(Action::new(Verb::Update, "w", None)));
    compact(folder.path(), append(folder.path(), [decision, about(EventKind::Forgotten)]) + 1);
    append(folder.path(), [about(EventKind::Finished(Outcome::Interrupted)).because([1])]);
    assert!(replay::replay(HistorySource::Journal(folder.path())).unwrap().difference.is_none());
    read_the_rest(folder.path());
}

#[test]
fn a_resource_that_is_whole_again_is_checked_after_a_compaction() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    append(folder, [observation("hunter2"), observation("red")]);
    compact(folder, redact(folder, "hunter2", USER, None).unwrap().event.unwrap() + 1);
    let pass = EventKind::Pass { revision: wherefore_core::plan::REVISION, seen: append(folder, []) };
    let unfounded = NewEvent::about(&widget(), EventKind::Decided(Action::new(Verb::Delete, "w", None)));
    let last = append(folder, [NewEvent::new(pass), unfounded]);
    assert_eq!(replay::replay(HistorySource::Journal(folder)).unwrap().difference.unwrap().event, last);
}

#[test]
fn a_journal_is_salvaged_whole_without_its_head() {
    let (folder, last) = recorded("failed-stack");
    let head = plant(folder.path(), "journal/head");
    assert_eq!(salvaged(folder.path()), last);
    fs::remove_file(head).unwrap();
    assert_eq!(salvaged(folder.path()), last);
    assert!(verify(HistorySource::Journal(folder.path()), None).err().unwrap().message.contains("head"));

    plant(folder.path(), "journal/start");
    let refusal = export::write(HistorySource::Journal(folder.path()), true, |_| true).unwrap_err();
    assert_eq!(refusal.hints, ["nothing sound comes before that; restore a backup"]);
}

#[test]
fn a_stand_in_is_salvaged_without_its_redaction() {
    let folder = TempDir::new().unwrap();
    append(folder.path(), [observation("hunter2"), observation("red")]);
    // In a segment of its own, the redaction can be lost alone.
    let segment = journal_in(folder.path()).join("00000000000000000003.seg");
    fs::write(&segment, "wherefore journal 2\n").unwrap();
    redact(folder.path(), "hunter2", USER, None).unwrap();
    fs::remove_file(segment).unwrap();
    assert_eq!(salvaged(folder.path()), 3);
}

#[test]
fn a_state_that_another_fold_began_is_never_called_wrong() {
    let (folder, last) = recorded("node-rollout");
    let (folder, journal) = (folder.path(), journal_in(folder.path()));
    compact(folder, last / 2);
    let mut parts = BulkWriter::of_snapshot(&journal).unwrap();
    let fold_otherwise = |item, _: &_| {
        let HistoryRecord::Part(part) = item else { return Ok(()) };
        let mut part = json!(part);
        if let Some(header) = part.get_mut("snapshot") {
            (header["fold"], header["sets"]["only-then"]) = ("older".into(), "kube".into());
        }
        parts.push(part.to_string().into(), None)
    };
    HistorySource::Journal(folder).read_all(fold_otherwise).unwrap();
    let older = parts.finish_snapshot(&journal, start::read(&journal).unwrap().unwrap().after).unwrap();
    crate::journal::start::write(older, &journal).unwrap();
    append(folder, [NewEvent::new(older.voucher())]);
    compact(folder, last + 1);
    assert!(matches!(archive_check(folder), Some(Archive::FoldedOtherwise)));
}

#[test]
fn a_backup_is_restored_after_a_query_of_it_and_after_a_kill() {
    let ((original, last), place) = (recorded("failed-stack"), TempDir::new().unwrap());
    let [queried, sealed, first, second] = ["a", "b", "c", "d"].map(|name| place.path().join(name));
    backup(original.path(), &queried).unwrap();
    // An earlier release made a key wherever it was asked anything.
    fs::write(queried.join("secrets/key"), [7; 32]).unwrap();
    fs::create_dir(&first).unwrap();
    assert_eq!(restore(&queried, &first).unwrap().head.seq, last);

    let mut vault = crate::FileVault::open(&original.path().join("secrets")).unwrap();
    vault.seal(&json!("hunter2")).and_then(|_| vault.save()).unwrap();
    backup(original.path(), &sealed).unwrap();
    fs::create_dir(&second).unwrap();
    restore(&sealed, &second).unwrap();
    for unwritten in [None, Some("secrets/sealed")] {
        fs::rename(journal_in(&second), second.join(import::STAGING)).unwrap();
        unwritten.inspect(|file| fs::remove_file(second.join(file)).unwrap());
        assert_eq!(restore(&sealed, &second).unwrap().head.seq, last);
    }
}

#[test]
fn an_export_that_nobody_reads_stops_reading() {
    let (folder, _) = recorded("failed-stack");
    // It would be reported at the end.
    plant(folder.path(), "journal/head");
    export::write(HistorySource::Journal(folder.path()), false, |_| false).unwrap();
}

#[test]
fn a_compaction_leaves_a_folder_alone_that_has_taken_the_place_of_its_own() {
    let ((folder, last), (other, _)) = (recorded("failed-stack"), recorded("failed-stack"));
    let compactor = JournalCompactor::begin(folder.path()).unwrap();
    fs::remove_dir_all(folder.path()).and_then(|()| fs::rename(other.path(), folder.path())).unwrap();
    let building = plant(folder.path(), "index.new/db");
    assert!(crate::is_displaced(&compactor.prepare(last, &[]).unwrap_err()));
    assert!(Box::new(compactor).end(None).is_err() && building.exists());
}
