//! The sources of one state folder, and the commands that they take.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::{Notify, OwnedMutexGuard, broadcast};
use wherefore_api::SourceCommands;
use wherefore_engine::Handle;
use wherefore_engine::sources::{SourceChange, record};
use wherefore_model::diff::diff;
use wherefore_model::provider::lock;
use wherefore_model::request::{ActionReport, ApplyRequest, Report};
use wherefore_model::sources::{
    AddSourceRequest, Capabilities, PlanSourceRequest, Renderer, SourceMark, SourceRequest, SyncSourceRequest,
};
use wherefore_model::text::printable;
use wherefore_model::{
    ALL_SETS, ActionKind, Actor, Error, ErrorReason, Location, Reason, ResourceId, Result,
};
use wherefore_query::sources::RecordedSource;
use wherefore_store::SourcesFolder;

use crate::git::{Clones, Fetched, Remote, RemoteRef};
use crate::poll::repository_name;
use crate::under_way::SyncsUnderWay;
use crate::{blocking, chart, ref_plan, settings};

/// A poller that has missed more than this polls.
const PUSHES_KEPT: usize = 64;

#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    /// Locked while its marks are rewritten.
    folder: Mutex<SourcesFolder>,
    clones: Clones,
    under_way: SyncsUnderWay,
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    wake_ups: Mutex<HashMap<String, Arc<Notify>>>,
    /// The names of the repositories that have been pushed to.
    pushes: broadcast::Sender<String>,
}

impl Sources {
    pub fn in_folder(state: &Path) -> Self {
        let (folder, (turns, wake_ups)) = (SourcesFolder::in_folder(state), Default::default());
        Self(Arc::new(Shared {
            clones: Clones::new(folder.clone()),
            folder: Mutex::new(folder),
            under_way: SyncsUnderWay::default(),
            turns,
            wake_ups,
            pushes: broadcast::Sender::new(PUSHES_KEPT),
        }))
    }

    /// Each source that may follow the repository with these addresses is polled now.
    pub fn note_push(&self, addresses: &[&str]) {
        for name in BTreeSet::from_iter(addresses.iter().map(|address| repository_name(address))) {
            tracing::info!("a hook tells of repository {:.100}", printable(&name));
            let _ = self.0.pushes.send(name);
        }
    }

    pub(crate) fn pushes(&self) -> broadcast::Receiver<String> {
        self.0.pushes.subscribe()
    }

    pub(crate) fn clones(&self) -> &Clones {
        &self.0.clones
    }

    pub(crate) fn under_way(&self) -> &SyncsUnderWay {
        &self.0.under_way
    }

    pub(crate) async fn turn_of(&self, name: &str) -> OwnedMutexGuard<()> {
        let turn = lock(&self.0.turns).entry(name.into()).or_default().clone();
        turn.lock_owned().await
    }

    /// It is notified after each command for the source. That of `ALL_SETS` is, for any.
    pub(crate) fn wake_up_of(&self, name: &str) -> Arc<Notify> {
        lock(&self.0.wake_ups).entry(name.into()).or_default().clone()
    }

    pub(crate) async fn read(&self, engine: &Handle, name: &str) -> Result<RecordedSource> {
        let name = name.to_owned();
        engine.read(move |view| RecordedSource::read(view, &name)).await
    }

    /// What the source follows, unless a ref has been `found` already.
    pub(crate) async fn fetch(&self, source: &RecordedSource, found: Option<RemoteRef>) -> Result<Fetched> {
        let (sources, remote) = (self.clone(), Remote(source.settings.clone()));
        blocking(move || sources.clones().fetch(&remote, &found.map_or_else(|| remote.followed(), Ok)?)).await
    }

    pub(crate) fn save_mark(&self, name: &str, mark: SourceMark) {
        self.edit_marks(|marks| drop(marks.insert(name.into(), mark)));
    }

    /// A sync may have put another mark in its place meanwhile.
    pub(crate) fn note_checked(&self, name: &str, mark: &SourceMark, now: Timestamp) {
        self.edit_marks(|marks| {
            marks.get_mut(name).filter(|own| *own == mark).into_iter().for_each(|own| own.checked = now)
        });
    }

    fn edit_marks(&self, edit: impl FnOnce(&mut std::collections::BTreeMap<String, SourceMark>)) {
        let folder = lock(&self.0.folder);
        let mut marks = folder.marks();
        edit(&mut marks);
        let _ = folder.save_marks(&marks).inspect_err(|error| tracing::debug!("{error}"));
    }

    async fn record(
        &self,
        engine: &Handle,
        name: &str,
        change: SourceChange,
        message: Option<String>,
        actor: Actor,
    ) -> Result<Report> {
        let may_leave_a_clone = matches!(change, SourceChange::Add(_) | SourceChange::Remove);
        let report = record(engine, name, change, message, actor).await?;
        if may_leave_a_clone {
            let keys = engine.read(|view| {
                let keys = view
                    .state
                    .sources
                    .keys()
                    .map(|name| Ok(Remote(RecordedSource::read(view, name)?.settings).key()));
                keys.collect::<Result<BTreeSet<_>>>()
            });
            let _ = self.clones().keep_only(&keys.await?).inspect_err(|error| tracing::warn!("{error}"));
        }
        [name, ALL_SETS].iter().for_each(|name| self.wake_up_of(name).notify_one());
        Ok(report)
    }

    async fn add_now(
        &self,
        engine: &Handle,
        AddSourceRequest { name, settings, message }: AddSourceRequest,
        actor: Actor,
    ) -> Result<Report> {
        settings::check(&settings)?;
        let before = match self.read(engine, &name).await {
            Err(error) if error.reason == Some(ErrorReason::NotFound) => None,
            source => Some(source?.settings),
        };
        if before.as_ref() == Some(&settings) {
            let same = ActionReport::new(
                &ResourceId::set(&name),
                ActionKind::Skip,
                Reason::InSync,
                "its source has these settings already",
            );
            return Ok(Report { actions: vec![same], ..Report::default() });
        }
        let changes = before
            .map(|before| diff(&serde_json::json!(before), &serde_json::json!(settings)))
            .unwrap_or_default();
        let mut report =
            self.record(engine, &name, SourceChange::Add(Box::new(settings)), message, actor).await?;
        report.actions.iter_mut().for_each(|action| action.changes.clone_from(&changes));
        Ok(with_next_step(engine, &name, report))
    }
}

fn with_next_step(engine: &Handle, name: &str, report: Report) -> Report {
    let note = match engine.is_daemon() {
        true => format!("the daemon syncs it now; to wait for that: wherefore source sync {name}"),
        false => format!("nothing is applied until a daemon runs, or you run: wherefore source sync {name}"),
    };
    Report { notes: vec![note], ..report }
}

/// A stop must not wait for a fetch or a render.
async fn until_stopped<T>(engine: &Handle, work: impl Future<Output = Result<T>>) -> Result<T> {
    let stopped = async {
        let outcome = engine.ended().await;
        // An apply is answered as the engine ends.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        outcome.and(Err(Error::failed("interrupted").hint(wherefore_engine::MAY_BE_LIVE)))
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        stopped = stopped => stopped,
    }
}

impl SourceCommands for Sources {
    fn add<'a>(
        &'a self,
        engine: &'a Handle,
        request: AddSourceRequest,
        actor: Actor,
    ) -> BoxFuture<'a, Result<Report>> {
        self.add_now(engine, request, actor).boxed()
    }

    fn change<'a>(
        &'a self,
        engine: &'a Handle,
        change: SourceChange,
        request: SourceRequest,
        actor: Actor,
    ) -> BoxFuture<'a, Result<Report>> {
        async move {
            let is_resumed = matches!(change, SourceChange::Resume);
            let report = self.record(engine, &request.name, change, request.message, actor).await?;
            Ok(if is_resumed && report.change.is_some() {
                with_next_step(engine, &request.name, report)
            } else {
                report
            })
        }
        .boxed()
    }

    fn sync<'a>(
        &'a self,
        engine: &'a Handle,
        request: SyncSourceRequest,
        actor: Actor,
    ) -> BoxFuture<'a, Result<Report>> {
        async move {
            if request.consent.commit.as_ref().is_some_and(|commit| !settings::is_commit_id(commit)) {
                return Err(
                    Error::input("--accept takes a commit's id").hint("give at least its first 7 digits")
                );
            }
            until_stopped(engine, self.sync_now(engine, request, actor, None)).await
        }
        .boxed()
    }

    fn plan<'a>(
        &'a self,
        engine: &'a Handle,
        request: PlanSourceRequest,
        actor: Actor,
    ) -> BoxFuture<'a, Result<Report>> {
        until_stopped(engine, ref_plan::plan(self, engine, request, actor)).boxed()
    }

    fn capabilities(&self, location: Location) -> BoxFuture<'_, Result<Option<Capabilities>>> {
        async move { crate::capabilities(Some(&location), Renderer::Helm).await }.boxed()
    }

    fn settle_chart<'a>(
        &'a self,
        engine: &'a Handle,
        request: &'a mut ApplyRequest,
        actor: &'a Actor,
    ) -> BoxFuture<'a, Result<Vec<String>>> {
        async move {
            let remarks = chart::settle(engine, request, Vec::new(), actor).await?;
            if remarks.holds.is_empty() {
                return Ok(remarks.notes);
            }
            let error = Error::failed(format!("the chart is held: {}", remarks.holds.join("; ")));
            Err(remarks.hints.into_iter().fold(
                error.hint("to let it go ahead, pass --accept; `plan --accept` shows what that does"),
                Error::hint,
            ))
        }
        .boxed()
    }
}
