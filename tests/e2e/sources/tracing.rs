//! From a field to the line that caused it.

use super::{Followed, paint};
use crate::support::manifests::*;
use crate::support::{Cluster, Run, eventually, linger};

const VALUES: &str = "first: a\n\nsecond: b\n\nunused: c\n";

fn chart(namespace: &'static str, template: &str) -> Followed {
    let app = Followed::new(namespace);
    app.write_chart(VALUES, &(paint(template) + "  finish: matt\n"));
    app.follow("");
    app
}

#[track_caller]
fn why_colour(app: &Followed) -> Run {
    app.run("why cm/paint data.colour").exits(0)
}

fn edit_all(app: &Followed) {
    app.repo.write("app/values.yaml", "first: x\n\nsecond: z\n\nunused: w\n");
    app.push("Edit all three").exits(0);
}

#[test]
fn one_edit_is_named_with_the_commit_that_wrote_it_inside_a_merge() {
    let app = chart("src-merge", "{{ .Values.second }}");
    app.repo.git("switch --create topic");
    let commit = app.repo.edit("app/values.yaml", "second: b", "second: z").commit_by("painter", "Try z");
    app.repo.edit("app/values.yaml", "unused: c", "unused: w").commit_by("bystander", "Tidy up");
    app.repo.git("switch main");
    app.repo.git("merge --no-ff --no-edit topic");
    // The line moves, in a later commit of the same sync.
    app.repo.edit("app/values.yaml", "first", "# Values\nfirst");
    app.push("Add a heading").exits(0);
    for command in ["why cm/paint data.colour", "why cm/paint", "blame cm/paint", "history"] {
        let answer = app.run(command).exits(0);
        answer.says("app/values.yaml:3").says(&commit).says("painter").never_says("bystander");
    }
    why_colour(&app).says("Try z");
    app.run("why cm/paint data.finish")
        .exits(0)
        .says("unchanged since first applied")
        .never_says("values.yaml");
}

#[test]
fn edits_that_are_all_needed_are_named_together() {
    let app = chart("src-together", "{{ .Values.first }}@{{ .Values.second }}");
    edit_all(&app);
    why_colour(&app)
        .says("together")
        .says("app/values.yaml:1")
        .says("app/values.yaml:3")
        .never_says("yaml:5");
}

#[test]
fn edits_of_which_any_would_do_are_all_named() {
    let app = chart("src-either", "{{ or (eq .Values.first `x`) (eq .Values.second `z`) }}");
    edit_all(&app);
    why_colour(&app).says("one of").says("app/values.yaml:1").says("app/values.yaml:3").never_says("yaml:5");
}

#[test]
fn too_many_commits_give_a_range_and_no_line() {
    let app = chart("src-between", "{{ .Values.first }}");
    let from = app.repo.head();
    for at in 0..22 {
        app.repo.write("app/values.yaml", &format!("first: v{at}\n")).commit("Count");
    }
    app.sync("").exits(0);
    why_colour(&app)
        .says(&format!("between commits {from} and {}", app.repo.head()))
        .never_says("values.yaml:");
}

#[test]
fn a_commit_that_does_not_render_is_joined_with_the_next() {
    let app = chart("src-joined", "{{ .Values.first }}");
    app.repo.write("app/templates/broken.yaml", "{{");
    let commit = app.repo.edit("app/values.yaml", "first: a", "first: x").commit_by("painter", "Try x");
    app.repo.remove("app/templates/broken.yaml");
    app.push("Mend it").exits(0);
    why_colour(&app).says("app/values.yaml:1").says(&commit).says("painter");
}

#[test]
fn a_change_of_settings_is_not_credited_to_a_commit() {
    let app = chart("src-settings", "{{ .Release.Name }}");
    app.ok("source add app --release other");
    edit_all(&app);
    why_colour(&app).says("the source's settings changed").never_says("values.yaml:");
}

#[test]
fn enabling_an_old_patch_is_the_edit_and_a_shadowed_base_is_none() {
    let app = Followed::new("src-overlay");
    app.repo.write("base/kustomization.yaml", "resources: [paint.yaml]\n");
    app.repo
        .write("base/paint.yaml", &config_map("paint", "red"))
        .write("app/blue.yaml", &config_map("paint", "blue"));
    app.repo.write("app/kustomization.yaml", "resources: [../base]\n");
    app.follow("");
    app.repo.write("app/kustomization.yaml", "resources: [../base]\npatches: [{path: blue.yaml}]\n");
    app.repo.edit("base/paint.yaml", "red", "green");
    app.push("Use the patch").exits(0);
    why_colour(&app).says("app/kustomization.yaml:2").never_says("base/paint.yaml");
}

#[test]
fn a_new_line_next_to_the_cause_is_not_named_with_it() {
    let app = chart("src-adjacent", "{{ .Values.second }}");
    app.repo.edit("app/values.yaml", "second: b\n", "# Darker\nsecond: z\nmisspelt: 1\n");
    app.push("Darken it").exits(0);
    why_colour(&app).says("app/values.yaml:4 changed");
}

#[test]
fn neither_a_later_comment_nor_the_merge_gets_the_blame() {
    let app = chart("src-writers", "{{ .Values.first }}");
    app.repo.edit("app/templates/all.yaml", "matt", "{{ .Values.unused | default `none` }}");
    app.push("Use it").exits(0);
    app.repo.git("switch --create topic");
    let changed = app.repo.edit("app/values.yaml", "first: a", "first: x").commit("Try x");
    let removed = app.repo.edit("app/values.yaml", "unused: c\n", "").commit("Drop it");
    app.repo.edit("app/values.yaml", "first: x", "first: x # Darker").commit_by("bystander", "Explain");
    app.repo.git("switch main");
    app.repo.git("merge --no-ff --no-edit topic");
    app.sync("").exits(0);
    why_colour(&app).says(&changed).never_says("bystander");
    app.run("why cm/paint data.finish").exits(0).says(&format!("was removed in commit {removed}"));
}

#[test]
fn a_pod_leads_to_the_commit_that_replaced_it_even_after_a_stuck_rollout() {
    let app = Followed::on(Cluster::shared_with_workloads(), "src-stuck");
    let daemon = app.daemon_with("--observe deploy,rs,pods -n src-stuck");
    eventually("all is listed", || crate::socket::http(&app, "GET /readyz", "").0 == 200);
    let web = workload("Deployment", "web", "app:{{ .Values.tag }}")
        .replace("\nspec:\n", "\nspec:\n  replicas: 4\n");
    let first_pods = || {
        let pods = app.live("pods")["items"].take();
        let first =
            pods.as_array().unwrap().iter().filter(|pod| pod["spec"]["containers"][0]["image"] == "app:1");
        Vec::from_iter(first.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()))
    };
    // With no kubelet, no rollout ends.
    let release = |tag: u32, author: &str, left: usize| {
        app.repo.write("app/values.yaml", &format!("tag: {tag}\n")).commit_by(author, "Release");
        app.sync("").exits(0);
        eventually(&format!("{left} of the first pods are left"), || first_pods().len() == left);
        first_pods()
    };
    app.write_chart("", &web);
    app.add("");
    release(1, "developer", 4);
    let before = release(2, "bystander", 3);
    linger();
    let after = release(3, "releaser", 1);
    let gone = before.iter().find(|pod| !after.contains(pod)).unwrap();
    app.comes_to_say(&format!("why pod/{gone}"), "was deleted");
    app.comes_to_say(&format!("why pod/{gone}"), "app:2 → app:3");
    app.run(&format!("why pod/{gone}"))
        .exits(0)
        .says("app/values.yaml:1")
        .says("releaser")
        .never_says("bystander");
    daemon.stop();
}
