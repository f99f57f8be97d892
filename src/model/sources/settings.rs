//! What `source add` records. It names files that hold credentials, and holds none itself.

use std::fmt::{self, Display};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AwsCredentials, Location};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// With https or ssh, or the absolute path of a repository.
    pub git: String,
    pub reference: Reference,
    /// The folder to render. Empty for the top of the repository.
    pub path: String,
    /// Without one, the folder's files choose.
    pub renderer: Option<Renderer>,
    /// The cluster or folder. It may be absent if there are only stacks.
    pub location: Option<Location>,
    pub namespace: String,
    pub create_namespace: bool,
    /// Named from `path`.
    pub values: Vec<String>,
    /// Without one, the source's name.
    pub release: Option<String>,
    pub adopt: bool,
    pub prune: bool,
    pub reveal_secrets: bool,
    pub skip_schema_validation: bool,
    /// It may be rendered where the kernel cannot confine the renderer.
    pub trusted: bool,
    /// In the format of OpenSSH's allowed signers.
    pub signers: Option<PathBuf>,
    pub gpg_keyring: Option<PathBuf>,
    pub sops_key: Option<PathBuf>,
    pub ssh_key: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    /// In the format of git-credential-store.
    pub credentials: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// It was added over HTTPS, and is fetched without git's settings and credentials.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub anonymous: bool,
    /// From where a chart's dependencies may be downloaded.
    pub chart_hosts: Vec<String>,
    /// Without any, it may have no stacks.
    pub aws: AwsCredentials,
    /// Between two polls. Without it, a minute.
    pub interval_seconds: Option<u32>,
}

impl SourceSettings {
    pub fn needs_signature(&self) -> bool {
        self.signers.is_some() || self.gpg_keyring.is_some()
    }
}

/// What a source follows in its repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    /// The repository's default branch.
    #[default]
    Head,
    Branch(String),
    Tag(String),
    /// The highest tag in this range.
    Semver(String),
    Commit(String),
}

impl Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head => f.write_str("the default branch"),
            Self::Branch(name) => write!(f, "branch {name}"),
            Self::Tag(name) => write!(f, "tag {name}"),
            Self::Semver(range) => write!(f, "the highest tag in {range}"),
            Self::Commit(id) => write!(f, "commit {id:.7}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Renderer {
    Plain,
    Kustomize,
    Helm,
}

/// Spelled as in JSON.
impl Display for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
