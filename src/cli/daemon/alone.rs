//! A daemon whose journal is in its state folder.

use wherefore_api::Server;
use wherefore_model::{Error, Result};
use wherefore_store::{StateLock, is_displaced};

use super::Stop;
use super::service::{RESTART_PAUSE, Service};
use crate::wiring;

pub async fn run<F: Future<Output = Result<StateLock>>>(
    service: &Service,
    lock: impl Fn() -> F,
    stop: &Stop,
) -> Result<()> {
    let start = async || start(service, lock().await?).await;
    let mut server = tokio::select! {
        server = start() => server?,
        () = stop.clone() => return Ok(()),
    };
    loop {
        let engine = server.engine().clone();
        tokio::select! {
            () = stop.clone() => {
                service.monitor.stopping();
                service.notifier.close(&engine).await;
                return server.stop().await;
            }
            never = service.keep_working(&engine) => match never {},
            never = service.keep_listening(&mut server) => match never {},
            _ = engine.ended() => service.monitor.failed(),
        }
        let error = server.stop().await.err().unwrap_or_else(|| Error::failed("the engine ended"));
        // Starting over could begin a new history, or take over another's.
        if is_displaced(&error) {
            return Err(error);
        }
        // What it had in memory is ahead of the journal, so it starts over from what is on disk.
        tracing::error!("{error}; nothing is acted on until the state folder can be written again");
        server = tokio::select! {
            server = keep_trying(service, start) => server,
            () = stop.clone() => return Err(error),
        };
    }
}

async fn start(service: &Service, lock: StateLock) -> Result<Server> {
    let Service { folder, options, sources, notifier, .. } = service;
    let engine = wiring::engine_for_daemon(folder, lock, options.for_engine(), sources.clone())?;
    if let Err(error) = notifier.open(&engine.engine).await {
        return engine.engine.stop().await.and(Err(error));
    }
    let (server, routes) = service.listen(engine, None)?;
    if let Err(error) = service.observe(server.engine()).await {
        return server.stop().await.and(Err(error));
    }
    service.announce(routes);
    Ok(server)
}

async fn keep_trying(service: &Service, start: impl AsyncFn() -> Result<Server>) -> Server {
    let mut logged = String::new();
    loop {
        tokio::time::sleep(RESTART_PAUSE).await;
        match async { service.check_room().map(|()| start())?.await }.await {
            Ok(server) => return server,
            Err(error) if error.message == logged => {}
            Err(error) => {
                tracing::error!("{error}");
                logged = error.message;
            }
        }
    }
}
