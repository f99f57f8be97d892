//! Records a command, and starts to wait for what it names.

use std::time::Duration;

use tokio::sync::oneshot;

use super::admit::{self, Admitted};
use super::request::{ApplyRequest, Patience, Report, ResourcesRequest, RollbackRequest};
use super::waiter::Waiter;
use super::{Engine, Message};
use crate::audit::import::inert_marker;
use crate::error::{Class, Context, Error, Result};
use crate::files;
use crate::model::kinds::KindInfo;
use crate::model::{Actor, Command, Draft, Event, Fact, Location, ResourceId};
use crate::projection::State;

pub(super) enum Change {
    /// With the kinds that its target serves.
    Apply(Box<ApplyRequest>, Vec<KindInfo>),
    Resources(Command, ResourcesRequest),
    /// With the state of then.
    Rollback(RollbackRequest, Box<State>),
    Activate(Patience),
    Observe {
        location: Location,
        kinds: Vec<KindInfo>,
        namespace: Option<String>,
    },
}

impl Change {
    fn heading(&self) -> (Command, Option<String>, Patience) {
        match self {
            Self::Apply(request, _) => (Command::Apply, request.message.clone(), request.patience),
            Self::Resources(command, request) => (*command, request.message.clone(), request.patience),
            Self::Rollback(request, then) => {
                let reason =
                    request.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
                (Command::Rollback, Some(format!("back to event {}{reason}", then.seq)), request.patience)
            }
            Self::Activate(patience) => (Command::Activate, None, *patience),
            Self::Observe { .. } => (Command::Observe, None, Patience::default()),
        }
    }
}

impl Engine {
    pub(super) fn change(&mut self, change: Change, actor: Actor, reply: oneshot::Sender<Result<Report>>) {
        let (command, message, patience) = change.heading();
        let Admitted { drafts, awaited, reports } = match self.admit(change) {
            Ok(admitted) => admitted,
            Err(error) => return drop(reply.send(Err(error))),
        };
        let is_news = !drafts.is_empty() || command == Command::Activate;
        let change = is_news.then(|| self.record(Draft::new(Fact::Change { command, actor, message })));
        for draft in drafts {
            self.record(draft.because(change));
        }
        let affected = self.planner.affected_by(&awaited);
        self.focus.iter_mut().for_each(|focus| focus.extend(affected.iter().cloned()));
        if !self.is_daemon() || command == Command::Activate {
            self.take_up(affected.iter().cloned().collect());
        }
        if command == Command::Observe {
            self.bystander.collections.clone().iter().for_each(|collection| self.track(collection, false));
        }
        self.waiters.push(Waiter::new(
            Report { change, actions: reports },
            awaited,
            affected,
            patience,
            self.host.instant(),
            reply,
        ));
        self.send_after(Duration::from_millis(patience.timeout_ms), Message::Tick);
    }

    fn admit(&mut self, change: Change) -> Result<Admitted> {
        match change {
            _ if self.stop_by.is_some() => Err(Error::new(Class::Busy, "wherefore is stopping")),
            Change::Activate(_) => self.activate(),
            // It touches no target, and is the way on for a copy whose secrets are lost.
            Change::Resources(Command::Forget, request) => admit::for_resources(&self.planner, Command::Forget, &request),
            _ if self.is_inert => Err(Error::failed("this state is a copy, and acts on nothing yet")
                .hint("`wherefore activate` shows what it would do; first stop any other wherefore that has the same history")),
            Change::Apply(request, served) => admit::apply(self.planner.state(), &mut self.vault, *request, served),
            Change::Resources(command, request) => admit::for_resources(&self.planner, command, &request),
            Change::Rollback(request, then) => admit::rollback(self.state(), &then, &request),
            Change::Observe { location, kinds, namespace } => {
                let mut admitted = Admitted::default();
                let target = admitted.target(self.state(), &location);
                self.bystander.collections.extend(kinds.iter().map(|kind| {
                    let namespace = namespace.as_deref().filter(|_| kind.namespaced).unwrap_or_default();
                    ResourceId::collection(&target, &kind.group, &kind.kind).within(namespace)
                }));
                Ok(admitted)
            }
        }
    }

    /// To be called after the commit, so that no state is active without the event that says who made it so.
    pub(super) fn finish_activation(&self, committed: &[Event]) -> Result<()> {
        if !committed
            .iter()
            .any(|event| matches!(event.fact, Fact::Change { command: Command::Activate, .. }))
        {
            return Ok(());
        }
        let marker = inert_marker(&self.folder);
        (std::fs::remove_file(&marker).and_then(|()| files::sync_parent(&marker)))
            .cannot(format_args!("remove {}", marker.display()))
    }

    fn activate(&mut self) -> Result<Admitted> {
        if !inert_marker(&self.folder).exists() {
            return Err(Error::input("this state is active already"));
        }
        admit::activate(self.state(), &self.vault).inspect(|_| self.is_inert = false)
    }
}
