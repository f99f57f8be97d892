//! The spec of an `UpdatesAvailable` document.

use serde_json::Value;

use crate::compose::fields::{refuse_unknown_keys, stored_labels};
use crate::compose::selector::Selector;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    selector: Selector,
}

impl Settings {
    pub(crate) fn parse(spec: &Value) -> Result<Self, String> {
        refuse_unknown_keys(spec, "spec", &["selector"])?;
        Ok(Self { selector: Selector::from_spec(spec)? })
    }

    pub(crate) fn selects(&self, cluster: &Value) -> bool {
        self.selector.matches(&stored_labels(cluster))
    }
}
