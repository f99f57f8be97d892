//! The data that the page embeds, and that `-o json` prints.

use std::collections::BTreeSet;
use std::ops::Not;

use jiff::Timestamp;
use serde::Serialize;
use wherefore_model::diff::FieldChange;
use wherefore_model::{CompactionPoint, EventKind, Moment, ResourceId, Seq, Strength};
use wherefore_query::authorship::Authorship;
use wherefore_query::causes::Cause;
use wherefore_query::log::LogEntry;

use super::Entries;
use super::description::{self, Description};

/// What was asked for.
#[derive(Serialize)]
pub struct ReportScope {
    pub since: Option<Moment>,
    pub namespace: Option<String>,
    pub target: Option<String>,
    /// Events or causes up to here would be in the report, had they not been compacted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
}

#[derive(Serialize)]
pub struct ReportData<'a> {
    #[serde(flatten)]
    scope: ReportScope,
    resources: Vec<&'a ResourceId>,
    events: Vec<ReportEvent<'a>>,
}

#[derive(Serialize)]
struct ReportEvent<'a> {
    seq: Seq,
    time: Timestamp,
    /// A position in `resources`.
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<usize>,
    #[serde(flatten)]
    description: Description,
    #[serde(flatten)]
    authorship: &'a Authorship,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<Seq>,
    /// Those of its causes that are not proven.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    likely: Vec<Seq>,
    /// The causes that are no event, such as a schedule, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    origins: Vec<String>,
    /// The decision that it is the result of.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Seq>,
    /// It only tells why its effects came when they did, as a wait does. Chains of causes end at it.
    #[serde(skip_serializing_if = "Not::not")]
    circumstance: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changes: &'a [FieldChange],
    /// It was not asked for, and is here as a cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    beyond: Option<Outside>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outside {
    Since,
    /// It is not in the namespace or target.
    Selection,
}

/// The events that caused it, each with the strength of the link.
pub fn links(entry: &LogEntry) -> Vec<(Seq, Strength)> {
    match entry.event.kind.is_observation() {
        true => entry.because.iter().flat_map(Cause::changes).collect(),
        false => entry.event.causes.iter().map(|seq| (*seq, Strength::Proven)).collect(),
    }
}

fn origin_words(cause: &Cause) -> Option<String> {
    Some(format!("{}because {}", cause.strength.adverb(), cause.origin.as_ref()?.summary))
}

impl<'a> ReportData<'a> {
    pub fn new(scope: ReportScope, chosen: &'a Entries, causes: &'a Entries) -> Self {
        let entries = || chosen.values().chain(causes.values());
        let resources: BTreeSet<_> = entries().filter_map(|entry| entry.event.resource.as_ref()).collect();
        let resources = Vec::from_iter(resources);
        let item = |entry: &'a LogEntry| {
            let event = &entry.event;
            let decision =
                if matches!(event.kind, EventKind::Finished(_)) { event.causes.first() } else { None };
            let decision =
                decision.and_then(|seq| chosen.get(seq).or_else(|| causes.get(seq))).and_then(|cause| {
                    match &cause.event.kind {
                        EventKind::Decided(action) => Some((cause.event.seq, action)),
                        _ => None,
                    }
                });
            let beyond = match scope.since {
                _ if chosen.contains_key(&event.seq) => None,
                Some(Moment::Event(first)) if event.seq < first => Some(Outside::Since),
                Some(Moment::Time(start)) if event.time < start => Some(Outside::Since),
                // A command is in no namespace, but belongs with what it changed.
                _ => event.resource.is_some().then_some(Outside::Selection),
            };
            ReportEvent {
                seq: event.seq,
                time: event.time,
                resource: event.resource.as_ref().and_then(|id| resources.binary_search(&id).ok()),
                description: description::of(entry, decision.map(|(_, action)| action)),
                authorship: &entry.authorship,
                causes: links(entry).iter().map(|(seq, _)| *seq).collect(),
                likely: links(entry)
                    .iter()
                    .filter(|(_, link)| *link != Strength::Proven)
                    .map(|(seq, _)| *seq)
                    .collect(),
                origins: entry.because.iter().filter_map(origin_words).collect(),
                decision: decision.map(|(seq, _)| seq),
                circumstance: description::is_circumstance(&event.kind),
                changes: &entry.changes,
                beyond,
            }
        };
        let mut events: Vec<_> = entries().map(item).collect();
        events.sort_unstable_by_key(|item| item.seq);
        Self { scope, resources, events }
    }
}
