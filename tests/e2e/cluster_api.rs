//! Which edits rotate a worker group or a control plane, and how that is announced and explained.

use crate::app::{App, FILE};
use crate::cluster_api_crds::cluster_with_stub_crds;
use crate::support::{Project, eventually};

pub const WORKERS: &str = include_str!("../../examples/workers/workers.yaml");
const VERSIONS: [(&str, &str); 2] =
    [("v1beta1", WORKERS), ("v1beta2", include_str!("fixtures/workers-v1beta2.yaml"))];

pub fn workers(namespace: &str) -> App<'static> {
    App::applied(cluster_with_stub_crds(), namespace, WORKERS)
}

#[test]
fn the_example_rotates_in_a_directory() {
    let project = Project::without_cluster();
    project.write("workers.yaml", WORKERS);
    project.run("apply -f workers.yaml --target dir:out").exits(0).says("3 created");
    project.edit("workers.yaml", "node:v1.33.1", "node:v1.33.2");
    project.run("apply -f workers.yaml --target dir:out").exits(0).says("1 renamed, 1 updated");
    let files =
        walkdir::WalkDir::new(project.path("out")).into_iter().map(|entry| entry.unwrap().into_path());
    let owner = files.into_iter().find(|path| path.ends_with("batch.yaml")).unwrap();
    assert!(std::fs::read_to_string(owner).unwrap().contains("name: batch-2"));
}

#[test]
fn edits_and_removals_rotate_only_their_own_template() {
    for (version, manifests) in VERSIONS {
        let app = App::applied(cluster_with_stub_crds(), &format!("rotate-{version}"), manifests);
        app.change("node:v1.33.1", "node:v1.33.2");
        assert_eq!(app.group("batch"), "batch-2 batch-1, updates: 1");
        app.change("      preLoadImages: [busybox]\n", "");
        assert_eq!(app.group("batch"), "batch-3 batch-1, updates: 2");
        app.change("            - {key: spot, effect: PreferNoSchedule}\n", "");
        assert_eq!(app.group("batch"), "batch-3 batch-2, updates: 3");
        app.change(manifests.lines().find(|line| line.contains("node-labels")).unwrap(), "");
        assert_eq!(app.group("batch"), "batch-3 batch-3, updates: 4");

        let spec = app.get("dockermachinetemplate/batch-3")["spec"]["template"]["spec"].take();
        assert_eq!(spec, serde_json::json!({"customImage": "kindest/node:v1.33.2"}));
        let writes = app.writes();
        app.apply().exits(0).says("3 in sync");
        assert_eq!(app.writes(), writes);
    }
}

#[test]
fn defaults_order_spelling_and_metadata_do_not_rotate() {
    for (version, manifests) in VERSIONS {
        let manifests = manifests.replace("preLoadImages: [busybox]", "memory: 2Gi");
        let app = App::applied(cluster_with_stub_crds(), &format!("steady-{version}"), &manifests);
        assert_eq!(
            app.get("kubeadmconfigtemplate/batch-1")["spec"]["template"]["spec"]["format"],
            "cloud-config"
        );
        let (batch, spot) = ("{key: batch, effect: NoSchedule}", "{key: spot, effect: PreferNoSchedule}");
        app.change(&format!("{batch}\n            - {spot}"), &format!("{spot}\n            - {batch}"));
        app.change("2Gi", "2048Mi");
        app.change("team: data", "team: search");
        app.change("      joinConfiguration:", "      format: cloud-config\n      joinConfiguration:");
        assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 0");
        assert_eq!(app.get("dockermachinetemplate/batch-1")["metadata"]["labels"]["team"], "search");

        app.change("replicas: 3", "replicas: 4");
        assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 1");
    }
}

#[test]
fn two_templates_and_the_version_changed_together_update_the_owner_once() {
    let app = workers("together");
    app.edit("v1.33.1", "v1.34.0");
    app.change("\"60\"", "\"90\"");
    assert_eq!(app.group("batch"), "batch-2 batch-2, updates: 1");
    assert_eq!(app.writes().last().unwrap(), "patch machinedeployments together/batch");
}

#[test]
fn a_control_plane_rotates_its_template_and_edits_the_rest_in_place() {
    for (version, manifests, reference) in [
        ("v1beta1", include_str!("fixtures/control-plane-v1beta1.yaml"), "/infrastructureRef/name"),
        ("v1beta2", include_str!("fixtures/control-plane-v1beta2.yaml"), "/spec/infrastructureRef/name"),
    ] {
        let app = App::applied(cluster_with_stub_crds(), &format!("control-{version}"), manifests);
        app.change("swapoff -a", "swapoff --all");
        assert_eq!(app.names("dockermachinetemplates"), "control");
        app.change("node:v1.33.1", "node:v1.33.2").says("this replaces the control plane's machines");
        assert_eq!(app.names("dockermachinetemplates"), "control control-1");
        let owner = app.get("kubeadmcontrolplane/demo");
        assert_eq!(owner["spec"]["machineTemplate"].pointer(reference).unwrap(), "control-1");
        assert_eq!(owner["metadata"]["generation"], 3);
    }
}

#[test]
fn plan_says_when_machines_will_be_replaced() {
    let app = workers("planned");
    let (writes, plan) = (app.writes(), format!("plan -f {FILE}"));
    app.edit("replicas: 3", "replicas: 4");
    assert!(!app.project.ok(&plan).contains("replaces"));
    app.edit("node:v1.33.1", "node:v1.33.2");
    app.project
        .run(&plan)
        .exits(0)
        .says("1 to rename")
        .says("batch-2")
        .says("this replaces 3 machines, 1 at a time");
    assert_eq!(app.writes(), writes);
}

#[test]
fn why_leads_through_the_rename_to_the_edit() {
    let app = workers("explained");
    app.change("node:v1.33.1", "node:v1.33.2");
    let why = app.project.ok("why machinedeployment/batch");
    let mut rest = why.as_str();
    for part in [
        "spec.template.spec.infrastructureRef.name",
        "batch-1 was renamed to batch-2",
        "spec.template.spec.customImage",
        "kindest/node:v1.33.2",
        FILE,
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place:\n{why}")).1;
    }
}

#[test]
fn why_names_the_line_of_the_edited_field() {
    let project = Project::without_cluster();
    project.write(FILE, WORKERS);
    project.ok(&format!("apply -f {FILE} --target dir:out"));
    project.edit(FILE, "node:v1.33.1", "node:v1.33.2");
    project.ok(&format!("apply -f {FILE} --target dir:out"));
    let line = WORKERS.lines().position(|line| line.contains("customImage:")).unwrap() + 1;
    project.run("why machinedeployment/batch").exits(0).says(&format!("{FILE}:{line}"));
}

#[test]
fn a_drifted_template_is_held_until_a_person_names_it() {
    let app = workers("drifted");
    let (_daemon, writes) = (app.project.daemon(), app.writes());
    let patch = r#"{"spec": {"template": {"spec": {"customImage": "other"}}}}"#;
    app.cluster.kubectl(&[
        "patch",
        "dockermachinetemplate/batch-1",
        "-n",
        "drifted",
        "--type=merge",
        "-p",
        patch,
    ]);
    eventually("the template is held", || {
        app.project.run("status").stdout.contains("a repair would replace it")
    });
    app.apply().exits(1);
    assert_eq!(app.writes(), writes);

    app.apply_with("--replace dockermachinetemplate/batch-1").exits(0).says("1 renamed, 1 updated");
    let image = app.get("dockermachinetemplate/batch-2")["spec"]["template"]["spec"]["customImage"].take();
    assert_eq!(image, "kindest/node:v1.33.1");
}
