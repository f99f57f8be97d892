//! The objects of one namespace, and blocking requests for them. A kind is listed again only when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions, WatchParams};
use kube::core::Request;
use kube::{Client, Error};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::definitions::{ApiVersion, KINDS, plural};
use super::objects::{is_deleting, is_owned_by, items, kind, name, text, uid};
use crate::cluster::connect;

/// So that dropping the stand-in does not wait for a server that hangs.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const REWATCH_DELAY: Duration = Duration::from_millis(500);

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Server {
    client: Client,
    runtime: Runtime,
    version: ApiVersion,
    namespace: String,
    /// By kind and name.
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    stale_kinds: Arc<Mutex<BTreeSet<String>>>,
}

fn watched_kinds() -> impl Iterator<Item = String> {
    KINDS.into_iter().chain(["Secret"]).map(String::from)
}

impl Server {
    pub fn connect(kubeconfig: Value, version: ApiVersion, namespace: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self {
            client: runtime.block_on(connect(kubeconfig)),
            runtime,
            version,
            namespace: namespace.to_owned(),
            objects: BTreeMap::new(),
            stale_kinds: Arc::new(Mutex::new(watched_kinds().collect())),
        }
    }

    pub fn watch(&self) {
        for kind in watched_kinds() {
            let (client, stale_kinds) = (self.client.clone(), Arc::clone(&self.stale_kinds));
            let requests = self.requests(&kind);
            self.runtime.spawn(async move {
                loop {
                    let request = requests.watch(&WatchParams::default().disable_bookmarks(), "0").unwrap();
                    if let Ok(events) = client.request_events::<Value>(request).await {
                        let mut events = Box::pin(events);
                        while let Some(Ok(_)) = events.next().await {
                            stale_kinds.lock().unwrap().insert(kind.clone());
                        }
                    }
                    tokio::time::sleep(REWATCH_DELAY).await;
                    stale_kinds.lock().unwrap().insert(kind.clone());
                }
            });
        }
    }

    /// Lists the kinds that have changed, and says whether there were any.
    pub fn refresh(&mut self) -> Result<bool> {
        let stale_kinds = self.stale_kinds.lock().unwrap().clone();
        for kind in &stale_kinds {
            self.stale_kinds.lock().unwrap().remove(kind);
            let request = self.requests(kind).list(&ListParams::default())?;
            let list = self.send(kind, self.client.request(request))?;
            self.objects.remove(kind);
            for mut object in items(&list["items"]).iter().cloned() {
                // The items of a built-in kind's list leave it out.
                object["kind"] = kind.as_str().into();
                self.remember(object);
            }
        }
        Ok(!stale_kinds.is_empty())
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.objects.get(kind).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.objects.get(kind)?.get(name).cloned()
    }

    pub fn follow(&self, reference: &Value) -> Option<Value> {
        self.get(kind(reference), text(&reference["name"]))
    }

    pub fn owned_by(&self, owner: &Value) -> Vec<Value> {
        let everything = self.objects.values().flat_map(BTreeMap::values);
        everything.filter(|object| is_owned_by(object, owner)).cloned().collect()
    }

    pub fn create(&mut self, object: &Value) -> Result<Value> {
        let request = self.requests(kind(object)).create(&as_controller(), object.to_string().into())?;
        let created = self.send(kind(object), self.client.request(request))?;
        Ok(self.remember(created))
    }

    /// Writes only if the edit changes something, and fails if someone else has written meanwhile.
    pub fn update(&mut self, object: &mut Value, edit: impl FnOnce(&mut Value)) -> Result {
        let mut edited = object.clone();
        edit(&mut edited);
        if edited == *object {
            return Ok(());
        }
        let (requests, body) = (self.requests(kind(object)), edited.to_string().into());
        let request = if edited["status"] == object["status"] {
            requests.replace(name(object), &as_controller(), body)?
        } else {
            requests.replace_subresource("status", name(object), &as_controller(), body)?
        };
        let updated = self.send(kind(object), self.client.request(request))?;
        *object = self.remember(updated);
        Ok(())
    }

    pub fn delete(&self, object: &Value) -> Result {
        if !is_deleting(object) {
            let this_one = Preconditions { uid: Some(uid(object).into()), resource_version: None };
            let params = DeleteParams::default().preconditions(this_one);
            let request = self.requests(kind(object)).delete(name(object), &params)?;
            self.send(kind(object), self.client.request(request))?;
            self.mark_stale(kind(object));
        }
        Ok(())
    }

    /// Has the next refresh list this kind.
    pub fn mark_stale(&self, kind: &str) {
        self.stale_kinds.lock().unwrap().insert(kind.to_owned());
    }

    fn remember(&mut self, object: Value) -> Value {
        self.objects.entry(kind(&object).into()).or_default().insert(name(&object).into(), object.clone());
        object
    }

    fn requests(&self, kind: &str) -> Request {
        let root = if kind == "Secret" { "api" } else { "apis" };
        Request::new(format!(
            "/{root}/{}/namespaces/{}/{}",
            self.version.of_kind(kind),
            self.namespace,
            plural(kind)
        ))
    }

    fn send(
        &self,
        kind: &str,
        request: impl Future<Output = std::result::Result<Value, Error>>,
    ) -> Result<Value> {
        let answer: Result<Value> =
            self.runtime.block_on(async { Ok(tokio::time::timeout(REQUEST_TIMEOUT, request).await??) });
        answer.inspect_err(|_| self.mark_stale(kind))
    }
}

/// Cluster API's controllers take their field manager from the name of their program.
fn as_controller() -> PostParams {
    PostParams { field_manager: Some("manager".into()), ..PostParams::default() }
}
