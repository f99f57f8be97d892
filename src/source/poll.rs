//! The daemon's polling. Each source has its own pace, and none waits for another.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::broadcast;
use wherefore_engine::Handle;
use wherefore_model::request::WaitOptions;
use wherefore_model::sources::{SourceMark, SourceRecord, SyncProblem, SyncSourceRequest};
use wherefore_model::text::printable;
use wherefore_model::{ALL_SETS, Actor, ErrorReason, Result};
use wherefore_query::sources::RecordedSource;

use crate::git::{Remote, RemoteRef};
use crate::sync::record_problem;
use crate::{Sources, blocking};

const USUAL_INTERVAL: Duration = Duration::from_secs(60);
const PROPOSAL_INTERVAL: Duration = Duration::from_millis(250);
/// A backoff doubles up to this many intervals.
const LONGEST_BACKOFF: u32 = 8;

pub async fn keep_polling(sources: &Sources, engine: &Handle, actor: Actor) -> Infallible {
    let (added, mut polled, mut pollers) =
        (sources.wake_up_of(ALL_SETS), HashSet::new(), FuturesUnordered::new());
    loop {
        let names = engine
            .read(|view| Ok(Vec::from_iter(view.state.sources.keys().cloned())))
            .await
            .unwrap_or_default();
        for name in names.into_iter().filter(|name| polled.insert(name.clone())) {
            pollers.push(Poller { sources, engine, actor: &actor, name, failures: 0, refused: None }.run());
        }
        tokio::select! {
            () = added.notified() => {}
            Some(name) = pollers.next() => drop(polled.remove(&name)),
        }
    }
}

struct Poller<'a> {
    sources: &'a Sources,
    engine: &'a Handle,
    actor: &'a Actor,
    name: String,
    /// Of listings, in a row.
    failures: u32,
    refused: Option<Refused>,
}

/// A commit that was not applied. The fault may be the cluster's or a chart host's, so it is tried again, slowly.
struct Refused {
    found: RemoteRef,
    record: SourceRecord,
    attempts: u32,
    at: Instant,
}

fn backoff(interval: Duration, failures: u32) -> Duration {
    interval * 2u32.saturating_pow(failures).min(LONGEST_BACKOFF)
}

/// The last part of its address. A source may reach a repository by another host, or through a mirror, and a poll too
/// many does no harm.
pub fn repository_name(address: &str) -> String {
    let path = address.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    path.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

async fn pushed(pushes: &mut broadcast::Receiver<String>, name: Option<String>) {
    while pushes.recv().await.is_ok_and(|pushed| Some(pushed) != name) {}
    // One poll does for all that have come.
    *pushes = pushes.resubscribe();
}

/// Resolves when the proposal that waits now has ended. Never, if none does.
async fn proposal_ended(engine: &Handle, name: &str) -> Result<()> {
    let mut state = engine.state().await?;
    let id = state.sources.get(name).and_then(|source| source.proposal);
    let Some(id) = id.filter(|id| state.proposals.contains_key(id)) else {
        return std::future::pending().await;
    };
    while state.proposals.contains_key(&id) {
        // A copy of the state that is kept would keep all that has changed since.
        let seq = std::mem::take(&mut state).seq;
        tokio::join!(engine.grown_past(seq), tokio::time::sleep(PROPOSAL_INTERVAL));
        state = engine.state().await?;
    }
    Ok(())
}

impl Poller<'_> {
    /// Returns the name when the source is removed.
    async fn run(mut self) -> String {
        let (asked, mut may_be_untraced) = (self.sources.wake_up_of(&self.name), true);
        let mut pushes = self.sources.pushes();
        loop {
            let source = match self.sources.read(self.engine, &self.name).await {
                Err(error) if error.reason == Some(ErrorReason::NotFound) => return self.name,
                source => source.ok(),
            };
            let seconds = source.as_ref().and_then(|source| source.settings.interval_seconds);
            let interval = seconds.map_or(USUAL_INTERVAL, |seconds| Duration::from_secs(seconds.into()));
            if let Some(source) = &source
                && let Err(error) = self.poll(source, interval, std::mem::take(&mut may_be_untraced)).await
            {
                tracing::debug!("source {}: {}", self.name, printable(&error.message));
            }
            tokio::select! {
                () = tokio::time::sleep(backoff(interval, self.failures)) => continue,
                () = pushed(&mut pushes, source.map(|source| repository_name(&source.settings.git))) => {
                    tracing::info!("source {} polls after a push", self.name);
                    continue;
                }
                () = asked.notified() => {}
                Ok(()) = proposal_ended(self.engine, &self.name) => may_be_untraced = true,
            }
            (self.failures, self.refused) = (0, None);
        }
    }

    async fn poll(
        &mut self,
        source: &RecordedSource,
        interval: Duration,
        may_be_untraced: bool,
    ) -> Result<()> {
        if self.engine.needs_activation().await? {
            return Ok(());
        }
        // The last process may have ended before its trace did, and an approval starts none.
        if may_be_untraced
            && let Ok(repository) = self.sources.clones().open(&Remote(source.settings.clone()))
            && repository.exists()
        {
            let (sources, engine, source) = (self.sources.clone(), self.engine.clone(), source.clone());
            tokio::spawn(async move { sources.trace(&engine, &source, repository, None).await });
        }
        if source.record.paused.is_some() {
            return Ok(());
        }
        let remote = Remote(source.settings.clone());
        let found = match blocking(move || remote.followed()).await {
            Ok(found) => found,
            Err(error) => {
                self.failures += 1;
                let problem =
                    SyncProblem { message: error.message, hints: error.hints, ..SyncProblem::default() };
                return record_problem(self.engine, source, problem, self.actor.clone()).await;
            }
        };
        self.failures = 0;
        let is_applied =
            |mark: &&SourceMark| mark.object.starts_with(&found.object) && mark.tag.as_deref() == found.tag();
        if let Some(mark) = source
            .mark
            .as_ref()
            .filter(is_applied)
            .filter(|_| source.record.failed.is_none() && source.proposal.is_none())
        {
            self.sources.note_checked(&self.name, mark, Timestamp::now());
            return Ok(());
        }
        let refused =
            self.refused.take().filter(|refused| (&refused.found, refused.record) == (&found, source.record));
        let is_held = source.problem.as_ref().is_some_and(|problem| problem.held);
        if refused.as_ref().is_some_and(|it| is_held || it.at.elapsed() < backoff(interval, it.attempts)) {
            self.refused = refused;
            return Ok(());
        }
        // The daemon goes on with it, and the next commit must not wait for this one's hooks.
        let wait_options = WaitOptions { timeout_ms: 0, ..WaitOptions::default() };
        let request =
            SyncSourceRequest { name: self.name.clone(), wait_options, ..SyncSourceRequest::default() };
        let outcome =
            self.sources.sync_now(self.engine, request, self.actor.clone(), Some(found.clone())).await;
        match &outcome {
            Ok(report) => report
                .change
                .iter()
                .flat_map(|_| &report.notes)
                .for_each(|note| tracing::info!("{}", printable(note))),
            Err(_) => {
                let (record, attempts) = (
                    self.sources.read(self.engine, &self.name).await?.record,
                    refused.map_or(0, |it| it.attempts + 1),
                );
                self.refused = Some(Refused { found, record, attempts, at: Instant::now() });
            }
        }
        outcome.map(drop)
    }
}
