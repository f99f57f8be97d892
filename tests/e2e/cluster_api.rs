//! Which edits rotate a worker group or a control plane, and how that is announced and explained.

use crate::cluster_api_crds::cluster_with_stand_ins;
use crate::rename_site::{FILE, Site};
use crate::support::{Project, eventually};

pub const WORKERS: &str = include_str!("../../examples/workers/workers.yaml");
const VERSIONS: [(&str, &str); 2] =
    [("v1beta1", WORKERS), ("v1beta2", include_str!("fixtures/workers-v1beta2.yaml"))];

pub fn workers(namespace: &str) -> Site<'static> {
    Site::applied(cluster_with_stand_ins(), namespace, WORKERS)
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
        let site = Site::applied(cluster_with_stand_ins(), &format!("rotate-{version}"), manifests);
        site.change("node:v1.33.1", "node:v1.33.2");
        assert_eq!(site.group("batch"), "batch-2 batch-1, updates: 1");
        site.change("      preLoadImages: [busybox]\n", "");
        assert_eq!(site.group("batch"), "batch-3 batch-1, updates: 2");
        site.change("            - {key: spot, effect: PreferNoSchedule}\n", "");
        assert_eq!(site.group("batch"), "batch-3 batch-2, updates: 3");
        site.change(manifests.lines().find(|line| line.contains("node-labels")).unwrap(), "");
        assert_eq!(site.group("batch"), "batch-3 batch-3, updates: 4");

        let spec = site.get("dockermachinetemplate/batch-3")["spec"]["template"]["spec"].take();
        assert_eq!(spec, serde_json::json!({"customImage": "kindest/node:v1.33.2"}));
        let writes = site.writes();
        site.apply().exits(0).says("3 in sync");
        assert_eq!(site.writes(), writes);
    }
}

#[test]
fn defaults_order_spelling_and_metadata_do_not_rotate() {
    for (version, manifests) in VERSIONS {
        let manifests = manifests.replace("preLoadImages: [busybox]", "memory: 2Gi");
        let site = Site::applied(cluster_with_stand_ins(), &format!("steady-{version}"), &manifests);
        assert_eq!(
            site.get("kubeadmconfigtemplate/batch-1")["spec"]["template"]["spec"]["format"],
            "cloud-config"
        );
        let (batch, spot) = ("{key: batch, effect: NoSchedule}", "{key: spot, effect: PreferNoSchedule}");
        site.change(&format!("{batch}\n            - {spot}"), &format!("{spot}\n            - {batch}"));
        site.change("2Gi", "2048Mi");
        site.change("team: data", "team: search");
        site.change("      joinConfiguration:", "      format: cloud-config\n      joinConfiguration:");
        assert_eq!(site.group("batch"), "batch-1 batch-1, updates: 0");
        assert_eq!(site.get("dockermachinetemplate/batch-1")["metadata"]["labels"]["team"], "search");

        site.change("replicas: 3", "replicas: 4");
        assert_eq!(site.group("batch"), "batch-1 batch-1, updates: 1");
    }
}

#[test]
fn two_templates_and_the_version_changed_together_update_the_owner_once() {
    let site = workers("together");
    site.edit("v1.33.1", "v1.34.0");
    site.change("\"60\"", "\"90\"");
    assert_eq!(site.group("batch"), "batch-2 batch-2, updates: 1");
    assert_eq!(site.writes().last().unwrap(), "patch machinedeployments together/batch");
}

#[test]
fn a_control_plane_rotates_its_template_and_edits_the_rest_in_place() {
    for (version, manifests, reference) in [
        ("v1beta1", include_str!("fixtures/control-plane-v1beta1.yaml"), "/infrastructureRef/name"),
        ("v1beta2", include_str!("fixtures/control-plane-v1beta2.yaml"), "/spec/infrastructureRef/name"),
    ] {
        let site = Site::applied(cluster_with_stand_ins(), &format!("control-{version}"), manifests);
        site.change("swapoff -a", "swapoff --all");
        assert_eq!(site.names("dockermachinetemplates"), "control");
        site.change("node:v1.33.1", "node:v1.33.2").says("this replaces the control plane's machines");
        assert_eq!(site.names("dockermachinetemplates"), "control control-1");
        let owner = site.get("kubeadmcontrolplane/demo");
        assert_eq!(owner["spec"]["machineTemplate"].pointer(reference).unwrap(), "control-1");
        assert_eq!(owner["metadata"]["generation"], 3);
    }
}

#[test]
fn plan_says_when_machines_will_be_replaced() {
    let site = workers("planned");
    let (writes, plan) = (site.writes(), format!("plan -f {FILE}"));
    site.edit("replicas: 3", "replicas: 4");
    assert!(!site.project.ok(&plan).contains("replaces"));
    site.edit("node:v1.33.1", "node:v1.33.2");
    site.project.run(&plan).exits(0).says("1 to rename").says("batch-2").says("this replaces its machines");
    assert_eq!(site.writes(), writes);
}

#[test]
fn why_leads_through_the_rename_to_the_edit() {
    let site = workers("explained");
    site.change("node:v1.33.1", "node:v1.33.2");
    let why = site.project.ok("why machinedeployment/batch");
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
fn a_drifted_template_is_held_until_the_next_apply() {
    let site = workers("drifted");
    let (_daemon, writes) = (site.project.daemon(), site.writes());
    let patch = r#"{"spec": {"template": {"spec": {"customImage": "other"}}}}"#;
    site.cluster.kubectl(&[
        "patch",
        "dockermachinetemplate/batch-1",
        "-n",
        "drifted",
        "--type=merge",
        "-p",
        patch,
    ]);
    eventually("the template is held", || site.project.run("status").stdout.contains("only a replacement"));
    assert_eq!(site.writes(), writes);

    site.apply().exits(0).says("1 renamed, 1 updated");
    let image = site.get("dockermachinetemplate/batch-2")["spec"]["template"]["spec"]["customImage"].take();
    assert_eq!(image, "kindest/node:v1.33.1");
}
