//! Where credentials come from, and whose they are.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError as ProviderFailure;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use futures::FutureExt;
use futures::future::BoxFuture;
use wherefore_model::provider::backoff;
use wherefore_model::{AwsCredentials, ProviderError};

use super::CredentialsError;
use super::error::Problem;
use crate::calls::retry::{ATTEMPTS, RetryPolicy};
use crate::calls::transport::{Transport, credentials_client, http_client};
use crate::calls::{CallError, CallKind, Priority, explain, required, unreadable_answer, was_throttled};

/// A `credential_process` may wait for a person who is not there.
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// How CloudTrail names us.
const SESSION_NAME: &str = "wherefore";

pub struct Source {
    pub chosen: AwsCredentials,
    /// Reads the environment and the shared files afresh.
    pub load: Box<dyn Fn() -> BoxFuture<'static, SdkConfig> + Send + Sync>,
    pub files: Vec<PathBuf>,
    pub network: SharedHttpConnector,
}

/// When each shared file was written, and its length.
pub type FileVersions = Vec<Option<(SystemTime, u64)>>;

/// Credentials, with what they were read from.
pub struct Keys {
    pub credentials: Credentials,
    pub files: FileVersions,
    config: SdkConfig,
}

impl Source {
    pub fn new(region: &str, chosen: &AwsCredentials, network: SharedHttpConnector) -> Self {
        let (region, profile) = (Region::new(region.to_owned()), chosen.profile.clone());
        let load = Box::new(move || load(region.clone(), profile.clone()).boxed());
        Self { chosen: chosen.clone(), load, files: shared_files(), network }
    }

    /// Without the SDK's cache of credentials, and without its watch on uploads, to which waiting for a turn is a stall.
    pub async fn config(&self) -> SdkConfig {
        ((self.load)().await.into_builder())
            .identity_cache(IdentityCache::no_cache())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build()
    }

    pub fn file_versions(&self) -> FileVersions {
        let version = |path: &PathBuf| {
            let file = path.metadata().ok()?;
            Some((file.modified().ok()?, file.len()))
        };
        self.files.iter().map(version).collect()
    }

    pub async fn fetch(&self) -> Result<Keys, CredentialsError> {
        let keys = self.provided().await.map_err(|problem| self.error(problem))?;
        let Some(role) = &self.chosen.role else { return Ok(keys) };
        let credentials =
            self.assume(role, &keys).await.map_err(|error| self.error(Problem::Unconfirmed(error)))?;
        Ok(Keys { credentials, ..keys })
    }

    pub async fn account_of(&self, keys: &Keys) -> Result<String, CredentialsError> {
        let identity = Box::pin(self.sts(keys).get_caller_identity().send()).await;
        identity
            .map_err(|error| CallError::new(&error, CallKind::Read, |_, words| words.into()).into())
            .and_then(|identity| required(identity.account, CallKind::Read, "GetCallerIdentity"))
            .map_err(|error| self.error(Problem::Unconfirmed(error)))
    }

    pub(super) fn error(&self, problem: Problem) -> CredentialsError {
        CredentialsError { chosen: self.chosen.clone(), problem }
    }

    /// A profile may have the SDK call STS or SSO, with retries of its own that do not outlast throttling.
    async fn provided(&self) -> Result<Keys, Problem> {
        let mut attempts = 0;
        loop {
            let (files, config) = (self.file_versions(), self.config().await);
            let provider =
                config.credentials_provider().ok_or_else(|| Problem::Absent("there are none".into()))?;
            let late = |_| Problem::Unusable(format!("none came in {} s", FETCH_TIMEOUT.as_secs()));
            match tokio::time::timeout(FETCH_TIMEOUT, provider.provide_credentials()).await.map_err(late)? {
                Ok(credentials) => return Ok(Keys { credentials, files, config }),
                Err(error) if was_throttled(&error) => attempts += 1,
                Err(error @ ProviderFailure::CredentialsNotLoaded(_)) if !self.names_profile() => {
                    return Err(Problem::Absent(explain(&error)));
                }
                Err(error) => return Err(Problem::Unusable(explain(&error))),
            }
            tokio::time::sleep(backoff(attempts, LONGEST_BACKOFF)).await;
        }
    }

    fn names_profile(&self) -> bool {
        self.chosen.profile.is_some() || std::env::var_os("AWS_PROFILE").is_some()
    }

    async fn assume(&self, role: &str, keys: &Keys) -> Result<Credentials, ProviderError> {
        let request = self.sts(keys).assume_role().role_arn(role).role_session_name(SESSION_NAME);
        let answer = Box::pin(request.send()).await.map_err(|error| {
            CallError::new(&error, CallKind::Read, |_, words| format!("cannot assume the role: {words}"))
        })?;
        let session = answer.credentials.filter(|session| !session.access_key_id.is_empty());
        let session = session.ok_or_else(|| unreadable_answer(CallKind::Read, "AssumeRole"))?;
        let (token, end) = (Some(session.session_token), SystemTime::try_from(session.expiration).ok());
        Ok(Credentials::new(session.access_key_id, session.secret_access_key, token, end, "AssumeRole"))
    }

    /// STS has an allowance of its own, and is seldom called.
    fn sts(&self, keys: &Keys) -> aws_sdk_sts::Client {
        let (kind, network) = (CallKind::Read, self.network.clone());
        let transport = Transport { network, limiter: Arc::default(), priority: Priority::Awaited, kind };
        let policy = RetryPolicy { kind, attempts: ATTEMPTS, credentials: None };
        let config = aws_sdk_sts::config::Builder::from(&keys.config)
            .credentials_provider(keys.credentials.clone())
            .http_client(http_client(transport))
            .retry_config(policy.config())
            .retry_partition(RetryPolicy::partition())
            .retry_classifier(policy.clone())
            .interceptor(policy);
        aws_sdk_sts::Client::from_conf(config.build())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Source").finish_non_exhaustive()
    }
}

async fn load(region: Region, profile: Option<String>) -> SdkConfig {
    let loader = aws_config::defaults(BehaviorVersion::latest())
        .region(region.clone())
        .http_client(credentials_client());
    let Some(profile) = profile else { return loader.load().await };
    // The usual chain would prefer keys in the environment, and fall back on the machine's role.
    let only_profile = ProfileFileCredentialsProvider::builder()
        .configure(
            &ProviderConfig::without_region()
                .with_region(Some(region))
                .with_http_client(credentials_client()),
        )
        .profile_name(&profile);
    loader.profile_name(profile).credentials_provider(only_profile.build()).load().await
}

fn shared_files() -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let locate = |(variable, usual): (&str, &str)| {
        let path = std::env::var_os(variable).map_or_else(|| usual.into(), PathBuf::from);
        path.strip_prefix("~").map_or_else(|_| path.clone(), |below| home.join(below))
    };
    [("AWS_CONFIG_FILE", "~/.aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")]
        .map(locate)
        .into()
}
