//! Takes our field manager and our history's annotation off an object. No declared value changes.

use http::Method;
use wherefore_kinds::kubernetes::hand_back::patch;
use wherefore_model::ownership::MANAGER;
use wherefore_model::provider::HandBack;
use wherefore_model::{Error, Result, object};

use super::Cluster;
use super::discovery::KindName;
use super::http::Reply;

/// A controller may write between our read and our patch.
const ATTEMPTS: usize = 5;

pub async fn hand_back(cluster: &Cluster, request: &HandBack) -> Result<()> {
    let mut outcome = attempt(cluster, request).await;
    for _ in 1..ATTEMPTS {
        if outcome.as_ref().is_err_and(|error| error.code == Some(409)) {
            outcome = attempt(cluster, request).await;
        }
    }
    outcome.map_err(|error| Error::failed(error.message))
}

async fn attempt(cluster: &Cluster, request: &HandBack) -> Reply<()> {
    let (api, kind) = (
        cluster.api_for_writing(request.impersonate.as_ref()).await?,
        KindName::new(&request.object, Some(request.api_version.clone())),
    );
    let Some(served) = cluster.discovery.resolve(&api, &kind).await? else { return Ok(()) };
    let path = served.path(&request.object);
    let ours = api.find(&path).await?.filter(|live| {
        object::uid(live) == request.uid
            && object::history(live).is_none_or(|history| history == request.history)
    });
    let Some(patch) = ours.and_then(|live| patch(&live, request.to.as_ref())) else { return Ok(()) };
    let url = format!("{path}?fieldManager={MANAGER}");
    api.call(Method::PATCH, &url, Some(("application/merge-patch+json", &patch))).await.map(drop)
}
