//! Writing out a template's default, or leaving it out, replaces no machine unasked.

use crate::app::{App, FILE};
use crate::cluster_api::{WORKERS, workers};
use crate::cluster_api_crds::cluster_with_stub_crds;
use crate::support::Project;

const IMAGES: &str = "preLoadImages: [busybox]";
const REPLACE: &str = "--replace dockermachinetemplate/batch-1";

#[test]
fn an_absent_field_against_a_zero_is_held_until_a_person_says_which_it_is() {
    let app = workers("zeros");
    let writes = app.writes();
    for field in ["publicIP: false", "volumeSize: 0", "spotMarketOptions: {}"] {
        app.project.write(FILE, &WORKERS.replace(IMAGES, &format!("{IMAGES}\n      {field}")));
        let path = format!("spec.template.spec.{}", field.split_once(':').unwrap().0);
        app.apply().exits(1).says(&path).says("--replace dockermachinetemplate/zeros/batch-1");
    }
    assert_eq!(app.writes(), writes);
    app.apply_with(REPLACE).exits(0);
    assert_eq!(app.group("batch"), "batch-2 batch-1, updates: 1");

    app.project.write(FILE, WORKERS);
    app.apply().exits(1).says("spotMarketOptions");
    assert_eq!(app.group("batch"), "batch-2 batch-1, updates: 1");
    app.apply_with(REPLACE).exits(0);
    assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 2");
}

#[test]
fn a_zero_goes_along_with_a_real_change_and_a_rollback_takes_it_back() {
    let app = workers("zeros-along");
    app.change(IMAGES, "preLoadImages: [alpine]\n      publicIP: false");
    let then = app.project.json("status")["seq"].take();
    app.edit("publicIP: false", "publicIP: false\n      spot: {}");
    app.apply_with(REPLACE).exits(0);
    app.project.ok(&format!("rollback --to {then}"));
    assert_eq!(app.group("batch"), "batch-2 batch-1, updates: 3");
}

#[test]
fn the_schemas_default_may_be_written_out_and_left_out_again() {
    let format = "      format: cloud-config\n";
    let manifests = WORKERS.replace("      joinConfiguration:", &format!("{format}      joinConfiguration:"));
    let app = App::applied(cluster_with_stub_crds(), "zeros-schema", &manifests);
    app.edit(format, "");
    app.project.run(&format!("plan -f {FILE}")).exits(0).never_says("rename");
    app.apply().exits(0);
    assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 0");
    app.apply().exits(0).says("3 in sync");

    app.change("      joinConfiguration:", "      format: ignition\n      joinConfiguration:");
    app.change("      format: ignition\n", "");
    assert_eq!(app.group("batch"), "batch-1 batch-1, updates: 2");
}

#[test]
fn in_a_folder_a_zero_is_held_unless_it_is_ignored_and_an_exponent_is_no_change() {
    let project = Project::without_cluster();
    let apply = |manifests: &str| project.apply(&[manifests.into()], "--target dir:out");
    let manifests = WORKERS.replace(IMAGES, "limits: {handles: 1k}");
    apply(&manifests).exits(0);
    apply(&manifests.replace("1k", "'1e3'")).exits(0).never_says("renamed");
    let spelled = manifests.replace("1k}", "1k}\n      readOnly: false");
    apply(&spelled).exits(1).says("ignore-fields");
    let ignored = "annotations: {wherefore.dev/ignore-fields: spec.template.spec.readOnly}";
    apply(&spelled.replace("labels: {team: data}", ignored)).exits(0).never_says("renamed");
}

#[test]
fn a_zero_in_a_pools_bootstrap_config_is_held_too() {
    let project = Project::without_cluster();
    let pool = WORKERS.replace("MachineDeployment", "MachinePool").replace("ConfigTemplate", "Config");
    project.apply(std::slice::from_ref(&pool), "--target dir:out").exits(0);
    let spelled = pool.replace("      joinConfiguration:", "      verbosity: 0\n      joinConfiguration:");
    project.apply(&[spelled], "--target dir:out").exits(1).says("--replace kubeadmconfig/default/batch-1");
}
