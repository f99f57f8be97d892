//! Starts the engine on a thread of its own, and speaks to it from async code.

use std::sync::mpsc;

use tokio::sync::{oneshot, watch};
use uuid::Uuid;

use super::intake::Intake;
use super::request::{ActivateRequest, ApplyRequest, Progress, Report, ResourcesRequest, RollbackRequest};
use super::{Change, Engine, Message, Parts, Role, StateLock};
use crate::error::{Class, Context, Error, Result};
use crate::metrics::Vitals;
use crate::model::health::Health;
use crate::model::{Actor, Command, Location, Seq};
use crate::query::View;
use crate::target::Connections;

#[derive(Clone)]
pub struct Handle {
    inbox: mpsc::Sender<Message>,
    connections: Connections,
    committed: watch::Receiver<Seq>,
    ended: watch::Receiver<Option<Result<()>>>,
}

impl Handle {
    pub fn start(lock: &StateLock, role: Role) -> Result<Self> {
        let connections = Connections::new(role.settings().for_stacks());
        Ok(Self::spawn(Parts::open(lock.folder())?, role, connections))
    }

    fn spawn(parts: Parts, role: Role, connections: Connections) -> Self {
        let (inbox, messages) = mpsc::channel();
        let (ended, ended_receiver) = watch::channel(None);
        let engine = Engine::new(parts, role, Box::new(connections.clone()), inbox.clone());
        let committed = engine.committed.subscribe();
        tokio::task::spawn_blocking(move || ended.send_replace(Some(engine.run(&messages))));
        Self { inbox, connections, committed, ended: ended_receiver }
    }

    /// Resolves when the engine has stopped, with its reason.
    pub async fn ended(&self) -> Result<()> {
        let mut ended = self.ended.clone();
        let outcome = ended.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| {
            Err(Error::failed("the engine crashed").hint("nothing acknowledged is lost; start it again"))
        })
    }

    pub async fn stop(&self) -> Result<()> {
        let _ = self.inbox.send(Message::Stop);
        self.ended().await
    }

    pub(super) async fn ask<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<Result<T>>) -> Message,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.inbox.send(message(reply));
        match answer.await {
            Ok(answer) => answer,
            Err(_) => self.ended().await.and(Err(Error::new(Class::Busy, "wherefore is stopping"))),
        }
    }

    pub(super) async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| Message::Read(Box::new(|engine| drop(reply.send(look(engine)))))).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.inspect(|engine| {
            let store = engine.store.as_ref().ok_or_else(|| Error::failed("a preview has no history"))?;
            query(View { store, state: engine.state() })
        })
        .await
    }

    pub async fn progress(&self, ticket: Uuid) -> Result<Progress> {
        self.inspect(move |engine| Ok(engine.progress(ticket))).await
    }

    pub async fn vitals(&self) -> Result<Vitals> {
        self.inspect(|engine| Ok(engine.vitals())).await
    }

    /// Resolves when there is an event after `seq`, or the engine has stopped.
    pub async fn grown_past(&self, seq: Seq) {
        let _ = self.committed.clone().wait_for(|committed| *committed > seq).await;
    }

    pub async fn change(&self, command: Command, request: ResourcesRequest, actor: Actor) -> Result<Report> {
        self.ask(|reply| Message::Change(Change::Resources(command, request), actor, reply)).await
    }

    pub async fn apply(&self, request: ApplyRequest, actor: Actor) -> Result<Report> {
        self.submit(self.find_existing(request, &actor).await?, actor).await
    }

    /// For `--only-new`, a preview looks at every resource before anything is recorded.
    async fn find_existing(&self, mut request: ApplyRequest, actor: &Actor) -> Result<ApplyRequest> {
        if !request.options.only_new {
            return Ok(request);
        }
        for found in self.preview(request.clone(), actor.clone()).await?.actions {
            match found.health {
                _ if found.action == "create" || found.reason == "filtered" => {}
                Some(Health::Unknown) => {
                    return Err(Error::failed(format!(
                        "cannot tell whether {} exists: {}",
                        found.resource, found.message
                    )));
                }
                Some(Health::Missing) if found.reason != "name-taken" => {}
                _ => drop(request.options.existing.insert(found.id)),
            }
        }
        Ok(request)
    }

    async fn submit(&self, mut request: ApplyRequest, actor: Actor) -> Result<Report> {
        let given = std::mem::take(&mut request.manifests);
        let Intake { manifests, api_versions } =
            tokio::task::spawn_blocking(|| Intake::of(given)).await.cannot("check the input")??;
        request.manifests = manifests;
        let mut served = Vec::new();
        for location in request.location.iter().chain(&request.accounts) {
            served.extend(self.connections.kinds(location, api_versions.clone()).await?);
        }
        self.ask(|reply| Message::Change(Change::Apply(Box::new(request), served), actor, reply)).await
    }

    pub async fn plan(&self, request: ApplyRequest, actor: Actor) -> Result<Report> {
        self.preview(self.find_existing(request, &actor).await?, actor).await
    }

    async fn preview(&self, request: ApplyRequest, actor: Actor) -> Result<Report> {
        self.fork().await?.0.submit(request, actor).await
    }

    pub async fn rollback(&self, request: RollbackRequest, actor: Actor) -> Result<Report> {
        let (to, dry_run) = (request.to, request.dry_run);
        let then = self
            .read(move |view| {
                view.at(Some(to.end_of_change(view.store)?), |then| Ok(Box::new(then.state.clone())))
            })
            .await?;
        self.send_or_preview(Change::Rollback(request, then), actor, dry_run).await
    }

    pub async fn activate(&self, request: ActivateRequest, actor: Actor) -> Result<Report> {
        self.send_or_preview(Change::Activate(request.patience), actor, request.dry_run).await
    }

    /// Starts to record these kinds, spelled as for kubectl.
    pub async fn observe(
        &self,
        location: Location,
        words: &[String],
        namespace: Option<String>,
        actor: Actor,
    ) -> Result<()> {
        let served = self.connections.kinds(&location, None).await?;
        let find = |word: &String| {
            // As in kubectl, the core group comes before others.
            let meant = served
                .iter()
                .filter(|kind| kind.answers_to(&word.to_lowercase()))
                .min_by_key(|kind| !kind.group.is_empty());
            meant.cloned().ok_or_else(|| {
                Error::input(format!("{location} has no kind `{word}`")).hint("see: kubectl api-resources")
            })
        };
        let kinds = words.iter().map(find).collect::<Result<_>>()?;
        self.send_or_preview(Change::Observe { location, kinds, namespace }, actor, false).await.map(drop)
    }

    async fn send_or_preview(&self, change: Change, actor: Actor, preview: bool) -> Result<Report> {
        let fork = if preview { Some(self.fork().await?) } else { None };
        fork.as_ref().map_or(self, |fork| &fork.0).ask(|reply| Message::Change(change, actor, reply)).await
    }

    /// An engine on a copy of the state, with targets that only pretend. It is thrown away after one change.
    async fn fork(&self) -> Result<StopOnDrop> {
        let (parts, role) =
            self.inspect(|engine| Ok((engine.parts_for_preview(), Role::Preview(engine.settings)))).await?;
        Ok(StopOnDrop(Self::spawn(parts, role, self.connections.for_preview())))
    }
}

/// A client that hangs up drops the request, and must not leave the fork running.
struct StopOnDrop(Handle);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let _ = self.0.inbox.send(Message::Stop);
    }
}
