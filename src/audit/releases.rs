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
    updated: Vec<Timestamp>,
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
            Verb::Update => revision.updated.push(entry.received),
            _ => return None,
        }
        revision.created.iter().map(|(time, _)| *time).max()
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        for revisions in self.0.values_mut() {
            revisions.retain(|_, it| {
                it.created.iter().any(|(created, _)| time.duration_since(*created) < LONGEST_RELEASE)
            });
        }
        self.0.retain(|_, revisions| !revisions.is_empty());
    }

    /// The revision that the same user created before this write and updated after it. Without the object, its
    /// release is unknown, and there must be only one such revision in the namespace.
    pub fn revision_for(&self, entry: &Entry, object: &Value) -> Option<HelmRevision> {
        let stored = helm::revision_in(&entry.name).map(|(release, _)| (&*entry.namespace, release));
        let named = helm::release_of(object).or(stored);
        let revisions = self.0.get(named.map_or(&*entry.namespace, |(namespace, _)| namespace))?;
        let mut latest = BTreeMap::<_, (Timestamp, u64, &Person, &Revision)>::new();
        for ((release, number), revision) in revisions.iter().filter(|_| helm::is_tool(entry.tool())) {
            let before = revision.created.iter().filter(|(time, _)| *time <= entry.received);
            for (began, person) in before.filter(|_| named.is_none_or(|(_, own)| own == release)) {
                if latest.get(release).is_none_or(|(other, ..)| other < began) {
                    latest.insert(release, (*began, *number, person, revision));
                }
            }
        }
        let mut found = latest.into_iter().filter(|(_, (began, _, person, revision))| {
            let mut updates = revision.updated.iter().filter(|time| **time > *began);
            // Hooks update a revision early too. But so does an uninstall, and the end of another release.
            let may_be_over = (entry.is_deletion() || named.is_none())
                && updates.clone().any(|time| *time < entry.received);
            person.is_same_user(&entry.person)
                && entry.received.duration_since(*began) < LONGEST_RELEASE
                && !may_be_over
                && updates.any(|time| *time >= entry.received)
        });
        let (release, (began, revision, ..)) = found.next()?;
        found.next().is_none().then(|| HelmRevision { release: release.clone(), revision, began })
    }
}
