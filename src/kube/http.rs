//! Requests to the API server, and whose word each answer is.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderMap, Method, Response, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::provider::lock;
use wherefore_model::{ProviderError, ServiceAccount};

use super::answer::{Answer, Turns};
use super::errors::{
    classify, classify_bare, foreign_answer, is_unreachable, may_pass, shortened, transient, unreachable,
};
use super::headers;
use super::heartbeat::{Heartbeat, Silence};
use super::open_files::{OPEN_FILES, RequestQuota};
use super::retry::{Outage, retrying};
use super::transport::{Impersonation, Request, Transport};

/// A little more than the server's own limit on a request.
const TIMEOUT: Duration = Duration::from_secs(70);
/// Every API server has this, and tells it to everyone who has signed in.
const CORE_GROUP: &str = "/api/v1";

pub type Reply<T = Value> = Result<T, ProviderError>;

/// The warnings of the writes so far, each once.
pub type Warnings = Arc<Mutex<Vec<String>>>;

#[derive(Clone)]
pub struct Api {
    transport: Arc<Transport>,
    heartbeat: Arc<Heartbeat>,
    outage: Arc<Outage>,
    quota: Arc<RequestQuota>,
    turns: Turns,
    /// A watch may keep its turn while it makes a request.
    watch_turns: Turns,
    timeout: Duration,
    retries_reads: bool,
    warnings: Option<Warnings>,
    impersonated: Option<Arc<Impersonation>>,
}

struct Refusal {
    error: ProviderError,
    /// The API server says that the very object that was asked for does not exist.
    is_absence: bool,
}

impl From<ProviderError> for Refusal {
    fn from(error: ProviderError) -> Self {
        Self { error, is_absence: false }
    }
}

impl Api {
    pub fn new(transport: Transport) -> Self {
        let transport = Arc::new(transport);
        Self {
            transport,
            heartbeat: Arc::default(),
            outage: Arc::default(),
            quota: Arc::new(RequestQuota::new(&OPEN_FILES)),
            turns: Turns::default(),
            watch_turns: Turns::default(),
            timeout: TIMEOUT,
            retries_reads: true,
            warnings: None,
            impersonated: None,
        }
    }

    /// For a caller that has retries of its own.
    pub fn without_retries(&self) -> Self {
        Self { retries_reads: false, ..self.clone() }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn noting_warnings(self, warnings: Warnings) -> Self {
        Self { warnings: Some(warnings), ..self }
    }

    /// Reads keep our own credentials.
    pub fn writing_as(self, account: Option<&ServiceAccount>) -> Self {
        let impersonation =
            |account: &ServiceAccount| Impersonation { user: account.user(), ..Default::default() };
        account.map(impersonation).into_iter().fold(self, Self::impersonating)
    }

    pub fn impersonating(self, impersonation: Impersonation) -> Self {
        Self { impersonated: Some(impersonation.into()), ..self }
    }

    fn request<'a>(
        &'a self,
        method: Method,
        path: &'a str,
        body: Option<(&'a str, &'a Value)>,
    ) -> Request<'a> {
        let impersonate = self.impersonated.as_deref().filter(|_| method != Method::GET);
        Request { method, body, impersonate, ..Request::get(path) }
    }

    /// `latency` is how long the first answer took.
    pub fn start_heartbeat(&self, latency: Duration) {
        self.heartbeat.start(self.transport.with_own_connections(), latency);
    }

    pub fn is_silent(&self) -> bool {
        self.heartbeat.is_silent()
    }

    pub fn silence(&self) -> Silence {
        self.heartbeat.subscribe()
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call(Method::GET, path, None).await
    }

    /// `None` only if the API server says that this object does not exist.
    pub async fn find(&self, path: &str) -> Reply<Option<Value>> {
        self.call_if_exists(Method::GET, path, None).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Reply {
        self.json(&self.request(method, path, body)).await.map_err(|refusal| refusal.error)
    }

    /// As `find`, for any verb.
    pub async fn call_if_exists(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Reply<Option<Value>> {
        match self.json(&self.request(method, path, body)).await {
            Ok(answer) => Ok(Some(answer)),
            Err(refusal) if refusal.is_absence => Ok(None),
            Err(refusal) => Err(refusal.error),
        }
    }

    /// The body of a successful answer, as it arrives.
    pub async fn open(&self, request: &Request<'_>) -> Reply<Answer> {
        let outcome = retrying(|refusal| self.repeats(request, refusal), || self.send(request)).await;
        outcome.map_err(|refusal| refusal.error)
    }

    /// As `open`, for an answer that has no end.
    pub async fn open_stream(&self, request: &Request<'_>) -> Reply<Answer> {
        Ok(self.open(request).await?.into_stream(self.watch_turns.clone()))
    }

    /// Gives up after the time limit, or when the cluster has gone silent.
    pub async fn limited<T>(&self, exchange: impl Future<Output = Reply<T>>) -> Reply<T> {
        let mut silence = self.silence();
        tokio::select! {
            biased;
            error = silence.wait() => Err(error),
            reply = tokio::time::timeout(self.timeout, exchange) => reply.unwrap_or_else(|_| {
                Err(transient(format!("no answer from the API server in {} seconds", self.timeout.as_secs())))
            }),
        }
    }

    fn repeats(&self, request: &Request, refusal: &Refusal) -> bool {
        self.retries_reads
            && request.method == Method::GET
            && may_pass(&refusal.error)
            && !self.is_silent()
            && !self.outage.has_outlasted_retries()
    }

    async fn json(&self, request: &Request<'_>) -> Result<Value, Refusal> {
        let attempt = || async {
            let answer = self.parse(self.send(request).await?).await?;
            if is_from_kubernetes(&answer) { Ok(answer) } else { Err(foreign_answer().into()) }
        };
        retrying(|refusal| self.repeats(request, refusal), attempt).await
    }

    /// Null if it is not JSON.
    async fn parse(&self, body: Answer) -> Reply {
        self.limited(body.into_json()).await
    }

    async fn ask(&self, request: &Request<'_>) -> Reply<Response<Answer>> {
        let permit = self.quota.take().await;
        let response = self.limited(self.transport.send(request)).await?;
        Ok(response.map(|body| Answer::new(body, self.turns.clone(), permit)))
    }

    async fn send(&self, request: &Request<'_>) -> Result<Answer, Refusal> {
        let outcome = self.exchange(request).await;
        self.outage.note(outcome.as_ref().is_err_and(|refusal| is_unreachable(&refusal.error)));
        outcome
    }

    async fn exchange(&self, request: &Request<'_>) -> Result<Answer, Refusal> {
        let (head, body) = self.ask(request).await?.into_parts();
        if request.method != Method::GET {
            self.note_warnings(&head.headers);
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let mut refusal = self.refusal(request.path, head.status, &self.parse(body).await?).await;
        if request.method == Method::GET {
            refusal.error = shortened(refusal.error);
        }
        // Waiting here keeps the request's place taken, so that it slows those in the queue as well as its own retry.
        if let Some(wait) = headers::retry_after(&head.headers) {
            tokio::time::sleep(wait).await;
        }
        Err(refusal)
    }

    fn note_warnings(&self, headers: &HeaderMap) {
        let Some(noted) = &self.warnings else { return };
        let mut noted = lock(noted);
        for warning in headers::warnings(headers) {
            if !noted.contains(&warning) {
                noted.push(warning);
            }
        }
    }

    async fn refusal(&self, path: &str, status: StatusCode, answer: &Value) -> Refusal {
        let (is_status, named) = (answer["kind"] == "Status", text(answer, "/details/name"));
        // The API server itself answers so for a path that it does not serve, or for an extension that is down.
        let may_be_gateway = match status.as_u16() {
            404 => !is_status || named.is_empty(),
            401 | 403 | 429 => false,
            _ => !is_status,
        };
        if may_be_gateway && (path == CORE_GROUP || !self.reaches_api_server().await) {
            return unreachable(format!("a gateway answered {status}")).into();
        }
        if !is_status {
            return classify_bare(status).into();
        }
        let is_absence = status == StatusCode::NOT_FOUND && named == name_in(path);
        Refusal { error: classify(status.as_u16(), answer), is_absence }
    }

    async fn reaches_api_server(&self) -> bool {
        let Ok(response) = self.ask(&Request::get(CORE_GROUP)).await else {
            return false;
        };
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::NOT_FOUND => false,
            _ => self.parse(response.into_body()).await.is_ok_and(|answer| is_from_kubernetes(&answer)),
        }
    }
}

/// An object, a `Status`, a discovery document, an OpenAPI document or the server's version has one of these.
fn is_from_kubernetes(answer: &Value) -> bool {
    ["kind", "metadata", "groups", "versions", "resources", "openapi", "gitVersion"]
        .iter()
        .any(|member| !answer[member].is_null())
}

fn name_in(path: &str) -> String {
    let last = path.split('?').next().and_then(|path| path.rsplit('/').next());
    percent_decode_str(last.unwrap_or_default()).decode_utf8_lossy().into_owned()
}

/// Pairs with an empty value are left out.
pub fn query(pairs: &[(&str, &str)]) -> String {
    let pairs = pairs.iter().filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub fn version_of(object: &Value) -> Option<u64> {
    text(object, "/metadata/resourceVersion").parse().ok()
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    /// Refuses each request, with one warning that is always the same and one that names the method.
    async fn refuse_with_warnings(listener: TcpListener) {
        while let Ok((mut stream, _)) = listener.accept().await {
            let (mut lines, mut head) = (BufReader::new(&mut stream).lines(), Vec::new());
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                head.push(line);
            }
            let method = head[0].split(' ').next().unwrap();
            let warnings = format!("Warning: 299 - \"deprecated\"\r\nWarning: 299 - \"{method}\"");
            let answer = format!("HTTP/1.1 403 Forbidden\r\n{warnings}\r\nConnection: close\r\n\r\n");
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    }

    #[tokio::test]
    async fn the_warnings_of_refused_writes_are_noted_once_and_those_of_reads_never() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config =
            kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.root_cert = Some(Vec::new());
        tokio::spawn(refuse_with_warnings(listener));
        let warnings = Warnings::default();
        let api = Api::new(Transport::new(config).unwrap()).noting_warnings(warnings.clone());
        for method in [Method::GET, Method::PATCH, Method::DELETE] {
            assert!(api.call(method, "/a", None).await.unwrap_err().is_forbidden());
        }
        assert_eq!(*lock(&warnings), ["deprecated", "PATCH", "DELETE"]);
    }
}
