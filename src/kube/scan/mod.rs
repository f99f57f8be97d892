//! Answers the planner's questions about the objects around one of ours.

mod classes;
mod dependents;
mod health;
pub mod shared;

use std::sync::Arc;
use std::time::Instant;

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::autoscaling::{AUTOSCALERS, scale_target};
use wherefore_model::{CopyUser, Related, ResourceId, Result, Scan, ScanRequest};

use self::dependents::Dependent;
use self::shared::Shared;
use crate::Cluster;
use crate::errors::failed_to;
use crate::http::Reply;
use crate::list::for_each;
use crate::reference_scan::{Family, Referrer, Referrers};

/// An autoscaler, with the kind and name of what it scales.
type Autoscaler = (ResourceId, String, String);

pub struct Scanner {
    cluster: Arc<Cluster>,
    /// By an id that has no name.
    autoscalers: Shared<ResourceId, Vec<Autoscaler>>,
    /// By namespace, and by whether the owner is a custom resource.
    dependents: Shared<(String, bool), Vec<Dependent>>,
    /// By namespace.
    referrers: Shared<(String, Family), Referrers>,
    /// By the collection that is read.
    health: Shared<ResourceId, Vec<Related>>,
    class_users: Shared<(), classes::UsersByClass>,
}

impl Scanner {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self {
            cluster,
            autoscalers: Shared::default(),
            dependents: Shared::default(),
            referrers: Shared::default(),
            health: Shared::default(),
            class_users: Shared::default(),
        }
    }

    pub async fn scan(
        &self,
        asked: Instant,
        ScanRequest { scan, object, uids, copies }: &ScanRequest,
    ) -> Result<Vec<Related>> {
        let (found, question) = match scan {
            Scan::Autoscalers => (self.autoscalers(object).await, "whether an autoscaler targets it"),
            Scan::Dependents => (self.dependents(asked, object, uids).await, "what it owns"),
            Scan::Users => (self.users(asked, object, copies).await, "who uses its old copies"),
            Scan::Definition => (self.definition(object).await, "whether its CRD promises a status"),
            Scan::StorageClass => (self.classes(object).await, "when its storage class binds it"),
            Scan::Clusters => (self.class_users(object).await, "which Clusters use the class"),
            Scan::Pods => (self.pods(object).await, "why its pods do not run"),
        };
        found.map_err(|error| failed_to(format_args!("tell {question}"), error))
    }

    async fn autoscalers(&self, workload: &ResourceId) -> Reply<Vec<Related>> {
        for (group, kind) in AUTOSCALERS {
            let collection = ResourceId::new(&workload.target, group, kind, &workload.namespace, "");
            let all = self.autoscalers.get(collection.clone(), || self.list_autoscalers(&collection)).await?;
            let own = all.iter().filter(|(id, kind, name)| {
                id.namespace == workload.namespace && *kind == workload.kind && *name == workload.name
            });
            let own =
                Vec::from_iter(own.map(|(id, _, name)| Related { object: id.clone(), name: name.clone() }));
            if !own.is_empty() {
                return Ok(own);
            }
        }
        Ok(Vec::new())
    }

    async fn list_autoscalers(&self, collection: &ResourceId) -> Reply<Vec<Autoscaler>> {
        let mut all = Vec::new();
        for_each(&self.cluster, collection, |id, autoscaler| {
            let (kind, name) = scale_target(autoscaler);
            all.push((id, kind.into(), name.into()));
        })
        .await?;
        Ok(all)
    }

    async fn dependents(&self, asked: Instant, owner: &ResourceId, uids: &[String]) -> Reply<Vec<Related>> {
        let key = (owner.namespace.clone(), kinds::is_custom(owner));
        let all = self.dependents.get_since(asked, key, || dependents::around(&self.cluster, owner)).await?;
        let (owned, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|dependent| uids.iter().any(|uid| dependent.owners.contains(uid)));
        match others.iter().find_map(|dependent| dependent.unread.clone()) {
            Some(error) if owned.is_empty() => Err(error),
            _ => Ok(owned
                .iter()
                .map(|dependent| Related { object: dependent.id.clone(), name: owner.name.clone() })
                .collect()),
        }
    }

    async fn definition(&self, object: &ResourceId) -> Reply<Vec<Related>> {
        let kind = ResourceId::collection(&object.target, &object.group, &object.kind);
        Ok(self
            .health
            .get(kind.clone(), || health::promising_definition(&self.cluster, &kind))
            .await?
            .to_vec())
    }

    async fn classes(&self, claim: &ResourceId) -> Reply<Vec<Related>> {
        let key = claim.within("").named("");
        Ok(self.health.get(key, || health::waiting_classes(&self.cluster, &claim.target)).await?.to_vec())
    }

    async fn pods(&self, workload: &ResourceId) -> Reply<Vec<Related>> {
        let pods = ResourceId::new(&workload.target, "", "Pod", &workload.namespace, "");
        let all = self.health.get(pods.clone(), || health::troubled_workloads(&self.cluster, &pods)).await?;
        Ok(all.iter().filter(|troubled| troubled.object == *workload).cloned().collect())
    }

    async fn class_users(&self, class: &ResourceId) -> Reply<Vec<Related>> {
        let all = self.class_users.get((), || classes::users_by_class(&self.cluster, class)).await?;
        Ok(all.get(class).cloned().unwrap_or_default())
    }

    async fn users(&self, asked: Instant, like: &ResourceId, copies: &[String]) -> Reply<Vec<Related>> {
        let referrers = self.referrers(asked, like, copies).await?.into_iter();
        let own = referrers.filter(|referrer| !referrer.is_made_from_template);
        Ok(own.map(|Referrer { user, .. }| Related { object: user.object, name: user.copy }).collect())
    }

    pub async fn users_of(
        &self,
        asked: Instant,
        like: &ResourceId,
        copies: &[String],
    ) -> Result<Vec<CopyUser>> {
        let referrers = self.referrers(asked, like, copies).await;
        let referrers = referrers
            .map_err(|error| failed_to(format_args!("tell which copies of {like} are in use"), error))?;
        Ok(referrers.into_iter().map(|referrer| referrer.user).collect())
    }

    async fn referrers(&self, asked: Instant, like: &ResourceId, copies: &[String]) -> Reply<Vec<Referrer>> {
        let mut found = Vec::new();
        for &family in Family::that_may_refer_to(like).iter().filter(|_| !copies.is_empty()) {
            let key = (like.namespace.clone(), family);
            let all = self.referrers.get_since(asked, key, || family.search(&self.cluster, like)).await?;
            found.extend(copies.iter().filter_map(|copy| all.get(&like.named(copy))).flatten().cloned());
        }
        Ok(found)
    }
}
