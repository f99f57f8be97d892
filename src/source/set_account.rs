//! What a set's service account may do. We read and record with our own rights, and must not lend those to the set.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::compose::{Filter, LabelFilter};
use wherefore_engine::Handle;
use wherefore_kinds::kubernetes::hooks::Hook;
use wherefore_kinds::stack::is_stack;
use wherefore_kube::Cluster;
use wherefore_kube::reviews::{ResourceAttributes, ServedKinds, account_is_allowed};
use wherefore_model::object::text;
use wherefore_model::request::ApplyRequest;
use wherefore_model::{Error, ErrorReason, Location, ResourceId, Result, ServiceAccount};

use crate::chart::id_of;

/// Every write of a manifest is a server-side apply.
const WRITE: &str = "patch";

pub struct SetAccount {
    account: ServiceAccount,
    cluster: Cluster,
    kinds: ServedKinds,
}

impl SetAccount {
    /// `None` if the set has none.
    pub async fn of(engine: &Handle, request: &ApplyRequest) -> Result<Option<Self>> {
        let (Some(set), Some(location @ Location::Kubernetes { .. })) =
            (&request.options.set, &request.location)
        else {
            return Ok(None);
        };
        let Some(account) = engine.state().await?.service_account_of(set) else {
            return Ok(None);
        };
        let cluster = Cluster::new(location.clone());
        let api_versions =
            request.manifests.iter().map(|it| text(&it.object.value(), "/apiVersion").to_owned());
        let api_versions = BTreeSet::from_iter(api_versions.filter(|it| !it.is_empty()).chain(["v1".into()]));
        Ok(Some(Self { account, kinds: ServedKinds::of(&cluster, Some(api_versions)).await?, cluster }))
    }

    /// A manifest that can never be written would still keep its object from the set that may have it.
    pub async fn refuse_unwritable(&self, request: &ApplyRequest) -> Result<()> {
        let options = &request.options;
        let filter = Filter::new(&options.include, &options.exclude)?;
        let labels = LabelFilter::new(options.selector.as_deref())?;
        let (mut whole_kinds, mut refusals) = (BTreeMap::new(), BTreeMap::new());
        for manifest in request.manifests.iter().filter(|manifest| labels.takes(&manifest.object)) {
            let object = manifest.object.value();
            let id = id_of(&object, &request.default_namespace);
            if is_stack(&id)
                || !filter.selects(&id.name)
                || Hook::of(&object).is_some_and(|hook| hook.never_runs())
            {
                continue;
            }
            let kind = ResourceAttributes { name: String::new(), ..self.kinds.attributes(WRITE, &id) };
            if !whole_kinds.contains_key(&kind) {
                whole_kinds
                    .insert(kind.clone(), account_is_allowed(&self.cluster, &self.account, &kind).await?);
            }
            if !whole_kinds[&kind]
                && !refusals.contains_key(&kind)
                && let Err(refusal) = self.require(WRITE, &id).await
            {
                if refusal.reason != Some(ErrorReason::Forbidden) {
                    return Err(refusal);
                }
                let lacks_namespace =
                    kind.namespace == "default" && text(&object, "/metadata/namespace").is_empty();
                let refusal =
                    if lacks_namespace { refusal.hint("for another namespace, pass -n") } else { refusal };
                refusals.insert(kind, refusal.at(&manifest.source));
            }
        }
        // All at once, since each takes a request to an administrator.
        let Some((_, mut first)) = refusals.pop_first() else { return Ok(()) };
        first.differences.extend(refusals.into_keys().map(|kind| format!("nor may it {kind}")));
        Err(first)
    }

    /// A write answers with the object, so whoever may write it may have what it holds.
    pub async fn may_read(&self, id: &ResourceId) -> Result<bool> {
        account_is_allowed(&self.cluster, &self.account, &self.kinds.attributes(WRITE, id)).await
    }

    pub async fn require(&self, verb: &'static str, id: &ResourceId) -> Result<()> {
        let attributes = self.kinds.attributes(verb, id);
        if account_is_allowed(&self.cluster, &self.account, &attributes).await? {
            return Ok(());
        }
        Err(Error::forbidden(format_args!(
            "the set's service account, {}, may not {attributes}",
            self.account
        ))
        .hint("take it out of the input, or have that right granted to the account"))
    }
}
