//! Tells of a repair where `kubectl describe` shows it.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::json;
use wherefore_model::ownership::MANAGER;
use wherefore_model::provider::RepairEvent;
use wherefore_model::text::time;

use super::Cluster;
use super::discovery::escaped;

/// The repair's result waits for it.
const TIMEOUT: Duration = Duration::from_secs(2);

pub async fn post(
    cluster: Arc<Cluster>,
    RepairEvent { object, api_version, uid, message, impersonate }: RepairEvent,
) {
    let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
    let now = time(jiff::Timestamp::now());
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": "wherefore-"},
        "involvedObject": {
            "apiVersion": api_version, "kind": object.kind, "namespace": object.namespace, "name": object.name, "uid": uid,
        },
        "type": "Warning",
        "reason": "DriftRepaired",
        "message": message,
        "source": {"component": MANAGER},
        "reportingComponent": MANAGER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let path = format!("/api/v1/namespaces/{}/events?fieldManager={MANAGER}", escaped(namespace));
    let posted = async {
        cluster
            .api_for_writing(impersonate.as_ref())
            .await?
            .without_retries()
            .call(Method::POST, &path, Some(("application/json", &event)))
            .await
    };
    if let Ok(Err(error)) = tokio::time::timeout(TIMEOUT, posted).await {
        tracing::debug!("{object}: no Event tells of its repair: {}", error.message);
    }
}
