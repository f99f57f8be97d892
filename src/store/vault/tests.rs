use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;
use wherefore_core::secrets::remove_quotes;

use super::*;

const VALUES: [&str; 2] = ["the first of the passwords", "the second of the passwords"];

fn unlocked(state: &TempDir) -> FileVault {
    let mut vault = FileVault::open(&secrets_in(state.path())).unwrap();
    vault.unlock().unwrap();
    vault
}

fn save(state: &TempDir, value: &str) -> String {
    let mut vault = unlocked(state);
    let token = vault.seal(&json!(value)).unwrap();
    vault.save().unwrap();
    token
}

fn file(state: &TempDir, name: &str) -> PathBuf {
    secrets_in(state.path()).join(name)
}

/// As this release leaves it, or as one that wrote no fingerprint.
fn state_with(values: &[&str], has_fingerprint: bool) -> TempDir {
    let state = TempDir::new().unwrap();
    values.iter().for_each(|value| _ = save(&state, value));
    let text = fs::read_to_string(file(&state, SEALED)).unwrap();
    let lines = text.split_inclusive('\n').filter(|line| has_fingerprint || !line.starts_with(FINGERPRINT));
    fs::write(file(&state, SEALED), String::from_iter(lines)).unwrap();
    state
}

#[test]
fn a_dry_run_opens_what_is_saved_and_saves_nothing() {
    let state = TempDir::new().unwrap();
    let (saved, mut vault) = (save(&state, "saved"), unlocked(&state));
    let before = fs::read(file(&state, SEALED)).unwrap();

    let mut copy = vault.for_dry_run();
    let planned = copy.seal(&json!("planned")).unwrap();
    copy.save().unwrap();
    vault.save().unwrap();
    assert_eq!((copy.reveal(&saved), copy.reveal(&planned)), (Some(json!("saved")), Some(json!("planned"))));
    assert!(!vault.has(&planned));
    assert_eq!(fs::read(file(&state, SEALED)).unwrap(), before);
}

#[test]
fn a_key_is_made_only_by_a_writer_that_unlocks() {
    let state = TempDir::new().unwrap();
    let mut vault = FileVault::open(&secrets_in(state.path())).unwrap();
    vault.save().and_then(|()| check_key(state.path())).unwrap();
    assert!(!secrets_in(state.path()).exists());
    vault.unlock().and_then(|()| vault.save()).unwrap();
    assert_eq!(fs::metadata(file(&state, KEY)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_missing_or_wrong_key_is_refused_with_or_without_a_fingerprint() {
    for has_fingerprint in [true, false] {
        let state = state_with(&VALUES[..1], has_fingerprint);
        let mut running = unlocked(&state);
        let refusal =
            || FileVault::open(&secrets_in(state.path())).unwrap().seal(&json!("new")).unwrap_err().message;
        fs::write(file(&state, KEY), [7; 32]).unwrap();
        assert!(refusal().contains("is the wrong key"));
        fs::write(file(&state, KEY), "short").unwrap();
        assert!(refusal().contains("is not a key"));
        fs::remove_file(file(&state, KEY)).unwrap();
        assert!(refusal().contains("is missing"));
        fs::remove_dir_all(secrets_in(state.path())).unwrap();
        assert!(running.unlock().unwrap_err().message.contains("while in use"));
        save(&state, "under a new key");
    }
}

#[test]
fn a_torn_line_is_no_wrong_key_and_spoils_no_other() {
    for has_fingerprint in [true, false] {
        let state = state_with(&VALUES[..1], has_fingerprint);
        let whole = fs::read(file(&state, SEALED)).unwrap();
        for length in 0..whole.len() - 1 {
            fs::write(file(&state, SEALED), &whole[..length]).unwrap();
            assert!(check_key(state.path()).is_ok(), "torn at {length}");
        }
        let (second, vault) = (save(&state, VALUES[1]), unlocked(&state));
        let first = vault.token(&json!(VALUES[0]));
        assert_eq!((vault.reveal(&first), vault.reveal(&second)), (None, Some(json!(VALUES[1]))));
        save(&state, VALUES[0]);
        assert_eq!(unlocked(&state).reveal(&first), Some(json!(VALUES[0])));
    }
}

#[test]
fn a_damaged_line_is_no_wrong_key() {
    // Of the only value, with no fingerprint, the nonce and the first byte must be sound.
    for (values, has_fingerprint, first) in
        [(&VALUES[..1], true, 0), (&VALUES, false, 0), (&VALUES[..1], false, 80)]
    {
        let state = state_with(values, has_fingerprint);
        let whole = fs::read(file(&state, SEALED)).unwrap();
        for at in first..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] = if damaged[at] == b'A' { b'B' } else { b'A' };
            fs::write(file(&state, SEALED), damaged).unwrap();
            assert!(check_key(state.path()).is_ok(), "damaged at {at}");
        }
    }
}

#[test]
fn a_removed_value_is_still_recognized_and_can_be_sealed_again() {
    let state = TempDir::new().unwrap();
    let [old, new] = VALUES.map(|value| save(&state, value));
    let (mut vault, tokens) = (unlocked(&state), BTreeSet::from([old.clone()]));
    let planning = vault.for_dry_run();
    unlocked(&state).save_outlines(&tokens).unwrap();
    // As after a crash between the two steps.
    assert_eq!(unlocked(&state).reveal(&old), Some(json!(VALUES[0])));
    assert_eq!(vault.remove(&tokens).unwrap(), 1);
    assert_eq!(planning.reveal(&new), Some(json!(VALUES[1])));

    for vault in [&vault, &unlocked(&state)] {
        assert_eq!((vault.has(&old), vault.reveal(&old)), (true, None));
        let mut message = VALUES.join(", then ");
        remove_quotes(vault, &mut message);
        assert_eq!(message, "<secret>, then <secret>");
    }
    assert!(!fs::read_to_string(file(&state, SEALED)).unwrap().contains(&old));
    vault.seal(&json!(VALUES[0])).and_then(|_| vault.save()).unwrap();
    assert_eq!(unlocked(&state).reveal(&old), Some(json!(VALUES[0])));
}
