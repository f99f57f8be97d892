//! Which kinds the server has, and at which paths.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use futures::{StreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::watch;
use wherefore_model::limits::BeyondLimit;
use wherefore_model::object::{group_of, items, text};
use wherefore_model::provider::lock;
use wherefore_model::{KindInfo, ResourceId};

use super::http::{Api, Reply};
use super::transport::Request;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
const MOST_API_VERSIONS: usize = 10_000;
const MOST_KINDS: usize = 100_000;
pub const MOST_CONCURRENT_READS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindName {
    pub group: String,
    pub kind: String,
    /// The version to use, if it is served.
    pub api_version: Option<String>,
}

impl KindName {
    pub fn new(id: &ResourceId, api_version: Option<String>) -> Self {
        Self { group: id.group.clone(), kind: id.kind.clone(), api_version }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApiResource {
    pub info: KindInfo,
    pub api_version: String,
    pub plural: String,
}

impl ApiResource {
    pub fn crds() -> Self {
        let (group, kind) = ("apiextensions.k8s.io".into(), "CustomResourceDefinition".into());
        Self {
            info: KindInfo { group, kind, namespaced: false, aliases: Default::default() },
            api_version: "apiextensions.k8s.io/v1".into(),
            plural: "customresourcedefinitions".into(),
        }
    }

    /// With an empty namespace, across the cluster.
    pub fn collection(&self, namespace: &str) -> String {
        let root = root(&self.api_version);
        match namespace {
            "" => format!("{root}/{}", self.plural),
            _ => format!("{root}/namespaces/{}/{}", escaped(namespace), self.plural),
        }
    }

    /// Where to list and watch. The namespace is ignored for a kind that has none.
    pub fn list_path(&self, namespace: &str) -> String {
        self.collection(if self.info.namespaced { namespace } else { "" })
    }

    pub fn path(&self, id: &ResourceId) -> String {
        format!("{}/{}", self.collection(&id.namespace), escaped(&id.name))
    }
}

pub fn escaped(segment: &str) -> impl std::fmt::Display {
    utf8_percent_encode(segment, ESCAPED)
}

pub fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

#[derive(Default)]
pub struct Discovery {
    by_api_version: Mutex<HashMap<String, Vec<ApiResource>>>,
    changes: watch::Sender<()>,
}

impl Discovery {
    /// Wakes its holder when an API version turns out to serve other kinds than before.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn forget(&self, api_version: &str) {
        lock(&self.by_api_version).remove(api_version);
    }

    /// The kind in the preferred version or else another. `None` only if a ready server serves it in no version,
    /// which does not yet show that its objects are gone.
    pub async fn resolve(&self, api: &Api, name: &KindName) -> Reply<Option<ApiResource>> {
        let find = |kinds: &[ApiResource]| kinds.iter().find(|served| served.info.kind == name.kind).cloned();
        if let Some(api_version) = &name.api_version {
            let cached = lock(&self.by_api_version).get(api_version).and_then(|kinds| find(kinds));
            if let Some(served) = cached {
                return Ok(Some(served));
            }
            if let Some(served) = find(&self.fetch(api, api_version).await?) {
                return Ok(Some(served));
            }
        }
        refuse_if_starting(api).await?;
        let versions = match name.group.as_str() {
            "" => vec!["v1".into()],
            group => versions_of(&served_at(api, &format!("/apis/{group}")).await?),
        };
        for api_version in versions {
            if let Some(served) = find(&self.fetch(api, &api_version).await?) {
                return Ok(Some(served));
            }
        }
        Ok(None)
    }

    pub async fn serves(&self, api: &Api, like: &ResourceId, api_version: &str) -> Reply<bool> {
        let served = self.fetch(api, api_version).await?;
        Ok(served.iter().any(|served| served.info.kind == like.kind))
    }

    pub async fn kinds(&self, api: &Api, wanted: Option<BTreeSet<String>>) -> Reply<Vec<KindInfo>> {
        Ok(self.resources(api, wanted).await?.into_iter().map(|served| served.info).collect())
    }

    pub async fn resources(&self, api: &Api, wanted: Option<BTreeSet<String>>) -> Reply<Vec<ApiResource>> {
        let api_versions = match wanted {
            Some(wanted) => within_limit(wanted)?,
            None => api_versions(api).await?,
        };
        let reads = Vec::from_iter(api_versions.iter().map(|api_version| self.fetch(api, api_version)));
        let (mut replies, mut kinds) = (stream::iter(reads).buffered(MOST_CONCURRENT_READS), Vec::new());
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(served) => kinds.extend(served),
                // An extension that is down fails its own objects, later, and no others.
                Err(error) if error.code == Some(503) => {}
                Err(error) => return Err(error),
            }
            BeyondLimit::check("discovery", kinds.len(), MOST_KINDS, "kinds")?;
        }
        Ok(kinds)
    }

    pub async fn fetch(&self, api: &Api, api_version: &str) -> Reply<Vec<ApiResource>> {
        let list = served_at(api, &root(api_version)).await?;
        let kinds: Vec<_> = (items(&list, "/resources").iter())
            .filter(|resource| !text(resource, "/name").contains('/'))
            .map(|resource| {
                let plural = text(resource, "/name");
                let aliases = items(resource, "/shortNames").iter().filter_map(Value::as_str).chain([plural]);
                let info = KindInfo {
                    group: group_of(api_version).into(),
                    kind: text(resource, "/kind").into(),
                    namespaced: resource["namespaced"] == true,
                    aliases: aliases.map(Into::into).collect(),
                };
                ApiResource { info, api_version: api_version.into(), plural: plural.into() }
            })
            .collect();
        if lock(&self.by_api_version).insert(api_version.into(), kinds.clone()).as_ref() != Some(&kinds) {
            self.changes.send_replace(());
        }
        Ok(kinds)
    }
}

/// All that the server lists.
pub async fn api_versions(api: &Api) -> Reply<BTreeSet<String>> {
    let groups = api.get("/apis").await?;
    within_limit(items(&groups, "/groups").iter().flat_map(versions_of).chain(["v1".into()]).collect())
}

fn within_limit(api_versions: BTreeSet<String>) -> Reply<BTreeSet<String>> {
    BeyondLimit::check("discovery", api_versions.len(), MOST_API_VERSIONS, "API versions")?;
    Ok(api_versions)
}

/// A server that is starting does not know its custom kinds yet.
pub async fn refuse_if_starting(api: &Api) -> Reply<()> {
    match api.open(&Request::get("/readyz")).await {
        Err(error) if error.code.is_none_or(|code| code == 429 || code >= 500) => Err(error),
        _ => Ok(()),
    }
}

/// Null if the API server does not serve the path. A gateway's 404 for everything has no code, and so is an error.
async fn served_at(api: &Api, path: &str) -> Reply {
    match api.get(path).await {
        Err(error) if error.code == Some(404) => Ok(Value::Null),
        reply => reply,
    }
}

/// The server lists them in order of preference.
pub fn versions_of(group: &Value) -> Vec<String> {
    items(group, "/versions").iter().map(|version| text(version, "/groupVersion").into()).collect()
}
