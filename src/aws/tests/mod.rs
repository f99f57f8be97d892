//! What no emulator shows, with scripted replies to the real SDK.

mod changing;
mod creating;
mod deleting;
mod reading;
mod script;
mod watching;

use serde_json::{Value, json};
use wherefore_model::provider::{WriteRequest, WriteResult};
use wherefore_model::scope::Scope;
use wherefore_model::{Action, FailureReason, Outcome, ProviderError, ResourceId, Retry, Verb};

use self::script::*;
use super::execute::Execution;

fn template(retention: u32) -> Value {
    json!({
        "Resources": {"Queue": {"Type": "AWS::SQS::Queue", "Properties": {"MessageRetentionPeriod": retention}}},
        "Outputs": {"Url": {"Value": {"Ref": "Queue"}}},
    })
}

/// An account whose stack has `template(60)`, and was last changed by somebody else.
async fn with_stack(status: &str) -> Script {
    let aws = Script::new().await;
    aws.reply("DescribeStacks", [stack(status, "")]);
    aws.reply("DescribeStackEvents", [operation("theirs", "CREATE", status)]);
    aws.reply("GetTemplate", [template_body(&template(60).to_string())]);
    aws
}

fn stack_named(name: &str) -> ResourceId {
    ResourceId::new("aws", "wherefore.dev", "Stack", "", name)
}

fn write(verb: Verb, uid: Option<&str>, spec: Value) -> WriteRequest {
    WriteRequest {
        object: stack_named("queues"),
        api_version: "wherefore.dev/v1".into(),
        action: Action { token: Some("ours".into()), ..Action::new(verb, "queues", uid) },
        request: json!({"kind": "Stack", "metadata": {"name": "queues"}, "spec": spec}),
        scope: Scope::default(),
        dry_run: false,
        impersonate: None,
    }
}

async fn run(aws: &Script, write: WriteRequest) -> WriteResult {
    Execution { account: &aws.account, write: &write, progress: None, previewed: None }.run().await
}

#[track_caller]
fn applied(answer: WriteResult) -> Value {
    assert_eq!(answer.outcome, Outcome::Applied);
    answer.object.unwrap()
}

/// The message of an error that must be of this kind.
#[track_caller]
fn failed(answer: WriteResult, expected: Retry, expected_reason: Option<FailureReason>) -> String {
    let Outcome::Failed(ProviderError { retry, reason, message, .. }) = answer.outcome else {
        panic!("expected a failure, not {:?}", answer.outcome)
    };
    assert_eq!((retry, reason), (expected, expected_reason), "{message}");
    message
}
