//! What `--audit-log` names.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::str::FromStr;

use serde::Deserialize;
use wherefore_model::{Error, Result};

const FORMS: &str = "expected FILE, eks:REGION:CLUSTER or webhook:TOKEN_FILE, with kube:CONTEXT= before it for another cluster";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AuditLog {
    context: Option<String>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(PathBuf),
    Eks {
        region: String,
        cluster: String,
    },
    /// With the file of its token.
    Webhook(PathBuf),
}

impl FromStr for AuditLog {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (context, source) = match text.strip_prefix("kube:") {
            Some(rest) => {
                rest.split_once('=').map(|(context, source)| (Some(context.into()), source)).ok_or(FORMS)?
            }
            None => (None, text),
        };
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let source = match source.strip_prefix("eks:").map(|rest| rest.split_once(':')) {
            Some(Some((region, cluster))) if is_name(region) && is_name(cluster) => {
                Source::Eks { region: region.into(), cluster: cluster.into() }
            }
            None if let Some(file) = source.strip_prefix("webhook:") => {
                Source::Webhook(std::path::absolute(file).or(Err(FORMS))?)
            }
            None if source != "-" => Source::File(std::path::absolute(source).or(Err(FORMS))?),
            _ => return Err(FORMS),
        };
        Ok(Self { context, source })
    }
}

impl TryFrom<String> for AuditLog {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse()
    }
}

impl AuditLog {
    pub fn is_webhook(&self) -> bool {
        matches!(self.source, Source::Webhook(_))
    }

    /// Refuses what could never be read, and returns the name of its cluster's context.
    pub fn check(&self, usual_context: Option<&str>) -> Result<Option<String>> {
        let refusal =
            |problem: String| Error::input(format!("cannot follow the audit log {}: {problem}", self.source));
        if let Source::Webhook(file) = &self.source {
            wherefore_api::read_secret("--audit-log webhook:", file)?;
        }
        if let Source::File(path) = &self.source {
            // Opening a pipe would wait for its writer.
            if path.exists() && !path.is_file() {
                return Err(refusal("it is not a regular file".into())
                    .hint("name the file that the API server's --audit-log-path names; its rotated files are found beside it"));
            }
            // One that is missing may be about to be written, and `status` says so meanwhile.
            if let Some(cause) = File::open(path).err().filter(|cause| cause.kind() != ErrorKind::NotFound) {
                return Err(refusal(cause.to_string()));
            }
        }
        let context = self.context.as_deref().or(usual_context);
        wherefore_kube::read_context(context).map(|context| context.name).ok_or_else(|| {
            refusal(
                context.map_or("there is no current context".into(), |name| {
                    format!("there is no context {name}")
                }),
            )
            .hint("say which cluster it is of: --audit-log kube:CONTEXT=FILE")
        })
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Eks { region, cluster } => write!(f, "eks:{region}:{cluster}"),
            Self::Webhook(file) => write!(f, "webhook:{}", file.display()),
        }
    }
}
