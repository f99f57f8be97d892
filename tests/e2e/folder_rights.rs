//! Who may read a state folder, whose its files are, and what works without the right to write there.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::PathBuf;
use std::process::Command;

use walkdir::WalkDir;

use crate::folder_accidents::{APPLY, contents, paint, painted, through};
use crate::support::{Project, Run};

const SERVICE: u32 = 65534;

fn is_root(project: &Project) -> bool {
    project.path("").metadata().unwrap().uid() == 0
}

/// As a user whom modes bind, which root is without these capabilities.
fn unprivileged(project: &Project, arguments: &str) -> Run {
    match is_root(project) {
        true => through("setpriv --bounding-set=-dac_override,-dac_read_search", &project.command(arguments)),
        false => project.run(arguments),
    }
}

fn chmod(project: &Project, mode: &str, name: &str) {
    assert!(Command::new("chmod").args(["-R", mode]).arg(project.path(name)).status().unwrap().success());
}

fn entries(project: &Project, folder: &str, test: impl Fn(&fs::Metadata) -> bool) -> Vec<PathBuf> {
    let entries = WalkDir::new(project.path(folder)).min_depth(1).into_iter().map(Result::unwrap);
    entries
        .filter(|entry| test(&entry.path().symlink_metadata().unwrap()))
        .map(|entry| entry.into_path())
        .collect()
}

#[test]
fn queries_leave_a_backup_as_it_is_and_need_no_right_to_write() {
    let project = painted();
    project.ok("compact --before 0s");
    paint(&project, "blue").exits(0);
    project.ok("backup copy");
    let at = format!("show cm/a --at {}", project.events()[0]["seq"]);
    let queries = ["status", "why cm/a", "log", "log cm/a", "blame cm/a", &at, "export", "replay"];
    let ask = |folder| {
        queries
            .map(|query| unprivileged(&project, &format!("{query} -o json --state {folder}")).exits(0).stdout)
    };
    let (answers, backup) = (ask("state"), contents(&project, "copy"));
    assert_eq!(ask("copy"), answers);
    assert!(contents(&project, "copy") == backup);
    for folder in ["copy", "state"] {
        chmod(&project, "a-w", folder);
        assert_eq!(ask(folder), answers);
        for command in ["verify".into(), "report --since 1h".into(), format!("backup of-{folder}")] {
            unprivileged(&project, &format!("{command} --state {folder}")).exits(0);
        }
        unprivileged(&project, &format!("{APPLY} --state {folder}")).exits(1).says("Permission denied");
        chmod(&project, "u+w", folder);
    }
}

#[test]
fn a_file_that_cannot_be_opened_is_not_damage() {
    let project = painted();
    project.ok("compact --before 0s");
    for file in project
        .files("state/journal")
        .into_iter()
        .chain(["state/journal", "state"].map(|name| project.path(name)))
    {
        let mode = file.metadata().unwrap().permissions();
        fs::set_permissions(&file, Permissions::from_mode(0o000)).unwrap();
        // A snapshot's head is read only when all of it is checked.
        let is_read_by_all = !file.ends_with("head") || file.ends_with("journal/head");
        for command in ["verify", "export --salvage"].into_iter().chain(is_read_by_all.then_some("status")) {
            unprivileged(&project, command)
                .exits(1)
                .says("Permission denied")
                .says("chown")
                .never_says("damaged");
        }
        fs::set_permissions(&file, mode).unwrap();
    }
}

#[test]
fn everything_is_private_whatever_the_umask_and_whatever_it_was() {
    let project = Project::without_cluster();
    project.write("state/notes", "not wherefore's");
    chmod(&project, "a+rX", "state");
    project.write("open-umask", "umask 0; exec \"$@\"");
    project.write("app.yaml", &crate::support::manifests::secret("login", "hunter2"));
    let open_to_others = || entries(&project, "state", |found| found.mode() & 0o077 != 0);
    for command in [APPLY, "compact --before 0s", "status"] {
        through("sh open-umask", &project.command(command)).exits(0);
        assert_eq!(open_to_others(), [project.path("state/notes")]);
    }
    chmod(&project, "a+rX", "state");
    project.ok("status");
    assert_eq!(open_to_others(), [project.path("state/notes")]);
}

/// Only root can give a folder away, so for another user this shows only that the files stay that user's.
#[test]
fn the_files_that_commands_make_are_the_folders_owners() {
    let project = Project::without_cluster();
    let owner = if is_root(&project) { SERVICE } else { project.path("").metadata().unwrap().uid() };
    for folder in ["state", "restored"] {
        fs::create_dir(project.path(folder)).unwrap();
        lchown(project.path(folder), Some(owner), None).unwrap();
    }
    paint(&project, "red").exits(0);
    for command in ["status", "compact --before 0s", "backup copy", "restore copy --state restored"] {
        project.ok(command);
        for folder in ["state", "restored"] {
            assert_eq!(entries(&project, folder, |found| found.uid() != owner), [] as [PathBuf; 0]);
        }
    }
    assert_eq!(
        entries(&project, "copy", |found| found.uid() == SERVICE && is_root(&project)),
        [] as [PathBuf; 0]
    );

    project.write("outside", "untouched");
    fs::remove_file(project.path("state/lock")).unwrap();
    symlink(project.path("outside"), project.path("state/lock")).unwrap();
    paint(&project, "blue").exits(1).says("symbolic link");
    assert_eq!(project.path("outside").metadata().unwrap().uid(), project.path("").metadata().unwrap().uid());
    fs::remove_file(project.path("state/lock")).unwrap();
}
