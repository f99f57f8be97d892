//! The identity of a resource, which outlives API versions and renames.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const COLLECTION: &str = "/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub target: String,
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ResourceId(Arc<Identity>);

impl ResourceId {
    pub fn new(target: &str, group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self(Arc::new(Identity {
            target: target.into(),
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }))
    }

    /// Stands for all objects of a kind. No object can have a `/` in its name.
    pub fn collection(target: &str, group: &str, kind: &str) -> Self {
        Self::new(target, group, kind, "", COLLECTION)
    }

    pub fn is_collection(&self) -> bool {
        self.name == COLLECTION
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

    /// The words that name this resource on a command line.
    pub fn as_argument(&self) -> String {
        let kind = self.kind.to_lowercase();
        match self.namespace.as_str() {
            "" => format!("{kind}/{}", self.name),
            namespace => format!("{kind}/{} -n {namespace}", self.name),
        }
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
            "" if self.is_collection() => write!(f, "the kind {}", self.kind),
            namespace if self.is_collection() => write!(f, "the kind {} in {namespace}", self.kind),
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
