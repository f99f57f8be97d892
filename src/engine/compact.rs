//! The engine's part in a compaction. The snapshot is made on another thread, while the engine goes on.

use tokio::sync::oneshot;

use super::{Engine, Handle, Message, Read};
use crate::audit::compact::{Compaction, Compactor, last_before, voucher};
use crate::error::{Context, Error, Result};
use crate::journal::Start;
use crate::model::{Actor, Command, Draft, Fact, Seq};
use crate::query::Moment;

const TASK: &str = "compact the journal";

impl Handle {
    /// Compacts the events before that moment. With none to compact, it records nothing.
    pub async fn compact(&self, before: Moment, actor: Actor) -> Result<Compaction> {
        // On a task of its own, so that it is finished though the caller hangs up.
        tokio::spawn(self.clone().compact_to_the_end(before, actor)).await.cannot(TASK)?
    }

    async fn compact_to_the_end(self, before: Moment, actor: Actor) -> Result<Compaction> {
        let folder = self.inspect(|engine| Ok(engine.folder.clone())).await?;
        let compactor = aside(move || Compactor::begin(&folder)).await?;
        let Some(last) = self.read(move |view| last_before(view.store, before)).await? else {
            return aside(|| compactor.end(None)).await;
        };
        let (start, compactor) = aside(move || Ok((compactor.prepare(last), compactor))).await?;
        let event = async { self.start_from(start?, actor).await }.await;
        // After a failure this frees the room that the snapshot took.
        aside(move || event.clone().and(compactor.end(event.ok()))).await
    }

    async fn start_from(&self, start: Start, actor: Actor) -> Result<Seq> {
        self.ask(|reply| Message::Compact(start, actor, reply)).await
    }
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.cannot(TASK)?
}

impl Engine {
    /// Records the snapshot, and returns what puts it to use once that is committed.
    pub(super) fn compact(
        &mut self,
        start: Start,
        actor: Actor,
        reply: oneshot::Sender<Result<Seq>>,
    ) -> Read {
        let change =
            self.record(Draft::new(Fact::Change { command: Command::Compact, actor, message: None }));
        let event = self.record(Draft::new(voucher(start)).because([change]));
        Box::new(move |engine| {
            let store = engine.store.as_mut().ok_or_else(|| Error::failed("a preview has no history"));
            let started = store.and_then(|store| store.start_from(start, engine.planner.state()));
            drop(reply.send(started.map(|()| event)));
        })
    }
}
