//! Turns listings and watch events into observations. Only the last page of a listing shows absence.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::text;
use wherefore_model::provider::{Listing, Observation, ObservationSender, ObservedState};

use super::objects::{WatchedObjects, can_select, field_selector};
use super::stream::WatchEvent;
use crate::discovery::ApiResource;
use crate::errors::is_conversion_failure;
use crate::http::{Api, Reply, version_of};
use crate::list::Pager;

/// This many objects are read by name, however few are watched.
const FEW: usize = 5;
/// A read by name costs about as much as this many objects in a listing. So renames, which come in small batches, do
/// not each list a large kind again.
const LISTED_PER_READ: usize = 10;
const MOST_CONCURRENT_GETS: usize = 8;

pub struct Reporter {
    pub sender: Arc<dyn ObservationSender>,
    pub objects: Arc<WatchedObjects>,
}

impl Reporter {
    /// Reports the objects, by name if they are few, and returns a resource version from which a watch misses nothing.
    /// Those that it has reported may be left in `unread` if it fails.
    pub async fn read(
        &self,
        api: &Api,
        resource: &ApiResource,
        namespace: &str,
        unread: &mut BTreeSet<ResourceId>,
    ) -> Reply<String> {
        if unread.len() > FEW.max(self.objects.count() / LISTED_PER_READ) || !unread.iter().all(can_select) {
            return self.list(api, resource, namespace, unread).await;
        }
        // Unlike a GET, a list of one name says as of which version the object is absent. By that the engine
        // knows the older events that the watch may still deliver.
        let reads = unread.iter().map(|object| async move {
            self.list(api, resource, &object.namespace, &mut BTreeSet::from([object.clone()])).await
        });
        let reads = stream::iter(Vec::from_iter(reads)).buffer_unordered(MOST_CONCURRENT_GETS);
        let versions: Vec<_> = reads.try_collect().await?;
        unread.clear();
        Ok(versions.into_iter().min_by_key(|version| version.parse::<u64>().ok()).unwrap_or_default())
    }

    /// Takes each object out of `unread` as it reports it, and returns the listing's resource version.
    async fn list(
        &self,
        api: &Api,
        resource: &ApiResource,
        namespace: &str,
        unread: &mut BTreeSet<ResourceId>,
    ) -> Reply<String> {
        let Some(first) = unread.first().cloned() else { return Ok(String::new()) };
        let (listing, selector) = (self.listing(Instant::now()), field_selector(unread));
        let (mut pager, mut listed) = (Pager::new(api, resource, namespace, &selector), BTreeSet::new());
        loop {
            self.sender.ready().await;
            let mut observations = Vec::new();
            let keep_ours = |item: Value| {
                let object = id_of(&first, &item).filter(|id| first.is_collection() || unread.contains(id));
                if let Some(object) = object {
                    let version = version_of(&item);
                    observations.push(Observation {
                        object,
                        found: ObservedState::Object(item),
                        version,
                        listing,
                    });
                }
            };
            let Some(page) = pager.next_page(keep_ours).await? else { continue };
            let list_version = page.resource_version.parse().ok();
            if first.is_collection() {
                listed.extend(observations.iter().map(|member| member.object.clone()));
                let found = ObservedState::Members {
                    api_version: resource.api_version.clone(),
                    members: observations,
                    all_listed: page.is_last.then(|| std::mem::take(&mut listed)),
                };
                observations =
                    vec![Observation { object: first.clone(), found, version: list_version, listing }];
            } else {
                for one in &observations {
                    unread.remove(&one.object);
                }
                if page.is_last {
                    observations
                        .extend(unread.iter().map(|id| not_listed(resource, id, list_version, listing)));
                }
            }
            if !observations.is_empty() {
                self.sender.send(observations);
            }
            if page.is_last {
                unread.clear();
                return Ok(page.resource_version);
            }
        }
    }

    /// For a kind that cannot be listed, since some object of it cannot be converted. No watch may be running.
    pub async fn get_each(
        &self,
        api: &Api,
        resource: &ApiResource,
        unread: &mut BTreeSet<ResourceId>,
    ) -> Reply<()> {
        let get = |object: ResourceId| async move {
            let listing = self.listing(Instant::now());
            if has_other_scope(resource, &object) {
                return Ok(not_listed(resource, &object, None, listing));
            }
            let (version, found) = match api.find(&resource.path(&object)).await {
                Ok(Some(item)) => (version_of(&item), ObservedState::Object(item)),
                Ok(None) => (None, ObservedState::Absent),
                Err(error) if is_conversion_failure(&error) => {
                    (None, ObservedState::Unreadable(error.message))
                }
                Err(error) => return Err(error),
            };
            Ok(Observation { object, found, version, listing })
        };
        let mut observations = stream::iter(unread.clone()).map(get).buffer_unordered(MOST_CONCURRENT_GETS);
        while let Some(observation) = observations.next().await {
            let observation = observation?;
            unread.remove(&observation.object);
            self.sender.send(vec![observation]);
            self.sender.ready().await;
        }
        Ok(())
    }

    pub fn report_each(&self, objects: &BTreeSet<ResourceId>, found: &ObservedState, started: Instant) {
        let listing = self.listing(started);
        let observation = |object: &ResourceId| Observation {
            object: object.clone(),
            found: found.clone(),
            version: None,
            listing,
        };
        self.sender.send(objects.iter().map(observation).collect());
    }

    pub fn report_event(&self, resource: &ApiResource, event: WatchEvent) {
        let (item, exists) = match event {
            WatchEvent::Changed(item) => (item, true),
            WatchEvent::Deleted(item) => (item, false),
            WatchEvent::Bookmark(_) => return,
        };
        let Some(first) = self.objects.first() else { return };
        let Some(object) = id_of(&first, &item) else { return };
        let version = version_of(&item);
        let found = if exists { ObservedState::Object(item) } else { ObservedState::Absent };
        let observation = Observation { object, found, version, listing: None };
        if first.is_collection() {
            let api_version = resource.api_version.clone();
            let found = ObservedState::Members { api_version, members: vec![observation], all_listed: None };
            self.sender.send(vec![Observation { object: first, found, version: None, listing: None }]);
        } else if self.objects.contains(&observation.object) {
            self.sender.send(vec![observation]);
        }
    }

    fn listing(&self, started: Instant) -> Option<Listing> {
        Some(Listing { started, watched_until: self.objects.watched_until() })
    }
}

/// `like` is of the same target and kind.
fn id_of(like: &ResourceId, item: &Value) -> Option<ResourceId> {
    let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|at| text(item, at));
    (!name.is_empty()).then(|| ResourceId::new(&like.target, &like.group, &like.kind, namespace, name))
}

fn has_other_scope(resource: &ApiResource, object: &ResourceId) -> bool {
    resource.info.namespaced == object.namespace.is_empty()
}

fn not_listed(
    resource: &ApiResource,
    object: &ResourceId,
    version: Option<u64>,
    listing: Option<Listing>,
) -> Observation {
    let (found, version) = if has_other_scope(resource, object) {
        let reason = format!("{} has another scope than was assumed; apply it again", object.kind);
        (ObservedState::Unreadable(reason), None)
    } else {
        (ObservedState::Absent, version)
    };
    Observation { object: object.clone(), found, version, listing }
}
