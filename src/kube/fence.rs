//! Keeps a deposed leader's writes out of a cluster. Each write carries its term, and the admission policy in
//! `deploy/standby` refuses a term that is lower than the one in the history's ConfigMap.
//!
//! That also has the leader's last command, which outlasts a restore of the database.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use wherefore_model::leadership::{Lease, Position, Terms};
use wherefore_model::object::text;
use wherefore_model::ownership::MANAGER;
use wherefore_model::provider::lock;
use wherefore_model::{FailureReason, Location, ProviderError, Seq, ServiceAccount};

use super::Cluster;
use super::errors::may_pass;
use super::http::{Api, Reply};
use super::reviews::UserInfo;
use super::transport::Impersonation;
use super::whoami::user_info;

const CONFIG_MAPS: &str = "/api/v1/namespaces/wherefore-terms/configmaps";
const BINDING: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/wherefore-fence";
/// The policy looks only at ConfigMaps that have it, since each costs every write its time.
const LABEL: &str = "wherefore.dev/fence";
/// In the policy's message.
const REFUSED: &str = "a later leader has taken over";
/// How the reason for a write that was not sent starts.
pub const NO_FENCE: &str = "the cluster has no fence against a deposed leader";
/// An API server stops reading the policy's ConfigMaps once no binding needs them, and does not start again.
const AFTER_REINSTALLING: &str = "; if it was deleted and installed again, restart the API servers";
/// For how long writes rely on one check.
const CHECK_KEPT: Duration = Duration::from_secs(2);
/// For the API server's cache to have the new term.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// What all clusters share for one term.
pub struct Fencing {
    lease: Arc<dyn Lease>,
    term: u64,
    process: String,
    earlier: Terms,
    last_change: Arc<AtomicU64>,
    /// Empty until the history has an event.
    pub history: watch::Sender<String>,
    /// The latest that a cluster has had and the database lacks, or had not when our term began.
    pub unknown: watch::Sender<Option<Position>>,
    failures: Mutex<Vec<(Location, ProviderError)>>,
}

impl Fencing {
    pub fn new(
        lease: Arc<dyn Lease>,
        (term, process): (u64, &str),
        history: &str,
        earlier: Terms,
        last_change: Arc<AtomicU64>,
    ) -> Self {
        let (history, (unknown, failures)) = (watch::Sender::new(history.into()), Default::default());
        Self { lease, term, process: process.into(), earlier, last_change, history, unknown, failures }
    }

    pub fn last_change(&self) -> Seq {
        self.last_change.load(Ordering::SeqCst)
    }

    /// Of the clusters whose last check failed.
    pub fn failures(&self) -> Vec<(Location, ProviderError)> {
        lock(&self.failures).clone()
    }

    /// For a cluster that is no longer written to.
    pub fn forget(&self, location: &Location) {
        lock(&self.failures).retain(|(failed, _)| failed != location);
    }

    async fn config_map(&self) -> String {
        let mut history = self.history.subscribe();
        let _ = tokio::time::timeout(CHECK_KEPT, history.wait_for(|id| !id.is_empty())).await;
        format!("term-{}", *history.borrow())
    }

    fn carrying(&self, term: u64, user: String, groups: Vec<String>) -> Impersonation {
        let extras = vec![
            ("impersonate-extra-wherefore.dev%2fhistory", self.history.borrow().clone()),
            ("impersonate-extra-wherefore.dev%2fterm", term.to_string()),
        ];
        Impersonation { user, groups, extras, lease: Some(self.lease.clone()) }
    }

    /// Whether it has all that we would write. Fails if it has what we must not write over.
    fn is_raised(&self, config_map: &Value) -> Reply<bool> {
        let number = |pointer| text(config_map, pointer).parse().unwrap_or(0);
        let found = Position {
            term: number("/data/term"),
            process: text(config_map, "/data/process").into(),
            event: number("/data/event"),
        };
        if found.term == self.term && found.process == self.process {
            return Ok(
                found.event >= self.last_change() && config_map["metadata"]["labels"][LABEL].is_string()
            );
        } else if found.term < self.term && (self.earlier.reach(&found) || self.earlier.lost.contains(&found))
        {
            return Ok(false);
        }
        let refusal = not_sent(format!(
            "the cluster has had event {} from a leader of term {}",
            found.event, found.term
        ));
        self.unknown
            .send_modify(|known| *known = known.take().filter(|it| it.term > found.term).or(Some(found)));
        Err(refusal)
    }

    /// Returns the user that we are there.
    async fn raise(&self, api: &Api) -> Reply<UserInfo> {
        let name = self.config_map().await;
        self.lease.check().map_err(|error| not_sent(error.message))?;
        // So that nothing is even tried on a cluster that lacks it.
        if let Ok(None) = api.find(BINDING).await {
            return Err(no_fence("its admission policy is not installed"));
        }
        let own: UserInfo = serde_json::from_value(user_info(api).await?).unwrap_or_default();
        let (path, began) = (format!("{CONFIG_MAPS}/{name}"), Instant::now());
        let earlier =
            api.clone().impersonating(self.carrying(self.term - 1, own.username.clone(), own.groups.clone()));
        let (probe, nothing) = (format!("{path}?dryRun=All"), json!({}));
        loop {
            let outcome = match self.write_term(api, &name).await {
                Ok(()) => {
                    earlier
                        .call(Method::PATCH, &probe, Some(("application/merge-patch+json", &nothing)))
                        .await
                }
                Err(error) => Err(error),
            };
            match outcome {
                Err(error) if error.message.contains(REFUSED) => return Ok(own),
                Err(error) if error.code != Some(409) || began.elapsed() > LONGEST_WAIT => return Err(error),
                Ok(_) if began.elapsed() > LONGEST_WAIT => {
                    let mut error = no_fence("its admission policy does not refuse an earlier term");
                    error.message += AFTER_REINSTALLING;
                    return Err(error);
                }
                _ => tokio::time::sleep(Duration::from_millis(5).max(began.elapsed() / 2)).await,
            }
        }
    }

    /// The version that was read guards it, so it is never lowered.
    async fn write_term(&self, api: &Api, name: &str) -> Reply<()> {
        let path = format!("{CONFIG_MAPS}/{name}");
        let (method, path, mut config_map) = match api.find(&path).await? {
            Some(found) if self.is_raised(&found)? => return Ok(()),
            Some(found) => (Method::PUT, path, found),
            None => (
                Method::POST,
                CONFIG_MAPS.into(),
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}),
            ),
        };
        config_map["metadata"]["labels"][LABEL] = "true".into();
        config_map["data"] = json!({"term": self.term.to_string(), "process": self.process, "event": self.last_change().to_string()});
        let url = format!("{path}?fieldManager={MANAGER}");
        api.call(method, &url, Some(("application/json", &config_map))).await.map(drop)
    }
}

fn not_sent(message: String) -> ProviderError {
    ProviderError::because(FailureReason::NotSent, message)
}

fn no_fence(cause: &str) -> ProviderError {
    not_sent(format!("{NO_FENCE}: {cause}; run: kubectl apply -k deploy/standby"))
}

/// At one cluster, with one context's credentials.
pub struct Fence {
    fencing: Arc<Fencing>,
    /// With the last change at the time.
    checked: tokio::sync::Mutex<Option<(Instant, Seq, Reply<UserInfo>)>>,
}

impl Fence {
    pub(crate) fn new(fencing: Arc<Fencing>) -> Self {
        Self { fencing, checked: Default::default() }
    }

    /// Without an account, we impersonate ourselves.
    pub(crate) async fn impersonation(
        &self,
        cluster: &Cluster,
        account: Option<&ServiceAccount>,
    ) -> Reply<Impersonation> {
        let own = self.check(cluster).await?;
        let (user, groups) =
            account.map_or((own.username, own.groups), |account| (account.user(), Vec::new()));
        Ok(self.fencing.carrying(self.fencing.term, user, groups))
    }

    async fn check(&self, cluster: &Cluster) -> Reply<UserInfo> {
        let mut checked = self.checked.lock().await;
        let last_change = self.fencing.last_change();
        match &*checked {
            Some((at, change, outcome @ Ok(_))) if at.elapsed() < CHECK_KEPT && *change == last_change => {
                return outcome.clone();
            }
            Some((at, _, outcome @ Err(_))) if at.elapsed() < CHECK_KEPT / 4 => return outcome.clone(),
            _ => {}
        }
        let outcome = async { self.fencing.raise(&cluster.api().await?.without_retries()).await }.await;
        let outcome = outcome.map_err(|error| {
            if error.reason != Some(FailureReason::NotSent) {
                cluster.disconnect_after(&error);
            }
            match error.code {
                Some(code) if code != 401 && !may_pass(&error) => no_fence(&error.message),
                _ => not_sent(error.message),
            }
        });
        self.fencing.forget(cluster.location());
        let failure = outcome.clone().err().map(|error| (cluster.location().clone(), error));
        lock(&self.fencing.failures).extend(failure);
        checked.insert((Instant::now(), last_change, outcome)).2.clone()
    }
}

/// Returns when the cluster refuses every earlier term, or that has failed.
pub async fn raise(cluster: &Cluster) {
    if let Some(fence) = &cluster.fence {
        let _ = fence.check(cluster).await;
    }
}

/// Only looks for what the database lacks. A history that may be a copy must not depose its original's leader.
pub async fn look(cluster: &Cluster) {
    if let Some(Fence { fencing, .. }) = &cluster.fence
        && let Ok(api) = cluster.api().await
        && let Ok(Some(found)) = api.find(&format!("{CONFIG_MAPS}/{}", fencing.config_map().await)).await
    {
        let _ = fencing.is_raised(&found);
    }
}
