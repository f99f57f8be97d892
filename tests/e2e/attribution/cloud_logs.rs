//! CloudWatch and CloudTrail, with scripted answers, since the emulators have none.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::observing;
use crate::support::fake_aws::Fault;
use crate::support::manifests::annotated;
use crate::support::stacks::stack;
use crate::support::{Cluster, FakeAws, Project, linger};

fn answer(body: &Value) -> Fault {
    Fault::Answer(body.to_string().leak())
}

#[test]
fn an_eks_clusters_log_is_read_past_an_empty_page_and_names_the_session() {
    let (aws, cluster) = (FakeAws::start(), Cluster::shared());
    let project = aws.serving(Project::on(cluster, "eks-log"));
    aws.fail("FilterLogEvents", Fault::Deny);
    let _daemon = observing(&project, "configmaps -n eks-log --audit-log eks:us-west-2:prod");
    project.comes_to_say("status", "not authorized to perform: logs:FilterLogEvents");
    project.tool("kubectl", "kubeconfig", "create cm a");
    project.comes_to_say("why cm/a", "the audit log cannot be read");

    let log = std::fs::read_to_string(cluster.audit_log()).unwrap();
    let is_its = |line: &&str| {
        ["/namespaces/eks-log/configmaps", "\"create\"", "ResponseComplete"]
            .iter()
            .all(|it| line.contains(it))
    };
    let mut entry: Value = log.lines().find(is_its).unwrap().parse().unwrap();
    entry["user"]["extra"] = json!({"sessionName": ["oncall@example.com"], "canonicalArn": ["arn:aws:iam::111111111111:role/Operator"]});
    let event =
        json!({"eventId": "1", "timestamp": Timestamp::now().as_millisecond(), "message": entry.to_string()});
    let [empty, last] =
        [json!({"events": [], "nextToken": "2"}), json!({"events": [event]})].map(|page| answer(&page));
    aws.intercept("FilterLogEvents", move |call| {
        Some(if call.body.contains("nextToken") { last } else { empty })
    });
    project
        .comes_to_say("why cm/a", "probably by session oncall@example.com of role Operator (kubectl-create");
    assert!(aws.calls_to("FilterLogEvents")[0].body.contains("/aws/eks/prod/cluster"));
}

#[test]
fn cloudtrail_is_asked_only_after_somebody_elses_change_of_a_stack() {
    let aws = FakeAws::start();
    let project = aws.project();
    let _daemon = project.daemon_with("--poll-interval 200ms");
    project.apply(&[annotated(stack("orders", "red"), "on-drift", "report")], "").exits(0);
    linger();
    assert!(aws.calls_to("LookupEvents").is_empty());

    let call = json!({
        "eventTime": Timestamp::now(), "eventName": "UpdateStack", "userAgent": "aws-cli/2",
        "userIdentity": {"type": "IAMUser", "userName": "oncall", "accessKeyId": "canary"},
        "requestParameters": {"stackName": "orders"},
    });
    aws.state().update_stack("orders", |stack| _ = stack.parameters.insert("Colour".into(), "blue".into()));
    aws.awaits_call("LookupEvents");
    project.comes_to_say("why stack/orders", "CloudTrail has not delivered it yet");
    aws.fail(
        "LookupEvents",
        answer(&json!({"Events": [{"EventId": "1", "CloudTrailEvent": call.to_string()}]})),
    );
    project.comes_to_say("why stack/orders", "probably by oncall (aws-cli");
    project.run("export").never_says("canary");
}
