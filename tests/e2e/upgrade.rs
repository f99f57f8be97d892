//! What a released program stored, in `tests/fixtures`, still opens and gives the answers that it gave then.

use std::fs;
use std::path::Path;

use axum::Json;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::socket::http;
use crate::support::postgres::Postgres;
use crate::support::{Aws, Cluster, Project, Proxy, eventually};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0.1.0");

fn copy_of_the_fixture() -> Project {
    copy_of(FIXTURE)
}

pub fn copy_of(fixture: &str) -> Project {
    let project = Project::without_cluster();
    project.write("released", "");
    for entry in WalkDir::new(fixture).min_depth(1).into_iter().map(Result::unwrap) {
        let copy = project.path("").join(entry.path().strip_prefix(fixture).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(copy).unwrap();
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
    project
}

/// One value, or for `log` one for each event.
fn values(json: &str) -> Value {
    serde_json::Deserializer::from_str(json).into_iter::<Value>().map(Result::unwrap).collect()
}

fn recorded(project: &Project, name: &str) -> Value {
    values(&project.read(&format!("answers/{name}.json")))
}

/// An answer may gain members, and may change in no other way.
#[track_caller]
fn assert_extends(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone; it was {then}"));
                assert_extends(now, then, &format!("{path}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_extends(now, then, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// Undoes what the changelog says of the steps of `why`.
fn fold_steps(answer: &mut Value) {
    match answer {
        Value::Array(items) => items.iter_mut().for_each(fold_steps),
        Value::Object(step) => {
            step.values_mut().for_each(fold_steps);
            if !step.contains_key("event") || !step.contains_key("summary") || step.contains_key("cause") {
                return;
            }
            let mut list = |member| {
                serde_json::from_value::<Vec<Value>>(step.remove(member).unwrap_or(json!([]))).unwrap()
            };
            let (because, mut notes) = ([list("because"), list("after")].concat(), list("notes"));
            notes.retain(|note| !note.as_str().unwrap().starts_with("the person is unknown"));
            notes.splice(..0, step.get("impact").cloned());
            step.extend([("because".into(), because.into()), ("notes".into(), notes.into())]);
        }
        _ => {}
    }
}

#[track_caller]
fn assert_answers(project: &Project, name: &str, arguments: &str) {
    let (mut now, mut then) = (values(&project.ok(&format!("{arguments} -o json"))), recorded(project, name));
    // A resource's log has gained the commands behind its events.
    let was_listed =
        |event: &Value| then.as_array().unwrap().iter().any(|earlier| earlier["seq"] == event["seq"]);
    now.as_array_mut().unwrap().retain(|event| event["type"] != "change" || was_listed(event));
    fold_steps(&mut now);
    if name == "diff" {
        // It cited a later repair, of a field that the difference does not show.
        then[0]["resources"][4]["event"] = 105.into();
    }
    assert_extends(&now, &then, name);
}

fn assert_answers_as_before(project: &Project) {
    let queries = project.read("queries");
    assert!(!queries.is_empty());
    for (name, arguments) in queries.lines().map(|line| line.split_once(' ').unwrap()) {
        assert_answers(project, name, arguments);
    }
    assert_replays(project, "");
}

/// A later planner may decide otherwise, and then says so with exit 4.
#[track_caller]
fn assert_replays(project: &Project, file: &str) {
    let run = project.run(&format!("replay {file} -o json"));
    let (now, then) = (run.json(), recorded(project, "replay")[0].take());
    run.exits(if now["revised"].is_null() { 0 } else { 4 });
    for member in ["head", "compacted", "passes", "unchecked_passes", "difference"] {
        assert_extends(&now[member], &then[member], member);
    }
}

/// The names and bytes of the files in a folder.
fn contents(project: &Project, folder: &str) -> Vec<(String, Vec<u8>)> {
    let name = |file: &Path| file.strip_prefix(project.path(folder)).unwrap().display().to_string();
    project.files(folder).iter().map(|file| (name(file), fs::read(file).unwrap())).collect()
}

fn assert_opens_unchanged(project: &Project) {
    let stored = || ["state/journal", "state/archive", "state/secrets"].map(|it| contents(project, it));
    let before = stored();
    assert_answers(project, "verify", "verify");
    assert_answers_as_before(project);
    assert_eq!(project.ok("export"), project.read("export.jsonl"));
    assert!(stored() == before, "opening has changed what is stored");

    // This comes last, since a daemon records that it cannot reach the targets.
    let _daemon = project.daemon();
    assert_extends(&json!([http(project, "GET /v1/sets", "").1]), &recorded(project, "sets"), "sets");
}

#[test]
fn a_released_state_folder_opens_verifies_and_answers_as_before() {
    assert_opens_unchanged(&copy_of_the_fixture());
}

#[test]
fn a_released_state_folder_answers_the_same_without_its_index() {
    let project = copy_of_the_fixture();
    fs::remove_dir_all(project.path("state/index")).unwrap();
    assert_opens_unchanged(&project);
}

#[test]
fn a_released_export_replays_and_imports() {
    let project = copy_of_the_fixture();
    fs::remove_dir_all(project.path("state")).unwrap();
    assert_replays(&project, "export.jsonl");
    project.ok("import export.jsonl");
    assert_answers_as_before(&project);
}

#[test]
fn a_released_backup_restores_with_its_secrets() {
    let project = copy_of_the_fixture();
    let secrets = contents(&project, "state/secrets");
    fs::remove_dir_all(project.path("state")).unwrap();
    project.ok("restore backup");
    assert_answers_as_before(&project);
    assert_eq!(contents(&project, "state/secrets"), secrets);
}

#[test]
fn a_released_archive_still_gives_the_whole_history() {
    let project = copy_of_the_fixture();
    project.write("all.jsonl", &project.ok("export --archived"));
    let replayed = project.run("replay all.jsonl -o json").json();
    assert_eq!(replayed["difference"], Value::Null);
    assert_eq!(replayed["head"], recorded(&project, "verify")[0]["head"]);
    assert_eq!(replayed["compacted"], Value::Null);
}

#[test]
fn released_secrets_unseal_and_the_same_manifests_change_nothing() {
    let (cluster, project) = (Cluster::start(), Aws::serving(copy_of_the_fixture()));
    let user = cluster.admin();
    project.write("kubeconfig", &cluster.kubeconfig(&user, "dev", None).to_string());
    // With the recorded uid, this is the recorded cluster after it has lost everything.
    let (proxy, uid) = (Proxy::before(&project), project.read("cluster-uid"));
    proxy.intercept(move |request| {
        let asks_identity = request == "GET /api/v1/namespaces/kube-system";
        asks_identity.then(|| Json(json!({"metadata": {"uid": uid}})).into_response())
    });

    let daemon = project.daemon();
    for resource in ["secret/login", "configmap/settings-2", "configmap/database", "deployment/web"] {
        eventually(&format!("{resource} is back"), || cluster.get(resource, "shop").is_some());
    }
    Aws::settles("shop-database", "CREATE_COMPLETE");
    let login = cluster.get("secret/login", "shop").unwrap();
    assert_eq!(login["data"]["password"], BASE64_STANDARD.encode("dummy-password-2"));
    let web = cluster.get("deployment/web", "shop").unwrap();
    let container = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["env"][0]["value"], "dummy-token");
    assert_eq!(container["envFrom"][0]["configMapRef"]["name"], "settings-2");
    assert_eq!(Aws::setting("shop-database-password"), "dummy-stack-password");

    for resource in ["stack/shop-database", "deployment/web"] {
        project.reaches(resource, "in-sync");
    }
    daemon.stop();
    project.ok("plan -f infra.yaml --set infra --check");
    project.ok("plan -f shop.yaml --set shop --check");
}

#[test]
fn the_archive_proves_a_snapshot_that_goes_back_to_a_released_one() {
    let project = copy_of_the_fixture();
    let head = recorded(&project, "verify")[0]["head"]["hash"].as_str().unwrap().to_owned();
    project.ok("compact --before 0s");
    project.ok(&format!("verify --head {head}"));
}

#[test]
fn a_journal_in_postgresql_of_format_1_gives_a_new_mirror_the_same_history() {
    let (project, database) = (copy_of_the_fixture(), Postgres::shared().database());
    let sealed = project.read("state/secrets/sealed");
    fs::rename(project.path("state/secrets/key"), project.path("key")).unwrap();
    fs::remove_dir_all(project.path("state")).unwrap();
    database.sql(include_str!("../fixtures/postgresql-1.sql"));
    // A leader would record that it cannot reach the targets.
    database.sql("UPDATE journal SET holder = 'another', lease_until = now() + '1 hour'");
    project.daemon_on(&database, "").stop();
    assert_answers_as_before(&project);
    assert_eq!(project.ok("export"), project.read("export.jsonl"));
    assert!(project.read("state/secrets/sealed").ends_with(&sealed));
}
