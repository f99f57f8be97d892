//! A write that the API server has answered, whichever log it is read from.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wherefore_model::{Digest, Person};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Verb {
    Create,
    Update,
    #[default]
    Patch,
    Delete,
    DeleteCollection,
}

impl Verb {
    const WORDS: [(Self, &str); 5] = [
        (Self::Create, "create"),
        (Self::Update, "update"),
        (Self::Patch, "patch"),
        (Self::Delete, "delete"),
        (Self::DeleteCollection, "deletecollection"),
    ];

    pub fn parse(word: &str) -> Option<Self> {
        Self::WORDS.into_iter().find_map(|(verb, own)| (own == word).then_some(verb))
    }

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].1
    }
}

/// What the logged answer is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// Or only a Status.
    #[default]
    Missing,
    Object,
    /// The object with nothing but its metadata.
    Metadata,
    Scale,
    /// The object as it was before its collection was deleted.
    Before,
}

/// It has no `Debug`, since its bodies must reach no log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub received: Timestamp,
    pub completed: Timestamp,
    pub verb: Verb,
    pub group: String,
    /// The plural, as in a URI.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    /// Empty if the log does not say.
    pub name: String,
    pub person: Person,
    /// The person's tool is the request's field manager.
    pub tool_is_manager: bool,
    /// It was answered with 201.
    pub has_created: bool,
    /// It was answered with a server error, and may have been carried out all the same.
    pub is_in_doubt: bool,
    /// It is a deletion whose options are not logged.
    pub may_be_dry_run: bool,
    /// The object is gone after it.
    pub has_removed: bool,
    pub kind: Option<String>,
    pub uid: Option<String>,
    /// Of the answer.
    pub version: Option<u64>,
    /// The version that an update carried.
    pub replaced: Option<u64>,
    pub label_selector: Option<String>,
    pub answer: Answer,
    pub request: Option<Box<RawValue>>,
    pub response: Option<Box<RawValue>>,
    /// Those that changed the object, in order, each with the JSON pointers of its patch.
    pub webhooks: Vec<(String, Vec<String>)>,
}

pub fn short_digest(parts: &[&str]) -> u64 {
    Digest::of(parts.join("\0").as_bytes()).0[..8]
        .iter()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl Entry {
    /// The same for every copy of it. A client can choose its id, so that alone will not do.
    pub fn fingerprint(&self) -> u64 {
        let item = if self.answer == Answer::Before { &*self.name } else { "" };
        short_digest(&[&self.id, &self.received.as_microsecond().to_string(), item])
    }

    pub fn is_eviction(&self) -> bool {
        self.subresource == "eviction"
    }

    pub fn is_deletion(&self) -> bool {
        matches!(self.verb, Verb::Delete | Verb::DeleteCollection) || self.is_eviction()
    }

    pub fn is_creation(&self) -> bool {
        self.subresource.is_empty() && (self.verb == Verb::Create || self.has_created)
    }

    pub fn is_of_status(&self) -> bool {
        self.subresource == "status"
    }

    /// Whether it is an update that was answered with the version that it carried.
    pub fn is_no_op(&self) -> bool {
        self.version.is_some() && self.version == self.replaced && !self.has_removed
    }

    /// Whether its versions are counted with those of most kinds. Events and Leases often have an etcd of their own.
    pub fn shares_versions(&self) -> bool {
        matches!(&*self.group, "" | "apps" | "batch") && self.resource != "events"
    }

    /// Whether the version in its answer is its own. A patch may be answered with an older one.
    pub fn has_made_version(&self) -> bool {
        self.version.is_some()
            && (self.is_creation() || (self.replaced.is_some() && !self.is_no_op() && !self.has_removed))
    }

    pub fn tool(&self) -> &str {
        self.person.tool.as_deref().unwrap_or_default()
    }

    /// Such as `patch scale`.
    pub fn verb_words(&self) -> String {
        format!("{} {}", self.verb.word(), self.subresource).trim_end().into()
    }
}
