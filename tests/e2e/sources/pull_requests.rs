//! `plan --source NAME --ref REF`, and the pipeline script that wraps it.

use super::{Followed, paint};
use crate::support::command::{isolated, path_with_tools, program};
use crate::support::manifests::*;
use crate::support::{Run, in_repository};

/// The branch `topic` has these values, and `main` has moved on since.
fn with_pull_request(namespace: &'static str, values: &str) -> Followed {
    let app = Followed::new(namespace);
    app.write_chart(
        "colour: red\n\nsize: 1\n",
        &(paint("{{ .Values.colour }}") + &config_map("trim", "white")),
    );
    app.follow("--prune");
    app.repo.git("switch --create topic");
    app.repo.write("app/values.yaml", values).commit("Repaint @everyone <img src=x>");
    app.repo.git("switch main");
    app.repo.write("app/templates/later.yaml", &config_map("later", "red"));
    app.push("Add another").exits(0);
    app
}

fn pipeline(app: &Followed) -> Run {
    let mut script = isolated(in_repository("examples/pull-request-plan.sh"), &app.path(""));
    std::fs::create_dir_all(app.path("bin")).unwrap();
    std::os::unix::fs::symlink(program(), app.path("bin/wherefore")).unwrap();
    script.env("PATH", format!("{}:{}", app.path("bin").display(), path_with_tools()));
    script
        .env("WHEREFORE_STATE", app.path("state"))
        .args(["app", "topic", "plan.md"])
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_pull_request_is_planned_as_merged_by_the_line_and_nothing_is_recorded() {
    let app = with_pull_request("src-pull", "colour: blue\n\nsize: 1\n\nreplicaCuont: 3\n");
    app.recolour("cm/trim", "black");
    let (events, written) = (app.events(), app.writes());
    pipeline(&app).exits(0);
    let comment = app.read("plan.md");
    assert!(comment.starts_with("<!-- wherefore-plan:app -->\n"), "{comment}");
    let order = [
        "by the line",
        "app/values.yaml:1",
        "blue",
        "change nothing",
        "app/values.yaml:5",
        "Existing drift",
        "black",
    ];
    let places = order.map(|text| comment.find(text).unwrap_or_else(|| panic!("no {text} in {comment}")));
    assert!(places.is_sorted(), "{comment}");
    let outside_code = String::from_iter(comment.split('`').step_by(2));
    assert!(!outside_code.contains("<img") && !outside_code.contains("@everyone"), "{comment}");
    app.run("plan --source app --ref topic").exits(0).never_says("to delete");
    assert_eq!(app.ok("plan --source app --ref topic -o markdown"), comment);
    assert_eq!((app.events(), app.writes()), (events, written));
}

#[test]
fn a_conflict_fails_the_pipeline() {
    let app = with_pull_request("src-conflict", "colour: blue\n\nsize: 1\n");
    app.repo.edit("app/values.yaml", "red", "green").commit("Paint it green");
    pipeline(&app).exits(2);
    let comment = app.read("plan.md");
    assert!(
        comment.starts_with("<!-- wherefore-plan:app -->\n") && comment.contains("app/values.yaml"),
        "{comment}"
    );
}

#[test]
fn a_large_plan_fits_a_comment_and_says_what_was_cut() {
    let app = with_pull_request("src-long", "colour: blue\n");
    let keys = "{{ range until 3000 }}\n  key-{{ . }}-of-many-more: {{ $.Values.colour }}{{ end }}\n";
    app.repo.write("app/templates/long.yaml", &(config_map("long", "red") + keys));
    app.push("Add many keys").exits(0);
    let comment = app.ok("plan --source app --ref topic -o markdown");
    assert!(comment.len() <= 65_536 && comment.contains("Cut to fit"), "{} bytes", comment.len());
}
