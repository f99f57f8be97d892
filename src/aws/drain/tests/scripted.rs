//! Answers that a real API server does not give on demand.

use std::time::Duration;

use aws_smithy_http_client::Connector;
use serde_json::{Value, json};
use wherefore_model::{FailureReason, ProviderError};

use crate::drain::api_server::ApiServer;
use crate::drain::{Nodes, eviction, nodes, pods, preview};
use crate::signed::fake::Fake;

const TOKEN: &str = "k8s-aws-v1.c2VjcmV0";
const EVICTED: (u16, &str) = (201, "{}");

fn web() -> Nodes {
    Nodes { cluster: "demo".into(), group: "web".into(), is_managed: true }
}

async fn answering(script: &[(u16, &str)]) -> (Fake, ApiServer) {
    let fake = Fake::answering(script).await;
    let connector =
        aws_smithy_runtime_api::shared::IntoShared::into_shared(Connector::builder().build_http());
    let server =
        ApiServer { cluster: "demo".into(), endpoint: fake.url.clone(), token: TOKEN.into(), connector };
    (fake, server)
}

fn listing(items: &[Value], next: &str) -> String {
    json!({"kind": "List", "metadata": {"continue": next}, "items": items}).to_string()
}

fn node(name: &str, year: u32) -> Value {
    json!({"metadata": {"name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")}})
}

fn pod(name: &str, uid: &str) -> Value {
    let owner = json!({"kind": "StatefulSet", "name": "db", "uid": "owner", "controller": true});
    json!({"metadata": {"namespace": "shop", "name": name, "uid": uid, "ownerReferences": [owner]}})
}

fn over_budget(healthy: u32) -> String {
    let message = format!("The disruption budget db needs 3 healthy pods and has {healthy} currently");
    json!({"details": {"causes": [{"reason": "DisruptionBudget", "message": message}]}}).to_string()
}

/// The script begins with the node's pods. A refusal is not waited out.
async fn clear(script: &[(u16, &str)]) -> (Fake, Result<usize, ProviderError>) {
    clear_node(node("a", 2001), script).await
}

async fn clear_node(node: Value, script: &[(u16, &str)]) -> (Fake, Result<usize, ProviderError>) {
    let (fake, server) = answering(script).await;
    let pods = pods::to_evict(&server, "a").await.unwrap();
    (fake, eviction::clear(&server, &serde_json::from_value(node).unwrap(), pods, Duration::ZERO).await)
}

#[tokio::test]
async fn nodes_come_from_every_page_and_oldest_first() {
    let (first, second) = (listing(&[node("a", 2002)], "x+="), listing(&[node("b", 2001)], ""));
    let (fake, server) = answering(&[(200, &first), (200, &second)]).await;
    let found = nodes::list(&server, &Nodes { is_managed: false, ..web() }).await.unwrap();
    assert_eq!(found.iter().map(nodes::Node::name).collect::<Vec<_>>(), ["b", "a"]);
    assert_eq!(
        fake.requests()[1],
        "GET /api/v1/nodes?labelSelector=alpha.eksctl.io%2Fnodegroup-name%3Dweb&limit=250&continue=x%2B%3D"
    );
}

#[tokio::test]
async fn a_listing_that_cannot_be_read_to_its_end_is_an_error() {
    let (first, nameless) = (listing(&[], "more"), listing(&[json!({"metadata": {}})], ""));
    let bodies = ["", "<html>", "{}", r#"{"items": []}"#, r#"{"kind": "NodeList"}"#, &nameless, &first];
    for second in bodies.map(|body| (200, body)).into_iter().chain([(404, ""), (410, ""), (503, "")]) {
        let (_fake, server) = answering(&[(200, &first), second]).await;
        let error = nodes::list(&server, &web()).await.err();
        assert_eq!(error.and_then(|error| error.reason), Some(FailureReason::Unavailable), "{second:?}");
    }
}

#[tokio::test]
async fn an_error_does_not_repeat_the_token() {
    let (_fake, server) = answering(&[(403, &json!({"message": format!("bad {TOKEN}")}).to_string())]).await;
    let error = nodes::list(&server, &web()).await.err().unwrap();
    assert!(error.message.contains("bad (token)"), "{}", error.message);
}

#[tokio::test]
async fn a_cluster_without_a_usable_endpoint_or_authority_is_not_called() {
    let not_a_certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (endpoint, authority, problem) in [
        ("", "", "no https endpoint"),
        ("http://127.0.0.1:9", "", "no https endpoint"),
        ("https://127.0.0.1:9", "no PEM", "no readable certificate authority"),
        ("https://127.0.0.1:9", not_a_certificate, "no readable certificate authority"),
    ] {
        let authority = json!({"data": aws_smithy_types::base64::encode(authority)});
        let cluster = json!({"version": "1.32", "endpoint": endpoint, "certificateAuthority": authority});
        let fake = Fake::answering(&[(200, &json!({"cluster": cluster}).to_string())]).await;
        let error = preview(&fake.account, &web()).await.unwrap_err();
        assert!(error.reason == Some(FailureReason::NotSent) && error.message.contains(problem), "{error:?}");
    }
}

#[tokio::test]
async fn a_pod_is_evicted_once_by_its_uid_and_waited_for_until_its_grace_period_ends() {
    let ending = |time: &str| {
        let mut pod = pod("db-0", "u1");
        pod["metadata"]["deletionTimestamp"] = time.into();
        listing(&[pod], "")
    };
    let (running, within, past) =
        (listing(&[pod("db-0", "u1")], ""), ending("2999-01-01T00:00:00Z"), ending("2001-01-01T00:00:00Z"));
    let (fake, cleared) = clear(&[(200, &running), EVICTED, (200, &within), (200, &past)]).await;
    assert_eq!(cleared, Ok(1));
    let requests = fake.requests();
    assert!(requests[1].contains(r#""preconditions":{"uid":"u1"}"#), "{requests:?}");
    assert_eq!(
        requests.iter().map(|request| &request[..3]).collect::<Vec<_>>(),
        ["GET", "POS", "GET", "GET"]
    );
}

#[tokio::test]
async fn a_budget_refuses_in_the_same_words_whatever_its_counts() {
    let pods = listing(&[pod("db-0", "u1")], "");
    let (_, first) = clear(&[(200, &pods), (429, &over_budget(3))]).await;
    let (_, second) = clear(&[(200, &pods), (429, &over_budget(2))]).await;
    assert_eq!(first, second);
    assert_eq!(first.unwrap_err().reason, Some(FailureReason::Conflict));
}

#[tokio::test]
async fn one_eviction_among_refusals_is_progress() {
    let (both, one) =
        (listing(&[pod("db-0", "u1"), pod("db-1", "u2")], ""), listing(&[pod("db-1", "u2")], ""));
    let refused = over_budget(2);
    let (_, cleared) = clear(&[(200, &both), EVICTED, (429, &refused), (200, &one), (429, &refused)]).await;
    assert_eq!(cleared, Ok(1));
}

#[tokio::test]
async fn a_webhooks_refusal_is_not_taken_for_a_missing_right() {
    let denied = json!({"message": "admission webhook \"guard\" denied the request"}).to_string();
    let error = clear(&[(200, &listing(&[pod("db-0", "u1")], "")), (403, &denied)]).await.1.unwrap_err();
    assert!(error.reason == Some(FailureReason::Conflict) && error.message.contains("guard"), "{error:?}");
}

#[tokio::test]
async fn a_pod_that_comes_back_to_the_cordoned_node_is_named_and_not_evicted_again() {
    let (before, after) = (listing(&[pod("db-0", "u1")], ""), listing(&[pod("db-0", "u2")], ""));
    let (fake, first) = clear(&[(200, &before), EVICTED, (200, &after), (200, "{}")]).await;
    let mut marked: Value =
        fake.requests()[3].strip_prefix("PATCH /api/v1/nodes/a ").unwrap().parse().unwrap();
    marked["metadata"]["name"] = "a".into();

    let (fake, second) = clear_node(marked, &[(200, &after)]).await;
    assert_eq!((&first, fake.requests().len()), (&second, 1));
    assert!(first.unwrap_err().message.starts_with("pod shop/db-0 took an evicted one's place"));
}
