//! What lets an event be matched with an entry in another log, such as the API server's audit log.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// These change with every write, so they stand outside the document, and equal documents stay equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JoinKeys {
    /// When the observation or result reached wherefore. Its event may be recorded later.
    #[schemars(with = "String")]
    pub arrived: Timestamp,
    /// Of the object, or of its deletion if a watch reported that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// The time of each entry in the document's `metadata.managedFields`, in that order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<Option<String>>")]
    pub manager_times: Vec<Option<Timestamp>>,
    /// The object's controller, if the object has just joined or left those that it counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<UidKey>,
    /// Of a Kubernetes Event that can explain a change: the object that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub involved: Option<UidKey>,
}

/// A short digest of a uid. An owner reference can hold any text, which only a document may quote.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct UidKey(pub String);

impl UidKey {
    pub fn of(uid: &str) -> Self {
        Self(format!("{:.16}", crate::Digest::of(uid.as_bytes()).to_string()))
    }
}

/// How an event bears on another object than its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Controller,
    Involved,
}

impl JoinKeys {
    pub fn relations(&self) -> impl Iterator<Item = (Relation, &UidKey)> {
        let keys = [(Relation::Controller, &self.controller), (Relation::Involved, &self.involved)];
        keys.into_iter().filter_map(|(relation, key)| Some((relation, key.as_ref()?)))
    }

    pub fn version(&self) -> Option<u64> {
        self.resource_version.as_ref()?.parse().ok()
    }
}
