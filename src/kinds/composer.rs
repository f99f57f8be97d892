//! Composers: our own kinds that are never sent anywhere, and compose something from what a cluster has.

use serde_json::Value;
use wherefore_model::policy::annotation_path;
use wherefore_model::{FieldError, FieldResult, OUR_GROUP, ResourceId, ownership};

use crate::{azure, typed, updates};

pub type Kind = (&'static str, &'static str);
pub const AZURE_CONFIG: Kind = ("provider.giantswarm.io", "AzureConfig");
const AZURE_CLUSTER: Kind = ("infrastructure.cluster.x-k8s.io", "AzureCluster");
const AZURE_MACHINE: Kind = ("infrastructure.cluster.x-k8s.io", "AzureMachine");
pub const CLUSTER: Kind = ("cluster.x-k8s.io", "Cluster");
pub const CLUSTER_CLASS: Kind = ("cluster.x-k8s.io", "ClusterClass");
pub const RELEASE: Kind = ("run.tanzu.vmware.com", "TanzuKubernetesRelease");
pub const IMAGE: Kind = ("run.tanzu.vmware.com", "OSImage");

#[derive(Clone, Copy, PartialEq)]
pub enum ComposerKind {
    AzureConfigMapping,
    UpdatesAvailable,
}

impl ComposerKind {
    pub const ALL: [Self; 2] = [Self::AzureConfigMapping, Self::UpdatesAvailable];

    pub fn of(id: &ResourceId) -> Option<Self> {
        Self::ALL.into_iter().find(|composer| id.is(OUR_GROUP, composer.kind()))
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::AzureConfigMapping => "AzureConfigMapping",
            Self::UpdatesAvailable => "UpdatesAvailable",
        }
    }

    /// The kinds whose objects it reads.
    pub fn reads(self) -> &'static [Kind] {
        match self {
            Self::AzureConfigMapping => &[AZURE_CONFIG],
            Self::UpdatesAvailable => &[CLUSTER, CLUSTER_CLASS, RELEASE, IMAGE],
        }
    }

    /// The kinds of the resources that it declares.
    pub fn declares(self) -> &'static [Kind] {
        match self {
            Self::AzureConfigMapping => &[AZURE_CLUSTER, CLUSTER, AZURE_MACHINE],
            Self::UpdatesAvailable => &[],
        }
    }

    /// What must be watched for it. A mapping needs to know in which version Clusters are served.
    pub fn collections(self, target: &str) -> impl Iterator<Item = ResourceId> {
        let for_version = (self == Self::AzureConfigMapping).then_some(&CLUSTER);
        self.reads()
            .iter()
            .chain(for_version)
            .map(move |(group, kind)| ResourceId::collection(target, group, kind))
    }

    pub fn check(self, document: &Value) -> FieldResult<()> {
        typed::check_top_level(document)?;
        let annotations =
            document["metadata"]["annotations"].as_object().into_iter().flatten().map(|(key, _)| key);
        if let Some(key) =
            annotations.filter(|key| key.starts_with(OUR_GROUP)).find(|key| !key.ends_with("/prune"))
        {
            return Err(FieldError::new(
                annotation_path(key),
                format!("{key} is not supported on {}", self.kind()),
            )
            .hint("remove it"));
        }
        match self {
            Self::AzureConfigMapping => azure::AzureConfigMappingSpec::parse(&document["spec"]).map(drop),
            Self::UpdatesAvailable => updates::UpdatesAvailableSpec::parse(&document["spec"]).map(drop),
        }
    }
}

pub fn is(id: &ResourceId, (group, kind): Kind) -> bool {
    id.is(group, kind)
}

/// The part of an object that composers read, which is all that is logged of it.
pub fn input_fields(id: &ResourceId, object: &Value) -> Value {
    let mut part =
        if is(id, AZURE_CONFIG) { azure::input_fields(object) } else { updates::input_fields(object) };
    ownership::copy_managed_fields(object, &mut part);
    part
}
