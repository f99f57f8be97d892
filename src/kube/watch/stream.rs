//! The events of one watch request.

use serde_json::Value;
use wherefore_model::limits::ANSWER;
use wherefore_model::object::text;

use super::state::WATCH_TIMEOUT;
use crate::answer::Answer;
use crate::errors::{classify, shortened, transient};
use crate::heartbeat::Silence;
use crate::http::{Api, Reply, query};
use crate::transport::Request;

pub enum WatchEvent {
    /// Added or modified.
    Changed(Value),
    Deleted(Value),
    Bookmark(Value),
}

impl WatchEvent {
    fn parse(line: &[u8]) -> Reply<Self> {
        ANSWER.check(line)?;
        let mut event: Value = serde_json::from_slice(line).unwrap_or_default();
        let object = event.get_mut("object").map(Value::take).unwrap_or_default();
        match text(&event, "/type") {
            "ADDED" | "MODIFIED" => Ok(Self::Changed(object)),
            "DELETED" => Ok(Self::Deleted(object)),
            "BOOKMARK" => Ok(Self::Bookmark(object)),
            "ERROR" => {
                let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
                Err(shortened(classify(code.unwrap_or(500), &object)))
            }
            _ => Err(transient("the server's answer to a watch is not an event")),
        }
    }

    pub fn resource_version(&self) -> &str {
        let (Self::Changed(object) | Self::Deleted(object) | Self::Bookmark(object)) = self;
        text(object, "/metadata/resourceVersion")
    }
}

pub struct WatchStream {
    body: Answer,
    silence: Silence,
    /// The start of a line whose end has not arrived.
    unfinished: Vec<u8>,
}

impl WatchStream {
    pub async fn open(api: &Api, path: &str, field_selector: &str, version: &str) -> Reply<Self> {
        let query = query(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &WATCH_TIMEOUT.as_secs().to_string()),
            ("fieldSelector", field_selector),
            ("resourceVersion", version),
        ]);
        let body = api.open_stream(&Request::get(&format!("{path}?{query}"))).await?;
        Ok(Self { body, silence: api.silence(), unfinished: Vec::new() })
    }

    /// The events that the next frames complete, or `None` at the end. Nothing is lost if it is cancelled.
    pub async fn next_events(&mut self) -> Reply<Option<Vec<Reply<WatchEvent>>>> {
        loop {
            let data = tokio::select! {
                data = self.body.next_bytes(self.unfinished.len()) => data?,
                error = self.silence.wait() => return Err(error),
            };
            let Some(data) = data else { return Ok(None) };
            let Some(end) = data.iter().rposition(|byte| *byte == b'\n') else {
                self.unfinished.extend_from_slice(&data);
                continue;
            };
            let mut whole = std::mem::replace(&mut self.unfinished, data[end + 1..].to_vec());
            whole.extend_from_slice(&data[..end]);
            let lines = whole.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            return Ok(Some(lines.map(WatchEvent::parse).collect()));
        }
    }
}
