//! One attempt to send one notice.

use std::time::Duration;

use futures::future::join_all;
use http::header::{CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Request, StatusCode};
use jiff::Timestamp;
use wherefore_api::HttpsClient;
use wherefore_model::notices::{Notice, NoticeData, TestedReceiver, TestedReceivers};
use wherefore_model::{Context, Digest, Error, Result};

use crate::{ReceiverSettings, slack, webhook};

const LONGEST_ATTEMPT: Duration = Duration::from_secs(15);

pub struct Receivers {
    pub(crate) all: Vec<Receiver>,
    /// Of the web view.
    origin: Option<String>,
}

pub struct Receiver {
    pub name: String,
    /// Finds its queue again after the settings were edited.
    pub key: Digest,
    pub settings: ReceiverSettings,
    client: HttpsClient,
}

pub struct Failure {
    pub problem: String,
    /// The same request will get the same answer.
    pub is_lasting: bool,
    pub retry_after: Duration,
}

impl Receivers {
    pub fn new(settings: &[ReceiverSettings], origin: Option<String>) -> Result<Self> {
        let mut all = Vec::new();
        for (at, own) in settings.iter().enumerate() {
            own.secret_file.as_deref().map(webhook::read_key).transpose()?;
            let namesakes = settings[..at].iter().filter(|other| other.url == own.url).count();
            all.push(Receiver {
                name: format!("receiver {} ({own:?})", at + 1),
                key: Digest::of(format!("{namesakes} {}", own.url).as_bytes()),
                client: HttpsClient::new(&own.url, own.ca_file.as_deref())?,
                settings: own.clone(),
            });
        }
        Ok(Self { all, origin })
    }

    pub(crate) fn with_link(&self, mut notice: Notice) -> Notice {
        let screen = match notice.data {
            NoticeData { proposal: Some(id), .. } => format!("proposal?id={id}"),
            NoticeData { event: 0, .. } => "now".into(),
            NoticeData { event, .. } => format!("why?event={event}"),
        };
        notice.data.link = self.origin.as_ref().map(|origin| format!("{origin}/#/{screen}"));
        notice
    }

    /// Sends one to each, whatever it has narrowed its notices to, and tries nothing again.
    pub async fn test(&self) -> Result<TestedReceivers> {
        if self.all.is_empty() {
            return Err(Error::input("the settings have no receiver").hint("add a [[notify]] table to them"));
        }
        let timestamp = Timestamp::now();
        let data = NoticeData {
            id: Digest::of(timestamp.to_string().as_bytes()),
            summary: "This is a test of wherefore's notices".into(),
            cause: "wherefore notify test".into(),
            ..NoticeData::default()
        };
        let notice = &self.with_link(Notice { timestamp, data, ..Notice::default() });
        let tests = self.all.iter().map(|receiver| async move {
            let problem = receiver.send(notice).await.err().map(|failure| failure.problem);
            TestedReceiver { name: receiver.name.clone(), problem }
        });
        Ok(TestedReceivers { receivers: join_all(tests).await })
    }
}

impl Receiver {
    pub fn is_slack(&self) -> bool {
        self.settings.secret_file.is_none()
    }

    /// No redirect is followed. What the receiver says may quote its URL, and so is not kept.
    pub async fn send(&self, notice: &Notice) -> std::result::Result<(), Failure> {
        let passing = |problem| Failure { problem, is_lasting: false, retry_after: Duration::ZERO };
        let request = self.request(notice).map_err(|error| passing(error.message))?;
        let answer = tokio::time::timeout(LONGEST_ATTEMPT, self.client.send_for_head(request)).await;
        let answer =
            answer.map_err(|_| passing(format!("no answer in {} seconds", LONGEST_ATTEMPT.as_secs())))?;
        let head = answer.map_err(|failure| passing(failure.cause))?;
        if head.status.is_success() {
            return Ok(());
        }
        let may_pass = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&head.status);
        Err(Failure {
            problem: format!("it answered {}", head.status),
            is_lasting: !may_pass && !head.status.is_server_error(),
            retry_after: head
                .headers
                .get(RETRY_AFTER)
                .and_then(|it| delay_in(it.to_str().ok()?))
                .unwrap_or_default(),
        })
    }

    fn request(&self, notice: &Notice) -> Result<Request<axum::body::Body>> {
        let mut request = Request::post(&self.settings.url)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("wherefore/", env!("CARGO_PKG_VERSION")));
        let body =
            if self.is_slack() { slack::message(notice) } else { serde_json::json!(notice) }.to_string();
        if let Some(file) = &self.settings.secret_file {
            // It is read each time, so that it can be rotated.
            let (key, id, now) =
                (webhook::read_key(file)?, notice.data.id.to_string(), Timestamp::now().as_second());
            request = request
                .header("webhook-signature", webhook::signature(&key, &id, now, &body))
                .header("webhook-id", id)
                .header("webhook-timestamp", now);
        }
        request.body(body.into()).cannot("build the request")
    }
}

/// Seconds, or a date.
fn delay_in(retry_after: &str) -> Option<Duration> {
    retry_after.parse().ok().map(Duration::from_secs).or_else(|| {
        let time = jiff::fmt::rfc2822::parse(retry_after).ok()?.timestamp();
        time.duration_since(Timestamp::now()).try_into().ok()
    })
}
