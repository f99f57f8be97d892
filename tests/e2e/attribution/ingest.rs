//! A history from audit logs alone, with no cluster.

use std::process::Command;

use serde_json::{Value, json};

use super::is_stored;
use crate::support::manifests::config_map;
use crate::support::{Project, in_repository};

fn example() -> Vec<String> {
    let unpacked =
        Command::new("gzip").arg("-dc").arg(in_repository("examples/incident/audit.log.gz")).output();
    String::from_utf8(unpacked.unwrap().stdout).unwrap().lines().map(|line| format!("{line}\n")).collect()
}

fn rows(project: &Project) -> Vec<Value> {
    let rows = project.json("history")["rows"].as_array().unwrap().clone();
    Vec::from_iter(rows.iter().map(|row| json!([row["who"], row["what"], row["impact"]])))
}

#[test]
fn files_may_come_in_any_order_overlap_and_be_added_later_but_not_earlier() {
    let (lines, [whole, shuffled, in_turn, backwards]) =
        (example(), [(); 4].map(|()| Project::without_cluster()));
    let third = lines.len() / 3;
    for project in [&whole, &shuffled, &in_turn, &backwards] {
        project.write("early.log", &lines[..2 * third].concat());
        project.write("late.log", &lines[third..].concat());
    }
    whole.ok(&format!("ingest {}", in_repository("examples/incident/audit.log.gz").display()));
    assert_eq!(rows(&whole).len(), 4);

    shuffled.write("torn.log", &format!("{}{}", lines[0], &lines[1][..99]));
    shuffled.run("ingest late.log torn.log early.log late.log").exits(0).says("Skipped 1 unreadable line");
    assert_eq!(rows(&shuffled), rows(&whole));

    in_turn.ok("ingest early.log");
    in_turn.ok("ingest late.log");
    assert_eq!(rows(&in_turn), rows(&whole));
    assert_eq!(in_turn.json("ingest early.log late.log")["events"], 0);

    backwards.ok("ingest late.log");
    let before = backwards.events();
    backwards.run("ingest early.log").exits(2).says("ingest all the files afresh");
    assert_eq!(backwards.events(), before);
}

#[test]
fn its_folder_answers_every_question_holds_nothing_else_and_never_acts() {
    let project = Project::without_cluster();
    project.write("audit.log", &example().concat());
    project.run("ingest audit.log").exits(0).says("The history covers");
    let upgrade = project.json("history")["rows"][1]["event"].as_u64().unwrap();
    for (question, answer) in [
        ("blame deployment/web", "releaser (helm)"),
        (&format!("diff --from {} deployment/web", upgrade - 1), "shop/web:1.4 → shop/web:1.5"),
        (&format!("show deployment/web --at {}", upgrade - 1), "image: shop/web:1.4"),
        ("report", "oncall"),
        ("verify", "head"),
    ] {
        project.run(question).exits(0).says(answer);
    }
    let before = project.events();
    project.write("app.yaml", &config_map("a", "red"));
    for command in ["apply -f app.yaml --target dir:out", "delete deployment/web", "activate --yes"] {
        project.run(command).exits(2).says("audit logs");
    }
    assert_eq!(project.events(), before);

    project.ok("apply -f app.yaml --target dir:out --state other");
    project.run("ingest audit.log --state other").exits(2).says("has another history");
}

fn entries() -> Vec<Value> {
    Vec::from_iter(example().iter().map(|line| line.parse().unwrap()))
}

fn ingested(entries: &[Value]) -> Project {
    let project = Project::without_cluster();
    project.write("audit.log", &entries.iter().map(|entry| format!("{entry}\n")).collect::<String>());
    project.ok("ingest audit.log");
    project
}

#[test]
fn a_deletion_that_is_an_objects_first_entry_keeps_its_author() {
    let deletions = entries()
        .into_iter()
        .filter(|entry| entry["verb"] == "delete" && entry["objectRef"]["resource"] == "pods");
    assert_eq!(rows(&ingested(&Vec::from_iter(deletions)))[0][0], "replicaset-controller");
}

#[test]
fn a_change_whose_entry_is_missing_is_not_given_to_the_next_writer() {
    let write = |second: u8, user: &str, manager: &str, labels: Value, managers: Value| {
        let entry = |(manager, label): (&String, &Value)| json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{}", label.as_str().unwrap()): {}}}}});
        let managers = Vec::from_iter(managers.as_object().unwrap().iter().map(entry));
        let metadata = json!({"name": "web", "namespace": "shop", "uid": "1", "resourceVersion": second.to_string(), "labels": labels, "managedFields": managers});
        let time = format!("2026-03-02T03:00:0{second}.000000Z");
        json!({
            "auditID": second.to_string(), "stage": "ResponseComplete", "verb": "patch", "user": {"username": user},
            "requestURI": format!("/?fieldManager={manager}"), "responseStatus": {"code": 200},
            "objectRef": {"resource": "services", "namespace": "shop", "name": "web"},
            "requestObject": {"metadata": {"labels": {"team": labels["team"]}}},
            "responseObject": {"apiVersion": "v1", "kind": "Service", "metadata": metadata},
            "requestReceivedTimestamp": time, "stageTimestamp": time,
        })
    };
    let project = ingested(&[
        write(1, "releaser", "kubectl-label", json!({"team": "a"}), json!({"kubectl-label": "team"})),
        write(
            3,
            "releaser",
            "kubectl-label",
            json!({"team": "b", "app": "broken"}),
            json!({"kubectl-label": "team", "kubectl-patch": "app"}),
        ),
    ]);
    project.run("why service/web").says("by releaser or somebody whom the log lacks");
}

#[test]
fn a_server_whose_clock_is_ahead_does_not_part_causes_from_their_effects() {
    let mut skewed = entries();
    for entry in skewed.iter_mut().filter(|entry| {
        entry["objectRef"]["resource"] == "deployments" && entry["user"]["username"] == "oncall"
    }) {
        for member in ["requestReceivedTimestamp", "stageTimestamp"] {
            let time: jiff::Timestamp = entry[member].as_str().unwrap().parse().unwrap();
            entry[member] = json!(time + jiff::SignedDuration::from_millis(500));
        }
    }
    assert_eq!(rows(&ingested(&skewed)), rows(&ingested(&entries())));
}

#[test]
fn no_secret_of_a_log_is_stored_or_printed() {
    let entry = |second: u8, resource: &str, code: u16, object: Value| {
        let time = format!("2026-03-02T03:00:0{second}.000000Z");
        let entry = json!({
            "auditID": second.to_string(), "level": "RequestResponse", "stage": "ResponseComplete", "verb": "create",
            "user": {"username": "oncall", "extra": {"accessKeyId": ["canary-key"]}},
            "objectRef": {"resource": resource, "namespace": "shop", "name": "login"},
            "responseStatus": {"code": code, "message": "canary-echo"},
            "requestObject": object, "responseObject": object, "requestReceivedTimestamp": time, "stageTimestamp": time,
        });
        format!("{entry}\n")
    };
    let object = |kind: &str, member: &str, value: Value| {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": json!({"kind": kind, member: value}).to_string()});
        let metadata = json!({"name": "login", "namespace": "shop", "uid": kind, "resourceVersion": "1", "annotations": annotations});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, member: value})
    };
    let secret = object("Secret", "data", json!({"word": "canaryCANARY"}));
    let pod = object(
        "Pod",
        "spec",
        json!({"containers": [{"name": "app", "env": [{"name": "DB_PASSWORD", "value": "canary-Zx81pq"}]}]}),
    );
    let project = Project::without_cluster();
    let lines = [
        entry(1, "secrets", 201, secret.clone()),
        entry(2, "secrets", 422, secret),
        entry(3, "pods", 201, pod),
    ];
    project.write("audit.log", &format!("{}{{\"canary-torn\n", lines.concat()));
    let ingestion = project.command("ingest audit.log").env("WHEREFORE_LOG", "trace").output().unwrap();
    crate::support::Run::from(ingestion).exits(0).never_says("canary");
    project.run("show secret/login").says("<secret:");
    assert!(!is_stored(&project, "canary"));
}

#[test]
#[ignore = "needs ../shared"]
fn the_sample_log_gives_the_history_that_its_readme_tells() {
    let project = Project::without_cluster();
    let sample = in_repository("../shared/specs/samples/kubernetes.jsonl");
    project.run(&format!("ingest {}", sample.display())).exits(0).never_says("canary");
    assert!(!is_stored(&project, "canary-7714"));
    project.run("log deployment/web").says("2 → 0").says("oncall as break-glass").never_says("releaser");
    project.run("why deployment/web").says("was deleted by oncall");
    project.run("blame deployment/web").says("webhook mirror.example.com");
    project.run("why pod/api-7c9b6d-x2k4p").says("oncall").says("evict");
    project.run("why cm/job-q7w2n").says("was deleted by releaser");
    project.run("why deployment/api").says("releaser (helm) sent a patch").says("not logged");
}
