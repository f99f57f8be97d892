//! A key that is missing or wrong is noticed by every command.

use std::fs;

use crate::support::manifests::secret;
use crate::support::{Project, eventually};

const KEY: &str = "state/secrets/key";
const FLAGS: &str = "--target dir:out --reveal-secrets";
const APPLY: &str = "apply -f app.yaml --target dir:out --reveal-secrets";

fn with_secret() -> Project {
    let project = Project::without_cluster();
    project.apply(&[secret("login", "first-password")], FLAGS).exits(0);
    project
}

#[test]
fn queries_warn_and_changes_are_refused_until_the_key_is_back() {
    let project = with_secret();
    let (key, events) = (fs::read(project.path(KEY)).unwrap(), project.ok("export"));
    for (wrong, problem) in
        [(None, "is missing"), (Some(&[7; 32][..]), "is the wrong key"), (Some(b"short"), "is not a key")]
    {
        wrong
            .map_or_else(|| fs::remove_file(project.path(KEY)), |key| fs::write(project.path(KEY), key))
            .unwrap();
        let says = |command: &str, code| {
            let run = project.run(command).exits(code).says(&format!("secrets/key {problem}"));
            run.says("restore the key").says("secrets/ aside");
        };
        for query in ["status", "log", "why secret/login", "verify", "export", "replay"] {
            says(query, 0);
        }
        let plan = APPLY.replace("apply", "plan");
        for change in [APPLY, &plan, "delete secret/login", "activate --yes", "backup copy", "daemon"] {
            says(change, 1);
        }
        assert_eq!(fs::read(project.path(KEY)).ok().as_deref(), wrong);
    }
    fs::write(project.path(KEY), key).unwrap();
    project.run(APPLY).exits(0).never_says("key");
    assert_eq!(project.ok("export"), events);
}

#[test]
fn a_new_key_is_made_by_the_first_change_after_the_secrets_are_moved_aside() {
    let project = with_secret();
    fs::remove_file(project.path(KEY)).unwrap();
    fs::rename(project.path("state/secrets"), project.path("aside")).unwrap();
    project.run("status").exits(0).never_says("key");
    assert!(!project.path("state/secrets").exists());
    project.run(APPLY).exits(0);
    assert!(project.path(KEY).exists());
}

#[test]
fn a_daemon_notices_that_its_key_has_gone() {
    let project = with_secret();
    let _daemon = project.daemon();
    project.run(APPLY).exits(0);
    fs::rename(project.path(KEY), project.path("key")).unwrap();
    project.run("status").exits(0).says("secrets/key is missing");
    project.apply(&[secret("login", "second-password")], FLAGS).exits(1).says("secrets/key is missing");
    eventually("the daemon says so", || project.read("daemon.log").contains("secrets/key is missing"));
    fs::rename(project.path("key"), project.path(KEY)).unwrap();
    project.run(APPLY).exits(0);
}

#[test]
fn a_backup_that_was_made_with_a_wrong_key_is_not_restored() {
    let project = with_secret();
    project.ok("backup copy");
    let digest = |key: &[u8]| wherefore_model::Digest::of(key).to_string();
    let right = digest(&fs::read(project.path("copy/secrets/key")).unwrap());
    fs::write(project.path("copy/secrets/key"), [7; 32]).unwrap();
    project.run("restore copy --state new").exits(1).says("not as they were").says("is the wrong key");
    // As an earlier release would have written it.
    project.edit("copy/backup.json", &right, &digest(&[7; 32]));
    project.run("restore copy --state new").exits(1).says("is the wrong key");
    assert!(!project.path("new/journal").exists());
}
