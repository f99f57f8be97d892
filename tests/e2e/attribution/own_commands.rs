//! The names under which our own commands are recorded.

use serde_json::json;

use super::is_stored;
use crate::support::manifests::*;
use crate::support::{Cluster, Sandbox};

#[test]
fn a_command_has_the_clusters_name_for_its_caller_from_one_review_and_a_stated_one_as_claimed() {
    let sandbox = Sandbox::new("caller");
    sandbox.apply(&[config_map("a", "red")], "-m First").exits(0);
    sandbox.apply(&[config_map("a", "blue")], "-m Second --actor https://ci.example/runs/7").exits(0);
    let reviews =
        Cluster::shared().requests(&sandbox.user).into_iter().filter(|it| it.contains("selfsubjectreviews"));
    assert_eq!(reviews.count(), 1);

    let names = format!("https://ci.example/runs/7 (claimed), {} via", sandbox.user);
    for question in ["why cm/a", "log cm/a", "log -n caller", "log --actor https://ci.example/runs/7"] {
        sandbox.run(question).exits(0).says(&names).says("Second");
    }
    let step = sandbox.json("why cm/a")["last_change"]["because"][0].take();
    let members =
        [&step["person"]["user"], &step["file"], &step["line"], &step["message"], &step["strength"]];
    assert_eq!(json!(members), json!([sandbox.user, "app.yaml", 7, "Second", "proven"]));

    sandbox.write("name", &sandbox.user);
    let redacted =
        sandbox.command("redact").stdin(std::fs::File::open(sandbox.path("name")).unwrap()).output();
    assert!(redacted.unwrap().status.success());
    assert!(!is_stored(&sandbox, &sandbox.user));
    sandbox.run("verify").exits(0);
}
