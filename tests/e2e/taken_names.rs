//! A new resource whose declared name a copy of another has is stored under a free one.

use crate::app::{App, FILE};
use crate::cluster_api::WORKERS;
use crate::cluster_api_crds::cluster_with_stub_crds;
use crate::support::manifests::*;
use crate::support::{Project, Sandbox, eventually};

/// A MachineDeployment and two templates, all of this name.
fn group(name: &str, image: &str) -> String {
    let named =
        WORKERS.replace("name: batch-1", "name: batch").replace("name: batch", &format!("name: {name}"));
    format!("---\n{}", named.replace("kindest/node:v1.33.1", image))
}

/// The machine template of `md-0` has become `md-1`.
fn rotated(namespace: &str) -> App<'static> {
    let app = App::applied(cluster_with_stub_crds(), namespace, &group("md-0", "old"));
    app.change("Image: old", "Image: new");
    app
}

fn image_of(app: &App, group: &str) -> String {
    let names = app.group(group);
    let template = app.get(&format!("dockermachinetemplate/{}", names.split(' ').next().unwrap()));
    template["spec"]["template"]["spec"]["customImage"].as_str().unwrap().into()
}

#[test]
fn a_second_group_is_added_beside_the_rotated_one_and_both_rotate_on() {
    let app = rotated("second-together");
    let _daemon = app.project.daemon();
    app.project.write(FILE, &(group("md-0", "new") + &group("md-1", "gpu")));
    app.project.run(&format!("plan -f {FILE}")).exits(0).says("3 to create").says("as md-2");
    app.apply().exits(0).says("3 created");
    assert_eq!([app.group("md-0"), app.group("md-1")], ["md-1 md-0, updates: 1", "md-2 md-1, updates: 0"]);
    app.apply().exits(0).says("6 in sync");

    // With the same content, neither may take the other's new copy for its own.
    app.project.write(FILE, &["md-0", "md-1", "md-2"].map(|name| group(name, "same")).concat());
    app.apply().exits(0).says("2 renamed");
    let mut templates = ["md-0", "md-1", "md-2"].map(|name| app.group(name)[..4].to_owned());
    templates.sort();
    assert_eq!(templates, ["md-3", "md-4", "md-5"]);

    // The first goes back to the copy that has the second's name, which is still watched for it.
    app.project.write("first.yaml", &group("md-0", "new"));
    app.project.ok("apply -f first.yaml");
    assert_eq!(app.group("md-0"), "md-1 md-0, updates: 3");
    let uid = app.get("dockermachinetemplate/md-1")["metadata"]["uid"].take();
    app.cluster.kubectl(&["delete", "dockermachinetemplate/md-1", "-n", &app.namespace]);
    eventually("it is repaired", || {
        app.cluster
            .get("dockermachinetemplate/md-1", &app.namespace)
            .is_some_and(|it| it["metadata"]["uid"] != uid)
    });
    assert_eq!([image_of(&app, "md-0"), image_of(&app, "md-1")], ["new", "same"]);
}

#[test]
fn a_second_group_by_itself_is_its_own_even_with_the_same_content() {
    let app = rotated("second-alone");
    app.project.write("second.yaml", &group("md-1", "new"));
    app.project.run("apply -f second.yaml").exits(0).says("3 created");
    app.project.edit("second.yaml", "Image: new", "Image: gpu");
    app.project.ok("apply -f second.yaml");
    assert_eq!([app.group("md-0"), app.group("md-1")], ["md-1 md-0, updates: 1", "md-3 md-1, updates: 1"]);
    assert_eq!(app.project.status("dockermachinetemplate/md-1")["name"], "md-3");
    app.project.ok("apply -f second.yaml --replace dockermachinetemplate/md-1");

    let then = app.project.json("status")["seq"].take();
    for _ in 0..2 {
        app.project.ok("delete -f second.yaml --allow-cascade");
        assert_eq!(app.names("dockermachinetemplates"), "md-0 md-1");
    }
    app.apply().exits(0).says("3 in sync");
    app.project.ok(&format!("rollback --to {then}"));
    assert_eq!([image_of(&app, "md-0"), image_of(&app, "md-1")], ["new", "gpu"]);
}

#[test]
fn an_object_that_has_the_free_name_is_left_alone() {
    let sandbox = Sandbox::new("second-foreign");
    let first = |colour| annotated(config_map("settings", colour), "on-change", "rename");
    sandbox.apply(&[first("red")], "").exits(0);
    sandbox.apply(&[first("blue")], "").exits(0);
    sandbox.kubectl_stdin("create -f -", &config_map("settings-2", "theirs"));
    let user = |name: &str| {
        deployment(&format!("web-{name}")).replace("name: settings", &format!("name: settings-{name}"))
    };
    let dependent = annotated(config_map("after", "red"), "depends-on", "cm/settings-1");
    sandbox
        .apply(&[config_map("settings-1", "green"), user("1"), dependent], "")
        .exits(0)
        .says("as settings-3");
    sandbox.apply(&[user("2")], "").exits(0);
    for (name, reads, colour) in [("1", "settings-3", "green"), ("2", "settings-2", "theirs")] {
        let pod = sandbox.live(&format!("deployment/web-{name}"))["spec"]["template"]["spec"].take();
        assert_eq!(pod["containers"][0]["envFrom"][0]["configMapRef"]["name"], reads);
        assert_eq!(sandbox.colour(&format!("cm/{reads}")), colour);
    }
    assert_eq!(sandbox.colour("cm/settings-1"), "blue");
}

#[test]
fn a_name_whose_copy_has_been_deleted_is_used_as_it_is() {
    let project = Project::without_cluster();
    let first = |colour| {
        with_annotations(
            config_map("c", colour),
            "wherefore.dev/on-change: rename, wherefore.dev/keep-copies: '0'",
        )
    };
    for colour in ["red", "blue", "green"] {
        project.apply(&[first(colour)], "--target dir:out --set s").exits(0);
    }
    project.apply(&[config_map("c-1", "own")], "--set s").exits(0).says("1 created");
    assert!(project.read("out/default/configmap/c-1.yaml").contains("own"));
    project.apply(&[config_map("c-1", "edited")], "--set s").exits(0).says("1 updated");
    assert!(project.read("out/default/configmap/c-2.yaml").contains("green"));
}

#[test]
fn a_name_in_an_argument_holds_a_newcomer_that_it_would_miss() {
    let project = Project::without_cluster();
    let first = |colour| annotated(config_map("c", colour), "on-change", "rename");
    for colour in ["red", "blue"] {
        project.apply(&[first(colour)], "--target dir:out --set s").exits(0);
    }
    let agent = deployment("agent").replace("envFrom: [", "args: [--config-map=c-1]\n        envFrom: [");
    project.apply(&[config_map("c-1", "own"), agent], "--set s").exits(1).says("would read that copy");
    assert!(!project.path("out/default/configmap/c-2.yaml").exists());
}
