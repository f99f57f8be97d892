//! What is read of a cluster in order to render a chart for it.

use futures::{StreamExt, stream};
use serde_json::Value;
use wherefore_model::object::{items, text};
use wherefore_model::sources::Capabilities;
use wherefore_model::{ResourceId, Result};

use super::Cluster;
use super::discovery::{KindName, MOST_CONCURRENT_READS, api_versions, escaped, refuse_if_starting};
use super::errors::failed_to;
use super::http::Reply;

pub async fn capabilities(cluster: &Cluster) -> Result<Capabilities> {
    let discovered = discover(cluster).await;
    discovered.map_err(|error| failed_to(format_args!("discover the kinds of {}", cluster.location()), error))
}

async fn discover(cluster: &Cluster) -> Reply<Capabilities> {
    let api = cluster.api_with_retries().await?;
    let (version, listed, ()) =
        futures::try_join!(api.get("/version"), api_versions(&api), refuse_if_starting(&api))?;
    let mut found =
        Capabilities { kube_version: text(&version, "/gitVersion").into(), ..Capabilities::default() };
    let once = api.without_retries();
    let read = async |api_version: &String| match cluster.discovery.fetch(&once, api_version).await {
        // An extension server that is down is not waited for.
        Err(error) if error.code != Some(503) => cluster.discovery.fetch(&api, api_version).await,
        reply => reply,
    };
    let replies: Vec<_> =
        stream::iter(Vec::from_iter(listed.iter().map(read))).buffered(MOST_CONCURRENT_READS).collect().await;
    for (api_version, reply) in listed.iter().zip(replies) {
        match reply {
            Ok(served) => {
                found.api_versions.extend(served.iter().map(|it| format!("{api_version}/{}", it.info.kind)))
            }
            Err(error) if error.code == Some(503) => drop(found.unavailable.insert(api_version.clone())),
            Err(error) => return Err(error),
        }
    }
    found.api_versions.extend(listed);
    Ok(found)
}

/// `None` if the server says that there is no such object, or no such kind.
pub async fn live_object(cluster: &Cluster, id: &ResourceId, api_version: &str) -> Result<Option<Value>> {
    let read = async {
        let api = cluster.api_with_retries().await?;
        match cluster.discovery.resolve(&api, &KindName::new(id, Some(api_version.into()))).await? {
            Some(kind) => api.find(&format!("{}/{}", kind.list_path(&id.namespace), escaped(&id.name))).await,
            None => Ok(None),
        }
    };
    read.await.map_err(|error| failed_to(format_args!("read {id}"), error))
}

/// The Secrets in which Helm keeps the revisions of a release.
pub async fn helm_records(cluster: &Cluster, namespace: &str, release: &str) -> Result<Vec<Value>> {
    let selector = format!("owner=helm,name={release}");
    let path =
        format!("/api/v1/namespaces/{}/secrets?labelSelector={}", escaped(namespace), escaped(&selector));
    let list = async { cluster.api_with_retries().await?.get(&path).await };
    let list =
        list.await.map_err(|error| failed_to(format_args!("look for the Helm release {release}"), error))?;
    Ok(items(&list, "/items").into())
}
