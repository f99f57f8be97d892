//! A remark beside an answer, in the `Warning` header, as Kubernetes sends its own.

use std::collections::BTreeSet;
use std::sync::Mutex;

use http::header::WARNING;
use http::{HeaderMap, HeaderValue};
use wherefore_model::provider::lock;
use wherefore_model::text::printable;

const PREFIX: &str = "299 - ";

/// Those that a command has shown. Each is shown once, however many pages come with it.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeSet<String>>);

impl Warnings {
    pub fn show(&self, warning: String) {
        if lock(&self.0).insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}

pub fn headers(warning: Option<String>) -> HeaderMap {
    let quoted = warning.map(|text| format!("{PREFIX}{}", serde_json::json!(printable(&text))));
    quoted
        .and_then(|quoted| HeaderValue::try_from(quoted).ok())
        .map(|value| (WARNING, value))
        .into_iter()
        .collect()
}

pub fn read(headers: &HeaderMap) -> Option<String> {
    serde_json::from_slice(headers.get(WARNING)?.as_bytes().strip_prefix(PREFIX.as_bytes())?).ok()
}
