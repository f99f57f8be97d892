//! The logs that say who did something: an EKS cluster's in CloudWatch, and CloudTrail.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wherefore_model::ProviderError;

use super::Account;
use super::calls::{CallKind, Priority, unreadable_answer};
use super::signed::{Request, Service, send};

/// Writes only. One Lease of the many is left in, since its renewals show how far the log has got.
const WRITES: &str = r#"{ ($.verb = "create" || $.verb = "update" || $.verb = "patch" || $.verb = "delete" || $.verb = "deletecollection") && ($.objectRef.resource != "leases" || $.objectRef.name = "kube-scheduler") }"#;
/// CloudTrail allows two calls a second, for everybody in the account and region.
const LOOKUP_SPACING: Duration = Duration::from_secs(1);
/// Of 50 events each.
const MOST_LOOKUP_PAGES: usize = 40;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogPage {
    #[serde(default)]
    pub events: Vec<LogEvent>,
    /// A page may be empty, and yet not the last.
    pub next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogEvent {
    pub event_id: String,
    /// In milliseconds.
    pub timestamp: i64,
    pub message: String,
}

async fn call<T: DeserializeOwned>(
    account: &Account,
    service: Service,
    action: &str,
    mut body: Value,
) -> Result<T, ProviderError> {
    wherefore_model::object::drop_nulls(&mut body);
    let request = Request {
        service,
        action,
        kind: CallKind::Read,
        method: Method::POST,
        path: "/".into(),
        content_type: "application/x-amz-json-1.1",
        body: body.to_string(),
        absent_if: &[],
    };
    // Naming people must not delay a repair.
    let answer = send(&account.clone().with_priority(Priority::Routine), &request).await?;
    answer
        .and_then(|json| serde_json::from_str(&json).ok())
        .ok_or_else(|| unreadable_answer(CallKind::Read, action))
}

pub async fn read_cluster_log(
    account: &Account,
    cluster: &str,
    from: Timestamp,
    token: Option<&str>,
) -> Result<LogPage, ProviderError> {
    let body = json!({
        "logGroupName": format!("/aws/eks/{cluster}/cluster"),
        "logStreamNamePrefix": "kube-apiserver-audit",
        "filterPattern": WRITES,
        "startTime": from.as_millisecond().max(0),
        "nextToken": token,
    });
    call(account, Service::Logs, "FilterLogEvents", body).await
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TrailPage {
    #[serde(default)]
    events: Vec<Value>,
    next_token: Option<String>,
}

/// The events with this attribute, newest first, and whether those are all.
pub async fn look_up_events(
    account: &Account,
    (key, value): (&str, &str),
    (from, until): (Timestamp, Timestamp),
) -> Result<(Vec<Value>, bool), ProviderError> {
    let (mut events, mut token) = (Vec::new(), None);
    for _ in 0..MOST_LOOKUP_PAGES {
        let body = json!({
            "LookupAttributes": [{"AttributeKey": key, "AttributeValue": value}],
            "StartTime": from.as_second(),
            "EndTime": until.as_second(),
            "NextToken": token,
        });
        let page = call::<TrailPage>(account, Service::CloudTrail, "LookupEvents", body).await;
        tokio::time::sleep(LOOKUP_SPACING).await;
        let TrailPage { events: listed, next_token } = page?;
        events.extend(listed);
        token = next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            break;
        }
    }
    Ok((events, token.is_none()))
}

/// Where CloudTrail has the events of IAM and the other global services.
pub fn global_region(region: &str) -> &'static str {
    match region {
        _ if region.starts_with("cn-") => "cn-north-1",
        _ if region.starts_with("us-gov-") => "us-gov-west-1",
        _ => "us-east-1",
    }
}
