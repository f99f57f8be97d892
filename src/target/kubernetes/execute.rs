//! Carries out one action. Every request is guarded, so it cannot land on another object than the planner saw.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::Cluster;
use super::discovery::{KindName, Served};
use super::http::{Api, Reply, passing};
use super::watch::version_of;
use crate::model::conditions::with_condition;
use crate::model::hand_over::{HandOver, as_if_applied};
use crate::model::object::{items, text};
use crate::model::ownership::MANAGER;
use crate::model::{Fault, Outcome, Persistence, Verb};
use crate::target::{Answer, Job};

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

pub async fn execute(cluster: Arc<Cluster>, job: Job) -> Answer {
    match attempt(&cluster, &job).await {
        Ok(answer) => answer,
        Err(fault) => {
            cluster.doubt(&fault).await;
            fault.into()
        }
    }
}

async fn attempt(cluster: &Cluster, job: &Job) -> Reply<Answer> {
    let api = cluster.api().await?;
    let served =
        cluster.discovery.resolve(&api, &KindName::new(&job.object, Some(job.api_version.clone()))).await?;
    let deletes = matches!(job.action.verb, Verb::Delete | Verb::Retire | Verb::Recreate);
    let not_served = |instead: String| Fault {
        code: Some(404),
        ..passing(format!("the server has no kind {} in {}{instead}", job.object.kind, job.api_version))
    };
    let served = match served {
        Some(served) if deletes || served.api_version == job.api_version => served,
        Some(served) => return Err(not_served(format!(", only in {}", served.api_version))),
        None if deletes => return Ok(Outcome::AlreadyGone.into()),
        None => return Err(not_served(String::new())),
    };
    let call = Call { api, path: served.path(&job.object), job };
    match job.action.verb {
        _ if deletes => call.delete().await,
        Verb::Rehearse => call.rehearse(&served).await,
        Verb::SetCondition => call.set_condition().await,
        _ => call.apply().await,
    }
}

struct Call<'a> {
    api: Api,
    path: String,
    job: &'a Job,
}

impl Call<'_> {
    async fn apply(&self) -> Reply<Answer> {
        let (action, mut request) = (&self.job.action, self.job.request.clone());
        let live = if action.hand_over { Some(self.hand_over().await?) } else { None };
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
            Err(fault) if fault.code == Some(422) && self.job.dry_run && action.strict => {
                self.dry_run_without_additions(&request).await
            }
            reply => reply,
        };
        match reply {
            Ok(mut object) => {
                if let Some(live) = live.filter(|_| self.job.dry_run) {
                    object = HandOver::of(action, &self.job.scope).correct(object, &live, &self.job.request);
                }
                Ok(Answer { outcome: Outcome::Applied, version: version_of(&object), object: Some(object) })
            }
            Err(fault) if fault.code == Some(409) && action.verb == Verb::Rename && action.uid.is_none() => {
                Ok(Answer { object: Some(self.api.get(&self.path).await?), ..Outcome::Taken.into() })
            }
            Err(fault) => Err(fault),
        }
    }

    /// A dry run hands nothing over, so the items that others added are still there, and can clash with ours.
    /// A merge patch replaces each list whole.
    async fn dry_run_without_additions(&self, request: &Value) -> Reply {
        let url = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict&dryRun=All", self.path);
        self.api.call(Method::PATCH, &url, Some((MERGE, request))).await.map(as_if_applied)
    }

    /// Returns the object as it was before.
    async fn hand_over(&self) -> Reply {
        let live = self.api.get(&self.path).await?;
        let entries = HandOver::of(&self.job.action, &self.job.scope).entries(&live);
        if let Some(entries) = entries.filter(|_| !self.job.dry_run) {
            let version = &live["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"uid": self.job.action.uid, "resourceVersion": version, "managedFields": entries}});
            self.api
                .call(Method::PATCH, &format!("{}?fieldManager={MANAGER}", self.path), Some((MERGE, &patch)))
                .await?;
        }
        Ok(live)
    }

    async fn rehearse(&self, served: &Served) -> Reply<Answer> {
        // The create will be an apply, which is stricter about a request's shape. That the present object
        // cannot become the new one is the very reason to recreate it.
        let as_apply = format!("{}?fieldManager={MANAGER}&force=true&dryRun=All", self.path);
        match self.api.call(Method::PATCH, &as_apply, Some((APPLY, &self.job.request))).await {
            Err(fault) if fault.code.is_none_or(|code| code == 429 || code >= 500) => return Err(fault),
            // A webhook forbids a change. If even an empty patch is forbidden, the create would be too.
            Err(fault) if fault.code == Some(403) => {
                self.api
                    .call(Method::PATCH, &format!("{}?dryRun=All", self.path), Some((MERGE, &json!({}))))
                    .await?;
            }
            _ => {}
        }
        let url =
            format!("{}?dryRun=All&fieldValidation=Strict", served.collection(&self.job.object.namespace));
        match self.api.call(Method::POST, &url, Some((JSON, &self.job.request))).await {
            // The name is checked last, so a conflict means that all else passed.
            Err(fault) if fault.code != Some(409) => Err(fault),
            _ => Ok(Outcome::Accepted.into()),
        }
    }

    /// The list is atomic, so applying one condition would erase the rest. It is patched whole, from a fresh read.
    async fn set_condition(&self) -> Reply<Answer> {
        let (mut object, request) = (self.api.get(&self.path).await?, &self.job.request);
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let wanted = Some(&request["condition"]).filter(|wanted| !wanted.is_null());
        if let Some(conditions) =
            with_condition(items(&object, "/status/conditions"), text(request, "/type"), wanted, &now)
        {
            let metadata =
                json!({"uid": self.job.action.uid, "resourceVersion": object["metadata"]["resourceVersion"]});
            let patch = json!({"metadata": metadata, "status": {"conditions": conditions}});
            let url = format!("{}/status?fieldManager={MANAGER}{}", self.path, self.dry_run());
            object = self.api.call(Method::PATCH, &url, Some((MERGE, &patch))).await?;
            if with_condition(items(&object, "/status/conditions"), text(request, "/type"), wanted, &now)
                .is_some()
            {
                return Err(Fault::new(
                    Persistence::Lasting,
                    "the server did not keep the condition as it was sent",
                ));
            }
        }
        Ok(Answer { outcome: Outcome::Accepted, version: version_of(&object), object: Some(object) })
    }

    fn dry_run(&self) -> &'static str {
        if self.job.dry_run { "&dryRun=All" } else { "" }
    }

    async fn delete(&self) -> Reply<Answer> {
        // Without a policy, some kinds orphan their pods.
        let policy = if self.job.action.orphan { "Orphan" } else { "Background" };
        let mut options = json!({"propagationPolicy": policy, "preconditions": {"uid": self.job.action.uid}});
        if self.job.dry_run {
            options["dryRun"] = json!(["All"]);
        }
        match self.api.call(Method::DELETE, &self.path, Some((JSON, &options))).await {
            Err(fault) if fault.code == Some(409) => match self.api.find(&self.path).await? {
                Some(found) if found["metadata"]["uid"].as_str() == self.job.action.uid.as_deref() => {
                    Err(fault)
                }
                _ => Ok(Outcome::AlreadyGone.into()),
            },
            Err(fault) if fault.code == Some(404) => Ok(Outcome::AlreadyGone.into()),
            reply => reply.map(|_| Outcome::Deleted.into()),
        }
    }
}
