//! The daemon's settings. Each is a flag and, under the same name, a key of the settings file.

mod https;
mod journal;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use serde::Deserialize;
use wherefore_engine::Settings;
use wherefore_model::{Error, Result};
use wherefore_notify::{ReceiverSettings, Receivers};
use wherefore_postgres::DatabaseUrl;

pub use self::journal::JournalSettings;
use super::args::duration;
use super::audit_logs::AuditLog;
use super::logging::LogFormat;
use super::xdg_folder;

const FOR_A_TEAM: &str = "For a team";
const WITH_STANDBYS: &str = "With standbys";
const DRIFT_INTERVAL: Duration = Duration::from_secs(3600);
/// A year. Far longer ones overflow the clock.
const LONGEST_INTERVAL: Duration = Duration::from_secs(8760 * 3600);

// A new setting is a field here, a line in `or`, and an entry in deploy/settings.toml and docs/service.md.
#[derive(Args, Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DaemonOptions {
    /// Also record these kinds (comma-separated) or the preset `workloads`, in --target and --namespace or all namespaces. They are never written to
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    #[serde(default, deserialize_with = "kinds")]
    pub observe: Vec<String>,
    /// Also serve metrics and health, and nothing else, on a TCP address such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<Address>,
    /// How to write the log on standard error [default: text]
    #[arg(long, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// How many writes may be under way at each target [default: 48]
    #[arg(long, value_name = "NUMBER")]
    concurrency: Option<Concurrency>,
    /// How often to look for changes that others have made to stacks [default: 30s]
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<Interval>,
    /// How often to detect drift in each stack's resources, and to recheck objects that admission rewrote; 0s for never [default: 1h]
    #[arg(long, value_name = "DURATION")]
    drift_interval: Option<IntervalOrNever>,
    /// How often to look whether the old copy of a renamed object is still in use [default: 1m]
    #[arg(long, value_name = "DURATION")]
    survey_interval: Option<Interval>,
    /// The longest wait before a failed write is tried again [default: 5m]
    #[arg(long, value_name = "DURATION")]
    longest_backoff: Option<Interval>,
    /// Compact the events that are older than this, such as 30d. Without it, all are kept
    #[arg(long, value_name = "AGE")]
    pub retention: Option<Age>,
    /// Name the people behind changes from this audit log: a file, eks:REGION:CLUSTER or webhook:TOKEN_FILE. Repeat it for each API server
    #[arg(long, value_name = "FILE")]
    #[serde(default)]
    pub audit_log: Vec<AuditLog>,
    /// Whether to ask CloudTrail who changed a stack [default: true]
    #[arg(long, value_name = "BOOLEAN")]
    pub cloudtrail: Option<bool>,
    /// Also serve the routes and the web view over HTTPS, to callers who sign in, on an address such as 0.0.0.0:8443
    #[arg(long, value_name = "ADDRESS", help_heading = FOR_A_TEAM)]
    https: Option<Address>,
    /// Its certificate, then any intermediate ones, as PEM. It is read again when it changes
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    tls_key: Option<PathBuf>,
    /// The context of the cluster that says who callers are, if that is not the current one
    #[arg(long, value_name = "CONTEXT", help_heading = FOR_A_TEAM)]
    home_context: Option<String>,
    /// Also accept tokens that are for the cluster itself, and not for the audience wherefore [default: false]
    #[arg(long, value_name = "BOOLEAN", help_heading = FOR_A_TEAM)]
    cluster_tokens: Option<bool>,
    /// The https:// address at which browsers reach the daemon, and to which notices link
    #[arg(long, value_name = "URL", help_heading = FOR_A_TEAM)]
    public_url: Option<String>,
    /// The OpenID Connect provider with which browsers sign in
    #[arg(long, value_name = "URL", help_heading = FOR_A_TEAM)]
    oidc_issuer_url: Option<String>,
    /// The daemon's client at that provider. Its redirect URI is --public-url with /auth/callback
    #[arg(long, value_name = "ID", help_heading = FOR_A_TEAM)]
    oidc_client_id: Option<String>,
    /// That client's secret, if it has one
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    oidc_client_secret_file: Option<PathBuf>,
    /// The authority that signed the provider's certificate, if the system does not know it
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    oidc_ca_file: Option<PathBuf>,
    /// The scopes to ask for (comma-separated). Without it: those of email, profile, groups and offline_access that the provider offers
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', help_heading = FOR_A_TEAM)]
    #[serde(default)]
    oidc_scopes: Vec<String>,
    /// The claim with the user's name. Without it, sub
    #[arg(long, value_name = "CLAIM", help_heading = FOR_A_TEAM)]
    oidc_username_claim: Option<String>,
    /// What goes before that name, or - for nothing. Without it: the issuer and #, unless the claim is email
    #[arg(long, value_name = "PREFIX", help_heading = FOR_A_TEAM)]
    oidc_username_prefix: Option<String>,
    /// The claim with the user's groups
    #[arg(long, value_name = "CLAIM", help_heading = FOR_A_TEAM)]
    oidc_groups_claim: Option<String>,
    /// What goes before each group's name
    #[arg(long, value_name = "PREFIX", help_heading = FOR_A_TEAM)]
    oidc_groups_prefix: Option<String>,
    /// Take GitHub's push hooks at /hooks/github, if they are signed with the secret in this file
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    pub github_secret_file: Option<PathBuf>,
    /// Take GitLab's push hooks at /hooks/gitlab, if they have the token in this file
    #[arg(long, value_name = "FILE", help_heading = FOR_A_TEAM)]
    pub gitlab_token_file: Option<PathBuf>,
    /// Keep the journal in this PostgreSQL database, such as postgres://USER@HOST/DATABASE. The state folder becomes its mirror
    #[arg(long, value_name = "URL", help_heading = WITH_STANDBYS)]
    journal: Option<DatabaseUrl>,
    /// The key that seals secrets: 32 random bytes, the same for each daemon of that journal
    #[arg(long, value_name = "FILE", help_heading = WITH_STANDBYS)]
    key_file: Option<PathBuf>,
    /// How long a leader may be silent before a standby takes over [default: 15s]
    #[arg(long, value_name = "DURATION", help_heading = WITH_STANDBYS)]
    lease: Option<LeaseDuration>,
    /// The database's password, unless the URL or $PGPASSWORD has it
    #[arg(long, value_name = "FILE", help_heading = WITH_STANDBYS)]
    journal_password_file: Option<PathBuf>,
    /// The authority that signed the database's certificate, if the system does not know it
    #[arg(long, value_name = "FILE", help_heading = WITH_STANDBYS)]
    journal_ca_file: Option<PathBuf>,
    /// The HOST:PORT at which standbys reach --https. Without it: that address, with the host's name for 0.0.0.0
    #[arg(long, value_name = "ADDRESS", help_heading = WITH_STANDBYS)]
    advertise_address: Option<String>,
    /// Only in the file, since a receiver's URL is a secret.
    #[arg(skip)]
    #[serde(default)]
    notify: Vec<ReceiverSettings>,
}

impl DaemonOptions {
    /// Fills what the flags leave open from the named file, or else from the usual one if that exists.
    pub fn or_from_file(self, named: Option<&Path>) -> Result<Self> {
        let usual = || Some(xdg_folder("XDG_CONFIG_HOME", ".config")?.join("settings.toml"));
        let Some(path) = named.map(Into::into).or_else(usual) else { return Ok(self) };
        match fs::read_to_string(&path) {
            Ok(text) => Ok(self.or(Self::parse(&text, &path)?)),
            Err(cause) if named.is_none() && cause.kind() == ErrorKind::NotFound => Ok(self),
            Err(cause) => {
                Err(Error::input(format!("cannot read the settings in {}: {cause}", path.display())))
            }
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            observe: if self.observe.is_empty() { other.observe } else { self.observe },
            listen: self.listen.or(other.listen),
            log_format: self.log_format.or(other.log_format),
            concurrency: self.concurrency.or(other.concurrency),
            poll_interval: self.poll_interval.or(other.poll_interval),
            drift_interval: self.drift_interval.or(other.drift_interval),
            survey_interval: self.survey_interval.or(other.survey_interval),
            longest_backoff: self.longest_backoff.or(other.longest_backoff),
            retention: self.retention.or(other.retention),
            audit_log: if self.audit_log.is_empty() { other.audit_log } else { self.audit_log },
            cloudtrail: self.cloudtrail.or(other.cloudtrail),
            https: self.https.or(other.https),
            tls_cert: self.tls_cert.or(other.tls_cert),
            tls_key: self.tls_key.or(other.tls_key),
            home_context: self.home_context.or(other.home_context),
            cluster_tokens: self.cluster_tokens.or(other.cluster_tokens),
            public_url: self.public_url.or(other.public_url),
            oidc_issuer_url: self.oidc_issuer_url.or(other.oidc_issuer_url),
            oidc_client_id: self.oidc_client_id.or(other.oidc_client_id),
            oidc_client_secret_file: self.oidc_client_secret_file.or(other.oidc_client_secret_file),
            oidc_ca_file: self.oidc_ca_file.or(other.oidc_ca_file),
            oidc_scopes: if self.oidc_scopes.is_empty() { other.oidc_scopes } else { self.oidc_scopes },
            oidc_username_claim: self.oidc_username_claim.or(other.oidc_username_claim),
            oidc_username_prefix: self.oidc_username_prefix.or(other.oidc_username_prefix),
            oidc_groups_claim: self.oidc_groups_claim.or(other.oidc_groups_claim),
            oidc_groups_prefix: self.oidc_groups_prefix.or(other.oidc_groups_prefix),
            github_secret_file: self.github_secret_file.or(other.github_secret_file),
            gitlab_token_file: self.gitlab_token_file.or(other.gitlab_token_file),
            journal: self.journal.or(other.journal),
            key_file: self.key_file.or(other.key_file),
            lease: self.lease.or(other.lease),
            journal_password_file: self.journal_password_file.or(other.journal_password_file),
            journal_ca_file: self.journal_ca_file.or(other.journal_ca_file),
            advertise_address: self.advertise_address.or(other.advertise_address),
            notify: other.notify,
        }
    }

    fn parse(text: &str, path: &Path) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        toml::from_str(text).map_err(|cause| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let number = before.matches('\n').count();
            let key = text.lines().nth(number).and_then(|line| line.split_once('='));
            let key = key.filter(|(key, _)| !key.contains("://"));
            let key = key.map(|(key, _)| format!("{}: ", key.trim())).unwrap_or_default();
            let problem = match cause.message().strip_prefix("unknown field ") {
                Some(rest) => format!("there is no setting {rest}"),
                None if text.lines().nth(number).is_some_and(|line| line.trim() == "[notify]") => {
                    "a receiver starts with [[notify]], in double brackets".into()
                }
                // It may quote a receiver's URL.
                None if cause.message().contains("://") => format!("{key}this is no place for a URL"),
                None => format!("{key}{}", cause.message()),
            };
            Error::input(problem)
                .at(format_args!("{}:{}", path.display(), number + 1))
                .hint(r#"a line reads like concurrency = 48 or poll-interval = "30s"; see: wherefore daemon --help"#)
        })
    }

    pub fn receivers(&self) -> Result<Receivers> {
        Receivers::new(&self.notify, self.web_view_origin()?)
    }

    pub fn for_engine(&self) -> Settings {
        let usual = Settings::default();
        let drift_interval = self.drift_interval.map_or(DRIFT_INTERVAL, |chosen| chosen.0);
        Settings {
            requests_at_once: self.concurrency.map_or(usual.requests_at_once, |chosen| chosen.0),
            poll_interval: self.poll_interval.map_or(usual.poll_interval, |chosen| chosen.0),
            drift_interval: Some(drift_interval).filter(|interval| !interval.is_zero()),
            reference_scan_interval: self
                .survey_interval
                .map_or(usual.reference_scan_interval, |chosen| chosen.0),
            longest_backoff: self.longest_backoff.map_or(usual.longest_backoff, |chosen| chosen.0),
        }
    }
}

/// Declares a value that is checked in the same way in a flag and in the file, where it is written as `$written`.
macro_rules! checked {
    ($name:ident($inner:ty), $written:ty, $expected:literal, $read:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                let read: fn(&str) -> Option<$inner> = $read;
                read(text).map(Self).ok_or($expected)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let value =
                    <$written>::deserialize(from).ok().and_then(|value| value.to_string().parse().ok());
                value.ok_or_else(|| serde::de::Error::custom($expected))
            }
        }
    };
}

checked!(Address(SocketAddr), String, "expected an IP address and a port, such as 127.0.0.1:9464", |text| {
    text.parse().ok()
});
checked!(Concurrency(usize), i64, "expected a number from 1 to 1000", |text| {
    text.parse().ok().filter(|number| (1..=1000).contains(number))
});
checked!(Interval(Duration), String, "expected a duration above zero and up to 8760h, such as 90s", |text| {
    interval(text).filter(|interval| !interval.is_zero())
});
checked!(IntervalOrNever(Duration), String, "expected a duration up to 8760h, or 0s for never", interval);
checked!(LeaseDuration(Duration), String, "expected a duration from 1s to 1h, such as 15s", |text| {
    interval(text).filter(|lease| (Duration::from_secs(1)..=Duration::from_secs(3600)).contains(lease))
});
checked!(Age(Duration), String, "expected an age of a second or more, such as 30d", |text| {
    wherefore_model::parse_duration(text)?.try_into().ok().filter(|age| *age >= Duration::from_secs(1))
});

/// A list, or the text that the flag takes.
fn kinds<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = r#"expected a list of kinds, such as ["workloads", "configmaps"]"#)]
    enum Kinds {
        List(Vec<String>),
        Text(String),
    }
    Ok(match Kinds::deserialize(from)? {
        Kinds::List(kinds) => kinds,
        Kinds::Text(text) => text.split(',').map(|kind| kind.trim().into()).collect(),
    })
}

fn interval(text: &str) -> Option<Duration> {
    Some(duration(text).ok()?.unsigned_abs()).filter(|interval| *interval <= LONGEST_INTERVAL)
}
