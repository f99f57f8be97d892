//! `backup` and `restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use walkdir::WalkDir;

use crate::support::manifests::*;
use crate::support::{Project, Sandbox, eventually, linger};

#[test]
fn a_backup_taken_under_load_brings_a_deleted_secret_back() {
    let sandbox = Sandbox::new("backup");
    let daemon = sandbox.daemon();
    let apply = |round: u32| {
        let documents =
            [secret("login", &format!("password-{round}")), config_map("round", &format!("r{round}"))];
        sandbox.apply(&documents, "").exits(0);
    };
    apply(0);
    let mut backups = 0;
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            for round in 1..8 {
                apply(round);
                sandbox.ok("compact --before 0s");
            }
        });
        while backups == 0 || !load.is_finished() {
            backups += 1;
            sandbox.ok(&format!("backup backup-{backups}"));
        }
    });
    daemon.stop();
    for backup in 1..=backups {
        sandbox.run(&format!("replay --state backup-{backup}")).exits(0);
    }

    let backup = format!("backup-{}", backups / 2 + 1);
    for entry in WalkDir::new(sandbox.path(&backup)).into_iter().map(Result::unwrap) {
        assert_eq!(fs::metadata(entry.path()).unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        assert_ne!(entry.file_name(), "index");
    }
    fs::remove_dir_all(sandbox.path("state")).unwrap();
    sandbox.run(&format!("restore {backup}")).exits(0).says("wherefore activate");
    sandbox.kubectl("delete secret/login");
    let daemons = [sandbox.daemon(), sandbox.daemon_with(&format!("--state {backup}"))];
    sandbox.run(&format!("apply -f app.yaml --state {backup}")).exits(1).says("wherefore activate");
    linger();
    assert!(!sandbox.exists("secret/login"));

    sandbox.run("activate --yes").exits(0);
    eventually("the Secret is back", || sandbox.exists("secret/login"));
    let round = sandbox.colour("cm/round").as_str().unwrap().replace('r', "password-");
    let template = "{{.data.password|base64decode}}";
    let password = crate::support::Cluster::shared().kubectl(&[
        "get",
        "secret/login",
        "-n",
        "backup",
        "-o",
        "go-template",
        "--template",
        template,
    ]);
    assert_eq!(password, round);
    daemons.into_iter().for_each(|daemon| daemon.stop());
}

#[test]
fn nothing_is_overwritten_and_a_damaged_backup_restores_nothing() {
    let project = Project::without_cluster();
    project.run("backup copy").exits(1).says("there is no journal");
    project.apply(&[secret("login", "hunter2")], "--target dir:out --reveal-secrets").exits(0);
    project.ok("backup copy");
    project.run("backup copy").exits(2).says("is not empty");
    project.run("restore out --state new").exits(2).says("is not a finished backup");
    project.run("restore copy").exits(2).says("pass --state with an empty folder");
    for file in project.files("copy").iter().filter(|file| !file.ends_with("inert")) {
        let intact = fs::read(file).unwrap();
        let mut damaged = intact.clone();
        damaged[intact.len() / 2] ^= 1;
        fs::write(file, damaged).unwrap();
        project.run("restore copy --state new").exits(1).never_says("export --salvage\n");
        assert_eq!(project.files("new"), [project.path("new/lock")]);
        fs::write(file, intact).unwrap();
    }
    assert_eq!(project.json("restore copy --state new")["head"], project.json("verify")["head"]);
}

#[test]
fn a_copy_goes_neither_into_the_state_folder_nor_over_other_files() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    project.run("backup state/index/copy").exits(2).says("inside the state folder");
    project.ok("backup copy");
    project.write("all.jsonl", &project.ok("export"));
    for (folder, file) in [("one", "journal/notes.md"), ("two", "secrets/key"), ("three", "README")] {
        let file = format!("{folder}/{file}");
        project.write(&file, "mine");
        for command in ["restore copy", "import all.jsonl"] {
            project.run(&format!("{command} --state {folder}")).exits(2).says("not part of a state folder");
        }
        assert_eq!(project.read(&file), "mine");
    }
}

#[test]
fn the_archive_of_another_history_is_neither_believed_nor_overwritten() {
    let project = Project::without_cluster();
    let paint = |name, colour| project.apply(&[config_map(name, colour)], "--target dir:out").exits(0);
    paint("a", "red");
    project.ok("backup copy");
    paint("leak", "hunter22");
    project.ok("compact --before 0s");
    fs::rename(project.path("state"), project.path("lost")).unwrap();
    project.ok("restore copy");
    fs::rename(project.path("lost/archive"), project.path("state/archive")).unwrap();
    project.ok("activate --yes");
    paint("b", "innocent");
    let archived = || fs::read(&project.files("state/archive")[0]).unwrap();
    let (history, archive) = (project.ok("export"), archived());

    crate::audit::redact(&project, "hunter22").exits(1).says("another history");
    project.run("compact --before 0s").exits(1).says("another history");
    assert_eq!(project.ok("export"), history);
    assert_eq!(archived(), archive);
    fs::rename(project.path("state/archive"), project.path("lost/archive")).unwrap();
    project.ok("compact --before 0s");
    project.run("verify").exits(0).says("is the fold");
}

#[test]
fn a_backup_that_lacks_a_declared_secret_value_fails() {
    let project = Project::without_cluster();
    let flags = "--target dir:out --reveal-secrets";
    project.apply(&[secret("login", "hunter2"), secret("gone", "hunter3")], flags).exits(0);
    project.ok("compact --before 0s");
    project.ok("delete secret/gone");
    fs::remove_dir_all(project.path("state/secrets")).unwrap();
    let lacking =
        project.run("backup first").exits(1).says("lacks the secret values of Secret default/login;");
    lacking.never_says("It has the sealed secrets");
    project.run("restore first --state new").exits(0).says("lacks the secret values");
    project.apply(&[secret("login", "hunter2")], flags).exits(0);
    project.run("backup second").exits(0).never_says("lacks");
}
