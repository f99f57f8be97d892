//! Webhooks and custom resources come after what serves them, and go before it.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Sandbox, eventually};

/// It refuses what it covers in its namespace, since its Service has no endpoints.
fn webhook(namespace: &str, group: &str, failure_policy: &str) -> String {
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "guard.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": failure_policy,
            "clientConfig": {"service": {"namespace": namespace, "name": "guard"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"], "scope": "Namespaced"}],
        }],
    });
    format!("---\n{configuration}\n")
}

const SERVICE: &str =
    "---\n{apiVersion: v1, kind: Service, metadata: {name: guard}, spec: {ports: [{port: 443}]}}\n";

fn kinds_of(writes: &[String]) -> Vec<&str> {
    writes.iter().map(|write| write.split(' ').nth(1).unwrap()).collect()
}

#[test]
fn a_webhook_that_covers_its_own_bundle_is_created_last_and_deleted_first() {
    let sandbox = Sandbox::new("own-webhook");
    let bundle = [
        webhook("own-webhook", "*", "Fail"),
        SERVICE.into(),
        deployment("guard"),
        config_map("settings", "red"),
    ];
    sandbox.apply(&bundle, "").exits(0);
    assert_eq!(kinds_of(&sandbox.writes())[3], "validatingwebhookconfigurations");
    sandbox.run("delete -f app.yaml").exits(0);
    assert_eq!(kinds_of(&sandbox.deletions())[0], "validatingwebhookconfigurations");
}

#[test]
fn a_custom_resource_is_not_created_before_the_webhook_that_is_there_for_it() {
    const GROUP: &str = "guarded.example.com";
    let sandbox = Sandbox::new("guarded-kind");
    let bundle = [
        widget(GROUP, "w"),
        webhook("guarded-kind", GROUP, "Ignore"),
        widget_definition(GROUP),
        deployment("guard"),
    ];
    sandbox.apply(&bundle, "").exits(0);
    let writes = sandbox.writes();
    let position = |kind| kinds_of(&writes).iter().position(|written| *written == kind);
    assert!(position("deployments") < position("validatingwebhookconfigurations"), "{writes:?}");
    assert!(position("validatingwebhookconfigurations") < position("widgets"), "{writes:?}");
}

#[test]
fn an_operator_outlives_the_finalizers_of_its_resources() {
    const GROUP: &str = "finalized.example.com";
    let sandbox = Sandbox::new("finalized");
    let role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator}}\n";
    sandbox.apply(&[widget_definition(GROUP)], "").exits(0);
    sandbox.apply(&[deployment("operator"), role.into(), widget(GROUP, "w")], "").exits(0);
    let resource = format!("widget.{GROUP}/w");
    sandbox.patch(&resource, json!({"metadata": {"finalizers": ["example.com/tidy"]}}));

    let named = "being deleted, and waits for the finalizer example.com/tidy";
    sandbox.run("delete -f app.yaml --timeout 2s").exits(1).says(named).says("3 unfinished");
    for question in ["status", "why widget/w", "why deploy/operator"] {
        sandbox.run(question).says(named);
    }
    assert_eq!(kinds_of(&sandbox.deletions()), ["widgets"]);
    sandbox.run("delete role/operator").exits(0);

    let _daemon = sandbox.daemon();
    sandbox.patch(&resource, json!({"metadata": {"finalizers": null}}));
    eventually("the operator is gone", || !sandbox.exists("deploy/operator"));
}

#[test]
fn a_dry_run_does_not_ask_a_webhook_that_it_would_have_deleted() {
    let sandbox = Sandbox::new("dead-webhook");
    let on_deletion = webhook("dead-webhook", "apps", "Fail").replace("CREATE", "DELETE");
    sandbox.apply(&[on_deletion, deployment("guard")], "").exits(0);
    eventually("the webhook is in force", || sandbox.run("delete deploy/guard --dry-run").code == Some(1));
    sandbox.run("delete -f app.yaml --dry-run").exits(0).says("2 to delete");
}

#[test]
fn a_held_definition_keeps_its_operator_only_for_a_declared_object() {
    const GROUP: &str = "kept-kind.example.com";
    let sandbox = Sandbox::new("kept-kind");
    sandbox.write("operator.yaml", &(widget_definition(GROUP) + &deployment("operator")));
    sandbox.ok("apply -f operator.yaml --set operator");
    sandbox.apply(&[widget(GROUP, "w")], "--set team").exits(0);
    sandbox.run("delete -f operator.yaml").exits(1).says("2 held");
    sandbox.run("delete -f app.yaml").exits(0);
    sandbox.run("delete -f operator.yaml").exits(1).says("1 deleted, 1 held");
}
