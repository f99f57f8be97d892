//! Renaming and recreating built-in kinds.

use serde_json::json;

use crate::app::{App, FILE};
use crate::support::{Cluster, eventually};

const IMMUTABLE: &str = include_str!("fixtures/immutable.yaml");
const JOB: &str = include_str!("fixtures/job.yaml");

/// The Deployment's ConfigMap and Secret, and how often its spec has been changed.
fn sources(app: &App) -> String {
    let web = app.get("deployment/web");
    let from = &web["spec"]["template"]["spec"]["containers"][0]["envFrom"];
    let [map, secret] =
        [&from[0]["configMapRef"], &from[1]["secretRef"]].map(|to| to["name"].as_str().unwrap());
    format!("{map} {secret}, updates: {}", web["metadata"]["generation"].as_u64().unwrap() - 1)
}

fn job(namespace: &str, on_change: &str) -> App<'static> {
    let manifest = JOB.replace("note: none", &format!("wherefore.dev/on-change: {on_change}"));
    App::applied(Cluster::shared(), namespace, &manifest)
}

#[test]
fn immutable_config_maps_and_secrets_are_renamed() {
    let app = App::applied(Cluster::shared(), "rename-immutable", IMMUTABLE);
    app.edit("level: v0", "level: v1");
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("this restarts its pods");
    app.apply().exits(0);
    assert_eq!(sources(&app), "settings-1 login, updates: 1");
    assert_eq!(app.get("configmap/settings")["data"]["level"], "v0");
    assert_eq!(app.get("configmap/settings-1")["data"]["level"], "v1");

    app.change("first-password", "second-password");
    assert_eq!(sources(&app), "settings-1 login-1, updates: 2");
    assert_eq!(app.get("secret/login-1")["data"]["password"], "c2Vjb25kLXBhc3N3b3Jk");
    let log = app.project.ok("log -o json");
    assert!(!log.contains("second-password") && !log.contains("c2Vjb25kLXBhc3N3b3Jk"));

    app.change("immutable: true", "  labels: {team: web}\nimmutable: true");
    assert_eq!(sources(&app), "settings-1 login-1, updates: 2");
    assert_eq!(app.get("secret/login-1")["metadata"]["labels"]["team"], "web");
}

#[test]
fn a_copy_without_the_key_renames_nothing() {
    let app = App::applied(Cluster::shared(), "rename-keyless", IMMUTABLE);
    app.change("first-password", "second-password");
    let project = &app.project;
    project.write("all.jsonl", &project.ok("export"));
    for copy in ["found", "lost"] {
        project.ok(&format!("import all.jsonl --state {copy}"));
        project
            .run(&format!("activate --yes --state {copy}"))
            .exits(1)
            .says("secret/login")
            .says("copy secrets/");
    }
    std::fs::create_dir_all(project.path("found/secrets")).unwrap();
    for file in ["key", "sealed"] {
        std::fs::copy(
            project.path(&format!("state/secrets/{file}")),
            project.path(&format!("found/secrets/{file}")),
        )
        .unwrap();
    }
    project.ok("forget secret/login --state lost");
    for copy in ["found", "lost"] {
        project.ok(&format!("activate --yes --state {copy}"));
        project.ok(&format!("apply -f {FILE} --state {copy}"));
        assert_eq!(sources(&app), "settings login-1, updates: 1");
        project.ok(&format!("replay --state {copy}"));
    }
}

#[test]
fn an_equal_secret_that_we_left_under_the_next_name_is_taken_over() {
    let app = App::applied(Cluster::shared(), "rename-secret-taken", IMMUTABLE);
    let secret = IMMUTABLE.split("---\n").nth(1).unwrap();
    app.create_externally(&secret.replace("login", "login-1").replace("first", "their"));
    let left_behind = secret.replace("login", "login-2").replace("first", "second");
    let arguments =
        ["apply", "--server-side", "--field-manager=wherefore", "-n", "rename-secret-taken", "-f", "-"];
    Cluster::shared().kubectl_stdin(&arguments, &left_behind);
    app.change("first-password", "second-password");
    assert_eq!(sources(&app), "settings login-2, updates: 1");
}

#[test]
fn clean_up_spares_what_a_replica_set_or_a_pod_uses() {
    let app = App::applied(Cluster::shared(), "rename-clean-up", IMMUTABLE);
    let pod = |map: &str| json!({"containers": [{"name": "app", "image": "web:1", "envFrom": [{"configMapRef": {"name": map}}]}]});
    let labels = json!({"app": "old"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("settings-1")});
    for (version, kind, name, spec) in [
        ("v1", "ServiceAccount", "default", json!(null)),
        ("apps/v1", "ReplicaSet", "old", json!({"selector": {"matchLabels": labels}, "template": template})),
        ("v1", "Pod", "stray", pod("settings-3")),
    ] {
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        app.create_externally(&object.to_string().replace(r#","spec":null"#, ""));
    }
    let _daemon = app.project.daemon();
    for level in 0..10 {
        app.change(&format!("level: v{level}"), &format!("level: v{}", level + 1));
    }
    eventually("only the spared copies are left", || {
        app.names("configmaps").replace("settings-", "") == "settings 1 10 3 5 6 7 8 9"
    });
}

#[test]
fn on_change_rename_serves_any_kind() {
    let app = job("rename-annotated", "rename");
    app.change("migrate:1", "migrate:2").says("this runs the job again");
    assert_eq!(app.names("jobs"), "migrate migrate-1");
    app.apply().exits(0).says("1 in sync");
    app.project.ok("delete job/migrate");
    assert_eq!(app.names("jobs"), "");
}

#[test]
fn on_change_recreate_deletes_only_for_a_manifest_that_the_server_accepts() {
    let app = job("rename-recreate", "recreate");
    let (first, writes) = (app.get("job/migrate"), app.writes());
    app.edit("migrate:1", "migrate:2");
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("1 to recreate");
    for mistake in ["restartPolicy: Sometimes", "restartPolicy: Never\n      misspelt: true"] {
        app.edit("restartPolicy: Never", mistake);
        app.apply().exits(1).says("refused");
        assert_eq!(app.writes(), writes);
        app.edit(mistake, "restartPolicy: Never");
    }

    app.apply().exits(0).says("1 recreated");
    let second = app.get("job/migrate");
    assert_ne!(second["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!(second["spec"]["template"]["spec"]["containers"][0]["image"], "migrate:2");
}

#[test]
fn an_immutable_field_is_held_with_the_options() {
    let app = App::applied(Cluster::shared(), "rename-refused", JOB);
    let uid = || app.get("job/migrate")["metadata"]["uid"].take();
    let first = uid();
    app.edit("migrate:1", "migrate:2");
    app.apply().exits(1).says("immutable").says("wherefore.dev/on-change").says("recreate").says("rename");
    assert_eq!(uid(), first);

    app.change("note: none", "wherefore.dev/on-change: recreate").says("1 recreated");
    assert_ne!(uid(), first);
}

#[test]
fn an_old_name_changes_nothing_and_the_refusal_names_the_live_one() {
    let app = App::applied(Cluster::shared(), "rename-old-name", IMMUTABLE);
    app.change("level: v0", "level: v1");
    app.change("level: v1", "level: v2");
    for command in ["delete", "forget", "pause -m wait", "resume"] {
        app.project.run(&format!("{command} cm/settings-1")).exits(2).says("live object is settings-2");
    }
    assert_eq!(app.names("configmaps"), "settings settings-1 settings-2");
    app.project.ok("why cm/settings-1");
    app.project.ok("pause cm/settings-2 -m wait");
    app.project.ok("resume cm/settings");
    app.project
        .run(&format!("delete -f {FILE}"))
        .exits(0)
        .says("3 deleted")
        .says("2 superseded copies deleted");
}

#[test]
fn a_secret_may_move_to_its_new_name_only_unchanged() {
    let app = App::applied(Cluster::shared(), "rename-secret-moved", IMMUTABLE);
    app.change("first-password", "second-password");
    let before = app.project.json("status")["seq"].take();
    app.edit("login", "login-1");
    app.edit("second-password", "third-password");
    app.apply().exits(2).says("by a rename").never_says("-password");
    app.change("third-password", "second-password").says("3 in sync");
    assert_eq!(sources(&app), "settings login-1, updates: 1");

    app.change("second-password", "third-password");
    assert_eq!(sources(&app), "settings login-2, updates: 2");
    app.project.ok(&format!("rollback --to {before}"));
    app.apply().exits(0);
    app.project.ok(&format!("delete -f {FILE}"));
    assert_eq!(app.names("secrets"), "");
}

#[test]
fn a_forgotten_resource_is_not_taken_up_again_under_an_old_name() {
    let app = App::applied(Cluster::shared(), "rename-forgotten", IMMUTABLE);
    app.change("level: v0", "level: v1");
    app.change("level: v1", "level: v2");
    app.project.ok("forget cm/settings");
    app.edit("settings", "settings-1");
    app.apply().exits(2).says("live object is settings-2");
    app.change("settings-1", "settings-2").says("1 adopted");
    assert_eq!(sources(&app), "settings-2 login, updates: 2");
}
