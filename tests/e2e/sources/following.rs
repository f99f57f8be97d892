//! A source's life: adding, polling, pausing, rolling back and removing.

use super::{Followed, paint};
use crate::support::manifests::*;
use crate::support::stacks::stack;
use crate::support::{FakeAws, Repository, Run, eventually, linger};

#[test]
fn plain_files_are_applied_and_their_history_needs_no_git() {
    let app = Followed::painted("src-plain");
    // `git archive` would leave the file out.
    app.repo.write(".gitattributes", "*.yaml export-ignore\n");
    app.follow("--prune").says("1 created");
    let commit = app.repo.edit("app/paint.yaml", "red", "blue").commit_by("painter", "Paint it blue");
    app.sync("").exits(0).says("1 updated");
    assert_eq!(app.colour("cm/paint"), "blue");
    app.run("status").exits(0).says(&commit);
    assert!(
        app.events().iter().all(|event| event["type"] != "change" || event["actor"]["user"] == *app.user)
    );

    let recorded = app.events().len();
    app.repo.write("README.md", "Paint\n");
    app.push("Describe it").exits(0);
    assert_eq!(app.events().len(), recorded);
    app.run("source list").exits(0).says(&app.repo.head());

    app.run("apply -f repo/app --set app").exits(2).says("set app follows a source");
    app.ok("source remove app");
    std::fs::remove_dir_all(app.repo.path()).unwrap();
    let why = app.run("why cm/paint data.colour").exits(0);
    why.says("app/paint.yaml:7").says(&commit).says("painter").says("Paint it blue");
    assert_eq!(app.deletions(), [""; 0]);
}

#[test]
fn the_daemon_polls_and_records_only_what_is_new() {
    let app = Followed::painted("src-poll");
    let daemon = app.daemon();
    app.add("--branch main --interval 1s");
    app.turns("cm/paint", "red");
    app.repo.edit("app/paint.yaml", "red", "blue").commit("Paint it blue");
    app.turns("cm/paint", "blue");
    app.comes_to_say("why cm/paint data.colour", "Paint it blue");

    app.repo.git("branch --move main x/main");
    app.comes_to_say("source list", "branch main is not in");
    let recorded = app.events().len();
    linger();
    assert_eq!(app.events().len(), recorded);
    app.recolour("cm/paint", "green");
    app.turns("cm/paint", "blue");

    app.repo.git("branch --move x/main main");
    eventually("the error is gone", || !app.run("source list").stdout.contains("is not in"));
    daemon.stop();
}

#[test]
fn a_paused_source_takes_no_commit_and_a_rollback_pauses_it() {
    let app = Followed::painted("src-pause");
    app.follow("");
    let red = app.events().len();
    app.ok("source pause app");
    app.repo.edit("app/paint.yaml", "red", "blue");
    app.push("Paint it blue").exits(1).says("source app is paused");
    app.ok("source resume app");
    app.sync("").exits(0);

    let daemon = app.daemon();
    app.run(&format!("rollback --to {red}")).exits(0).says("its source is paused");
    linger();
    assert_eq!(app.colour("cm/paint"), "red");
    app.ok("source resume app");
    app.turns("cm/paint", "blue");
    daemon.stop();
}

#[test]
fn a_range_follows_its_highest_release_and_holds_a_lower_or_moved_tag() {
    let app = Followed::painted("src-semver");
    let release = |tag: &str, colour: &str| {
        app.repo.write("app/paint.yaml", &config_map("paint", colour)).commit(tag);
        app.repo.git(&format!("tag --force {tag}"));
    };
    for (tag, colour) in
        [("v1.9.0", "red"), ("v1.10.0", "blue"), ("v1.11.0-rc.1", "pink"), ("v2.0.0", "grey")]
    {
        release(tag, colour);
    }
    app.add("--semver 1.x");
    app.sync("").exits(0);
    assert_eq!(app.colour("cm/paint"), "blue");

    release("v1.10.0", "green");
    app.sync("").exits(1).says("the tag v1.10.0 was moved");
    app.repo.git("tag --delete v1.10.0");
    app.sync("").exits(1).says("v1.9.0 is lower than v1.10.0");
    assert_eq!(app.colour("cm/paint"), "blue");

    app.ok(&format!("source add app --commit {}", app.repo.git("rev-parse v2.0.0")));
    app.sync("").exits(0);
    assert_eq!(app.colour("cm/paint"), "grey");
}

#[test]
fn a_source_outlives_compaction_a_lost_clone_and_a_redaction() {
    let app = Followed::painted("src-upkeep");
    app.follow("");
    app.repo.edit("app/paint.yaml", "red", "blue").commit_by("painter", "Paint it as hunter2 wants");
    app.sync("").exits(0);
    app.ok(&format!("compact --before {}", app.events().len()));
    std::fs::remove_dir_all(app.path("state/sources")).unwrap();
    app.run("why cm/paint data.colour").exits(0).says("painter");

    app.repo.edit("app/paint.yaml", "blue", "green").commit_by("decorator", "Paint it green");
    app.sync("").exits(0);
    app.run("why cm/paint data.colour").exits(0).says("decorator");
    app.write("text", "hunter2");
    let redaction = app.command("redact").stdin(std::fs::File::open(app.path("text")).unwrap()).output();
    Run::from(redaction.unwrap()).exits(0);
    app.run("log -o json").exits(0).never_says("hunter2");
    app.sync("").exits(0);
    app.ok("verify");
}

#[test]
fn a_stack_uses_only_the_credentials_of_its_source() {
    let aws = FakeAws::start();
    let project = aws.project();
    let repo = Repository::init(project.path("repo"));
    repo.write("stack.yaml", &stack("paint", "red")).commit("Begin");
    project.write("kubeconfig", &Followed::new("src-stack").read("kubeconfig"));
    project.ok("source add app --git repo");
    project.run("source sync app").exits(1).says("the source has no AWS credentials");
    assert!(aws.calls_to("CreateStack").is_empty());

    aws.add_key("SOURCE");
    project.write(".aws/credentials", "[git]\naws_access_key_id = SOURCE\naws_secret_access_key = secret\n");
    project.ok("source add app --aws-profile git");
    project.ok("source sync app");
    assert_eq!(aws.calls_to("CreateStack")[0].key, "SOURCE");
}

#[test]
fn a_missing_renderer_is_named() {
    let app = Followed::new("src-missing");
    app.write_chart("", &paint("red"));
    let plan = app.command("plan -f repo/app").env("PATH", app.path("nowhere")).output().unwrap();
    Run::from(plan).exits(1).says("helm").says("PATH");
}
