//! What the client does with AWS itself: looking at nodegroups before anything is recorded.

use std::collections::BTreeSet;

use serde_json::Value;
use wherefore_aws as aws;
use wherefore_core::compose::Filter;
use wherefore_engine::in_time;
use wherefore_kinds::eksctl::{self, nodegroup};
use wherefore_kinds::stack::{STACK, is_word_for_nodegroup, is_word_for_stack};
use wherefore_model::object::text;
use wherefore_model::policy::Policy;
use wherefore_model::request::{ActionReport, Report, ResourcesRequest, UnmanagedNodegroup};
use wherefore_model::{
    ActionKind, AwsCredentials, Class, Document, Error, Location, Manifest, OUR_GROUP, RawManifest, Reason,
    Result, Selection,
};
use wherefore_query::status::Status;

use super::args::TargetArg;
use super::aws_account::locate;
use super::{Exit, Invocation};

fn as_stack(manifest: &RawManifest) -> Option<Value> {
    manifest.of_kind(OUR_GROUP, STACK)
}

/// `None` unless it is a stack.
pub fn region_of(manifest: &RawManifest) -> Option<String> {
    as_stack(manifest).map(|stack| text(&stack, "/spec/region").to_owned())
}

/// Whether it is a nodegroup that the filter leaves out.
pub fn is_excluded(manifest: &RawManifest, filter: &Filter) -> bool {
    let stack = as_stack(manifest).unwrap_or_default();
    eksctl::group_config_of(&stack).is_some_and(|config| !filter.selects(&nodegroup::names(config).1))
}

/// Turns a nodegroup into a plain Stack, for where nothing is deployed. Anything else stays as it is.
pub async fn compose_now(manifest: &mut RawManifest) -> Result<()> {
    let stack = as_stack(manifest).unwrap_or_default();
    let Some(source) = eksctl::group_config_of(&stack) else { return Ok(()) };

    let (_, account) = locate(text(&stack, "/spec/region"), &AwsCredentials::default()).await?;
    let query = nodegroup::query(source).map_err(|error| error.at(&manifest.source))?;
    let lookups = aws::look_up(&account, &query).await;
    let lookups = lookups.map_err(|error| Error::failed(format!("a look-up failed: {}", error.message)))?;
    let composed = eksctl::compose_with_marks(&stack, &lookups, text(&stack, "/metadata/name"))
        .map_err(|error| manifest.locate(error))?;
    manifest.object = Document::new(&composed);
    Ok(())
}

impl Invocation {
    /// Shows the nodegroups that the configs lack, and deletes those that are approved by name.
    pub(super) async fn delete_missing(
        &self,
        configs: &[Manifest],
        filter: &Filter,
        approved: &[String],
        mut request: ResourcesRequest,
    ) -> Result<Exit> {
        if !configs.iter().any(eksctl::is_cluster_config)
            || matches!(self.global.target, Some(TargetArg::Directory(_)))
        {
            return Err(Error::input("--only-missing works on the cluster of an eksctl ClusterConfig"));
        }
        let (mut unmanaged_nodegroups, mut spared) = (Vec::new(), Vec::new());
        for nodegroup in in_time(&mut request.wait_options, self.unmanaged_nodegroups(configs)).await? {
            let skip = |reason, message: &str| {
                ActionReport::new(
                    &eksctl::unmanaged_id(&nodegroup, &nodegroup.location.to_string()),
                    ActionKind::Skip,
                    reason,
                    message,
                )
            };
            match filter.excludes(&nodegroup.name) {
                Some(why) => spared.push(skip(Reason::Filtered, &format!("filtered: {why}"))),
                None if approved.contains(&nodegroup.name) => unmanaged_nodegroups.push(nodegroup),
                None => spared.push(skip(
                    Reason::NotApproved,
                    &format!("only in the cluster; to delete it: --approve {}", nodegroup.name),
                )),
            }
        }
        if let Some(name) =
            approved.iter().find(|name| unmanaged_nodegroups.iter().all(|nodegroup| nodegroup.name != **name))
        {
            return Err(Error::input(format!(
                "--approve names {name}, which is not among the missing nodegroups"
            ))
            .hint("run the command without --approve to list them"));
        }
        if unmanaged_nodegroups.is_empty() {
            let report = Report { actions: spared, ..Report::default() };
            return Ok(self.show_outcome(&report).await);
        }
        self.submit_deletion(&ResourcesRequest { unmanaged_nodegroups, ..request }, spared).await
    }

    /// The stacks that stand for this one now, if it has been renamed from or to this name.
    async fn current_names(&self, stack: &str, location: &Location) -> Result<Vec<String>> {
        let (resource, target) = (Some(format!("stack/{stack}")), Some(location.to_string()));
        match self
            .client
            .get::<Status>(
                "status",
                &[serde_json::json!(Selection { resource, target, ..Selection::default() })],
            )
            .await
        {
            Ok(status) => Ok(status
                .resources
                .into_iter()
                .flat_map(|one| one.superseded.into_iter().chain([one.name]))
                .collect()),
            Err(unknown) if unknown.class == Class::Input => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn unmanaged_nodegroups(&self, configs: &[Manifest]) -> Result<Vec<UnmanagedNodegroup>> {
        let configs = Vec::from_iter(configs.iter().filter(|config| eksctl::is_cluster_config(config)));
        let splits: Vec<_> = configs.iter().copied().map(eksctl::split).collect::<Result<_>>()?;
        let mut undrained = BTreeSet::new();
        for (config, split) in configs.iter().zip(&splits) {
            if Policy::of(&config.object).map_err(|error| config.locate(error))?.never_drain {
                undrained.insert((&split.region, &split.cluster));
            }
        }
        let clusters: BTreeSet<_> = splits.iter().map(|split| (&split.region, &split.cluster)).collect();
        let mut unmanaged_nodegroups = Vec::new();
        for (region, cluster) in clusters {
            let (location, account) = self.locate_eks_cluster(cluster, region).await?;
            let remote = aws::remote_nodegroups(&account, cluster)
                .await
                .map_err(|error| Error::failed(error.message))?;
            let of_cluster =
                || splits.iter().filter(|split| split.region == *region && split.cluster == *cluster);
            let mut local_stacks = BTreeSet::new();
            for group in of_cluster().flat_map(|split| &split.groups) {
                local_stacks.extend(self.current_names(&group.stack_name, &location).await?);
                local_stacks.extend(remote.successors.get(&group.name).into_iter().flatten().cloned());
            }
            let local: BTreeSet<_> = of_cluster()
                .flat_map(|split| split.groups.iter().map(|group| &group.name).chain(&split.unmanaged))
                .collect();
            let missing = remote.nodegroups.into_iter().filter(|(name, stack)| {
                !local.contains(name) && stack.as_ref().is_none_or(|stack| !local_stacks.contains(stack))
            });
            unmanaged_nodegroups.extend(missing.map(|(name, stack)| UnmanagedNodegroup {
                location: location.clone(),
                cluster: cluster.clone(),
                name,
                stack,
                never_drain: undrained.contains(&(region, cluster)),
            }));
        }
        Ok(unmanaged_nodegroups)
    }
}

/// Whether a document can only be placed with a cluster or folder at hand.
pub fn needs_target(manifest: &RawManifest) -> bool {
    let Some(stack) = as_stack(manifest) else { return true };
    let depends_on = stack["metadata"]["annotations"].get("wherefore.dev/depends-on").and_then(Value::as_str);
    !depends_on.is_none_or(|names| names.split(',').all(names_stack))
}

/// Whether a resource, as typed, is of the form `stack/NAME` or `nodegroup/NAME`.
pub fn names_stack(typed: &str) -> bool {
    typed
        .trim()
        .to_lowercase()
        .split_once('/')
        .is_some_and(|(kind, _)| is_word_for_stack(kind) || is_word_for_nodegroup(kind))
}
