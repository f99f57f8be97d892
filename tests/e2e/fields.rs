//! `ignore-fields` and `manage-fields`: sharing an object with others.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::manifests::*;

fn replicas_and_image(sandbox: &Sandbox) -> Value {
    let spec = &sandbox.live("deploy/web")["spec"];
    json!([spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]])
}

#[test]
fn an_ignored_field_is_neither_repaired_nor_sent_with_an_update() {
    let sandbox = Sandbox::new("ignore");
    sandbox.apply(&[annotated(deployment("web"), "ignore-fields", "spec.replicas")], "").exits(0);
    assert_eq!(replicas_and_image(&sandbox), json!([2, "nginx:1"]));
    sandbox.kubectl("scale deploy/web --replicas=7");
    sandbox.run("apply -f app.yaml").exits(0).says("1 in sync");
    sandbox.edit("app.yaml", "nginx:1", "nginx:2");
    sandbox.ok("apply -f app.yaml");
    assert_eq!(replicas_and_image(&sandbox), json!([7, "nginx:2"]));
}

#[test]
fn starting_to_ignore_a_field_does_not_reset_it() {
    let sandbox = Sandbox::new("ignore-later");
    sandbox.apply(&[deployment("web")], "").exits(0);
    sandbox.apply(&[annotated(deployment("web"), "ignore-fields", "spec.replicas")], "").exits(0);
    assert_eq!(replicas_and_image(&sandbox), json!([2, "nginx:1"]));
}

#[test]
fn starting_to_ignore_a_required_field_while_editing_it_keeps_the_live_value() {
    let sandbox = Sandbox::new("ignore-required");
    sandbox.apply(&[deployment("web")], "").exits(0);
    let (edited, image) =
        (deployment("web").replace("nginx:1", "nginx:2"), "spec.template.spec.containers[name=app].image");
    sandbox.write("app.yaml", &annotated(edited, "ignore-fields", image));
    sandbox.run("plan -f app.yaml").exits(0).never_says("nginx");
    sandbox.ok("apply -f app.yaml");
    assert_eq!(replicas_and_image(&sandbox), json!([2, "nginx:1"]));

    sandbox.apply(&[deployment("api")], "").exits(0);
    sandbox.write(
        "app.yaml",
        &annotated(deployment("api"), "manage-fields", "spec.replicas").replace("replicas: 2", "replicas: 3"),
    );
    sandbox.run("plan -f app.yaml").exits(0).says("2 → 3").never_says("nginx");
}

#[test]
fn only_managed_fields_are_kept_in_line_after_creation() {
    let sandbox = Sandbox::new("manage");
    let image = "spec.template.spec.containers[name=app].image";
    sandbox.apply(&[annotated(deployment("web"), "manage-fields", image)], "").exits(0);
    sandbox.kubectl("scale deploy/web --replicas=7");
    sandbox.kubectl("set image deploy/web app=nginx:9");
    sandbox.run("apply -f app.yaml").exits(0).says("nginx:9 → nginx:1");
    assert_eq!(replicas_and_image(&sandbox), json!([7, "nginx:1"]));
    sandbox.edit("app.yaml", "replicas: 2", "replicas: 3");
    sandbox.run("apply -f app.yaml").exits(0).says("1 in sync");
}

#[test]
fn narrowing_to_managed_fields_hands_the_others_over_instead_of_erasing_them() {
    let sandbox = Sandbox::new("hand-over");
    let sized = |colour| config_map("a", colour) + "  size: big\n";
    sandbox.apply(&[sized("red")], "").exits(0);
    sandbox.apply(&[annotated(sized("blue"), "manage-fields", "data.colour")], "").exits(0);
    let live = sandbox.live("cm/a");
    assert_eq!(live["data"], json!({"colour": "blue", "size": "big"}));
    let entries = live["metadata"]["managedFields"].as_array().unwrap();
    let ours = entries.iter().find(|entry| entry["manager"] == "wherefore").unwrap();
    assert_eq!(ours["fieldsV1"]["f:data"], json!({"f:colour": {}}));

    sandbox.patch("cm/a", json!({"data": {"size": "small"}}));
    sandbox.apply(&[sized("blue")], "").exits(0);
    assert_eq!(sandbox.live("cm/a")["data"]["size"], "big");
}
