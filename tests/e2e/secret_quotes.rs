//! What Cluster API's objects say of credentials, in their commands and in their statuses, is not recorded.

use serde_json::json;

use crate::app::App;
use crate::cluster_api::WORKERS;
use crate::cluster_api_crds::cluster_with_stub_crds;

#[test]
fn a_join_command_and_a_status_that_quotes_a_secret_are_masked() {
    let (value, token, key) = ("correct-horse", "abcdef.faketoken0123456", "0fa1".repeat(16));
    let join = format!("kubeadm join --token {token} --certificate-key {key}");
    let workers = WORKERS.replace(
        "      joinConfiguration:",
        &format!("      preKubeadmCommands: [{join}]\n      joinConfiguration:"),
    );
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"a": value}});
    let app = App::applied(cluster_with_stub_crds(), "quoted", &format!("{workers}---\n{secret}"));
    assert_eq!(
        app.get("kubeadmconfigtemplate/batch-1")["spec"]["template"]["spec"]["preKubeadmCommands"][0],
        join
    );

    let status = json!({"status": {"failureMessage": format!("cannot log in with {value}")}}).to_string();
    app.cluster.kubectl(&["patch", "machinedeployment/batch", "-n", "quoted", "--type=merge", "-p", &status]);
    let writes = app.writes();
    app.apply();
    assert_eq!(app.writes(), writes);
    let export = app.project.run("export").exits(0).says("cannot log in with <secret>");
    export.never_says(value).never_says(token).never_says(&key);
}
