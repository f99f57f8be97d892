//! The steps of a compaction. The snapshot is made on another thread, while the engine goes on.

use std::time::Duration;

use wherefore_core::storage::Compactor;
use wherefore_model::request::Compaction;
use wherefore_model::{Actor, Context, Error, Moment, Result, Seq};
use wherefore_query::causes::{KeptCauses, kept_causes};
use wherefore_query::moment::last_to_compact;

use crate::Handle;
use crate::message::{AfterCommit, Message};

const TASK: &str = "compact the journal";
/// A second apart.
const NOTICE_ATTEMPTS: u32 = 30;

pub async fn compact(engine: Handle, before: Moment, actor: Actor) -> Result<Compaction> {
    // On a task of its own, so that it is finished though the caller hangs up.
    tokio::spawn(run(engine, before, actor)).await.cannot(TASK)?
}

async fn run(engine: Handle, before: Moment, actor: Actor) -> Result<Compaction> {
    let compactor = blocking(engine.after_commit(AfterCommit::BeginCompaction).await?).await?;
    let Some(last) = engine.read(move |view| last_to_compact(view.history, before)).await? else {
        return finish(&engine, compactor, None).await;
    };
    wait_for_notices(&engine, last).await?;
    let KeptCauses { events, traces } = engine.read(move |view| kept_causes(view, last)).await?;
    let (start, compactor) = blocking(move || Ok((compactor.prepare(last, &events), compactor))).await?;
    let event = async {
        let start = start?;
        let _no_queries = engine.queries().lock_history().await;
        engine.ask(|reply| Message::Compact(start, traces, actor, reply)).await
    }
    .await;
    match event {
        Ok(event) => finish(&engine, compactor, Some(event)).await,
        Err(error) => {
            // This frees the room that the snapshot took.
            let _ = blocking(move || compactor.end(None)).await;
            Err(error)
        }
    }
}

/// An event that is compacted can no longer give a notice.
async fn wait_for_notices(engine: &Handle, last: Seq) -> Result<()> {
    let mut attempts = 0..if engine.is_daemon() { NOTICE_ATTEMPTS } else { 0 };
    while let Some(progress) =
        engine.read(|view| Ok(view.history.notices())).await?.filter(|it| it.through < last)
    {
        if attempts.next().is_none() {
            return Err(Error::failed(format!(
                "notices are yet to be made of the events after {}",
                progress.through
            ))
            .hint(format!("let the daemon run, or pass --before {}", progress.through + 1)));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

/// Secrets are removed while the compactor still keeps backups out.
async fn finish(engine: &Handle, compactor: Box<dyn Compactor>, event: Option<Seq>) -> Result<Compaction> {
    let (unneeded, compactor) = blocking(move || Ok((compactor.unneeded_secrets(), compactor))).await?;
    let removed = match unneeded {
        Ok(unneeded) if unneeded.tokens.is_empty() => Ok(0),
        Ok(unneeded) => engine.after_commit(|reply| AfterCommit::RemoveSecrets(unneeded, reply)).await,
        Err(error) => Err(error),
    };
    // The history is compacted all the same, which may be what makes room on a full disk.
    let removed_secrets = removed.unwrap_or_else(|error| {
        tracing::warn!("old secret values stay until the next compaction: {error}");
        0
    });
    Ok(Compaction { removed_secrets, ..blocking(move || compactor.end(event)).await? })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.cannot(TASK)?
}
