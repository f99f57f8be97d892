//! The version in which each kind is listed, for scans, which take whichever the server prefers.
//!
//! A kind that is served is remembered until a listing fails. That one is not served is never remembered: its objects
//! would be overlooked once its CRD is installed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use wherefore_model::ResourceId;
use wherefore_model::object::{items, text};
use wherefore_model::provider::lock;

use super::discovery::{ApiResource, Discovery, refuse_if_starting, versions_of};
use super::http::{Api, Reply};
use super::scan::shared::Shared;

#[derive(Default)]
pub struct PreferredVersions {
    /// By group and kind.
    served: Mutex<HashMap<(String, String), ApiResource>>,
    /// By the groups that are asked for.
    discoveries: Shared<BTreeSet<String>, ()>,
}

fn key(id: &ResourceId) -> (String, String) {
    (id.group.clone(), id.kind.clone())
}

impl PreferredVersions {
    /// For the kind of each id. `None` if a ready server serves it in no version.
    pub async fn resolve(
        &self,
        api: &Api,
        discovery: &Discovery,
        kinds: &[ResourceId],
    ) -> Reply<Vec<Option<ApiResource>>> {
        let known = |id| lock(&self.served).get(&key(id)).cloned();
        let before = Vec::from_iter(kinds.iter().map(known));
        let unknown = kinds.iter().zip(&before).filter(|(_, served)| served.is_none());
        let groups = BTreeSet::from_iter(unknown.map(|(id, _)| id.group.clone()));
        if !groups.is_empty() {
            self.discoveries.get(groups.clone(), || self.discover(api, discovery, &groups)).await?;
        }
        Ok(kinds.iter().zip(before).map(|(id, served)| served.or_else(|| known(id))).collect())
    }

    pub async fn resolve_one(
        &self,
        api: &Api,
        discovery: &Discovery,
        like: &ResourceId,
    ) -> Reply<Option<ApiResource>> {
        Ok(self.resolve(api, discovery, std::slice::from_ref(like)).await?.pop().flatten())
    }

    pub fn forget(&self, like: &ResourceId) {
        lock(&self.served).remove(&key(like));
    }

    async fn discover(&self, api: &Api, discovery: &Discovery, groups: &BTreeSet<String>) -> Reply<()> {
        let mut versions = Vec::from_iter(groups.contains("").then(|| "v1".to_owned()));
        if groups.iter().any(|group| !group.is_empty()) {
            refuse_if_starting(api).await?;
            let all = api.get("/apis").await?;
            let asked_for =
                items(&all, "/groups").iter().filter(|group| groups.contains(text(group, "/name")));
            versions.extend(asked_for.flat_map(versions_of));
        }
        for api_version in versions {
            for served in discovery.fetch(api, &api_version).await? {
                lock(&self.served)
                    .entry((served.info.group.clone(), served.info.kind.clone()))
                    .or_insert(served);
            }
        }
        Ok(())
    }
}
