//! What the client resolves, because only it knows the caller's folder and kubeconfig.

use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use wherefore_kube::{KubeContext, is_outage, locate_cluster, read_context};
use wherefore_model::provider::UNREACHABLE;
use wherefore_model::request::WaitOptions;
use wherefore_model::{ClusterIdentity, Context, Error, Location, Result, Selection};

use super::Invocation;
use super::args::TargetArg;
use super::server::not_with_server;

pub const DEFAULT_NAMESPACE: &str = "default";
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(5);

impl Invocation {
    /// As `destination`, within `--timeout`, from which it takes the time that it used. `--wait` outlasts an outage.
    pub(super) async fn destination_in_time(
        &self,
        set: Option<&str>,
        needed: bool,
        options: &mut WaitOptions,
    ) -> Result<(Option<Location>, String)> {
        if self.client.is_remote() {
            self.refuse_target_with_server()?;
            return Ok((None, self.global.namespace.clone().unwrap_or(DEFAULT_NAMESPACE.into())));
        }
        let remembered = match set {
            Some(set) if self.global.target.is_none() => self.sets().await?.sets.remove(set),
            _ => None,
        };
        // A short time-out is for not waiting on a change, which must still be recorded.
        let (started, limit) =
            (Instant::now(), Duration::from_millis(options.timeout_ms).max(IDENTITY_TIMEOUT));
        let mut failure = Error::failed(format!(
            "{UNREACHABLE}: it, or its credential plugin, gave no answer in {} seconds",
            limit.as_secs()
        ));
        let attempts = async {
            loop {
                match self.destination(set.zip(remembered.as_ref()), needed).await {
                    Err(error) if options.wait && is_outage(&error) => failure = error,
                    outcome => return outcome,
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let outcome = tokio::time::timeout(limit, attempts).await;
        let used_ms = started.elapsed().saturating_sub(IDENTITY_TIMEOUT).as_secs() * 1000;
        options.timeout_ms = options.timeout_ms.saturating_sub(used_ms);
        outcome.unwrap_or(Err(failure))
    }

    /// The target and the default namespace. Without `--target`, a known set goes where it went before,
    /// unless the current context leads to another cluster.
    /// A cluster is contacted only if one is `needed`.
    pub(super) async fn destination(
        &self,
        known_set: Option<(&str, &Location)>,
        needed: bool,
    ) -> Result<(Option<Location>, String)> {
        let remembered = known_set.map(|(_, location)| location.clone());
        if let Some((set, location)) = known_set
            && needed
        {
            refuse_other_cluster(set, location).await?;
        }
        let target = self.global.target.clone().unwrap_or(match remembered {
            Some(Location::Directory { path }) => TargetArg::Directory(path),
            Some(Location::Kubernetes { context, .. }) => {
                TargetArg::Kube(context.filter(|name| wherefore_kube::has_context(name)))
            }
            Some(Location::Aws { .. } | Location::AuditLog) | None => TargetArg::Kube(None),
        });
        let (location, namespace) = match target {
            TargetArg::Kube(_) if !needed => return Ok((None, DEFAULT_NAMESPACE.into())),
            TargetArg::Kube(context) => locate_cluster(context.as_deref()).await?,
            TargetArg::Aws(_) => {
                return Err(
                    Error::input("only stacks go to AWS, each to its own region").hint("leave out --target")
                );
            }
            TargetArg::AuditLog => {
                return Err(Error::input("nothing can be applied to an audit log").hint("leave out --target"));
            }
            TargetArg::Directory(path) => {
                (Location::Directory { path: resolve_folder(&path)? }, DEFAULT_NAMESPACE.into())
            }
        };
        Ok((Some(location), self.global.namespace.clone().unwrap_or(namespace)))
    }

    pub(super) fn refuse_target_with_server(&self) -> Result<()> {
        match self.client.is_remote() && self.global.target.is_some() {
            true => Err(not_with_server("--target", "the set alone names the cluster")),
            false => Ok(()),
        }
    }

    /// The context that `--target` names, or else the current one.
    pub(super) fn context(&self) -> Option<KubeContext> {
        if self.client.is_remote() {
            return None;
        }
        if let Some(TargetArg::Kube(Some(name))) = &self.global.target
            && let Some(named) = read_context(Some(name))
        {
            return Some(named);
        }
        read_context(None)
    }

    /// Contacts nothing, so it knows the caller's cluster only by its endpoint.
    pub(super) async fn selection(&self, resource: Option<String>) -> Result<Selection> {
        let target = match &self.global.target {
            Some(TargetArg::Kube(None)) => Some("kube".into()),
            Some(TargetArg::Kube(Some(name))) => Some(format!("kube:{name}")),
            Some(TargetArg::Directory(path)) => {
                Some(Location::Directory { path: resolve_folder(path)? }.to_string())
            }
            Some(TargetArg::Aws(name)) => Some(name.clone()),
            Some(TargetArg::AuditLog) => Some(Location::AuditLog.to_string()),
            None => None,
        };
        let mut selection =
            Selection { resource, namespace: self.global.namespace.clone(), target, ..Selection::default() };
        if let Some(KubeContext { name, namespace, identity }) = self.context() {
            selection.context = name;
            selection.context_namespace = Some(namespace);
            selection.cluster_endpoint = Some(identity.endpoint);
        }
        Ok(selection)
    }

    /// With the cluster's uid too, if it is `needed` and can be had. A cluster that is down must not stop a `pause`.
    pub(super) async fn selection_for_change(&self, needed: bool) -> Result<Selection> {
        let mut selection = self.selection(None).await?;
        let uses_context = match &self.global.target {
            None | Some(TargetArg::Kube(None)) => true,
            Some(TargetArg::Kube(name)) => *name == selection.context,
            Some(TargetArg::Directory(_) | TargetArg::Aws(_) | TargetArg::AuditLog) => false,
        };
        if needed
            && uses_context
            && let Some(context) = self.context()
            && let Some(identity) = self.identity_as_recorded(context).await?
        {
            (selection.cluster_uid, selection.cluster_endpoint) = (identity.uid, Some(identity.endpoint));
        }
        if selection.cluster_endpoint.is_none()
            && !self.client.is_remote()
            && wherefore_kube::is_kubeconfig_broken()
        {
            selection.cluster_endpoint = Some(ClusterIdentity::no_endpoint());
        }
        Ok(selection)
    }

    /// A selection has no aliases, so it gets the endpoint that the cluster was recorded with, before any new CA.
    /// `None` if nothing has been applied to a cluster.
    async fn identity_as_recorded(&self, context: KubeContext) -> Result<Option<ClusterIdentity>> {
        let sets = self.sets().await?.sets;
        let recorded = Vec::from_iter(sets.into_values().filter_map(|location| match location {
            Location::Kubernetes { identity, .. } => Some(identity),
            _ => None,
        }));
        if recorded.is_empty() {
            return Ok(None);
        }
        let mut own =
            match tokio::time::timeout(IDENTITY_TIMEOUT, locate_cluster(context.name.as_deref())).await {
                Ok(Ok((Location::Kubernetes { identity, .. }, _))) => identity,
                _ => context.identity,
            };
        if let Some(same) = recorded.iter().find(|identity| identity.matches(&own)) {
            own.endpoint = same.endpoint;
        }
        Ok(Some(own))
    }
}

/// People switch contexts to deploy the same set name elsewhere, as they do with kubectl and Helm.
async fn refuse_other_cluster(set: &str, own: &Location) -> Result<()> {
    let Location::Kubernetes { context, identity } = own else { return Ok(()) };
    // By the same name it is reached anyway, and the engine then compares the clusters.
    let Some(current) = read_context(None).filter(|current| current.name != *context) else {
        return Ok(());
    };
    let located = tokio::time::timeout(IDENTITY_TIMEOUT, locate_cluster(current.name.as_deref())).await;
    let is_same = match located {
        Ok(Ok((location, _))) => location.is_same_place(own),
        _ => current.identity.matches(identity),
    };
    if is_same {
        return Ok(());
    }
    let current = current.name.map_or("kube".into(), |name| format!("kube:{name}"));
    Err(Error::input(format!(
        "set {set} belongs to {own}, and your current context leads to another cluster, {current}"
    ))
    .hint(format!("to change it there, pass --target {own}; for {current}, choose another set name")))
}

/// One spelling for a folder, whether or not it exists yet.
fn resolve_folder(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in
        std::path::absolute(path).cannot(format_args!("resolve {}", path.display()))?.components()
    {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component)
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    if resolved.is_file() || resolved.to_str().is_none() {
        return Err(Error::input(format!("{} cannot be a target folder", path.display()))
            .hint("name a folder, in UTF-8"));
    }
    Ok(resolved)
}
