//! A loopback server that gives scripted answers in order, and keeps the requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use futures::FutureExt;
use http::{HeaderMap, Method, StatusCode, Uri};
use wherefore_model::Result;
use wherefore_model::provider::lock;

use crate::Account;
use crate::account::Source;
use crate::calls::transport;

pub struct Fake {
    pub account: Account,
    pub url: String,
    seen: Arc<Mutex<Vec<(String, HeaderMap)>>>,
}

pub fn xml_error(code: &str, message: &str) -> String {
    format!("<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>")
}

/// Fails if the credentials in `config` lead to another account.
pub async fn account_for(id: &str, config: SdkConfig, network: SharedHttpConnector) -> Result<Account> {
    let load = Box::new(move || std::future::ready(config.clone()).boxed());
    let account = Account::new(
        id,
        Source { chosen: Default::default(), load, files: Vec::new(), network },
        Arc::default(),
        None,
    )
    .await;
    account.checked_credentials().current().await?;
    Ok(account)
}

impl Fake {
    pub async fn answering(script: &[(u16, &str)]) -> Self {
        Self::with_credentials(Credentials::new("KEY", "secret", Some("token".into()), None, "test"), script)
            .await
    }

    pub async fn with_credentials(
        credentials: impl ProvideCredentials + 'static,
        script: &[(u16, &str)],
    ) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let identity = "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>1</Account>\
                        </GetCallerIdentityResult></GetCallerIdentityResponse>";
        let mut answers: VecDeque<_> =
            script.iter().map(|(status, body)| (*status, body.to_string())).collect();
        answers.push_front((200, identity.into()));
        let (answers, seen) = (Arc::new(Mutex::new(answers)), Arc::new(Mutex::new(Vec::new())));
        let log = seen.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            lock(&log).push((format!("{method} {uri} {body}").trim_end().to_owned(), headers));
            let (status, body) = lock(&answers).pop_front().unwrap_or((418, "the script has ended".into()));
            (StatusCode::from_u16(status).unwrap(), body)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let url = format!("http://{address}");
        let loader = aws_config::defaults(BehaviorVersion::latest()).empty_test_environment();
        let loader =
            loader.region(Region::new("eu-west-1")).credentials_provider(credentials).endpoint_url(&url);
        let account = account_for("1", loader.load().await, transport::network()).await.unwrap();
        lock(&seen).clear();
        Self { account, url, seen }
    }

    /// Each as `METHOD /path body`.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.seen).iter().map(|(request, _)| request.clone()).collect()
    }

    /// Of the last request.
    pub fn header(&self, name: &str) -> String {
        lock(&self.seen).last().unwrap().1[name].to_str().unwrap().to_owned()
    }
}
