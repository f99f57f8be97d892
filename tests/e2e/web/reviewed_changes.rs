//! A pause, a resumption or a rollback that names the digest of its plan.

use serde_json::{Value, json};

use super::apply;
use crate::socket::http;
use crate::support::Project;
use crate::support::manifests::config_map;

fn with(mut request: Value, member: &str, value: impl Into<Value>) -> String {
    request[member] = value.into();
    request.to_string()
}

/// The request is refused after `meanwhile`, and goes through with the plan of then.
#[track_caller]
fn is_bound_to_its_plan(project: &Project, route: &str, request: Value, meanwhile: impl FnOnce()) {
    let post = |body: String| http(project, &format!("POST /v1/{route}"), &body);
    let commands = || project.events().iter().filter(|event| event["type"] == "change").count();
    let (before, plan) = (commands(), || post(with(request.clone(), "dry_run", true)).1["digest"].take());
    let digest = plan();
    assert!(digest.is_string() && digest == plan() && commands() == before, "{digest}");
    meanwhile();
    let before = commands();
    let (code, refusal) = post(with(request.clone(), "digest", digest));
    assert_eq!((code, &refusal["error"]["reason"], commands()), (409, &json!("stale"), before), "{refusal}");
    let (code, report) = post(with(request.clone(), "digest", plan()));
    assert_eq!((code, commands()), (200, before + 1), "{report}");
}

#[test]
fn a_change_is_refused_unless_its_plan_is_still_the_one_that_was_shown() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let (app, file) =
        (json!({"resources": [{"set": "app"}], "message": "look"}), "out/default/configmap/a.yaml");
    ["red", "green"].iter().for_each(|colour| apply(&project, colour));

    is_bound_to_its_plan(&project, "rollback", json!({"set": "app", "previous": true}), || {
        apply(&project, "blue")
    });
    assert!(project.read(file).contains("green"));
    is_bound_to_its_plan(&project, "pause", app.clone(), || {
        project.apply(&[config_map("b", "red")], "--set app").exits(0);
    });
    // It would end a pause that somebody else is counting on.
    is_bound_to_its_plan(&project, "resume", app.clone(), || drop(project.ok("pause --set app -m theirs")));
    project.ok("pause --set app -m again");
    is_bound_to_its_plan(&project, "resume", app, || {
        drop(project.apply(&[config_map("a", "black")], "--set app").exits(1))
    });
    assert!(project.read(file).contains("black"));
    is_bound_to_its_plan(&project, "delete", json!({"resources": [{"set": "app"}]}), || {
        project.apply(&[config_map("c", "red")], "--set app").exits(0);
    });

    let forget = json!({"resources": [{"set": "app"}], "digest": "0".repeat(64)});
    assert_eq!(http(&project, "POST /v1/forget", &forget.to_string()).0, 400);
}
