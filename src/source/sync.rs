//! One sync: fetch, render, plan, apply, and then trace.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use wherefore_engine::sources::{SourceChange, record};
use wherefore_engine::{Handle, in_time};
use wherefore_model::request::{AllowCascade, Report};
use wherefore_model::sources::{Capabilities, Consent, SourceMark, SyncProblem, SyncSourceRequest};
use wherefore_model::text::printable;
use wherefore_model::{Actor, Class, Document, Error, Result, Skip};
use wherefore_query::sources::{RecordedSource, SourceProposal};
use wherefore_render::Plaintext;

use crate::change::{Change, refuse_invalid};
use crate::git::{Fetched, Remote, RemoteRef, Repository};
use crate::{Sources, blocking, trace};

/// Most applies are over by then, and have had the processor to themselves.
const HEAD_START: Duration = Duration::from_secs(2);
const MOST_DETAILS: usize = 50;

/// A sync that ends before its apply.
struct Stop {
    error: Error,
    /// `None` if it says nothing of the source, as when a flag is misspelt.
    problem: Option<SyncProblem>,
}

impl Stop {
    fn new(error: Error, commit: Option<&str>, held: bool) -> Self {
        let Error { message, hints, differences, .. } = error.clone();
        let details = differences.into_iter().take(MOST_DETAILS).collect();
        let problem =
            SyncProblem { commit: commit.map(Into::into), held, rejected: false, message, details, hints };
        match error.class {
            Class::Busy => Self { error, problem: None },
            _ => Self { error: Error { class: Class::Failed, ..error }, problem: Some(problem) },
        }
    }
}

impl Sources {
    /// `found` is what a poll has listed.
    pub(crate) async fn sync_now(
        &self,
        engine: &Handle,
        request: SyncSourceRequest,
        actor: Actor,
        found: Option<RemoteRef>,
    ) -> Result<Report> {
        let SyncSourceRequest { name, consent, message, mut wait_options } = request;
        let (turn, under_way) = (self.turn_of(&name).await, self.under_way().begin());
        let (source, is_polled) = (self.read(engine, &name).await?, found.is_some());
        if source.record.paused.is_some() {
            return Err(Error::failed(format!("source {name} is paused"))
                .hint(format!("wherefore source resume {name}")));
        }
        let prepared = async { Ok(self.prepare(engine, &source, found, consent, &actor).await) };
        let prepared = match is_polled {
            true => prepared.await,
            false => in_time(&mut wait_options, prepared).await.map_err(|_| {
                Error::failed(format!(
                    "timed out while source {name} was being fetched, rendered and planned"
                ))
                .hint("nothing was recorded; pass a longer --timeout")
            }),
        };
        let (fetched, mut change) = match prepared? {
            Ok(prepared) => prepared,
            Err(Stop { error, problem }) => {
                if let Some(problem) = problem {
                    record_problem(engine, &source, problem, actor).await?;
                }
                return Err(error);
            }
        };
        change.revision.polled = is_polled;
        if let Some(sync) = &mut change.request.options.sync {
            sync.revision = Document::new(&json!(change.revision));
            // A commit that takes a proposed one back changes nothing, and must still supersede that.
            sync.is_news = source.record.failed.is_some()
                || source.proposal.is_some()
                || !change.remarks.holds.is_empty()
                || source.revision.as_ref().is_none_or(|it| {
                    (it.settings, &it.archives) != (change.revision.settings, &change.revision.archives)
                });
        }
        (change.request.message, change.request.wait_options) = (message, wait_options);
        let mut report = engine.begin_apply(change.request, actor).await?;
        let after = self.read(engine, &name).await;
        // Either it is recorded by now, or it is refused and that answer has come.
        let early = futures::poll!(&mut report);
        // A rollback or an edit of the source may have come right after it.
        let is_ours = |after: &&RecordedSource| {
            after.proposal.is_none()
                && (after.record == source.record
                    || (after.record.configured == source.record.configured
                        && after.revision.as_ref() == Some(&change.revision)))
        };
        if !matches!(early, std::task::Poll::Ready(Err(_))) {
            after.iter().filter(is_ours).for_each(|after| self.note_applied(after, &fetched));
        }
        if !is_polled && after.as_ref().is_ok_and(|after| after.waiting_proposal().is_some()) {
            // It is the poller that follows a proposal to its end.
            self.wake_up_of(&name).notify_one();
        }
        drop(turn);
        let (is_over, over) = tokio::sync::oneshot::channel::<()>();
        let tracing = after.ok().map(|after| {
            let (sources, engine, capabilities) =
                (self.clone(), engine.clone(), change.settings.capabilities);
            tokio::spawn(async move {
                let _ = tokio::time::timeout(HEAD_START, over).await;
                drop(under_way);
                sources.trace(&engine, &after, fetched.repository, capabilities).await;
            })
        });
        let report = if let std::task::Poll::Ready(report) = early { report } else { report.await };
        drop(is_over);
        if let Some(tracing) = tracing.filter(|_| !is_polled) {
            tokio::select! {
                _ = tracing => {}
                _ = engine.ended() => {}
            }
        }
        let report = report?;
        let commit = match report.proposal {
            Some(_) => format!("source {name} has proposed {}", change.revision.commit),
            None => format!("source {name} is at {}", change.revision.commit),
        };
        Ok(Report { notes: [commit].into_iter().chain(change.remarks.notes).collect(), ..report })
    }

    async fn prepare(
        &self,
        engine: &Handle,
        source: &RecordedSource,
        found: Option<RemoteRef>,
        mut consent: Consent,
        actor: &Actor,
    ) -> std::result::Result<(Fetched, Change), Stop> {
        let name = &source.name;
        let is_polled = found.is_some();
        let fetched = self.fetch(source, found).await.map_err(|error| Stop::new(error, None, false))?;
        let commit = &fetched.commit;
        if is_polled && let Some(stop) = stop_if_proposed(source, &commit.id) {
            return Err(stop);
        }
        let misuse = |error| Stop { error, problem: None };
        if let Some(meant) = consent.commit.as_ref().filter(|meant| !commit.id.starts_with(*meant)) {
            return Err(misuse(
                Error::failed(format!(
                    "the consent is for commit {meant}, and source {name} has {commit} now"
                ))
                .hint(format!("see what that does: wherefore plan --source {name}")),
            ));
        }
        let lapsed = withdraw_stale(engine, source, &commit.id, &mut consent).await.map_err(misuse)?;
        let checked = async {
            let (own, remote) = (fetched.clone(), Remote(source.settings.clone()));
            let signer = blocking(move || own.verify(&remote)).await?;
            let mut change =
                Change::of(engine, source, (&fetched, commit), Plaintext::Real, &consent, actor).await?;
            change.revision.signer = signer;
            let plan = change.plan(engine, source, actor).await?;
            refuse_invalid(&plan)?;
            change.remarks.notes.extend(lapsed.clone());
            if !plan.not_in_input.is_empty() {
                let names = Vec::from_iter(plan.not_in_input.iter().map(ToString::to_string));
                change.remarks.notes.push(format!(
                    "not in the commit, and left in place since the source has no --prune: {}",
                    wherefore_model::text::first_few(&names)
                ));
            }
            Ok(change)
        };
        let change = checked.await.map_err(|error: Error| {
            if fetched.repository.is_damaged() {
                self.clones().discard(&fetched.repository);
            }
            match ["--replace", "--allow-cascade", "--regenerate", "--continue-rollback", "in --"]
                .iter()
                .any(|flag| error.message.starts_with(flag))
            {
                true => misuse(error),
                false => Stop::new(
                    error.at(format_args!("commit {:.7} is not applied", commit.id)),
                    Some(&commit.id),
                    false,
                ),
            }
        })?;
        if consent.accept || change.remarks.holds.is_empty() {
            return Ok((fetched, change));
        }
        let hints = [
            format!("see what it does: wherefore plan --source {name}"),
            format!("to let it go ahead: wherefore source sync {name} --accept={:.12}", commit.id),
        ];
        let hints = lapsed.into_iter().chain(hints).chain(change.remarks.hints).collect();
        let error =
            Error::failed(format!("commit {:.7} is held: {}", commit.id, change.remarks.holds.join("; ")));
        Err(Stop::new(Error { hints, ..error }, Some(&commit.id), true))
    }

    /// Returns at once if the sync is traced already, and waits if that is under way. A failure blocks nothing.
    pub(crate) async fn trace(
        &self,
        engine: &Handle,
        source: &RecordedSource,
        repository: Repository,
        capabilities: Option<Capabilities>,
    ) {
        let _turn = self.turn_of(&format!("{}/trace", source.name)).await;
        if let Err(error) =
            trace::recording::trace(engine, source, repository, capabilities, self.under_way().clone()).await
        {
            tracing::debug!("source {} is not traced: {}", source.name, printable(&error.message));
        }
    }

    fn note_applied(&self, source: &RecordedSource, Fetched { repository, remote_ref, commit }: &Fetched) {
        let _ = repository.pin(&source.name, &commit.id).inspect_err(|error| tracing::debug!("{error}"));
        self.save_mark(
            &source.name,
            SourceMark {
                history: source.history.clone(),
                configured: source.record.configured,
                synced: source.record.synced,
                changed: source.changed,
                commit: commit.id.clone(),
                tag: remote_ref.tag().map(Into::into),
                object: remote_ref.object.clone(),
                committed: commit.time,
                checked: Timestamp::now(),
            },
        );
    }
}

/// A poll proposes a commit once. Only a person proposes it again.
fn stop_if_proposed(source: &RecordedSource, commit: &str) -> Option<Stop> {
    let SourceProposal { id, is_waiting, .. } = source.proposal.as_ref().filter(|it| it.commit == commit)?;
    if *is_waiting {
        let error = Error::failed(format!("proposal {id} waits for approval"));
        // After a failure it goes on, so that the failure is recorded as over.
        return source.record.failed.is_none().then_some(Stop { error, problem: None });
    }
    let error = Error::failed(format!("commit {commit:.7} is held: proposal {id} was rejected"))
        .hint(format!("push another, or propose it again: wherefore source sync {}", source.name));
    let Stop { error, problem } = Stop::new(error, Some(commit), true);
    Some(Stop { error, problem: problem.map(|problem| SyncProblem { rejected: true, ..problem }) })
}

/// Consent to anything is for the commit that was shown as held. Returns what to say if a newer one has come since.
async fn withdraw_stale(
    engine: &Handle,
    source: &RecordedSource,
    commit: &str,
    consent: &mut Consent,
) -> Result<Option<String>> {
    let allows_any_loss = consent.allow_cascade == AllowCascade::All(true);
    if consent.commit.is_some() || !(consent.accept || allows_any_loss) {
        return Ok(None);
    }
    let name = source.name.clone();
    let has_held_member = engine.read(move |view| {
        Ok(view.state.members_of(&name).any(|(_, it, _)| matches!(it.skip(), Some(Skip::Held(_)))))
    });
    let shown = match source.problem.as_ref().filter(|problem| problem.held) {
        Some(problem) => problem.commit.as_deref(),
        None if allows_any_loss && has_held_member.await? => source.applied().map(|(commit, _)| commit),
        None => None,
    };
    let Some(shown) = shown.filter(|shown| *shown != commit) else { return Ok(None) };
    consent.accept = false;
    if allows_any_loss {
        consent.allow_cascade = AllowCascade::All(false);
    }
    Ok(Some(format!(
        "what was held is commit {shown:.7}, so your consent does not count for this newer one; read this, and give it again"
    )))
}

/// Once. A message may differ in its times, ports and temporary names.
pub async fn record_problem(
    engine: &Handle,
    source: &RecordedSource,
    problem: SyncProblem,
    actor: Actor,
) -> Result<()> {
    let gist = |problem: &SyncProblem| {
        let words = problem
            .message
            .split(' ')
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit() || c == '/'));
        (problem.commit.clone(), problem.held, String::from_iter(words))
    };
    if source.problem.as_ref().map(gist) == Some(gist(&problem)) {
        return Ok(());
    }
    if engine.is_daemon() {
        tracing::warn!("source {}: {}", source.name, printable(&problem.message));
    }
    let change = SourceChange::Fail(source.record, Document::new(&json!(problem)));
    record(engine, &source.name, change, None, actor).await.map(drop)
}
