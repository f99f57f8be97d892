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

pub fn headers(warnings: impl Iterator<Item = String>) -> HeaderMap {
    let quoted = warnings.map(|text| format!("{PREFIX}{}", serde_json::json!(printable(&text))));
    quoted.filter_map(|quoted| HeaderValue::try_from(quoted).ok()).map(|value| (WARNING, value)).collect()
}

pub fn read(headers: &HeaderMap) -> impl Iterator<Item = String> {
    let quoted = headers.get_all(WARNING).iter();
    quoted
        .filter_map(|quoted| serde_json::from_slice(quoted.as_bytes().strip_prefix(PREFIX.as_bytes())?).ok())
}
