//! What can be said from observations alone, and what must not be.

use serde_json::json;

use super::observing;
use crate::admission::set_colour_policy;
use crate::support::Sandbox;

#[test]
fn a_field_that_admission_rewrote_is_not_its_last_managers() {
    let sandbox = Sandbox::new("not-theirs");
    sandbox.kubectl("create cm a --from-literal colour=red --field-manager creator");
    let _daemon = observing(&sandbox, "configmaps -n not-theirs");
    set_colour_policy("not-theirs", "'grey'", "grey");
    sandbox.kubectl("label cm a team=a");
    sandbox.comes_to_say("why cm/a", "grey");
    sandbox.run("why cm/a data.colour").says("by admission or a new default").never_says("creator");
    let blame = sandbox.ok("blame cm/a");
    assert!(!blame.lines().find(|line| line.contains("grey")).unwrap().contains("creator"), "{blame}");
    sandbox.run("log --actor oncall").exits(0).says("no audit log is read");
}

#[test]
fn a_gap_is_told_of_even_if_only_the_generation_has_moved() {
    let sandbox = Sandbox::new("there-and-back");
    sandbox.kubectl("create deployment web --image app:1");
    observing(&sandbox, "deployments -n there-and-back").stop();
    sandbox.kubectl("set image deployment/web app=app:2");
    sandbox.kubectl("set image deployment/web app=app:1");
    let _daemon = observing(&sandbox, "deployments -n there-and-back");
    let why =
        sandbox.run("why deployment/web").says("its generation moved from 1 to 3, though nothing differs");
    why.says("nothing was watching").says("possibly written by field manager kubectl-set");
}

#[test]
fn a_restart_is_told_with_its_reason_and_a_diff_cites_the_edit_and_not_the_status() {
    let sandbox = Sandbox::new("restarted");
    sandbox.kubectl("create serviceaccount default");
    sandbox.kubectl("run app --image app:1");
    let _daemon = observing(&sandbox, "pods -n restarted");
    let start = sandbox.events().len();
    sandbox.kubectl("label pod app team=a");
    let container = json!({
        "name": "app", "image": "app:1", "imageID": "", "ready": true, "restartCount": 1, "state": {"running": {}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    });
    sandbox.patch("pod/app --subresource status", json!({"status": {"containerStatuses": [container]}}));
    for question in ["why pod/app", "log pod/app", "history"] {
        sandbox.comes_to_say(question, "restarted container app after OOMKilled, exit code 137");
    }
    let edit = sandbox.events().into_iter().find(|event| event["changes"][0]["to"] == "a").unwrap();
    sandbox.run(&format!("diff --from {start}")).says(&format!("(event {})", edit["seq"]));
}
