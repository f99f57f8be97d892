//! Taking over objects that exist already.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::manifests::*;

#[test]
fn an_existing_object_is_adopted_in_place_and_can_then_be_deleted() {
    let sandbox = Sandbox::new("adopt");
    sandbox.kubectl("create configmap a --from-literal=colour=blue --from-literal=extra=kept");
    let uid = sandbox.live("cm/a")["metadata"]["uid"].take();
    sandbox.apply(&[config_map("a", "red")], "").exits(0).says("1 adopted").says("blue → red");
    let live = sandbox.live("cm/a");
    assert_eq!(live["metadata"]["uid"], uid);
    assert_eq!(live["data"], json!({"colour": "red", "extra": "kept"}));
    sandbox.run("why cm/a").says("was adopted");
    sandbox.ok("delete cm/a");
    assert!(!sandbox.exists("cm/a"));
}

#[test]
fn what_helm_manages_is_held_until_adopt_is_passed() {
    let sandbox = Sandbox::new("helm");
    sandbox.kubectl("create configmap a --from-literal=colour=blue");
    sandbox.kubectl("annotate cm/a meta.helm.sh/release-name=shop");
    sandbox.apply(&[config_map("a", "red")], "").exits(1).says("Helm release shop").says("--adopt");
    assert!(sandbox.writes().is_empty());
    sandbox.run("apply -f app.yaml --adopt").exits(0).says("1 adopted");
    assert_eq!(sandbox.colour("cm/a"), "red");
    sandbox.run("apply -f app.yaml").exits(0).says("1 in sync");
}

#[test]
fn fields_from_a_client_side_apply_can_be_removed_after_adoption() {
    let sandbox = Sandbox::new("client-side");
    let sized = config_map("a", "red") + "  size: big\n";
    sandbox.kubectl_stdin("apply -f -", &sized);
    sandbox.apply(&[sized], "").exits(0).says("1 adopted");
    sandbox.apply(&[config_map("a", "red")], "").exits(0);
    assert_eq!(sandbox.live("cm/a")["data"], json!({"colour": "red"}));
}
