//! Where a target is. Events store it, so fields and variants are only added.

use std::fmt::{self, Display};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AwsCredentials, Digest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Location {
    Kubernetes {
        /// Absent inside a pod, where the service account is used.
        context: Option<String>,
        identity: ClusterIdentity,
    },
    Directory {
        path: PathBuf,
    },
    Aws {
        account: String,
        region: String,
        /// As a context is for a cluster, they are one way to the account, and no part of the target's name.
        #[serde(default, skip_serializing_if = "AwsCredentials::is_default")]
        credentials: AwsCredentials,
    },
    /// A cluster that is known only from its audit logs, and is never contacted.
    AuditLog,
}

impl Location {
    pub fn aws(account: &str, region: &str) -> Self {
        Self::Aws { account: account.into(), region: region.into(), credentials: AwsCredentials::default() }
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Kubernetes { identity, .. }, Self::Kubernetes { identity: other, .. }) => {
                identity.matches(other)
            }
            (Self::Aws { account, region, .. }, Self::Aws { account: other, region: other_region, .. }) => {
                account == other && region == other_region
            }
            _ => self == other,
        }
    }

    pub fn aws_region(&self) -> Option<&str> {
        if let Self::Aws { region, .. } = self { Some(region) } else { None }
    }

    pub fn aws_credentials(&self) -> Option<&AwsCredentials> {
        if let Self::Aws { credentials, .. } = self { Some(credentials) } else { None }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }
}

/// Spelled as for `--target`.
impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubernetes { context: Some(context), .. } => write!(f, "kube:{context}"),
            Self::Kubernetes { context: None, .. } => f.write_str("kube"),
            Self::Aws { account, region, .. } => write!(f, "aws:{account}:{region}"),
            Self::Directory { path } => write!(f, "dir:{}", path.display()),
            Self::AuditLog => f.write_str("audit-log"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterIdentity {
    /// The uid of the `kube-system` namespace, if it may be read.
    pub uid: Option<String>,
    /// A digest of the server's address and certificate authority.
    pub endpoint: Digest,
    /// Digests of what outlasts the rotation of a certificate authority: the address with each authority's key, and
    /// the uid of a lasting object. Without a `uid`, one in common shows that two clusters are the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Digest>,
}

impl ClusterIdentity {
    pub fn new(uid: Option<String>, endpoint: Digest) -> Self {
        Self { uid, endpoint, aliases: Vec::new() }
    }

    /// The endpoint of a context that can't be used. No cluster has it.
    pub fn no_endpoint() -> Digest {
        Digest::of(&[])
    }

    pub fn matches(&self, other: &Self) -> bool {
        match (&self.uid, &other.uid) {
            (Some(uid), Some(other)) => uid == other,
            _ => self.digests().any(|digest| other.digests().any(|others| others == digest)),
        }
    }

    fn digests(&self) -> impl Iterator<Item = &Digest> {
        self.aliases.iter().chain([&self.endpoint])
    }
}
