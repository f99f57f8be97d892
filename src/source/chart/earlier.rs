//! What an object was before this apply: as its set declares it, or else as the cluster has it.

use std::collections::HashMap;

use serde_json::Value;
use wherefore_engine::Handle;
use wherefore_engine::sources::{Member, members};
use wherefore_kube::Cluster;
use wherefore_kube::lookups::live_object;
use wherefore_model::object::{group_of, text};
use wherefore_model::request::ApplyRequest;
use wherefore_model::{Location, ResourceId, Result};
use wherefore_render::objects;

use super::texts::common_prefix;
use crate::set_account::SetAccount;

pub struct Earlier<'a> {
    /// By group and kind.
    members: HashMap<(String, String), Vec<Member>>,
    cluster: Option<Cluster>,
    account: Option<&'a SetAccount>,
    default_namespace: String,
}

pub fn cluster_of(location: Option<&Location>) -> Option<Cluster> {
    location.filter(|location| matches!(location, Location::Kubernetes { .. })).cloned().map(Cluster::new)
}

/// As if every kind had a namespace.
pub fn id_of(object: &Value, default_namespace: &str) -> ResourceId {
    let namespace =
        Some(objects::namespace(object)).filter(|own| !own.is_empty()).unwrap_or(default_namespace);
    ResourceId::new(
        "",
        group_of(text(object, "/apiVersion")),
        text(object, "/kind"),
        namespace,
        objects::name(object),
    )
}

/// Whether an id from `id_of` is that of a recorded resource, whose kind may have no namespace.
pub fn stands_for(rendered: &ResourceId, recorded: &ResourceId) -> bool {
    rendered.is(&recorded.group, &recorded.kind)
        && rendered.name == recorded.name
        && (recorded.namespace.is_empty() || recorded.namespace == rendered.namespace)
}

impl<'a> Earlier<'a> {
    pub async fn of(
        engine: &Handle,
        request: &ApplyRequest,
        account: Option<&'a SetAccount>,
    ) -> Result<Self> {
        let mut by_kind = HashMap::<_, Vec<_>>::new();
        for member in members(engine, request.options.set.clone(), request.location.clone()).await? {
            by_kind.entry((member.id.group.clone(), member.id.kind.clone())).or_default().push(member);
        }
        let (cluster, default_namespace) =
            (cluster_of(request.location.as_ref()), request.default_namespace.clone());
        Ok(Self { members: by_kind, cluster, account, default_namespace })
    }

    pub fn id_of(&self, object: &Value) -> ResourceId {
        id_of(object, &self.default_namespace)
    }

    fn beside(&self, id: ResourceId) -> impl Iterator<Item = &Member> {
        let alike = self.members.get(&(id.group.clone(), id.kind.clone())).into_iter().flatten();
        alike.filter(move |member| member.id.namespace.is_empty() || member.id.namespace == id.namespace)
    }

    /// Where the state folder has lost a secret value, the cluster still has it.
    pub async fn find(&self, object: &Value) -> Result<Option<Value>> {
        let id = self.id_of(object);
        let recorded = self
            .beside(id.clone())
            .find(|member| member.id.name == id.name)
            .map(|member| member.object.clone());
        match (recorded, &self.cluster) {
            (Some(Ok(recorded)), _) => Ok(Some(recorded)),
            _ if let Some(account) = self.account
                && !account.may_read(&id).await? =>
            {
                Ok(None)
            }
            (_, Some(cluster)) => live_object(cluster, &id, text(object, "/apiVersion")).await,
            (recorded, None) => recorded.transpose(),
        }
    }

    /// For an object whose name differs in each render: the newest member from its file that nothing else stands for.
    pub fn find_renamed(
        &self,
        object: &Value,
        other: &Value,
        file: &str,
        is_taken: impl Fn(&str) -> bool,
    ) -> Option<Value> {
        let (id, other) = (self.id_of(object), objects::name(other));
        let stem = common_prefix(&id.name, other);
        let stem = stem.rfind(['-', '.']).map_or("", |end| &stem[..=end]).to_owned();
        let fits = |member: &&Member| {
            member.file == file && member.id.name.starts_with(&stem) && !is_taken(&member.id.name)
        };
        self.beside(id.clone()).filter(fits).max_by_key(|member| member.seq)?.object.clone().ok()
    }
}
