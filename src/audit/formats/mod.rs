//! From the JSON of a log to entries. Each record says by its members which log it is from.

mod answer;
mod gke;
mod kubernetes;
pub mod stream;

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::Entry;

/// An entry can have two bodies and several patches, each as large as the API server takes.
pub const LONGEST_LINE: usize = 32 << 20;
/// The members under which exports list their records.
const LISTS: [&str; 4] = ["items", "events", "records", "logEvents"];
const DEEPEST_WRAPPING: usize = 4;

pub enum Record {
    Write(Box<Entry>),
    /// A read, a refusal or a dry run at this time. It only shows how far the log reaches.
    Other(Timestamp),
    Unreadable,
}

impl Record {
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Write(entry) => Some(entry.completed),
            Self::Other(time) => Some(*time),
            Self::Unreadable => None,
        }
    }
}

/// What exports put around an entry.
#[derive(Deserialize)]
struct Wrapping<'a> {
    #[serde(borrow, alias = "events", alias = "records", alias = "logEvents")]
    items: Option<Vec<&'a RawValue>>,
    /// CloudWatch's, then Azure's.
    #[serde(borrow, alias = "@message", alias = "properties", alias = "log", alias = "log_s")]
    message: Option<&'a RawValue>,
    #[serde(borrow, rename = "protoPayload")]
    google_payload: Option<&'a RawValue>,
}

/// Reads a line, or any one JSON value of a log.
pub fn read_record(line: &[u8], visit: &mut dyn FnMut(Record)) {
    let line = line.trim_ascii();
    // CloudWatch's export to S3 starts each line with its time.
    let start = if line.first().is_some_and(u8::is_ascii_digit) {
        line.iter().position(|byte| *byte == b'{')
    } else {
        None
    };
    match str::from_utf8(&line[start.unwrap_or(0)..]) {
        Ok("") => {}
        Ok(json) => unwrap(json, DEEPEST_WRAPPING, visit),
        Err(_) => visit(Record::Unreadable),
    }
}

fn unwrap(json: &str, depth: usize, visit: &mut dyn FnMut(Record)) {
    if kubernetes::read(json, visit) {
        return;
    }
    let wrapping = serde_json::from_str(json).ok().filter(|_| depth > 0 && json.starts_with('{'));
    match wrapping {
        Some(Wrapping { google_payload: Some(_), .. }) if gke::read(json, visit) => {}
        Some(Wrapping { items: Some(items), .. }) => {
            items.iter().for_each(|item| unwrap(item.get(), depth - 1, visit))
        }
        Some(Wrapping { message: Some(message), .. }) => unwrap(unquoted(message).trim(), depth - 1, visit),
        _ => visit(Record::Unreadable),
    }
}

/// Some exports have JSON as a string.
fn unquoted(json: &RawValue) -> Cow<'_, str> {
    let quoted = json.get().starts_with('"').then(|| serde_json::from_str::<String>(json.get()).ok());
    quoted.flatten().map_or(json.get().into(), Cow::Owned)
}

fn member<T: DeserializeOwned + Default>(json: Option<&RawValue>) -> T {
    json.and_then(|json| serde_json::from_str(&unquoted(json)).ok()).unwrap_or_default()
}

/// `None` also for the words that stand in for a body that was too large.
fn body(json: Option<&RawValue>) -> Option<Box<RawValue>> {
    let text = unquoted(json?);
    if text.starts_with(['{', '[']) { RawValue::from_string(text.into_owned()).ok() } else { None }
}

/// The name that the API server would give a field manager.
fn tool_of(user_agent: &str) -> Option<String> {
    const LONGEST_MANAGER: usize = 128;
    let name = user_agent.split('/').next().filter(|name| !name.is_empty())?;
    Some(name.chars().take(LONGEST_MANAGER).collect())
}
