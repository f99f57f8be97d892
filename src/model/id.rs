//! The identity of a resource, which outlives API versions and renames.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// The API group of the kinds that wherefore defines.
pub const OUR_GROUP: &str = "wherefore.dev";
pub const OUR_API_VERSION: &str = "wherefore.dev/v1";

const COLLECTION: &str = "/";
const SET: &str = "Set";
/// The name of the set that stands for every set. No set can have it.
pub const ALL_SETS: &str = "*";
/// What stands for an object in an answer to somebody who may not get it.
pub const HIDDEN: &str = "an object that you may not see";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub target: String,
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
    /// The parts as one text that sorts as they do. Every look-up compares a dozen ids.
    #[serde(skip)]
    key: Box<str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ResourceId(Arc<Identity>);

impl ResourceId {
    pub fn new(target: &str, group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self::keyed(Identity {
            target: target.into(),
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            key: Box::default(),
        })
    }

    fn keyed(mut identity: Identity) -> Self {
        let Identity { target, group, kind, namespace, name, .. } = &identity;
        let parts = [target, group, kind, namespace, name].map(|part| -> Cow<str> {
            // The separator has to sort before all that a part can hold.
            match part.bytes().any(|byte| byte <= 1) {
                true => part.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into(),
                false => part.into(),
            }
        });
        identity.key = parts.join("\0").into();
        Self(Arc::new(identity))
    }

    /// Stands for all objects of a kind. No object can have a `/` in its name.
    pub fn collection(target: &str, group: &str, kind: &str) -> Self {
        Self::new(target, group, kind, "", COLLECTION)
    }

    pub fn is_collection(&self) -> bool {
        self.name == COLLECTION
    }

    /// Stands for a set, whose rules and pauses are events about it. It is at no target.
    pub fn set(name: &str) -> Self {
        Self::new("", OUR_GROUP, SET, "", name)
    }

    pub fn is_set(&self) -> bool {
        self.target.is_empty() && self.is(OUR_GROUP, SET)
    }

    /// Takes the place of one that the caller may not get.
    pub fn hidden() -> Self {
        Self::new("", "", "", "", "")
    }

    pub fn is_hidden(&self) -> bool {
        self.kind.is_empty()
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self::new(&self.target, &self.group, &self.kind, namespace, &self.name)
    }

    /// Whether this collection has that object. Without a namespace, it spans all.
    pub fn covers(&self, other: &Self) -> bool {
        let in_namespace = self.namespace.is_empty() || self.namespace == other.namespace;
        self.target == other.target
            && other.is(&self.group, &self.kind)
            && in_namespace
            && !other.is_collection()
    }

    pub fn named(&self, name: &str) -> Self {
        if name == self.name {
            return self.clone();
        }
        Self::new(&self.target, &self.group, &self.kind, &self.namespace, name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// As one word, for a flag that lists resources.
    pub fn as_flag_value(&self) -> String {
        let kind = self.kind.to_lowercase();
        match self.namespace.as_str() {
            "" if self.is_hidden() => "KIND/NAME".into(),
            "" => format!("{kind}/{}", self.name),
            namespace => format!("{kind}/{namespace}/{}", self.name),
        }
    }

    /// The words that name this resource on a command line.
    pub fn as_argument(&self) -> String {
        let kind = self.kind.to_lowercase();
        match self.namespace.as_str() {
            "" if self.is_hidden() => "KIND/NAME".into(),
            "" => format!("{kind}/{}", self.name),
            namespace => format!("{kind}/{} -n {namespace}", self.name),
        }
    }
}

impl<'de> Deserialize<'de> for ResourceId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Identity::deserialize(deserializer).map(Self::keyed)
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for ResourceId {}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

impl Deref for ResourceId {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.0
    }
}

impl Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" if self.is_hidden() => f.write_str(HIDDEN),
            "" if self.is_collection() => write!(f, "the kind {}", self.kind),
            namespace if self.is_collection() => write!(f, "the kind {} in {namespace}", self.kind),
            "" if self.is_set() && self.name == ALL_SETS => f.write_str("every set"),
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_as_their_parts_do_whatever_those_hold() {
        let texts = ["", "\0", "\0\0", "\x01", "\x01\x01", "\x02", "a", "a\0", "a\0b", "a\x01", "a-b", "ab"];
        let pairs = || texts.iter().flat_map(|kind| texts.iter().map(move |name| (*kind, *name)));
        let id = |(kind, name)| ResourceId::new("t", "", kind, "", name);
        for (one, other) in pairs().flat_map(|one| pairs().map(move |other| (one, other))) {
            assert_eq!(id(one).cmp(&id(other)), one.cmp(&other), "{one:?} {other:?}");
        }
    }

    #[test]
    fn an_id_that_is_read_back_is_the_same_and_no_other() {
        let [one, other] = ["a", "b"].map(|name| ResourceId::new("t", "", "K", "", name));
        let read: ResourceId = serde_json::from_value(serde_json::json!(one)).unwrap();
        assert!(read == one && read != other);
    }
}
