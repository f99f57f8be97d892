//! What an apply alone cannot undo: fields that others added, and defaults that nobody owns.

use serde_json::json;

use crate::support::manifests::*;
use crate::support::{Sandbox, eventually, linger};

#[test]
fn strict_removes_what_others_added_to_the_spec_and_says_why() {
    let sandbox = Sandbox::new("strict");
    sandbox.apply(&[annotated(deployment("web"), "on-drift", "strict")], "").exits(0);
    sandbox.kubectl("set env deploy/web DEBUG=1");
    sandbox.kubectl("label deploy/web team=blue");
    sandbox.run("plan -f app.yaml").exits(0).says("DEBUG").says("→ (none)");

    let _daemon = sandbox.daemon();
    let has_env =
        || !sandbox.live("deploy/web")["spec"]["template"]["spec"]["containers"][0]["env"].is_null();
    eventually("the variable is gone", || !has_env());
    sandbox.reaches("deploy/web", "in-sync");
    assert_eq!(sandbox.live("deploy/web")["metadata"]["labels"]["team"], "blue");
    sandbox.run("why deploy/web").exits(0).says("(by kubectl-set)");
    let writes = sandbox.writes();
    linger();
    assert_eq!(sandbox.writes(), writes);
}

#[test]
fn an_edited_list_key_is_held_until_strict_is_asked_for() {
    let sandbox = Sandbox::new("list-key");
    let service =
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec: {ports: [{name: http, port: 80}]}\n"
            .to_owned();
    sandbox.apply(std::slice::from_ref(&service), "").exits(0);
    sandbox.kubectl(&format!(
        "patch svc/web --type=json -p {}",
        json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}])
    ));
    sandbox.run("apply -f app.yaml").exits(1).says("on-drift: strict");
    assert_eq!(sandbox.writes().len(), 2);

    let strict = annotated(service, "on-drift", "strict");
    sandbox.write("app.yaml", &strict.replace("port: 80", "port: 80000"));
    sandbox.run("plan -f app.yaml").exits(1).says("between 1 and 65535");
    sandbox.write("app.yaml", &strict);
    sandbox.run("plan -f app.yaml").exits(0).says("1 to update").says("spec.ports[name=http].port: 81 → 80");
    assert_eq!(sandbox.writes().len(), 2);
    sandbox.ok("apply -f app.yaml");
    let ports = sandbox.live("svc/web")["spec"]["ports"].clone();
    assert_eq!((ports.as_array().unwrap().len(), &ports[0]["port"]), (1, &json!(80)));
}

#[test]
fn a_stale_default_comes_with_the_command_that_removes_it() {
    let sandbox = Sandbox::new("stale-default");
    sandbox.apply(&[deployment("web")], "").exits(0);
    sandbox.edit("app.yaml", "  replicas: 2", "  replicas: 2\n  strategy: {type: Recreate}");
    let refusal = sandbox.run("apply -f app.yaml -o json").exits(1).json();
    let (_, command) = refusal["actions"][0]["hint"].as_str().unwrap().split_once("kubectl ").unwrap();
    sandbox.kubectl(&command.replace('\'', ""));
    sandbox.ok("apply -f app.yaml");
    assert_eq!(sandbox.live("deploy/web")["spec"]["strategy"], json!({"type": "Recreate"}));
}
