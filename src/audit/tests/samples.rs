//! The samples of the reference data, each read as its README says.

use super::writes_in;
use crate::Entry;
use crate::entry::{Answer, Verb};

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../../shared/specs/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn told(entry: &Entry) -> String {
    let version = entry.version.map(|version| format!(" -> {version}")).unwrap_or_default();
    format!(
        "{} ({}) {} {}/{}{version}",
        entry.person,
        entry.tool(),
        entry.verb_words(),
        entry.resource,
        entry.name
    )
}

#[test]
#[ignore = "needs ../shared"]
fn the_api_servers_own_log() {
    let (writes, unreadable) = writes_in(&sample("kubernetes.jsonl"));
    assert_eq!(
        Vec::from_iter(writes.iter().map(told)),
        [
            "oncall (kubectl-set) patch deployments/web -> 510",
            "releaser (kubectl-patch) patch deployments/web -> 510",
            "oncall (kubectl) patch scale deployments/web -> 520",
            "oncall as break-glass (kubectl-label) patch deployments/web -> 530",
            "oncall (kubectl) delete deployments/web",
            "system:serviceaccount:kube-system:generic-garbage-collector (kube-controller-manager) delete replicasets/web-5d8f7c",
            "oncall (kubectl) create eviction pods/api-7c9b6d-x2k4p",
            "releaser (kubectl) deletecollection configmaps/job-q7w2n",
            "releaser (kubectl-create) create configmaps/",
            "oncall (kubectl-replace) update configmaps/tuning",
            "releaser (helm) patch deployments/api",
        ]
    );
    assert_eq!(
        writes[3].webhooks,
        [("mirror.example.com".into(), vec!["/spec/template/spec/containers/0/image".into()])]
    );
    assert!(writes[4].uid.as_ref().unwrap().ends_with("901") && writes[6].uid.is_none());
    assert_eq!((writes[7].verb, writes[7].answer), (Verb::DeleteCollection, Answer::Before));
    assert_eq!((writes[9].replaced, writes[10].answer, unreadable), (Some(300), Answer::Missing, 0));
}

#[test]
#[ignore = "needs ../shared"]
fn the_webhooks_list_and_the_clouds_exports() {
    let edit = "(kubectl-edit) patch configmaps/tuning";
    for (name, expected, unreadable) in [
        (
            "webhook.json",
            vec![
                format!("oncall {edit}"),
                format!("system:serviceaccount:build:deployer in pod runner-4 {edit}"),
            ],
            0,
        ),
        (
            "eks-filter-log-events.jsonl",
            vec![format!("session oncall@example.com of role ExampleOperator {edit}")],
            1,
        ),
        ("gke.jsonl", vec!["oncall@example.com (kubectl) patch deployments/web -> 510".into()], 0),
        ("aks-diagnostics.jsonl", vec![format!("oncall@example.com {edit}")], 0),
        ("aks-table.jsonl", vec!["oncall@example.com (kubectl-set) patch deployments/web".into()], 0),
    ] {
        let (writes, found) = writes_in(&sample(name));
        assert_eq!((Vec::from_iter(writes.iter().map(told)), found), (expected, unreadable), "{name}");
    }
}
