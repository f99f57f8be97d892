//! Measures whether the names and causes that we give are true, with the API server's audit log as the judge.
//!
//! `TRUTH_SEED` and `TRUTH_ROUNDS` choose another run. `--nocapture` shows the figures.

mod judge;
mod poorer_log;
mod score;
mod users;

use std::thread;

use serde_json::Value;

use self::judge::Judge;
use self::poorer_log::PoorerLog;
use self::score::Score;
use self::users::{NAMESPACE, Users};
use crate::support::{Cluster, Kubelet, Project, eventually};

const OBSERVED: &str = "--observe workloads,configmaps,secrets,widgets";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_name_or_cause_is_wrong_and_nearly_all_are_given() {
    let cluster = Cluster::with_full_audit_log();
    let _kubelet = Kubelet::start(&cluster);
    let mut users = Users::new(&cluster, setting("TRUTH_SEED", 1));
    let [without_log, with_full_log, with_poorer_log] = &users.projects.clone();
    let poorer_log = PoorerLog::start(cluster.audit_log(), with_poorer_log.path("audit.log"));
    // Each kind is listed before the first change, as for a daemon that has long been up.
    let daemons = [
        without_log.daemon_with(OBSERVED),
        with_full_log.daemon_with(&format!("{OBSERVED} --audit-log {}", cluster.audit_log().display())),
        with_poorer_log.daemon_with(&format!("{OBSERVED} --audit-log audit.log")),
    ];
    let rounds = users.work(setting("TRUTH_ROUNDS", 3));
    for (project, marker) in
        [(without_log, "last"), (with_full_log, &users.marker()), (with_poorer_log, &users.marker())]
    {
        project.comes_to_say("why cm/marker", marker);
    }
    daemons.into_iter().for_each(|daemon| daemon.stop());
    drop(poorer_log);

    let afterwards = Project::without_cluster();
    std::fs::copy(cluster.audit_log(), afterwards.path("audit.log")).unwrap();
    afterwards.ok("ingest audit.log");
    let judge = Judge::new(&afterwards.read("audit.log"), rounds);
    let histories = [
        ("no log", &**without_log),
        ("full log", with_full_log),
        ("poorer log", with_poorer_log),
        ("ingest", &afterwards),
    ];
    let scores = thread::scope(|scope| {
        histories
            .map(|(name, project)| (name, project, &judge))
            .map(|(name, project, judge)| (name, scope.spawn(move || Score::of(project, judge))))
            .map(|(name, score)| (name, score.join().unwrap()))
    });
    let report = Vec::from_iter(scores.iter().map(|(name, score)| format!("{name}: {score}"))).join("\n");
    println!("{report}");
    let [_, full, poorer, _] = scores.each_ref().map(|(_, score)| score);
    assert!(scores.iter().all(|(_, score)| score.wrong.is_empty()), "{report}");
    // In a short run, one miss is more than a target allows.
    let [nearly_all, most] = if judge.changes.len() >= 250 { [0.99, 0.95] } else { [0.9, 0.9] };
    assert!(full.named.share() >= nearly_all && poorer.named.share() >= most, "{report}");
    assert!(full.traced.share() >= most && poorer.traced.share() >= most, "{report}");
    objects_come_out_as_they_are(&cluster, &afterwards);
}

/// Less what only the server keeps, and the values of secrets.
fn content(mut object: Value) -> Value {
    if let Some(data) = object.get("type").is_some().then(|| object["data"].as_object_mut()).flatten() {
        data.values_mut().for_each(|value| *value = Value::Null);
    }
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !["resourceVersion", "managedFields"].contains(&key.as_str()));
    object
}

fn objects_come_out_as_they_are(cluster: &Cluster, ingested: &Project) {
    let kinds =
        "deployments,replicasets,statefulsets,daemonsets,pods,jobs,cronjobs,hpa,configmaps,secrets,widgets";
    let mut compared = 0;
    // The schedule goes on, so the log is read up to a moment at which nothing was written.
    eventually("the cluster is at rest", || {
        let live = || {
            cluster.get(kinds, NAMESPACE).unwrap()["items"]
                .as_array()
                .unwrap()
                .iter()
                .cloned()
                .map(content)
                .collect()
        };
        let objects: Vec<Value> = live();
        ingested.ok(&format!("ingest {}", cluster.audit_log().display()));
        if objects != live() {
            return false;
        }
        for object in &objects {
            let (kind, name) =
                (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
            assert_eq!(content(ingested.json(&format!("show {kind}/{name} -n {NAMESPACE}"))), *object);
        }
        compared = objects.len();
        true
    });
    println!("ingest: all {compared} objects came out as they are");
    assert!(compared > 20);
}
