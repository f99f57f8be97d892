//! Carries out one action. Every request is guarded, so it cannot land on another object than the planner saw.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};
use wherefore_kinds::is_custom;
use wherefore_kinds::kubernetes::conditions::with_condition;
use wherefore_kinds::kubernetes::conflicts::{is_allocated, remove_allocation};
use wherefore_kinds::kubernetes::ownership_transfer::{OwnershipTransfer, as_if_applied};
use wherefore_model::object;
use wherefore_model::object::{items, text};
use wherefore_model::ownership::{self, MANAGER};
use wherefore_model::provider::{WriteRequest, WriteResult, lock};
use wherefore_model::{Action, FailureReason, FieldPath, Outcome, ProviderError, Retry, Verb};

use super::Cluster;
use super::discovery::{ApiResource, Discovery, KindName};
use super::http::{Api, Reply, Warnings, version_of};
use super::managed_fields::{has_other_version, may_be_version_error, move_and_apply, moved};
use super::nulls;
use super::unserved::confirm_gone;

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";

pub async fn execute(cluster: Arc<Cluster>, write: WriteRequest) -> WriteResult {
    let (warnings, account) = (Warnings::default(), write.impersonate.as_ref());
    let api = match write.dry_run {
        true => cluster.api().await.map(|api| api.writing_as(account)),
        false => cluster.api_for_writing(account).await,
    };
    let api = match api {
        Ok(api) => api.noting_warnings(warnings.clone()),
        Err(error) => return error.into(),
    };
    let result = attempt(&cluster, &write, api).await.unwrap_or_else(|error| {
        cluster.disconnect_after(&error);
        error.into()
    });
    WriteResult { warnings: std::mem::take(&mut lock(&warnings)), ..result }
}

async fn attempt(cluster: &Cluster, write: &WriteRequest, api: Api) -> Reply<WriteResult> {
    let served = cluster
        .discovery
        .resolve(&api, &KindName::new(&write.object, Some(write.api_version.clone())))
        .await?;
    let deletes = matches!(write.action.verb, Verb::Delete | Verb::Retire | Verb::Recreate);
    let not_served = |instead: String| {
        let message =
            format!("the server has no kind {} in {}{instead}", write.object.kind, write.api_version);
        ProviderError::because(FailureReason::NotServed, message)
    };
    let served = match served {
        Some(served) if deletes || served.api_version == write.api_version => served,
        Some(served) => return Err(not_served(format!(", only in {}", served.api_version))),
        None if deletes => {
            return confirm_gone(&api, &write.object).await.map(|()| Outcome::AlreadyGone.into());
        }
        None => return Err(not_served(String::new())),
    };
    if matches!(write.action.verb, Verb::Update | Verb::Adopt) {
        crate::owners::refuse_gone(cluster, &write.object, &write.request).await?;
    }
    let without_nulls = if deletes { None } else { nulls::without_disallowed(&api, &served, write).await? };
    let write = without_nulls.as_ref().unwrap_or(write);
    let call = Call { api, discovery: &cluster.discovery, path: served.path(&write.object), write };
    let reply = match write.action.verb {
        _ if deletes => call.delete().await,
        Verb::DryRunCreate => call.dry_run_create(&served).await,
        Verb::SetCondition => call.set_condition().await,
        _ => call.apply().await,
    };
    // The version may have been removed since it was discovered.
    if deletes && reply.as_ref().is_err_and(ProviderError::is_not_found) {
        cluster.discovery.forget(&served.api_version);
    }
    reply
}

struct Call<'a> {
    api: Api,
    discovery: &'a Discovery,
    path: String,
    write: &'a WriteRequest,
}

impl Call<'_> {
    async fn apply(&self) -> Reply<WriteResult> {
        let (mut action, mut request) = (self.write.action.clone(), self.write.request.clone());
        let live = if action.transfer_ownership {
            Some(self.transfer_ownership(&mut action, &mut request).await?)
        } else {
            None
        };
        let action = &action;
        let transfer = OwnershipTransfer::of(action, &self.write.scope);
        let is_inheriting = live.as_ref().is_some_and(|live| transfer.inherited(live, &request).is_some());
        match &action.uid {
            Some(uid) => request["metadata"]["uid"] = uid.as_str().into(),
            // No object has this version, so the apply either creates or conflicts.
            None => request["metadata"]["resourceVersion"] = "1".into(),
        }
        let dry_run = self.dry_run();
        // An apply refuses unknown fields by itself. Validation would only make the server parse the request
        // again to look for duplicate keys, which ours cannot have.
        let url = format!("{}?fieldManager={MANAGER}&force=true&fieldValidation=Ignore{dry_run}", self.path);
        let reply = match self.api.call(Method::PATCH, &url, Some((APPLY, &request))).await {
            Err(error)
                if error.code == Some(422) && self.write.dry_run && (action.strict || is_inheriting) =>
            {
                self.dry_run_without_additions(&request).await
            }
            // A dry run gives nothing up either, so it would drop a required field that is to be left to others.
            Err(error)
                if error.code == Some(422)
                    && self.write.dry_run
                    && let Some(live) = &live =>
            {
                let kept = transfer.with_what_is_left(&request, &object::declarable(live));
                if kept == request {
                    Err(error)
                } else {
                    self.api.call(Method::PATCH, &url, Some((APPLY, &kept))).await
                }
            }
            Err(error) if action.uid.is_some() && may_be_version_error(&error) => {
                self.apply_in_new_version(&url, &mut request).await?.ok_or(error)
            }
            reply => reply,
        };
        match reply {
            Ok(mut object) => {
                if self.write.dry_run
                    && let Some(live) = live
                {
                    object = OwnershipTransfer::of(action, &self.write.scope).correct(
                        object,
                        &live,
                        &self.write.request,
                    );
                }
                Ok(WriteResult {
                    version: version_of(&object),
                    object: Some(object),
                    ..Outcome::Applied.into()
                })
            }
            Err(error) if error.code == Some(409) && action.verb == Verb::Rename && action.uid.is_none() => {
                Ok(WriteResult { object: Some(self.api.get(&self.path).await?), ..Outcome::Taken.into() })
            }
            Err(error) => Err(self.whole_refusal(request, error).await),
        }
    }

    /// Moves `managedFields` to the request's version, and applies again. `None` if there was nothing to move.
    async fn apply_in_new_version(&self, url: &str, request: &mut Value) -> Reply<Option<Value>> {
        let (live, api_version) = (self.api.get(&self.path).await?, &self.write.api_version);
        if !has_other_version(ownership::entries(&live), api_version) {
            return Ok(None);
        }
        if self.write.dry_run {
            let url = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict&dryRun=All", self.path);
            let patch = move_and_apply(&live, request, api_version);
            return Ok(Some(as_if_applied(
                self.api.call(Method::PATCH, &url, Some((JSON_PATCH, &patch))).await?,
            )));
        }
        let version = self.replace_entries(&live, moved(ownership::entries(&live), api_version)).await?;
        if request["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"] {
            request["metadata"]["resourceVersion"] = version;
        }
        self.api.call(Method::PATCH, url, Some((APPLY, request))).await.map(Some)
    }

    /// Returns the object's new resource version.
    async fn replace_entries(&self, live: &Value, entries: Vec<Value>) -> Reply {
        let (uid, version) = (&self.write.action.uid, &live["metadata"]["resourceVersion"]);
        let patch = json!({"metadata": {"uid": uid, "resourceVersion": version, "managedFields": entries}});
        let url = format!("{}?fieldManager={MANAGER}", self.path);
        let mut object = self.api.call(Method::PATCH, &url, Some((MERGE, &patch))).await?;
        Ok(object["metadata"]["resourceVersion"].take())
    }

    /// A patch that leaves an entry in a version that is gone makes the server drop them all.
    async fn in_served_versions(&self, entries: Vec<Value>) -> Reply<Vec<Value>> {
        let WriteRequest { object, api_version, .. } = self.write;
        for version in entries.iter().map(|entry| text(entry, "/apiVersion")) {
            if version != api_version
                && is_custom(object)
                && !self.discovery.serves(&self.api, object, version).await?
            {
                return Ok(moved(&entries, api_version));
            }
        }
        Ok(entries)
    }

    /// The server names one taken port or address, before it looks at anything else. Whoever deletes the holder of
    /// that to make room must not find out the rest afterwards.
    async fn whole_refusal(&self, mut request: Value, mut refusal: ProviderError) -> ProviderError {
        let url = format!("{}?fieldManager={MANAGER}&force=true&dryRun=All", self.path);
        let mut latest = refusal.message.clone();
        while remove_allocation(&self.write.object, &mut request, &latest) {
            match self.api.call(Method::PATCH, &url, Some((APPLY, &request))).await {
                Err(other) if is_allocated(&other.message) => latest = other.message,
                Err(other) if other.retry == Retry::Never => return other,
                _ => break,
            }
            refusal.message = format!("{}; {latest}", refusal.message);
        }
        refusal
    }

    /// A dry run hands nothing over, so the items that others added are still there, and can clash with ours.
    /// A merge patch replaces each list whole.
    async fn dry_run_without_additions(&self, request: &Value) -> Reply {
        let url = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict&dryRun=All", self.path);
        self.api.call(Method::PATCH, &url, Some((MERGE, request))).await.map(as_if_applied)
    }

    /// Takes what others have filled in out of the request. Returns the object as it was before.
    async fn transfer_ownership(&self, action: &mut Action, request: &mut Value) -> Reply {
        let live = self.api.get(&self.path).await?;
        let is_theirs = |path: &FieldPath| {
            path.get(request).is_none()
                || path.get(&live).is_some_and(|value| Some(value) != path.get(request))
        };
        action.left_to_others.retain(is_theirs);
        action.left_to_others.iter().for_each(|path| path.remove(request));
        let mut version = live["metadata"]["resourceVersion"].clone();

        let entries = OwnershipTransfer::of(action, &self.write.scope).entries(&live, request);
        if !self.write.dry_run
            && let Some(entries) = entries
        {
            version = self.replace_entries(&live, self.in_served_versions(entries).await?).await?;
        }
        // A placeholder that is still empty is sent, and must not land on what a controller puts there meanwhile.
        if action.left_to_others.len() < self.write.action.left_to_others.len() {
            request["metadata"]["resourceVersion"] = version;
        }
        Ok(live)
    }

    async fn dry_run_create(&self, served: &ApiResource) -> Reply<WriteResult> {
        // The create will be an apply, which is stricter about a request's shape. That the present object
        // cannot become the new one is the very reason to recreate it.
        let as_apply = format!("{}?fieldManager={MANAGER}&force=true&dryRun=All", self.path);
        match self.api.call(Method::PATCH, &as_apply, Some((APPLY, &self.write.request))).await {
            // Only an object that is stored has a version. So the name is free, and this is what would be created.
            Ok(created) if version_of(&created).is_none() => {
                return Ok(WriteResult { object: Some(created), ..Outcome::Accepted.into() });
            }
            // The new object will have no entries from another version.
            Err(error) if may_be_version_error(&error) => {}
            Err(error) if error.code.is_none_or(|code| code == 429 || code >= 500) => return Err(error),
            // A webhook forbids a change. If even an empty patch is forbidden, the create would be too.
            Err(error) if error.code == Some(403) => {
                self.api
                    .call(Method::PATCH, &format!("{}?dryRun=All", self.path), Some((MERGE, &json!({}))))
                    .await?;
            }
            _ => {}
        }
        let url =
            format!("{}?dryRun=All&fieldValidation=Strict", served.collection(&self.write.object.namespace));
        match self.api.call(Method::POST, &url, Some((JSON, &self.write.request))).await {
            // The name is checked last, so a conflict means that all else passed.
            Err(error) if error.code != Some(409) => Err(error),
            _ => Ok(Outcome::Accepted.into()),
        }
    }

    /// The list is atomic, so applying one condition would erase the rest. It is patched whole, from a fresh read.
    async fn set_condition(&self) -> Reply<WriteResult> {
        let (mut object, request) = (self.api.get(&self.path).await?, &self.write.request);
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let wanted = Some(&request["condition"]).filter(|wanted| !wanted.is_null());
        if let Some(conditions) =
            with_condition(items(&object, "/status/conditions"), text(request, "/type"), wanted, &now)
        {
            let metadata = json!({"uid": self.write.action.uid, "resourceVersion": object["metadata"]["resourceVersion"]});
            let patch = json!({"metadata": metadata, "status": {"conditions": conditions}});
            let url = format!("{}/status?fieldManager={MANAGER}{}", self.path, self.dry_run());
            object = self.api.call(Method::PATCH, &url, Some((MERGE, &patch))).await?;
            if with_condition(items(&object, "/status/conditions"), text(request, "/type"), wanted, &now)
                .is_some()
            {
                return Err(ProviderError::new(
                    Retry::Never,
                    "the server did not keep the condition as it was sent",
                ));
            }
        }
        Ok(WriteResult { version: version_of(&object), object: Some(object), ..Outcome::Accepted.into() })
    }

    fn dry_run(&self) -> &'static str {
        if self.write.dry_run { "&dryRun=All" } else { "" }
    }

    async fn delete(&self) -> Reply<WriteResult> {
        // No watch tells the planner of an old copy's annotations.
        if self.write.action.verb == Verb::Retire
            && let Some(copy) = self.api.find(&self.path).await?
            && copy["metadata"]["uid"].as_str() == self.write.action.uid.as_deref()
            && object::pause_annotation(&copy).is_some()
        {
            let message = format!("{} has the annotation {}", self.write.object.name, object::PAUSED);
            return Err(ProviderError::because(FailureReason::NotSent, message));
        }
        // Without a policy, some kinds orphan their pods.
        let policy = if self.write.action.orphan { "Orphan" } else { "Background" };
        let mut options =
            json!({"propagationPolicy": policy, "preconditions": {"uid": self.write.action.uid}});
        if self.write.dry_run {
            options["dryRun"] = json!(["All"]);
        }
        match self.api.call_if_exists(Method::DELETE, &self.path, Some((JSON, &options))).await {
            Err(error) if error.code == Some(409) => match self.api.find(&self.path).await? {
                Some(found) if found["metadata"]["uid"].as_str() == self.write.action.uid.as_deref() => {
                    Err(error)
                }
                _ => Ok(Outcome::AlreadyGone.into()),
            },
            Ok(None) => Ok(Outcome::AlreadyGone.into()),
            reply => reply.map(|_| Outcome::Deleted.into()),
        }
    }
}
