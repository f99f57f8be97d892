//! Of the versions of one document, those in which some part of it took the value that it still has.
//! With the version before each, they give the same blame as all versions do.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use wherefore_model::{Event, NameIndex, Segment, Seq, object};

/// A version, and the one before it.
type VersionPair = (Seq, Option<Seq>);

struct Origin {
    versions: VersionPair,
    /// Fingerprints of the parts that last changed here.
    parts: Vec<u64>,
    /// If it is our write, the declarations behind it.
    declarations: Vec<VersionPair>,
}

/// The fingerprints that blame needs to follow a list item which is pushed along.
struct ListItem {
    /// It is in the list.
    member: u64,
    /// It is where it is.
    placed: u64,
    /// The list is as long as it is.
    length: u64,
}

#[derive(Default)]
pub struct FieldOrigins {
    origins: Vec<Origin>,
    /// The origins as of each time that it was masked anew. A fingerprint can't follow a value through that.
    before_remasking: BTreeSet<VersionPair>,
    first: Option<Seq>,
    last: Option<Seq>,
    /// Of the last version. `None` if there was no object.
    uid: Option<String>,
    /// The last version in which another object was seen to have taken the name.
    replaced: Seq,
}

impl FieldOrigins {
    /// Returns the version before. Across a gap that an earlier compaction left, nothing was replaced or swapped:
    /// it would have kept that version.
    pub fn follow(
        &mut self,
        version: &Event,
        follows_gap: bool,
        declarations: Vec<VersionPair>,
    ) -> Option<Seq> {
        let versions = (version.seq, self.last.replace(version.seq));
        self.first.get_or_insert(version.seq);
        let object = version.document.as_ref().map(|document| document.value());
        let uid = object.as_ref().map(|object| object::uid(object).to_owned());
        let earlier_uid = std::mem::replace(&mut self.uid, uid);
        let Some(object) = object else {
            // The earlier ones stay: a deleted object is blamed in its last form.
            self.origins.extend(earlier_uid.map(|_| Origin { versions, parts: Vec::new(), declarations }));
            return versions.1;
        };
        if earlier_uid.is_none() {
            self.origins.clear();
            self.before_remasking.clear();
        } else if earlier_uid != self.uid && version.kind.is_observation() && !follows_gap {
            self.replaced = version.seq;
        }
        let (mut parts, mut items) = (HashSet::from([hash(self.replaced)]), Vec::new());
        fingerprint(0, &object, &mut parts, &mut items);
        let swapped = if follows_gap { HashSet::new() } else { self.swapped(&items) };
        self.origins.retain_mut(|earlier| {
            earlier.parts.retain(|part| !swapped.contains(part) && parts.remove(part));
            !earlier.parts.is_empty()
        });
        if !parts.is_empty() {
            self.origins.push(Origin { versions, parts: parts.into_iter().collect(), declarations });
        }
        versions.1
    }

    pub fn follow_remasking(&mut self, event: &Event) {
        self.before_remasking = self.all().chain([(event.seq, event.previous)]).collect();
    }

    /// To blame, an item that moves in a list of unchanged length joins it anew.
    fn swapped(&self, items: &[ListItem]) -> HashSet<u64> {
        let before: HashSet<_> = self.origins.iter().flat_map(|earlier| &earlier.parts).collect();
        let swapped =
            items.iter().filter(|item| before.contains(&item.length) && !before.contains(&item.placed));
        swapped.map(|item| item.member).collect()
    }

    pub fn last(&self) -> Option<Seq> {
        self.last
    }

    /// With the first and the last version.
    pub fn all(&self) -> impl Iterator<Item = VersionPair> {
        let ends = self.first.into_iter().chain(self.last).map(|seq| (seq, None));
        let steps = self.origins.iter().flat_map(|found| found.declarations.iter().chain([&found.versions]));
        ends.chain(steps.chain(&self.before_remasking).copied())
    }
}

/// Adds a fingerprint of the place and value of each map, list and scalar. Returns one of the value alone.
fn fingerprint(place: u64, value: &Value, parts: &mut HashSet<u64>, found: &mut Vec<ListItem>) -> u64 {
    let content = match value {
        Value::Object(members) => members.iter().fold(0, |content, (key, member)| {
            hash((content, key, fingerprint(hash((place, key)), member, parts, found)))
        }),
        Value::Array(items) => {
            let names = NameIndex::new(items);
            (0..items.len()).fold(1, |content, at| {
                let item_place = match names.segment(at) {
                    Segment::Where(_, name) => hash((place, name)),
                    _ => hash((place, at)),
                };
                let item = fingerprint(item_place, &items[at], parts, found);
                let (member, length) = (hash((place, "member", item)), hash((place, "length", items.len())));
                parts.extend([member, length]);
                found.push(ListItem { member, placed: hash((item_place, item)), length });
                hash((content, item))
            })
        }
        scalar => hash(scalar),
    };
    parts.insert(hash((place, content)));
    content
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
