//! `source add`: from flags to a source's settings.

use std::path::{Component, Path, PathBuf};

use clap::{ArgGroup, Args};
use jiff::SignedDuration;
use serde_json::json;
use wherefore_model::request::WaitOptions;
use wherefore_model::sources::{AddSourceRequest, Reference, Renderer, SourceSettings};
use wherefore_model::{AwsCredentials, Context, Error, Result};
use wherefore_query::sources::Sources;
use wherefore_source::local_path_of;

use super::NameArgs;
use crate::args::duration;
use crate::{Exit, Invocation};

/// What `--unset` can take away.
const OPTIONAL: [&str; 21] = [
    "path",
    "renderer",
    "values",
    "release",
    "create-namespace",
    "adopt",
    "prune",
    "interval",
    "signers",
    "gpg-keyring",
    "sops-key",
    "ssh-key",
    "known-hosts",
    "credentials",
    "ca-file",
    "chart-host",
    "skip-schema-validation",
    "trusted",
    "reveal-secrets",
    "aws-profile",
    "aws-role",
];

#[derive(Args)]
#[command(group(ArgGroup::new("reference")))]
pub struct AddArgs {
    #[command(flatten)]
    source: NameArgs,
    /// The repository: https, ssh or a local path. With it, the flags are all of the source's settings; without it, they edit those that it has
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Follow this branch [default: the repository's default branch]
    #[arg(long, group = "reference")]
    branch: Option<String>,
    /// Follow this tag
    #[arg(long, group = "reference")]
    tag: Option<String>,
    /// Follow the highest tag in a range, such as 1.x or '>=1.2.0 <2.0.0'
    #[arg(long, group = "reference", value_name = "RANGE")]
    semver: Option<String>,
    /// Stay at this commit
    #[arg(long, group = "reference")]
    commit: Option<String>,
    /// The folder with the chart, the kustomization or the manifests [default: the top]
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// How to read the folder [default: as at the last sync, or else by its files]
    #[arg(long, value_parser = ["helm", "kustomize", "plain"])]
    renderer: Option<String>,
    /// A values file in the repository, named from --path. Later ones win
    #[arg(long, value_name = "FILE")]
    values: Vec<String>,
    /// The release's name [default: the source's]
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Create the namespace of -n. It is never pruned
    #[arg(long)]
    create_namespace: bool,
    /// Take over objects that Helm, Argo CD, Flux or another state folder manages
    #[arg(long)]
    adopt: bool,
    /// Delete what a commit no longer has
    #[arg(long)]
    prune: bool,
    /// How often the daemon polls [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    interval: Option<SignedDuration>,
    /// Take these settings away from a source that has them
    #[arg(long, value_name = "SETTING", value_delimiter = ',', value_parser = OPTIONAL, hide_possible_values = true)]
    unset: Vec<String>,
    #[command(flatten, next_help_heading = "Trust and credentials")]
    trust: TrustArgs,
}

#[derive(Args)]
struct TrustArgs {
    /// Apply only what is signed with an SSH key in this file of allowed signers
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// Apply only what is signed with a GPG key that is exported in this file
    #[arg(long, value_name = "FILE")]
    gpg_keyring: Option<PathBuf>,
    /// The age key for files that sops has encrypted
    #[arg(long, value_name = "FILE")]
    sops_key: Option<PathBuf>,
    /// The private key for a URL with ssh
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
    /// The host keys for a URL with ssh [default: those that ssh knows]
    #[arg(long, value_name = "FILE")]
    known_hosts: Option<PathBuf>,
    /// Lines of https://USER:PASSWORD@HOST, for the repository and for chart hosts
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// The certificate authorities of the repository and of chart hosts
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Allow a chart's dependencies to be downloaded from this HOST or HOST:PORT
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    chart_host: Vec<String>,
    /// Do not check values against the chart's schema, as when that refers to a URL
    #[arg(long)]
    skip_schema_validation: bool,
    /// Render even where the kernel cannot confine the renderer
    #[arg(long)]
    trusted: bool,
    /// Allow secret values to be written to a directory target
    #[arg(long)]
    reveal_secrets: bool,
    /// Reach the source's stacks with this AWS profile. Without it or a role, it may have no stacks
    #[arg(long, value_name = "PROFILE")]
    aws_profile: Option<String>,
    /// Reach the source's stacks by assuming this IAM role
    #[arg(long, value_name = "ARN")]
    aws_role: Option<String>,
}

impl Invocation {
    pub(super) async fn add_source(&self, args: AddArgs) -> Result<Exit> {
        let (name, message) = (args.source.name.clone(), args.source.message.clone());
        let known: Sources = self.client.get("sources", &[json!({"set": name})]).await?;
        let before = known.sources.into_iter().next().map(|source| source.settings);
        let mut settings = args.settings(before.as_ref())?;
        let has_cluster =
            self.global.target.is_some() || settings.aws.is_default() || self.context().is_some();
        // A source stays where it is, whatever the current context has become.
        if let Some(before) = before.filter(|_| self.global.target.is_none()) {
            (settings.location, settings.namespace) =
                (before.location, self.global.namespace.clone().unwrap_or(before.namespace));
        } else {
            let (location, namespace) =
                self.destination_in_time(Some(&name), has_cluster, &mut WaitOptions::default()).await?;
            let kept =
                Some(settings.namespace).filter(|kept| !kept.is_empty() && self.global.namespace.is_none());
            (settings.location, settings.namespace) = (location, kept.unwrap_or(namespace));
        }
        settings.location.take_if(|_| self.client.is_remote());
        self.introduce_at(settings.location.as_ref()).await;
        self.submit("add-source", &AddSourceRequest { name, settings, message }, WaitOptions::default()).await
    }
}

impl AddArgs {
    /// All but where it goes.
    fn settings(self, before: Option<&SourceSettings>) -> Result<SourceSettings> {
        let (Self { source, git, unset, trust, .. }, mut settings) =
            (&self, before.cloned().unwrap_or_default());
        if let Some(git) = git {
            settings = SourceSettings {
                git: address(git)?,
                namespace: settings.namespace,
                ..SourceSettings::default()
            };
        } else if before.is_none() {
            return Err(Error::input(format!("there is no source {} to edit", source.name))
                .hint("to add it, pass --git URL"));
        }
        let is_kept = |name: &str| !unset.iter().any(|unset| unset == name);
        let flag = |name, given: bool, own: &mut bool| *own = given || (*own && is_kept(name));
        let text = |name, given: &Option<String>, own: &mut Option<String>| {
            *own = given.clone().or(own.take().filter(|_| is_kept(name)))
        };
        let list = |name, given: &[String], own: &mut Vec<String>| {
            if !given.is_empty() || !is_kept(name) {
                *own = given.into();
            }
        };
        let references = [
            self.branch.as_ref().map(|name| Reference::Branch(name.trim_start_matches("refs/heads/").into())),
            self.tag.as_ref().map(|name| Reference::Tag(name.trim_start_matches("refs/tags/").into())),
            self.semver.clone().map(Reference::Semver),
            self.commit.as_ref().map(|id| Reference::Commit(id.to_lowercase())),
        ];
        settings.reference = references.into_iter().flatten().next().unwrap_or(settings.reference);
        settings.path = self.path.as_deref().map(folder).unwrap_or(if is_kept("path") {
            settings.path
        } else {
            String::new()
        });
        let renderer =
            self.renderer.as_ref().and_then(|name| serde_json::from_value::<Renderer>(json!(name)).ok());
        settings.renderer = renderer.or(settings.renderer.filter(|_| is_kept("renderer")));
        let interval = self.interval.map(|interval| interval.as_secs().try_into().unwrap_or(u32::MAX));
        settings.interval_seconds = interval.or(settings.interval_seconds.filter(|_| is_kept("interval")));
        list("values", &self.values, &mut settings.values);
        list("chart-host", &trust.chart_host, &mut settings.chart_hosts);
        text("release", &self.release, &mut settings.release);
        let AwsCredentials { profile, role } = &mut settings.aws;
        text("aws-profile", &trust.aws_profile, profile);
        text("aws-role", &trust.aws_role, role);
        flag("create-namespace", self.create_namespace, &mut settings.create_namespace);
        flag("adopt", self.adopt, &mut settings.adopt);
        flag("prune", self.prune, &mut settings.prune);
        flag("skip-schema-validation", trust.skip_schema_validation, &mut settings.skip_schema_validation);
        flag("trusted", trust.trusted, &mut settings.trusted);
        flag("reveal-secrets", trust.reveal_secrets, &mut settings.reveal_secrets);
        for (name, given, own) in [
            ("signers", &trust.signers, &mut settings.signers),
            ("gpg-keyring", &trust.gpg_keyring, &mut settings.gpg_keyring),
            ("sops-key", &trust.sops_key, &mut settings.sops_key),
            ("ssh-key", &trust.ssh_key, &mut settings.ssh_key),
            ("known-hosts", &trust.known_hosts, &mut settings.known_hosts),
            ("credentials", &trust.credentials, &mut settings.credentials),
            ("ca-file", &trust.ca_file, &mut settings.ca_file),
        ] {
            // A link stays one, since a mounted Secret's leads elsewhere after each rotation.
            let given = given
                .as_ref()
                .map(std::path::absolute)
                .transpose()
                .cannot(format_args!("find the file of --{name}"))?;
            *own = given.or(own.take().filter(|_| is_kept(name)));
        }
        if before.is_some_and(SourceSettings::needs_signature)
            && !settings.needs_signature()
            && is_kept("signers")
            && is_kept("gpg-keyring")
        {
            return Err(Error::input(format!("source {} checks signatures, and would stop", source.name))
                .hint("pass its --signers or --gpg-keyring again; or to stop, --unset signers,gpg-keyring"));
        }
        Ok(settings)
    }
}

/// The daemon does not know the working folder.
fn address(url: &str) -> Result<String> {
    let Some(path) = local_path_of(url) else { return Ok(url.into()) };
    let real = std::fs::canonicalize(path).ok().and_then(|real| real.into_os_string().into_string().ok());
    real.ok_or_else(|| {
        Error::input("--git names no folder on this machine")
            .hint("use https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or a local path")
    })
}

/// One spelling for `./app/` and `app`.
fn folder(path: &str) -> String {
    PathBuf::from_iter(Path::new(path).components().filter(|part| *part != Component::CurDir))
        .display()
        .to_string()
}
