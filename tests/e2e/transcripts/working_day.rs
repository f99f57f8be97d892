//! Reviewing a change, naming a set, and an incident.

use insta::assert_snapshot;

use super::deployed;
use super::transcript::Transcript;
use crate::support::Sandbox;
use crate::support::manifests::*;

/// A release of an operator. The second has a wider schema, another image and more rights, and drops a ConfigMap.
fn release(version: u32) -> String {
    let (field, resources, extra) = match version {
        1 => ("", "[pods]", config_map("legacy", "red")),
        _ => (", properties: {spec: {type: object}}", "[pods, secrets]", config_map("added", "red")),
    };
    let role = format!(
        "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata:\n  name: operator\n\
         rules:\n- {{apiGroups: [''], resources: {resources}, verbs: [get]}}\n"
    );
    let documents = [
        widget_definition("release.example.com").replace("fields: true", &format!("fields: true{field}")),
        role,
        workload("Deployment", "operator", &format!("operator:{version}")),
        String::from_iter(["a", "b", "c"].map(|name| config_map(name, &format!("shade-{version}")))),
        config_map("script", &format!(r#""set -e\nrun --level {version}\nexit\n""#)),
        extra,
    ];
    documents.concat().replace("\nmetadata:\n", &format!("\nmetadata:\n  labels: {{version: v{version}}}\n"))
}

#[test]
fn a_review() {
    let sandbox = Sandbox::new("review");
    sandbox.write("app.yaml", &release(1));
    sandbox.ok("apply -f app.yaml --set operator");
    sandbox.write("app.yaml", &release(2));
    let mut transcript = Transcript::of(&sandbox);
    transcript.run("plan -f app.yaml --set operator");
    transcript.run("plan -f app.yaml --set operator --prune -o markdown");
    transcript.run("plan -f app.yaml --set operator --prune --full --out plan.json");
    transcript.note("kubectl edits the ConfigMap a, and later takes that back.");
    sandbox.recolour("cm/a", "green");
    transcript.run("apply --plan plan.json");
    sandbox.recolour("cm/a", "shade-1");
    transcript.run("apply --plan plan.json");
    assert_snapshot!(transcript);
}

#[test]
fn a_set() {
    let sandbox = deployed("whole-set");
    let mut transcript = Transcript::of(&sandbox);
    transcript.run("sets");
    transcript.run("configure --set web");
    transcript.run("configure --set web --on-drift report --rule deployment/w*:ignore-fields=spec.replicas -m Autoscaled");
    transcript.run("configure --set web");
    transcript.run("why set/web");
    transcript.run("rollback --set web --previous");
    transcript.run("status --set wbe");
    transcript.run("forget --set web");
    transcript.run("sets");
    assert_snapshot!(transcript);
}

#[test]
fn an_incident() {
    let sandbox = deployed("incident");
    let mut transcript = Transcript::of(&sandbox);
    transcript.run("pause --set web --for 1h -m Outage");
    transcript.note("kubectl changes the colour.");
    sandbox.recolour("cm/settings", "green");
    transcript.run("plan -f app.yaml --set web");
    transcript.run("status");
    transcript.run("resume cm/settings");
    transcript.run("resume --set web --dry-run");
    transcript.run("resume --set web");
    transcript
        .note("kubectl annotates the ConfigMap with wherefore.dev/paused=hotfix, and changes the colour.");
    sandbox.kubectl("annotate cm/settings wherefore.dev/paused=hotfix");
    sandbox.recolour("cm/settings", "green");
    transcript.run("plan -f app.yaml --set web");
    sandbox.run("apply -f app.yaml --set web").exits(1);
    transcript.run("status --problems --check");
    assert_snapshot!(transcript);
}

#[test]
fn wrong_turns() {
    let sandbox = deployed("wrong-turns");
    sandbox.write("large.yaml", &config_map("large", &"x".repeat(1_100_000)));
    let mut transcript = Transcript::of(&sandbox);
    transcript.run("apply -f https://127.0.0.1:9/install.yaml");
    transcript.run("why pod web-1");
    transcript.run("rollback --set web --to 0s");
    transcript.run("apply -f large.yaml");
    transcript.run("verify -n shop");
    assert_snapshot!(transcript);
}
