use serde_json::{Value, json};
use wherefore_core::state::State;
use wherefore_model::{Attribution, EventKind, NewEvent, ResourceId, Strength};
use wherefore_query::transition::{Effect, Transition};

use super::samples::sample;
use crate::cloudtrail::Inquiry;

const STACK_ID: &str =
    "arn:aws:cloudformation:us-west-2:111122223333:stack/orders/00000000-0000-4000-8000-000000000906";

/// For a stack whose status was `before` at 03:20 and `after` at 03:30.
fn attribution(effect: Effect, before: Value, after: Value, events: &[Value]) -> Option<Attribution> {
    let (id, mut state) = (ResourceId::new("aws", "wherefore.dev", "Stack", "", "orders"), State::default());
    let [previous, event] = ["2026-03-02T03:20:00Z", "2026-03-02T03:30:00Z"].map(|time| {
        state.record(
            NewEvent::about(&id, EventKind::Observed { gap: None, appeared: false }),
            time.parse().unwrap(),
        )
    });
    let [before, after] = [before, after]
        .map(|status| Some(json!({"metadata": {"name": "orders", "uid": STACK_ID}, "status": status})));
    let (changes, rewritten, writers, attribution) = Default::default();
    let change = Transition {
        event,
        id,
        previous: Some(previous),
        before,
        after,
        effect,
        changes,
        rewritten,
        writers,
        attribution,
    };
    Inquiry::about(&change).unwrap().attribution(events)
}

fn of_update(token: Option<&str>, events: &[Value]) -> Option<Attribution> {
    let after = json!({"updated": "2026-03-02T03:21:00Z", "token": token});
    attribution(Effect::Edited, json!({"updated": "2026-03-01T00:00:00Z"}), after, events)
}

fn told(attribution: Option<Attribution>) -> Option<(Strength, String)> {
    let Attribution { strength, requests, .. } = attribution?;
    let calls = requests.iter().map(|it| format!("{} {} {}", it.person, it.verb, it.time.strftime("%R")));
    Some((strength, Vec::from_iter(calls).join(", ")))
}

fn update(user: &str, stack: &str, token: Option<&str>) -> Value {
    let call = json!({
        "eventTime": "2026-03-02T03:21:00Z", "eventName": "UpdateStack", "userIdentity": {"userName": user},
        "requestParameters": {"stackName": stack, "clientRequestToken": token},
    });
    json!({"EventId": user, "CloudTrailEvent": call.to_string()})
}

#[test]
fn a_token_proves_an_update_and_several_callers_prove_nothing() {
    let own = |token| update("oncall", "orders", token);
    let by_oncall = |strength| Some((strength, "oncall UpdateStack 03:21".into()));
    assert_eq!(told(of_update(Some("a"), &[own(Some("a")), own(Some("a"))])), by_oncall(Strength::Proven));
    assert_eq!(
        told(of_update(None, &[own(None), update("releaser", "billing", None)])),
        by_oncall(Strength::Likely)
    );
    assert_eq!(told(of_update(Some("a"), &[own(Some("b"))])), None);
    assert_eq!(
        of_update(None, &[own(None), update("releaser", "orders", None)]).unwrap().strength,
        Strength::Unknown
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_sample_has_a_stack_update_and_a_console_edit() {
    let sample: Value = serde_json::from_slice(&sample("cloudtrail-lookup-events.json")).unwrap();
    let (events, session) =
        (sample["Events"].as_array().unwrap(), "session oncall@example.com of role ExampleOperator");
    let token = "Console-ExecuteChangeSet-00000000-0000-4000-8000-000000000907";
    assert_eq!(
        told(of_update(Some(token), events)),
        Some((Strength::Proven, format!("{session} ExecuteChangeSet 03:21")))
    );

    let drift = json!({"state": "DRIFTED", "resources": {"Group": "MODIFIED"}, "physicalIds": {"Group": "sg-0123456789abcdef0"}});
    let edit = attribution(
        Effect::Unchanged,
        json!({"drift": {"state": "IN_SYNC"}}),
        json!({"drift": drift}),
        events,
    );
    assert_eq!(edit.as_ref().unwrap().requests[0].person.tool.as_deref(), Some("console"));
    assert_eq!(
        told(edit),
        Some((Strength::Likely, format!("{session} AuthorizeSecurityGroupIngress 03:23")))
    );
}
