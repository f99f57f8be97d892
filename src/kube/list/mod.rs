//! Lists a collection. Only one of its objects is in memory at a time, however large a page is.

mod paging;
mod splitter;

use std::collections::HashSet;

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::text;

use self::paging::Paging;
use self::splitter::Splitter;
use super::Cluster;
use super::discovery::ApiResource;
use super::errors::{foreign_answer, transient};
use super::http::{Api, Reply, query};
use super::transport::Request;

const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub struct Pager<'a> {
    api: &'a Api,
    resource: &'a ApiResource,
    path: String,
    field_selector: &'a str,
    is_metadata_only: bool,
    paging: Paging,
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
        Self { api, resource, path, field_selector, is_metadata_only: false, paging: Paging::default() }
    }

    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    pub async fn for_each(mut self, mut visit: impl FnMut(Value)) -> Reply<()> {
        let mut in_dropped_pages = HashSet::new();
        loop {
            let mut visited = Vec::new();
            let visit_once = |item: Value| {
                let name = ["/metadata/namespace", "/metadata/name"].map(|at| text(&item, at).to_owned());
                if !in_dropped_pages.remove(&name) {
                    visit(item);
                }
                visited.push(name);
            };
            match self.next_page(visit_once).await? {
                Some(page) if page.is_last => return Ok(()),
                Some(_) => {}
                None => in_dropped_pages.extend(visited),
            }
        }
    }

    /// The server's latest resource version, for the price of one object's metadata.
    pub async fn current_version(mut self) -> Reply<String> {
        self.paging.page_size = 1;
        Ok(self.metadata_only().next_page(drop).await?.ok_or_else(foreign_answer)?.resource_version)
    }

    /// `None` if the page was too large; the next call asks for less of the same. Then, as after a failure, what it
    /// has visited counts for nothing.
    pub async fn next_page(&mut self, mut visit: impl FnMut(Value)) -> Reply<Option<Page>> {
        let query = query(&[
            ("limit", &self.paging.page_size.to_string()),
            ("fieldSelector", self.field_selector),
            ("continue", &self.paging.continue_token),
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
            while splitter.check_page().is_ok()
                && let Some(data) = body.next_bytes(splitter.held()).await?
            {
                splitter.push(&data, &mut take)?;
            }
            Ok(())
        };
        self.api.limited(read).await?;
        if let Err(too_large) = splitter.check_page() {
            return if self.paging.shrink(splitter.items) { Ok(None) } else { Err(too_large.into()) };
        }

        let list = splitter.envelope()?;
        if !text(&list, "/kind").ends_with("List") {
            return Err(foreign_answer());
        }
        let token = text(&list, "/metadata/continue");
        if !token.is_empty() {
            self.paging.advance(token, splitter.items, splitter.bytes)?;
        }
        Ok(Some(Page {
            resource_version: text(&list, "/metadata/resourceVersion").into(),
            is_last: token.is_empty(),
        }))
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
