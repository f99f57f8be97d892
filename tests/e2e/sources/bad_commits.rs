//! A bad commit leaves the desired state alone.

use super::Followed;
use crate::support::Repository;
use crate::support::manifests::*;

type Breakage = fn(&Repository) -> &Repository;

#[test]
fn no_part_of_a_commit_that_fails_is_applied() {
    let app = Followed::painted("src-bad");
    app.repo.write("app/kustomization.yaml", "resources: [paint.yaml, trim.yaml]\n");
    app.repo.write("app/trim.yaml", &config_map("trim", "white"));
    app.follow("--prune");
    let (good, written) = (app.repo.head(), app.writes());
    let breakages: [(Breakage, &str); 6] = [
        (|repo| repo.write("app/kustomization.yaml", "resources: []\n"), "it has no objects"),
        (|repo| repo.remove("app/kustomization.yaml"), "has lost its kustomization.yaml"),
        (|repo| repo.remove("app/trim.yaml"), "trim.yaml"),
        (|repo| repo.write("app/trim.yaml", "kind: [\n"), "kustomize cannot build"),
        (|repo| repo.edit("app/trim.yaml", "colour", "no such key"), "refuses it as invalid"),
        (|repo| (repo.git("mv app moved"), repo).1, "there is no folder app"),
    ];
    for (breakage, reason) in breakages {
        breakage(app.repo.edit("app/paint.yaml", "red", "blue"));
        app.push("Break it").exits(1).says(reason);
        let recorded = app.events().len();
        app.sync("").exits(1);
        assert_eq!(app.events().len(), recorded, "{reason} is recorded again");
        app.run("status").says(&good).says(reason);
        app.repo.git("revert --no-edit HEAD");
    }
    assert_eq!(app.writes(), written);
    app.sync("").exits(0);
    app.run("status").exits(0).never_says("there is no folder");
}

#[test]
fn a_force_push_waits_and_consent_is_for_the_commit_that_was_shown() {
    let app = Followed::painted("src-forced");
    app.follow("");
    let amend = |from, to| app.repo.edit("app/paint.yaml", from, to).git("commit --amend --all --no-edit");
    amend("red", "blue");
    app.sync("").exits(1).says("force-push").says("--accept");
    amend("blue", "green");
    app.sync("--accept").exits(1).says("your consent does not count for this newer one");
    assert_eq!(app.colour("cm/paint"), "red");
    app.sync("--accept").exits(0);
    assert_eq!(app.colour("cm/paint"), "green");
    app.run("why cm/paint data.colour").exits(0).says("between commits");
}

#[test]
fn a_large_prune_waits_to_be_accepted() {
    let app = Followed::painted("src-large");
    let many = String::from_iter((0..30).map(|at| config_map(&format!("tin-{at}"), "red")));
    app.repo.write("app/tins.yaml", &many);
    app.follow("--prune");
    app.repo.remove("app/tins.yaml").edit("app/paint.yaml", "red", "blue");
    app.push("Tidy up").exits(1).says("is held").says("30");
    assert!(app.deletions().is_empty() && app.colour("cm/paint") == "red");
    app.sync("--accept").exits(0).says("30 deleted");
}

#[test]
fn a_loss_is_allowed_for_one_commit_only() {
    let app = Followed::painted("src-loss");
    app.repo.write("app/one.yaml", &claim("one", "slow")).write("app/two.yaml", &claim("two", "slow"));
    app.follow("--prune");
    app.run("source add app --allow-cascade").exits(2);
    app.repo.remove("app/one.yaml");
    app.push("Drop one").exits(1).says("--allow-cascade");
    assert_eq!(app.deletions(), [""; 0]);
    app.sync("--allow-cascade --timeout 1s");
    assert_eq!(app.deletions().len(), 1);
    app.repo.remove("app/two.yaml").commit("Drop two");
    app.sync("--timeout 1s").exits(1).says("--allow-cascade");
    assert!(app.deletions().iter().all(|deletion| deletion.ends_with("one")));
}

#[test]
fn an_emptied_file_of_a_chart_or_a_kustomization_waits() {
    let app = Followed::new("src-emptied");
    app.write_chart(
        "",
        &(config_map("paint", "red") + "{{ if .Values.login }}\n" + &secret("login", "x") + "{{ end }}"),
    );
    app.repo
        .write("app/prod.yaml", "login: true\n")
        .write("app/templates/trim.yaml", &config_map("trim", "red"));
    app.follow("--prune --values prod.yaml");
    for file in ["app/prod.yaml", "app/templates/trim.yaml"] {
        app.repo.write(file, "\n");
        app.push("Save it badly").exits(1).says(&format!("it empties {file}"));
        app.repo.git("revert --no-edit HEAD");
    }
    assert_eq!(app.deletions(), [""; 0]);
}

#[test]
fn a_setting_that_would_delete_waits() {
    let app = Followed::painted("src-mistyped");
    app.repo.write("other/trim.yaml", &config_map("trim", "white"));
    app.follow("--prune");
    app.ok("source add app --path other");
    app.sync("").exits(1).says("the source has new settings, and would delete ConfigMap src-mistyped/paint");
    assert_eq!(app.deletions(), [""; 0]);
    app.sync("--accept").exits(0).says("1 deleted");
    app.run("why cm/paint").exits(0).says("the source's settings changed").says("(path)");
}

#[test]
fn an_object_that_moves_to_another_source_is_not_deleted() {
    let app = Followed::painted("src-moved");
    app.repo
        .write("app/trim.yaml", &config_map("trim", "white"))
        .write("other/wall.yaml", &config_map("wall", "grey"));
    app.follow("--prune");
    app.ok("source add other --git repo --branch main --path other");
    app.repo.git("mv app/trim.yaml other");
    app.push("Move it").exits(1).says("which has moved to source other").says("wherefore forget");
    app.ok("forget cm/trim");
    app.sync("").exits(0);
    app.ok("source sync other");
    assert_eq!(app.status("cm/trim")["set"], "other");
    assert_eq!(app.deletions(), [""; 0]);
}
