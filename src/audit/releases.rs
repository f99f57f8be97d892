//! Helm's revisions, from the writes to the Secrets that store them. Their names are enough, so any level will do.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wherefore_kinds::causes::helm;
use wherefore_model::{HelmRevision, Person};

use crate::entry::{Entry, Verb};

/// Hooks can hold up a release's writes for long.
const LONGEST_RELEASE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
struct Revision {
    /// With who made it. A name is used again after an uninstall.
    created: Vec<(Timestamp, Person)>,
    updated: Vec<(Timestamp, Person)>,
    deleted: Vec<Timestamp>,
}

/// By namespace, then by release and revision.
#[derive(Default)]
pub struct Releases(BTreeMap<String, BTreeMap<(String, u64), Revision>>);

impl Releases {
    /// For an update of a revision, returns when that began: the writes since may now be known to be its.
    pub fn note(&mut self, entry: &Entry) -> Option<Timestamp> {
        let is_stored = entry.resource == "secrets" && entry.group.is_empty() && !entry.is_in_doubt;
        let (release, number) = helm::revision_in(&entry.name).filter(|_| is_stored)?;
        let revision =
            self.0.entry(entry.namespace.clone()).or_default().entry((release.into(), number)).or_default();
        match entry.verb {
            Verb::Create => revision.created.push((entry.received, entry.person.clone())),
            Verb::Update => revision.updated.push((entry.received, entry.person.clone())),
            Verb::Delete => {
                revision.deleted.push(entry.received);
                return revision.updated.iter().map(|(time, _)| *time).max();
            }
            _ => return None,
        }
        revision.created.iter().map(|(time, _)| *time).max()
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        for revisions in self.0.values_mut() {
            revisions.retain(|_, it| {
                it.created
                    .iter()
                    .chain(&it.updated)
                    .any(|(written, _)| time.duration_since(*written) < LONGEST_RELEASE)
            });
        }
        self.0.retain(|_, revisions| !revisions.is_empty());
    }

    /// The revision that the same user was making or uninstalling. Without the object, its release is unknown, and
    /// there must be only one such revision in the namespace.
    pub fn revision_for(&self, entry: &Entry, object: &Value) -> Option<HelmRevision> {
        let stored = helm::revision_in(&entry.name).map(|(release, _)| (&*entry.namespace, release));
        let named = helm::release_of(object).or(stored);
        let namespace = named.map_or(&*entry.namespace, |(namespace, _)| namespace);
        let all = self.0.get(namespace).filter(|_| helm::is_tool(entry.tool()))?;
        let all = Vec::from_iter(
            all.iter().filter(|((release, _), _)| named.is_none_or(|(_, own)| own == release)),
        );
        let mut found = all.chunk_by(|(one, _), (other, _)| one.0 == other.0).filter_map(|revisions| {
            let release = revisions[0].0.0.clone();
            let revisions =
                Vec::from_iter(revisions.iter().map(|((_, number), revision)| (*number, *revision)));
            let uninstall = uninstalling(&revisions, entry);
            let (revision, began) = uninstall.or_else(|| making(&revisions, entry, object))?;
            Some(HelmRevision { release, revision, began, is_uninstall: uninstall.is_some() })
        });
        found.next().filter(|_| found.next().is_none())
    }
}

fn is_behind((time, person): &(Timestamp, Person), entry: &Entry) -> bool {
    person.is_same_user(&entry.person) && entry.received.duration_since(*time) < LONGEST_RELEASE
}

/// Helm creates a revision before its writes, and updates it after them.
fn making(revisions: &[(u64, &Revision)], entry: &Entry, object: &Value) -> Option<(u64, Timestamp)> {
    let starts = || {
        revisions.iter().flat_map(|(number, it)| it.created.iter().map(move |start| (start, *number, *it)))
    };
    let (start, number, revision) =
        starts().filter(|(start, ..)| start.0 <= entry.received).max_by_key(|(start, ..)| start.0)?;
    // The next revision updates it too.
    let next = starts().map(|(start, ..)| start.0).filter(|time| *time > entry.received).min();
    let updates = revision.updated.iter().map(|(time, _)| *time);
    let mut updates =
        Vec::from_iter(updates.filter(|time| *time > start.0 && next.is_none_or(|next| *time < next)));
    updates.sort();
    // So does an uninstall, which deletes it next.
    if revision.deleted.iter().any(|time| *time > start.0 && next.is_none_or(|next| *time < next)) {
        updates.pop();
    }
    // It is updated before each hook, also for a test, and for an uninstall that keeps the history.
    let is_own = helm::is_hook_of_a_revision(object).unwrap_or(!entry.is_deletion());
    let may_be_over = !is_own && *updates.first()? < entry.received;
    (is_behind(start, entry) && !may_be_over && *updates.last()? >= entry.received)
        .then_some((number, start.0))
}

/// An uninstall updates the last revision, deletes its objects, and then deletes it. An upgrade deletes only old ones.
fn uninstalling(revisions: &[(u64, &Revision)], entry: &Entry) -> Option<(u64, Timestamp)> {
    let writes =
        revisions.iter().flat_map(|(number, it)| it.updated.iter().map(move |update| (update, *number, *it)));
    let (update, number, revision) =
        writes.filter(|(update, ..)| update.0 <= entry.received).max_by_key(|(update, ..)| update.0)?;
    let end = revision.deleted.iter().filter(|time| **time >= entry.received).min()?;
    let mut others = revisions.iter().flat_map(|(_, it)| it.created.iter().chain(&it.updated));
    let is_interrupted = others.any(|(time, _)| update.0 < *time && time < end);
    (entry.is_deletion() && is_behind(update, entry) && !is_interrupted).then_some((number, update.0))
}
