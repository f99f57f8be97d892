//! An admission policy that rewrites what is declared, and then changes or goes.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Cluster, Sandbox, eventually};

const FREQUENT_PROBES: &str = "--drift-interval 500ms";

/// Has the colour of the namespace's ConfigMaps set to a CEL expression, unless their name is `plain`.
pub fn set_colour_policy(namespace: &str, colour: &str, shows_as: &str) {
    let (version, metadata) = ("admissionregistration.k8s.io/v1beta1", json!({"name": namespace}));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]});
    let patch = format!("[JSONPatch{{op: 'replace', path: '/data/colour', value: {colour}}}]");
    let policy = json!({"apiVersion": version, "kind": "MutatingAdmissionPolicy", "metadata": metadata, "spec": {
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "resourceRules": [rule],
        },
        "matchConditions": [{"name": "not-plain", "expression": "object.metadata.name != 'plain'"}],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }});
    let binding = json!({"apiVersion": version, "kind": "MutatingAdmissionPolicyBinding", "metadata": metadata, "spec": {"policyName": namespace}});
    Cluster::shared().kubectl_stdin(&["apply", "-f", "-"], &format!("{policy}\n{binding}"));
    let trial = format!("create cm trial --from-literal=colour=none --dry-run=server -o yaml -n {namespace}");
    eventually("the policy is in force", || {
        let answer = Cluster::shared().try_kubectl(&trial.split(' ').collect::<Vec<_>>());
        answer.is_ok_and(|answer| answer.contains(&format!("colour: {shows_as}")))
    });
}

/// Dry runs too.
fn patches(sandbox: &Sandbox, object: &str) -> usize {
    let requests = Cluster::shared().requests(&sandbox.user);
    requests.iter().filter(|request| request.starts_with("patch") && request.ends_with(object)).count()
}

#[track_caller]
fn probes_change_nothing(sandbox: &Sandbox, object: &str) {
    let before = (sandbox.events().len(), sandbox.writes());
    let enough = patches(sandbox, object) + 5;
    eventually("it is probed several times", || patches(sandbox, object) >= enough);
    assert_eq!((sandbox.events().len(), sandbox.writes()), before);
}

#[test]
fn a_rewrite_is_left_in_silence_while_its_policy_lasts_and_undone_afterwards() {
    let sandbox = Sandbox::new("rewritten");
    set_colour_policy("rewritten", "'grey'", "grey");
    sandbox.apply(&[config_map("a", "red"), config_map("plain", "red"), deployment("web")], "").exits(0);
    sandbox.run("why cm/a").says(r#"the server stored data.colour as "grey", not "red""#);
    sandbox.ok("plan -f app.yaml --check");
    sandbox.run("apply -f app.yaml").exits(0).says("3 in sync");
    assert_eq!(patches(&sandbox, "/a"), 1);

    let _daemon = sandbox.daemon_with(FREQUENT_PROBES);
    probes_change_nothing(&sandbox, "/a");
    set_colour_policy("rewritten", "'black'", "black");
    sandbox.turns("cm/a", "black");
    sandbox.reaches("cm/a", "in-sync");
    probes_change_nothing(&sandbox, "/a");

    sandbox.kubectl("delete mutatingadmissionpolicybinding/rewritten");
    sandbox.turns("cm/a", "red");
    sandbox.reaches("cm/a", "in-sync");
    for question in ["why cm/a", "why cm/a data.colour"] {
        sandbox.run(question).says("because a dry run found").says("data.colour: black → red");
    }
    assert_eq!(sandbox.writes().len(), 5);
    // The Deployment's quantities were respelled, which is no rewrite.
    assert_eq!([patches(&sandbox, "/plain"), patches(&sandbox, "/web")], [1, 1]);
}

#[test]
fn under_on_drift_report_a_lapsed_rewrite_is_only_shown_and_a_secret_stays_one() {
    let sandbox = Sandbox::new("rewritten-report");
    set_colour_policy("rewritten-report", "'grey'", "grey");
    let marks = "on-drift: 'report'\n    wherefore.dev/sensitive-fields: data.pin";
    let manifest =
        annotated(config_map("a", "red"), "on-drift", "report").replace("on-drift: 'report'", marks);
    sandbox.apply(&[manifest + "  pin: open-sesame\n"], "").exits(0);
    let _daemon = sandbox.daemon_with(FREQUENT_PROBES);
    sandbox.kubectl("delete mutatingadmissionpolicybinding/rewritten-report");
    sandbox.reaches("cm/a", "drift-reported");
    sandbox.run("status cm/a").says("data.colour: red → grey").never_says("data.pin");
    sandbox.run("why cm/a").says("a dry run found");
    probes_change_nothing(&sandbox, "/a");

    set_colour_policy("rewritten-report", "'grey'", "grey");
    sandbox.reaches("cm/a", "in-sync");
    assert_eq!(sandbox.writes().len(), 1);
    sandbox.run("export").exits(0).says("rechecked").never_says("open-sesame");
}

#[test]
fn a_policy_that_treats_dry_runs_otherwise_costs_one_write_and_no_loop() {
    let sandbox = Sandbox::new("rewritten-steps");
    set_colour_policy("rewritten-steps", "request.dryRun ? 'rehearsed' : 'grey'", "rehearsed");
    sandbox.apply(&[config_map("a", "red")], "").exits(0);
    let _daemon = sandbox.daemon_with(FREQUENT_PROBES);
    eventually("the dry run is acted on", || sandbox.writes().len() == 2);
    sandbox.reaches("cm/a", "in-sync");
    probes_change_nothing(&sandbox, "/a");
    assert_eq!(sandbox.colour("cm/a"), "grey");
}

#[test]
fn a_policy_that_answers_otherwise_after_every_write_is_not_chased() {
    let sandbox = Sandbox::new("rewritten-stamp");
    let stamp = "oldObject == null ? 'first' : 'after-' + oldObject.metadata.resourceVersion";
    set_colour_policy("rewritten-stamp", stamp, "first");
    sandbox.apply(&[config_map("a", "red")], "").exits(0);
    let _daemon = sandbox.daemon_with(FREQUENT_PROBES);
    eventually("the dry run is acted on", || sandbox.colour("cm/a") != "first");
    sandbox.reaches("cm/a", "in-sync");
    probes_change_nothing(&sandbox, "/a");
    sandbox.kubectl("delete mutatingadmissionpolicybinding/rewritten-stamp");
    sandbox.turns("cm/a", "red");
    assert_eq!(sandbox.writes().len(), 3);
}
