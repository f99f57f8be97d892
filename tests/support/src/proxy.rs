//! A loopback proxy in front of a test's API server, which answers the requests that the test picks by itself.

use std::sync::{Arc, Mutex, mpsc};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use futures::StreamExt;
use http_body_util::BodyExt;
use kube::config::KubeConfigOptions;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::{oneshot, watch};

use super::Project;

/// From a request such as `GET /api/v1/pods?watch=true` to its answer, or `None` to pass it on.
type Rule = Arc<dyn Fn(&str) -> Option<Response> + Send + Sync>;

/// The beginning of a request to hold back, what lets it go on, and where its answer goes.
type Hold = (String, oneshot::Receiver<()>, mpsc::Sender<String>);

pub struct HeldRequest {
    release: oneshot::Sender<()>,
    news: mpsc::Receiver<String>,
}

impl HeldRequest {
    pub fn arrives(&self) {
        self.news.recv_timeout(crate::TIMEOUT).expect("the request never came");
    }

    /// Sends it on, also if its client has gone. Returns the answer's status and body.
    pub fn release(self) -> String {
        self.release.send(()).unwrap();
        self.news.recv_timeout(crate::TIMEOUT).unwrap()
    }
}

pub struct Proxy {
    hold: Arc<Mutex<Option<Hold>>>,
    rule: watch::Sender<Rule>,
    server: watch::Sender<kube::Client>,
    runtime: Runtime,
}

impl Proxy {
    /// Takes the project's kubeconfig for itself, and gives it one that leads here.
    pub fn before(project: &Project) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (rule, rules) = watch::channel::<Rule>(Arc::new(|_| None));
        let mut kubeconfig: Value = project.read("kubeconfig").parse().unwrap();
        let (server, servers) = watch::channel(runtime.block_on(client_of(project)));
        let hold = Arc::<Mutex<_>>::default();
        let address = runtime.block_on(async {
            let router = axum::Router::new().fallback(answer).with_state((servers, rules, hold.clone()));
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(axum::serve(listener, router).into_future());
            address
        });
        kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("http://{address}")});
        kubeconfig["users"][0]["user"] = json!({});
        project.write("kubeconfig", &kubeconfig.to_string());
        Self { hold, rule, server, runtime }
    }

    /// Also ends the watches that are open, so that they come under the rule.
    pub fn intercept(&self, rule: impl Fn(&str) -> Option<Response> + Send + Sync + 'static) {
        self.rule.send_replace(Arc::new(rule));
    }

    /// Passes new requests on to the cluster of another project.
    pub fn redirect(&self, project: &Project) {
        self.server.send_replace(self.runtime.block_on(client_of(project)));
    }

    /// The next request that begins so.
    pub fn hold(&self, beginning: &str) -> HeldRequest {
        let ((release, released), (tell, news)) = (oneshot::channel(), mpsc::channel());
        *self.hold.lock().unwrap() = Some((beginning.into(), released, tell));
        HeldRequest { release, news }
    }

    pub fn pass_all(&self) {
        self.intercept(|_| None);
    }
}

async fn client_of(project: &Project) -> kube::Client {
    let kubeconfig = serde_json::from_str(&project.read("kubeconfig")).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.default_retry = false;
    config.try_into().unwrap()
}

type Shared = (watch::Receiver<kube::Client>, watch::Receiver<Rule>, Arc<Mutex<Option<Hold>>>);

async fn answer(State((servers, mut rules, hold)): State<Shared>, request: Request) -> Response {
    let line = format!("{} {}", request.method(), request.uri());
    let rule = rules.borrow_and_update().clone();
    if let Some(response) = rule(&line) {
        return response;
    }
    let server = servers.borrow().clone();
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let body = to_bytes(body, usize::MAX).await.unwrap().to_vec();
    let held = hold.lock().unwrap().take_if(|(beginning, ..)| line.starts_with(&*beginning));
    if let Some((_, released, tell)) = held {
        tokio::spawn(async move {
            tell.send(line).unwrap();
            released.await.unwrap();
            let (head, body) =
                server.send(Request::from_parts(head, body.into())).await.unwrap().into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            tell.send(format!("{} {}", head.status, String::from_utf8_lossy(&body))).unwrap();
        });
        return std::future::pending().await;
    }
    let (head, body) = server.send(Request::from_parts(head, body.into())).await.unwrap().into_parts();
    if !line.contains("watch=true") {
        return Response::from_parts(head, Body::new(body));
    }
    let new_rule = async move { drop(rules.changed().await) };
    Response::from_parts(head, Body::from_stream(body.into_data_stream().take_until(new_rule)))
}
