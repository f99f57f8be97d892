//! One term as the leader.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use wherefore_api::{Redactions, Server};
use wherefore_engine::Handle;
use wherefore_kube::fence::Fencing;
use wherefore_model::leadership::{Leadership, Lease, ProblemKind, Role};
use wherefore_model::{Class, Error, Result};
use wherefore_postgres::HeldLease;
use wherefore_store::mirror::{Database, Leader, Mirror, Term};

use super::fences::Fences;
use super::replica::{Replica, blocking};
use super::service::RESTART_PAUSE;
use super::standby::inert;
use crate::wiring;

/// What a cursor has moved since is done again by the next leader.
const CURSOR_INTERVAL: Duration = Duration::from_millis(250);
const REPORT_INTERVAL: Duration = Duration::from_millis(500);

pub enum End {
    Stopped(Result<()>),
    /// The term is over, and this daemon may claim the next.
    Deposed,
    /// Another daemon may do better.
    Failed(Error),
}

struct Leading {
    server: Server,
    leader: Arc<Leader>,
    fences: Fences,
    is_observing: bool,
}

pub async fn lead(replica: &Replica<'_>, mirror: Mirror, lease: &Arc<HeldLease>) -> End {
    let (service, (redactions, mut asked)) = (replica.service, mpsc::channel(1));
    let Leading { mut server, leader, fences, is_observing } =
        match begin(replica, mirror, lease, redactions).await {
            Ok(leading) => leading,
            Err(error) => return step_down(replica, lease, error).await,
        };
    let engine = server.engine().clone();
    let (is_stopping, redaction) = tokio::select! {
        () = replica.stop.clone() => (true, None),
        redaction = asked.recv() => (false, redaction),
        _ = lease.ended() => (false, None),
        _ = engine.ended() => (false, None),
        never = service.keep_working(&engine) => match never {},
        never = service.keep_listening(&mut server) => match never {},
        never = keep_observing(replica, &engine, is_observing) => match never {},
        never = keep_publishing(&leader) => match never {},
        never = fences.keep_raising(&engine) => match never {},
        never = keep_reporting(replica, &engine, &leader, &fences, lease.term) => match never {},
    };
    drop(asked);
    replica.pause();
    if is_stopping {
        service.monitor.stopping();
    }
    if lease.check().is_ok() {
        service.notifier.close(&engine).await;
    }
    let stopped = engine.stop_with_queries().await;
    if stopped.is_ok() {
        publish(&leader).await;
    }
    let end = match (stopped, redaction) {
        (stopped, _) if is_stopping => {
            // The next leader settles whatever the database has not answered.
            let stopped = stopped.or_else(|error| lease.check().map_or(Ok(()), |()| Err(error)));
            lease.release().await;
            End::Stopped(stopped)
        }
        (Ok(()), Some((request, actor, reply))) => {
            let _ = reply.send(blocking(move || leader.redact(request, actor)).await);
            lease.end(Error::failed("the engine starts again after a redaction"));
            step_down(replica, lease, Error::failed("it has redacted")).await
        }
        (stopped, _) => {
            step_down(replica, lease, stopped.err().unwrap_or_else(|| Error::failed("the engine ended")))
                .await
        }
    };
    let _ = server.stop().await;
    end
}

async fn begin(
    replica: &Replica<'_>,
    mirror: Mirror,
    lease: &Arc<HeldLease>,
    redactions: Redactions,
) -> Result<Leading> {
    let Replica { service, journal, claimant, .. } = replica;
    let (database, term) = (journal.database.clone(), lease.clone());
    let (earlier, (storage, state, leader)) = blocking(move || {
        Ok((database.terms().inspect_err(|error| term.end(error.clone()))?, mirror.lead(database, term)?))
    })
    .await?;
    let settings = service.options.for_engine();
    let own = (lease.term, claimant.process.as_str());
    let fencing = Fencing::new(lease.clone(), own, &state.history, earlier, leader.last_change.clone());
    let fences = Fences::new(lease.clone(), fencing, wiring::intervals(&settings));
    fences.raise_at_takeover(&state, storage.activation.is_needed()).await?;
    tracing::info!("leading in term {}, from event {}", lease.term, state.seq);
    report(replica, lease.term, leader.inert_because.as_deref(), &fences);
    let engine = Handle::for_daemon(storage, state, fences.connections(), settings);
    let engine = engine.as_leader(journal.leadership.subscribe());
    let started = async {
        service.notifier.open(&engine).await?;
        // Or the next leader would take the receivers for new ones, and skip what has happened since.
        publish(&leader).await;
        service.listen(replica.locked(engine.clone()), Some(redactions))
    };
    let (server, routes) = match started.await {
        Ok(started) => started,
        Err(error) => return engine.stop_with_queries().await.and(Err(error)),
    };
    // A cluster that is down must not keep the others from having a leader.
    let is_observing = match tokio::time::timeout(RESTART_PAUSE, service.observe(&engine)).await {
        Ok(Err(error)) if error.class == Class::Input => return server.stop().await.and(Err(error)),
        outcome => matches!(outcome, Ok(Ok(()))),
    };
    service.announce(routes);
    Ok(Leading { server, leader, fences, is_observing })
}

async fn step_down(replica: &Replica<'_>, lease: &HeldLease, error: Error) -> End {
    let (has_lease, term) = (lease.check(), lease.term);
    let reason = has_lease.clone().err().unwrap_or(error.clone());
    tracing::warn!("no longer leading in term {term}: {reason}");
    let problem = has_lease.is_ok().then(|| ProblemKind::CannotMirror.of(error.clone()));
    replica.set_leadership(Leadership { term, problems: Vec::from_iter(problem), ..Leadership::default() });
    if has_lease.is_err() {
        return End::Deposed;
    }
    lease.release().await;
    if error.class == Class::Input {
        return End::Stopped(Err(error));
    }
    replica.service.monitor.failed();
    End::Failed(error)
}

async fn publish(leader: &Arc<Leader>) {
    let leader = leader.clone();
    let _ = blocking(move || leader.publish_cursors()).await.inspect_err(|error| tracing::debug!("{error}"));
}

async fn keep_publishing(leader: &Arc<Leader>) -> Infallible {
    loop {
        tokio::time::sleep(CURSOR_INTERVAL).await;
        publish(leader).await;
    }
}

async fn keep_observing(replica: &Replica<'_>, engine: &Handle, mut is_observing: bool) -> Infallible {
    let mut logged = String::new();
    while !is_observing {
        match replica.service.observe(engine).await {
            Ok(()) => is_observing = true,
            Err(error) => {
                if std::mem::replace(&mut logged, error.message.clone()) != error.message {
                    tracing::warn!("nothing is observed yet: {error}");
                }
                tokio::time::sleep(RESTART_PAUSE).await;
            }
        }
    }
    std::future::pending().await
}

async fn keep_reporting(
    replica: &Replica<'_>,
    engine: &Handle,
    leader: &Leader,
    fences: &Fences,
    term: u64,
) -> Infallible {
    let mut inert_because = leader.inert_because.as_deref();
    loop {
        if inert_because.is_some() && engine.needs_activation().await.is_ok_and(|is_needed| !is_needed) {
            inert_because = None;
        }
        report(replica, term, inert_because, fences);
        let _ = tokio::time::timeout(REPORT_INTERVAL, engine.grown_past(engine.committed())).await;
        tokio::time::sleep(REPORT_INTERVAL / 50).await;
    }
}

fn report(replica: &Replica<'_>, term: u64, inert_because: Option<&str>, fences: &Fences) {
    replica.set_leadership(Leadership {
        role: Role::Leader,
        term,
        leader: Some(replica.claimant.name.clone()),
        problems: inert_because.map(inert).into_iter().chain(fences.problems()).collect(),
        ..Leadership::default()
    });
}
