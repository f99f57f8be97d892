//! Lists a collection. Only one of its objects is in memory at a time, however large a page is.

mod splitter;

use http_body_util::BodyExt;
use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::text;

use self::splitter::Splitter;
use super::Cluster;
use super::discovery::ApiResource;
use super::errors::{foreign_answer, no_answer, transient};
use super::http::{Api, Reply, query};
use super::transport::Request;

const PAGE_SIZE: usize = 500;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub struct Pager<'a> {
    api: &'a Api,
    resource: &'a ApiResource,
    path: String,
    field_selector: &'a str,
    is_metadata_only: bool,
    continue_token: String,
}

pub struct Page {
    /// The same for all pages of a listing.
    pub resource_version: String,
    pub is_last: bool,
}

impl<'a> Pager<'a> {
    /// With an empty namespace, across the cluster.
    pub fn new(api: &'a Api, resource: &'a ApiResource, namespace: &str, field_selector: &'a str) -> Self {
        let path = resource.list_path(namespace);
        Self { api, resource, path, field_selector, is_metadata_only: false, continue_token: String::new() }
    }

    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// If it fails, what it has visited counts for nothing.
    pub async fn next_page(&mut self, visit: impl FnMut(Value)) -> Reply<Page> {
        self.fetch(PAGE_SIZE, visit).await
    }

    pub async fn for_each(mut self, mut visit: impl FnMut(Value)) -> Reply<()> {
        while !self.next_page(&mut visit).await?.is_last {}
        Ok(())
    }

    /// The server's latest resource version, for the price of one object's metadata.
    pub async fn current_version(self) -> Reply<String> {
        Ok(self.metadata_only().fetch(1, drop).await?.resource_version)
    }

    async fn fetch(&mut self, limit: usize, mut visit: impl FnMut(Value)) -> Reply<Page> {
        let query = query(&[
            ("limit", &limit.to_string()),
            ("fieldSelector", self.field_selector),
            ("continue", &self.continue_token),
        ]);
        let path = format!("{}?{query}", self.path);
        let mut request = Request::get(&path);
        if self.is_metadata_only {
            request.accept = METADATA_ONLY;
        }
        let (mut body, mut splitter) = (self.api.open(&request).await?, Splitter::default());
        let mut take = |item: &[u8]| {
            let mut item: Value = serde_json::from_slice(item)
                .map_err(|cause| transient(format!("an object in the listing cannot be read: {cause}")))?;
            item["apiVersion"] = self.resource.api_version.as_str().into();
            item["kind"] = self.resource.info.kind.as_str().into();
            visit(item);
            Ok(())
        };
        let read = async {
            while let Some(frame) = body.frame().await {
                if let Ok(data) = frame.map_err(no_answer)?.into_data() {
                    splitter.push(&data, &mut take)?;
                }
            }
            Ok(())
        };
        self.api.limited(read).await?;

        let list = splitter.into_envelope();
        let token = text(&list, "/metadata/continue");
        // A cache that ignores the query would give the first page for ever.
        if !text(&list, "/kind").ends_with("List") || !token.is_empty() && token == self.continue_token {
            return Err(foreign_answer());
        }
        self.continue_token = token.into();
        Ok(Page {
            resource_version: text(&list, "/metadata/resourceVersion").into(),
            is_last: token.is_empty(),
        })
    }
}

/// Visits every object of the kind in the namespace of `like`. A kind that is not served has none.
pub async fn for_each(
    cluster: &Cluster,
    like: &ResourceId,
    visit: impl FnMut(ResourceId, &Value),
) -> Reply<()> {
    for_each_of(cluster, std::slice::from_ref(like), visit).await
}

/// As `for_each`, for one kind after the other.
pub async fn for_each_of(
    cluster: &Cluster,
    kinds: &[ResourceId],
    mut visit: impl FnMut(ResourceId, &Value),
) -> Reply<()> {
    let api = cluster.api_with_retries().await?;
    for (like, served) in kinds.iter().zip(cluster.preferred.resolve(&api, &cluster.discovery, kinds).await?)
    {
        match list(&api, like, served, &mut visit).await {
            // Its version, or the kind itself, was removed after it was discovered.
            Err(error) if error.is_not_found() => {
                cluster.preferred.forget(like);
                let served = cluster.preferred.resolve_one(&api, &cluster.discovery, like).await?;
                list(&api, like, served, &mut visit).await?;
            }
            listed => listed?,
        }
    }
    Ok(())
}

async fn list(
    api: &Api,
    like: &ResourceId,
    served: Option<ApiResource>,
    visit: &mut impl FnMut(ResourceId, &Value),
) -> Reply<()> {
    let Some(served) = served else { return Ok(()) };
    let with_id = |item: Value| {
        visit(like.within(text(&item, "/metadata/namespace")).named(text(&item, "/metadata/name")), &item);
    };
    Pager::new(api, &served, &like.namespace, "").for_each(with_id).await
}
