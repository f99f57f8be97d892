//! A daemon that follows the API server's audit log.

use std::sync::OnceLock;

use serde_json::json;

use super::{is_stored, observing};
use crate::support::manifests::*;
use crate::support::{Cluster, Daemon, Project, Sandbox, eventually, linger};

fn cluster() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(Cluster::with_full_audit_log)
}

fn following(project: &Project, kinds_and_namespace: &str) -> Daemon {
    observing(project, &format!("{kinds_and_namespace} --audit-log {}", cluster().audit_log().display()))
}

fn kubectl(user: &Project, arguments: &str) {
    user.tool("kubectl", "kubeconfig", arguments);
}

#[test]
fn every_answer_names_the_user_whom_they_acted_as_and_the_tool_until_the_name_is_erased() {
    let (sandbox, oncall) = (Sandbox::on(cluster(), "named"), Project::on(cluster(), "named"));
    sandbox.kubectl("create cm a --from-literal colour=red");
    let daemon = following(&sandbox, "configmaps -n named");
    kubectl(
        &oncall,
        r#"patch cm a -p {"data":{"colour":"blue"}} --as break-glass --as-group system:masters"#,
    );
    let words = format!("{} as break-glass (kubectl-patch)", oncall.user);
    sandbox.comes_to_say("why cm/a", &format!("was changed by {words}"));
    for question in [
        "blame cm/a",
        "log cm/a",
        "history",
        "log --actor break-glass",
        &format!("log --actor {}", oncall.user),
    ] {
        sandbox.run(question).exits(0).says(&words).says("blue");
    }
    sandbox.run("report").says("break-glass");
    let edit = sandbox.events().into_iter().find(|event| event["changes"][0]["to"] == "blue").unwrap();
    let person = ["user", "acted_as", "tool", "strength"].map(|member| &edit["person"][member]);
    assert_eq!(json!(person), json!([oncall.user, "break-glass", "kubectl-patch", "proven"]));
    sandbox.run(&format!("why cm/a --at {}", edit["seq"])).says(&words);
    assert!(sandbox.json("status")["audit_logs"][0]["lag_seconds"].is_u64());

    daemon.stop();
    sandbox.write("name", "break-glass");
    let redacted =
        sandbox.command("redact").stdin(std::fs::File::open(sandbox.path("name")).unwrap()).output();
    assert!(redacted.unwrap().status.success());
    // The next start reads the entry again.
    let daemon = following(&sandbox, "configmaps -n named");
    kubectl(&oncall, "create cm b");
    sandbox.comes_to_say("why cm/b", &oncall.user);
    daemon.stop();
    assert!(!is_stored(&sandbox, "break-glass"));
    sandbox.run("why cm/a").says("as <redacted>");
}

#[test]
fn a_gap_lists_every_writer_and_reading_again_records_nothing() {
    let sandbox = Sandbox::on(cluster(), "named-gap");
    let [oncall, releaser] = [(); 2].map(|()| Project::on(cluster(), "named-gap"));
    sandbox.kubectl("create cm a");
    following(&sandbox, "configmaps -n named-gap").stop();
    kubectl(&oncall, "label cm a team=a");
    kubectl(&releaser, "label cm a tier=b");
    let daemon = following(&sandbox, "configmaps -n named-gap");
    sandbox.comes_to_say("why cm/a", &format!("by {} or {}", oncall.user, releaser.user));
    assert!(sandbox.json("why cm/a")["last_change"]["person"].is_null());
    sandbox.run(&format!("log --actor {}", releaser.user)).says("possibly theirs");
    linger();
    daemon.stop();

    let attributions = || sandbox.events().iter().filter(|event| event["type"] == "attributed").count();
    let (before, _daemon) = (attributions(), following(&sandbox, "configmaps -n named-gap"));
    linger();
    assert_eq!(attributions(), before);
}

#[test]
fn a_pod_leads_to_whoever_deleted_the_one_before_also_after_a_compaction() {
    let (sandbox, oncall) = (Sandbox::on(cluster(), "named-pod"), Project::on(cluster(), "named-pod"));
    let daemon = following(&sandbox, "workloads -n named-pod");
    sandbox.apply(&[workload("Deployment", "web", "app:1")], "-m Launch").exits(0);
    let pod = || sandbox.live("pods")["items"][0]["metadata"]["name"].as_str().map(String::from);
    eventually("it has a Pod", || pod().is_some());
    let first = pod().unwrap();
    sandbox.comes_to_say(&format!("why pod/{first}"), "Launch");
    kubectl(&oncall, &format!("delete pod {first}"));
    eventually("it is replaced", || pod().is_some());

    let question = format!("why pod/{}", pod().unwrap());
    let cause = format!(
        "probably because Pod named-pod/{first} was marked for deletion by {} (kubectl)",
        oncall.user
    );
    sandbox.comes_to_say(&question, &cause);
    daemon.stop();
    sandbox.ok("compact --before 0s");
    sandbox.run(&question).says(&cause).never_says("Launch");
}

#[test]
fn an_entry_from_a_later_log_takes_back_a_name() {
    let sandbox = Sandbox::new("two-logs");
    let [idle, editor] = [(); 2].map(|()| Project::on(Cluster::shared(), "two-logs"));
    sandbox.kubectl("create cm a --from-literal colour=red");
    let mut start = json!({"auditID": "0", "stage": "ResponseComplete", "verb": "get"});
    for member in ["requestReceivedTimestamp", "stageTimestamp"] {
        start[member] = json!(jiff::Timestamp::now());
    }
    let _daemon = observing(&sandbox, "configmaps -n two-logs --audit-log early.log --audit-log late.log");
    let unchanged = sandbox.live("cm/a").to_string();
    for (user, object) in [(&idle, unchanged.clone()), (&editor, unchanged.replace("\"red\"", "\"blue\""))] {
        user.write("a.json", &object);
        kubectl(user, "replace -f a.json");
    }
    sandbox.comes_to_say("why cm/a", "blue");

    // Both carry the same version, and neither shows whether it changed anything.
    let log = std::fs::read_to_string(Cluster::shared().audit_log()).unwrap();
    let updates = log.lines().filter(|line| {
        ["/two-logs/configmaps/a?", "\"update\"", "ResponseComplete"].iter().all(|it| line.contains(it))
    });
    let mut updates = Vec::from_iter(updates.map(|line| line.parse::<serde_json::Value>().unwrap()));
    for member in ["requestReceivedTimestamp", "stageTimestamp"] {
        updates[0][member] = updates[1][member].clone();
    }
    sandbox.write("early.log", &format!("{start}\n{}\n", updates[0]));
    sandbox.comes_to_say("why cm/a", &idle.user);
    sandbox.write("late.log", &format!("{}\n", updates[1]));
    sandbox.comes_to_say("why cm/a", &format!("by {} or {}", idle.user, editor.user));
}
