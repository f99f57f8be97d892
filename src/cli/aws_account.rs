//! Which AWS account a command means, and with which credentials.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::Args;
use wherefore_aws::{Account, Accounts};
use wherefore_engine::in_time;
use wherefore_kinds::eksctl::nodegroup;
use wherefore_kinds::stack::is_stack;
use wherefore_model::request::WaitOptions;
use wherefore_model::{AwsCredentials, Error, Location, Result, Selection};
use wherefore_query::sets::Sets;
use wherefore_query::status::Status;

use super::Invocation;
use super::args::TargetArg;

/// An outage must not stop a `pause`.
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct CredentialsArgs {
    /// Reach the set's stacks with this AWS profile, from now on
    #[arg(long, value_name = "PROFILE", requires = "set")]
    aws_profile: Option<String>,
    /// Reach the set's stacks by assuming this IAM role, from now on
    #[arg(long, value_name = "ARN", requires = "set")]
    aws_role: Option<String>,
}

impl CredentialsArgs {
    pub fn checked(self) -> Result<AwsCredentials> {
        let credentials = AwsCredentials { profile: self.aws_profile, role: self.aws_role };
        credentials.check().map(|()| credentials)
    }
}

pub fn refuse_unused(credentials: &AwsCredentials, why: &str) -> Result<()> {
    let flag = if credentials.profile.is_some() { "--aws-profile" } else { "--aws-role" };
    if credentials.is_default() {
        return Ok(());
    }
    Err(Error::input(format!("nothing would use {flag}: {why}")).hint("leave it out"))
}

pub async fn locate(region: &str, credentials: &AwsCredentials) -> Result<(Location, Account)> {
    let account = Accounts::default().identify(region, credentials).await?;
    let credentials = credentials.clone();
    Ok((Location::Aws { account: account.id().into(), region: region.into(), credentials }, account))
}

/// `None` if the caller has no credentials. A region answers only for its own partition, and only where it is enabled.
async fn callers_account(regions: BTreeSet<&str>) -> Result<Option<String>> {
    let mut outcome = Ok(None);
    for region in regions {
        outcome = match Accounts::default().identify(region, &AwsCredentials::default()).await {
            Ok(account) => return Ok(Some(account.id().into())),
            Err(error) if error.are_absent() => return Ok(None),
            Err(error) => Err(error.into()),
        };
    }
    outcome
}

impl Invocation {
    /// Where stacks in these regions go: by the credentials that are given, or else the set's, or else the caller's.
    pub(super) async fn accounts(
        &self,
        regions: BTreeSet<String>,
        set: Option<&str>,
        mut credentials: AwsCredentials,
    ) -> Result<Vec<Location>> {
        if self.client.is_remote() {
            return refuse_unused(
                &credentials,
                "with --server, a set has only the role that `configure` gave it",
            )
            .map(|()| Vec::new());
        }
        if regions.is_empty() {
            return refuse_unused(&credentials, "the input has no stacks").map(|()| Vec::new());
        }
        if let Some(set) = set.filter(|_| credentials.is_default()) {
            credentials = self.sets().await?.aws_credentials.remove(set).unwrap_or_default();
        }
        let mut locations = Vec::new();
        for region in regions {
            locations.push(locate(&region, &credentials).await?.0);
        }
        Ok(locations)
    }

    /// For `Selection::aws_account`. A deletion gives its `wait_options`, and takes no chance if the account stays unknown.
    pub(super) async fn account_of_caller(
        &self,
        deletion: Option<&mut WaitOptions>,
    ) -> Result<Option<String>> {
        if self.global.target.is_some() || self.client.is_remote() {
            return Ok(None);
        }
        let targets = self.sets().await?.aws_targets;
        let question = callers_account(targets.iter().filter_map(Location::aws_region).collect());
        Ok(match deletion {
            Some(wait_options) => in_time(wait_options, question).await.unwrap_or_else(|error| {
                tracing::info!("{}", error.message);
                Some(Selection::UNKNOWN_ACCOUNT.into())
            }),
            None => {
                tokio::time::timeout(IDENTITY_TIMEOUT, question).await.ok().and_then(Result::ok).flatten()
            }
        })
    }

    /// The account of an EKS cluster: that of the set which has its nodegroups, if that has credentials of its own.
    pub(super) async fn locate_eks_cluster(
        &self,
        cluster: &str,
        region: &str,
    ) -> Result<(Location, Account)> {
        let named = match &self.global.target {
            Some(TargetArg::Aws(target)) => Some(target.clone()),
            _ => None,
        };
        let mut managed = self.places_of_nodegroups(cluster, region).await?;
        managed.retain(|(target, _)| named.as_ref().is_none_or(|named| named == target));
        let own = managed.iter().find(|(_, credentials)| !credentials.is_default());
        if own.is_some_and(|(own, _)| managed.iter().any(|(target, _)| target != own)) {
            let error = Error::input(format!("a cluster named {cluster} has nodegroups in several accounts"));
            let targets = BTreeSet::from_iter(managed.iter().map(|(target, _)| target));
            return Err(targets
                .iter()
                .map(|target| format!("pass --target {target}"))
                .fold(error, Error::hint));
        }
        let credentials = own.map(|(_, credentials)| credentials.clone()).unwrap_or_default();
        let (location, account) = locate(region, &credentials).await?;
        match own.map(|(target, _)| target).or(named.as_ref()) {
            Some(meant) if *meant != location.to_string() => {
                Err(Error::input(format!("{credentials} lead to {location}, not to {meant}")))
            }
            _ => Ok((location, account)),
        }
    }

    /// The target of each declared nodegroup of a cluster with this name, and its set's credentials.
    async fn places_of_nodegroups(
        &self,
        cluster: &str,
        region: &str,
    ) -> Result<BTreeSet<(String, AwsCredentials)>> {
        let Sets { aws_credentials, aws_targets, .. } = self.sets().await?;
        let mut places = BTreeSet::new();
        for target in aws_targets.iter().filter(|target| target.aws_region() == Some(region)) {
            let selection = Selection { target: Some(target.to_string()), ..Selection::default() };
            let status: Status = self.client.get("status", &[serde_json::json!(selection)]).await?;
            let groups = (status.resources.into_iter())
                .filter(|one| is_stack(&one.id) && one.id.name.starts_with(&nodegroup::prefix(cluster)));
            places.extend(groups.filter_map(|group| {
                Some((group.id.target.clone(), aws_credentials.get(&group.set?).cloned().unwrap_or_default()))
            }));
        }
        Ok(places)
    }

    pub(super) async fn sets(&self) -> Result<Sets> {
        self.client.get("sets", &[serde_json::json!({"locations_only": true})]).await
    }
}
