//! Reaches the engine: over HTTPS if a server is named, through the socket if something answers there, or else by
//! running it in this process.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tower::ServiceExt;
use wherefore_engine::MAY_BE_LIVE;
use wherefore_model::provider::lock;
use wherefore_model::{Caller, Class, Context, Error, Result};

use super::Server;
use crate::remote::{self, Remote, Unanswered};
use crate::request::body;
use crate::turn::Turn;
use crate::warning::{self, Warnings};
use crate::{About, LockedEngine, Refusal, TeamServer, caller};

/// A short time-out is for not waiting on a change, which must still get its turn.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Starts an engine for one command in a state folder. `None` if another process has the folder.
pub type StartEngine = fn(&Path) -> Result<Option<LockedEngine>>;

pub struct Client {
    server: Option<TeamServer>,
    folder: PathBuf,
    start_engine: StartEngine,
    own: Mutex<Option<Server>>,
    /// Why an engine in this process did not stop well.
    failure: std::sync::Mutex<Option<Error>>,
    warnings: Warnings,
    /// When the command's `--timeout` is over, if it has one.
    deadline: Option<Instant>,
    caller: std::sync::Mutex<Caller>,
}

impl Client {
    pub fn new(folder: &Path, start_engine: StartEngine, timeout: Option<Duration>) -> Self {
        let (own, failure, warnings, caller) = Default::default();
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { server: None, folder: folder.into(), start_engine, own, failure, warnings, deadline, caller }
    }

    /// With one, the state folder is never looked at.
    pub fn through(self, server: Option<TeamServer>) -> Self {
        Self { server, ..self }
    }

    pub fn is_remote(&self) -> bool {
        self.server.is_some()
    }

    /// Who later changes are recorded as.
    pub fn introduce(&self, caller: Caller) {
        *lock(&self.caller) = caller;
    }

    /// Each of `parameters` is a struct, whose fields go into the query string.
    pub async fn get<T: DeserializeOwned>(&self, route: &str, parameters: &[Value]) -> Result<T> {
        let pairs =
            parameters.iter().filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_null());
        let pairs =
            pairs.map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), Into::into)));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.call(Method::GET, &format!("/v1/{route}?{query}"), Vec::new().into()).await
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.post_encoded(route, Self::encode(body)?).await
    }

    pub fn encode(body: impl Serialize) -> Result<Bytes> {
        serde_json::to_vec(&body).map(Bytes::from).cannot("encode the request")
    }

    /// Lets go of the state folder before the answer is shown, since a pager may keep us for long.
    pub async fn post_encoded<T: DeserializeOwned>(&self, route: &str, body: Bytes) -> Result<T> {
        body::check_length(body.len())?;
        let answer = self.call(Method::POST, &format!("/v1/{route}"), body).await;
        self.release().await;
        answer
    }

    /// Whether a daemon answers, as opposed to another command or nobody. Fails if whoever listens stays silent.
    pub async fn finds_daemon(&self) -> Result<bool> {
        match self.remote().send(Remote::is_daemon()).await {
            Ok(response) => Ok(response.status().is_success()),
            Err(Unanswered::TimedOut(holder)) => Err(holder.timed_out()),
            Err(Unanswered::NobodyListens | Unanswered::Lost(_)) => Ok(false),
        }
    }

    /// As `finds_daemon`, for a remark on an answer that has come already.
    pub async fn daemon_answers(&self) -> bool {
        self.is_remote() || self.daemon().await.is_some()
    }

    /// What the daemon says of itself, if one answers.
    pub async fn daemon(&self) -> Option<About> {
        let response = Remote { deadline: None, ..self.remote() }.send(Remote::is_daemon()).await.ok()?;
        self.decode(&response).ok()
    }

    /// Waits for the process that has the state folder, unless that is stopped.
    pub async fn wait_while(&self, is_in_the_way: impl Fn() -> bool) -> Result<()> {
        let mut turn = Turn::new(self.remote());
        while is_in_the_way() {
            turn.pause().await?;
        }
        Ok(())
    }

    /// Whether the engine ran in this process.
    pub async fn runs_engine(&self) -> bool {
        self.own.lock().await.is_some()
    }

    /// Asks an engine in this process to stop, which makes waiting commands report where they stand.
    pub async fn interrupt(&self) {
        let engine = self.own.lock().await.as_ref().map(|server| server.engine().clone());
        if let Some(engine) = engine {
            let _ = engine.stop().await;
        }
    }

    /// Lets go of the state folder. A later call takes it again.
    pub async fn close(&self) -> Result<()> {
        self.release().await;
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    async fn release(&self) {
        if let Some(server) = self.own.lock().await.take()
            && let Err(error) = server.stop().await
        {
            *lock(&self.failure) = Some(error);
        }
    }

    /// As `close`, but keeps an engine that only reads: it is in nobody's way, and has its index in memory.
    pub async fn close_between_pages(&self) -> Result<()> {
        if self.only_reads().await { Ok(()) } else { self.close().await }
    }

    pub(crate) async fn only_reads(&self) -> bool {
        self.own.lock().await.as_ref().is_some_and(Server::is_read_only)
    }

    pub fn caller(&self) -> Caller {
        lock(&self.caller).clone()
    }

    fn remote(&self) -> Remote<'_> {
        Remote { folder: &self.folder, deadline: self.deadline, warnings: &self.warnings }
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, uri: &str, body: Bytes) -> Result<T> {
        self.decode(&self.send(method, uri, body).await?)
    }

    /// A refusal is an answer too, unless it only says to try again.
    pub(crate) async fn send(&self, method: Method, uri: &str, body: Bytes) -> Result<Response<Bytes>> {
        if let Some(server) = &self.server {
            let waits = self.deadline.map(|deadline| deadline - Instant::now()).unwrap_or_default();
            return server.send(method, uri, body, &self.caller(), waits).await;
        }
        let started = Instant::now();
        let limit = self.deadline.map_or(LONGEST_WAIT, |deadline| (deadline - started).max(SHORTEST_WAIT));
        let mut turn = Turn::new(self.remote());
        let request = || {
            let head = Request::builder().method(&method).uri(uri).header("host", "wherefore");
            let head = head.header(caller::HEADER, caller::encode(&lock(&self.caller)));
            head.body(body.clone().into()).cannot("build the request")
        };
        loop {
            let had_engine = self.runs_engine().await;
            let answer = self.attempt(&request).await.and_then(|answer| match answer.status() {
                StatusCode::SERVICE_UNAVAILABLE => self.decode(&answer).map(|()| answer),
                _ => Ok(answer),
            });
            match answer {
                Err(error) if error.class == Class::Busy && !had_engine => {
                    if started.elapsed() >= limit {
                        return Err(error.hint("try again when the other wherefore has ended"));
                    }
                }
                outcome => return outcome,
            }
            turn.pause().await?;
        }
    }

    async fn attempt(&self, request: impl Fn() -> Result<Request<Body>>) -> Result<Response<Bytes>> {
        if !self.runs_engine().await
            && let Some(response) = self.ask_holder(request()?).await?
        {
            return Ok(response);
        }
        let routes = {
            let mut own = self.own.lock().await;
            if own.is_none() {
                let engine = (self.start_engine)(&self.folder)?
                    .ok_or_else(|| Error::new(Class::Busy, "the state folder is in use"))?;
                *own = Some(Server::for_command(&self.folder, engine));
            }
            own.as_ref().map(Server::routes).unwrap_or_default()
        };
        let Ok(response) = routes.oneshot(request()?).await;
        remote::whole(response).await.cannot("read the answer")
    }

    /// `None` if nobody listens.
    async fn ask_holder(&self, request: Request<Body>) -> Result<Option<Response<Bytes>>> {
        let is_change = request.method() != Method::GET;
        // Only a daemon takes changes. Asking first means that a change is never sent to a command that is about
        // to exit, nor left with a stopped daemon.
        if is_change {
            match self.ask(Remote::is_daemon(), false).await? {
                None => return Ok(None),
                Some(answer) if answer.status().is_success() => {}
                Some(_) => return Err(Error::new(Class::Busy, "another command is using the state folder")),
            }
        }
        self.ask(request, is_change).await
    }

    async fn ask(&self, request: Request<Body>, is_change: bool) -> Result<Option<Response<Bytes>>> {
        let error = match self.remote().send(request).await {
            Ok(response) => return Ok(Some(response)),
            Err(Unanswered::NobodyListens) => return Ok(None),
            Err(Unanswered::TimedOut(holder)) => holder.timed_out(),
            Err(Unanswered::Lost(cause)) => Error::new(
                if is_change { Class::Failed } else { Class::Busy },
                format!("lost the connection to the daemon: {cause}"),
            ),
        };
        Err(if is_change { error.hint(MAY_BE_LIVE) } else { error })
    }

    fn decode<T: DeserializeOwned>(&self, response: &Response<Bytes>) -> Result<T> {
        warning::read(response.headers()).for_each(|warning| self.warnings.show(warning));
        if response.status().is_success() {
            return serde_json::from_slice(response.body()).cannot("understand the answer");
        }
        Err(serde_json::from_slice::<Refusal>(response.body()).cannot("understand the answer")?.error)
    }
}
