//! Serves the routes under `/v1/` in a process that is no daemon. Each request goes where a command's would: to the
//! daemon, or else to an engine that is started for it. So a daemon may come and go, and commands are not kept out.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, Uri};
use serde_json::json;
use tokio::sync::{Notify, RwLock};
use tokio::time::{sleep, timeout};
use wherefore_model::provider::lock;
use wherefore_model::{Caller, Class, Context, Error, Result, Selection, Seq};
use wherefore_query::head::HistoryHead;
use wherefore_query::log::{LogFilter, LogPage};

use crate::error::{Handled, as_json};
use crate::log_stream::{self, LogSource};
use crate::queries::{KnownHead, LONGEST_POLL};
use crate::request::{body, parameters};
use crate::routes;
use crate::{Client, StartEngine, VerifyFolder, caller};

/// How often it looks at the journal while no daemon can tell of new events.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// An engine stays for this long after a query, since a screen asks several.
const LINGER: Duration = Duration::from_millis(300);
/// One that only reads is in no command's way, and has to build its index anew at each start.
const LINGER_IF_READ_ONLY: Duration = Duration::from_secs(5);
/// In times the above, however many queries come.
const LONGEST_STAY: u32 = 10;
/// Long enough for a command or a daemon that waits for the folder to take it.
const OTHERS_TURN: Duration = Duration::from_millis(80);

#[derive(Clone, Copy)]
pub struct FolderAccess {
    pub for_queries: StartEngine,
    pub for_changes: StartEngine,
    pub verify: VerifyFolder,
    /// Without a lock. `None` if it cannot be read.
    pub last_event: fn(&Path) -> Option<Seq>,
}

#[derive(Clone)]
pub struct Relay(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    access: FolderAccess,
    /// Who changes are recorded as, unless their request says.
    caller: Caller,
    /// For queries while there is no daemon. Whoever writes may stop its engine.
    queries: RwLock<Client>,
    /// What the journal ended with at the last query.
    last_event: Mutex<Option<Seq>>,
    answered: Notify,
}

impl Relay {
    pub fn start(folder: &Path, access: FolderAccess, caller: Caller) -> Self {
        let queries = RwLock::new(Client::new(folder, access.for_queries, None));
        let (last_event, answered) = Default::default();
        let relay =
            Self(Arc::new(Shared { folder: folder.into(), access, caller, queries, last_event, answered }));
        tokio::spawn(relay.clone().give_up_folder_when_idle());
        relay
    }

    pub fn routes(&self) -> Router {
        let about =
            async |State(relay): State<Self>| {
                let about = relay.client_for_queries().daemon().await;
                as_json(about.ok_or_else(|| {
                    Error::new(Class::Busy, "no daemon is running").hint("run: wherefore daemon")
                }))
            };
        let own = routes::of_folder(&self.0.folder, self.0.access.verify)
            .route("/v1/daemon", get(about))
            .route("/v1/log/stream", get(log_stream::follow::<Self>).layer(Extension(self.clone())));
        parameters::checked(own).fallback(forward).with_state(self.clone())
    }

    pub async fn stop(&self) -> Result<()> {
        self.0.queries.read().await.close().await
    }

    fn client_for_queries(&self) -> Client {
        Client::new(&self.0.folder, self.0.access.for_queries, None)
    }

    async fn finds_daemon(&self) -> bool {
        self.client_for_queries().daemon_answers().await
    }

    async fn give_up_folder_when_idle(self) {
        let Shared { queries, answered, .. } = &*self.0;
        loop {
            answered.notified().await;
            let linger = if queries.read().await.only_reads().await { LINGER_IF_READ_ONLY } else { LINGER };
            let began = Instant::now();
            while began.elapsed() < linger * LONGEST_STAY
                && timeout(linger, answered.notified()).await.is_ok()
            {}
            let alone = queries.write().await;
            if alone.runs_engine().await {
                let _ = alone.close().await.inspect_err(|error| tracing::warn!("{error}"));
                sleep(OTHERS_TURN).await;
            }
        }
    }

    /// On a task of its own, since a client that hangs up must not leave an engine running without its lock.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl for<'a> FnOnce(&'a Client) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let relay = self.clone();
        let asking = tokio::spawn(async move {
            let client = relay.client_for_queries();
            if client.finds_daemon().await? {
                let answer = question(&client).await;
                return client.close().await.and(answer);
            }
            // An engine that only reads keeps nobody out, and would go on answering from what it opened.
            let last_event = (relay.0.access.last_event)(&relay.0.folder);
            if std::mem::replace(&mut *lock(&relay.0.last_event), last_event) != last_event {
                relay.0.queries.write().await.close().await?;
            }
            let answer = question(&*relay.0.queries.read().await).await;
            relay.0.answered.notify_one();
            answer
        });
        asking.await.cannot("answer the query")?
    }

    async fn change(
        &self,
        uri: String,
        method: Method,
        caller: Caller,
        body: Bytes,
    ) -> Result<http::Response<Bytes>> {
        let client = Client::new(&self.0.folder, self.0.access.for_changes, None);
        client.introduce(caller);
        let changing = tokio::spawn(async move {
            let answer = client.send(method, &uri, body).await;
            client.close().await.and(answer)
        });
        changing.await.cannot("make the change")?
    }

    /// Returns at once if there is a daemon, which can do the waiting itself.
    async fn wait_without_daemon(&self, after: Seq) {
        let began = Instant::now();
        while began.elapsed() < LONGEST_POLL
            && !self.finds_daemon().await
            && (self.0.access.last_event)(&self.0.folder).unwrap_or(0) == after
        {
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// The event after which a query asks to be kept waiting.
fn awaited_by(uri: &Uri) -> Option<Seq> {
    match uri.path() {
        "/v1/head" => {
            parameters::read::<KnownHead>(uri).ok().filter(|known| known.daemon != Some(true))?.after
        }
        "/v1/log" => parameters::read::<LogFilter>(uri).ok().filter(|filter| filter.wait)?.after.or(Some(0)),
        _ => None,
    }
}

async fn forward(State(relay): State<Relay>, mut request: Request) -> Handled<Response> {
    body::check_declared_length(&mut request)?;
    let (head, sent) = request.into_parts();
    let uri = head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    let sent = Bytes::from(body::read(sent).await?);
    let answer = if head.method.is_safe() {
        if let Some(after) = awaited_by(&head.uri) {
            relay.wait_without_daemon(after).await;
        }
        relay.ask(move |client| Box::pin(async move { client.send(Method::GET, &uri, sent).await })).await?
    } else {
        let stated = head.headers.get(caller::HEADER).map(caller::decode).transpose()?;
        let caller = stated.unwrap_or_else(|| relay.0.caller.clone());
        relay.change(uri, head.method, caller, sent).await?
    };
    Ok(answer.map(Body::from))
}

impl LogSource for Relay {
    async fn page(&self, selection: &Selection, filter: &LogFilter) -> Result<LogPage> {
        let parameters = [json!(selection), json!(filter)];
        self.ask(move |client| Box::pin(async move { client.get("log", &parameters).await })).await
    }

    async fn grown_past(&self, seq: Seq) {
        self.wait_without_daemon(seq).await;
        let known = [json!({"after": seq})];
        let head =
            self.ask(move |client| Box::pin(async move { client.get::<HistoryHead>("head", &known).await }));
        if head.await.is_ok_and(|head| head.seq == seq) {
            sleep(POLL_INTERVAL).await;
        }
    }
}
