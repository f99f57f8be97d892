//! Which entries could have made one change, judged without its neighbours.

use jiff::{SignedDuration, Timestamp};
use wherefore_kinds::kubernetes::autoscaling::replicas_path;
use wherefore_kinds::kubernetes::selector::Selector;
use wherefore_kinds::stored_labels;
use wherefore_model::{Event, Evidence, object};
use wherefore_query::transition::{Effect, Transition};
use wherefore_query::writers::arrival;

use super::clock::{Skew, server_time};
use super::revisions::Revisions;
use crate::entry::{Entry, Verb};
use crate::request::Request;

/// A watch reports a write within this time of its answer.
const WATCH_DELAY: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// Its place among the object's entries.
    pub at: usize,
    pub entry: &'a Entry,
    pub evidence: Evidence,
}

fn version_in(event: &Event) -> Option<u64> {
    event.join_keys.as_ref()?.version()
}

pub fn candidates<'a>(
    change: &Transition,
    entries: &[&'a Entry],
    skew: &Skew,
    revisions: &Revisions,
) -> Vec<Candidate<'a>> {
    let (seen, made) = (arrival(&change.event), server_time(change).filter(|_| !skew.has_own_clock));
    let is_recent = |entry: &Entry| match made {
        Some(made) => entry.completed >= made,
        None => seen.duration_since(entry.completed) <= WATCH_DELAY + skew.behind(),
    };
    // A write that timed out may have been carried out after its answer.
    let is_in_turn = |entry: &Entry| {
        entry.is_in_doubt || version_in(&change.event).is_none_or(|version| revisions.allow(entry, version))
    };
    let fitting = entries.iter().enumerate().filter_map(|(at, entry)| {
        let is_early_enough = entry.received.duration_since(seen) <= skew.ahead()
            && made.is_none_or(|made| {
                change.is_unwatched() || entry.received.duration_since(made).as_secs() < 1
            });
        if !is_early_enough || !is_about(change, entry) {
            return None;
        }
        let evidence = match change.event.kind.gap() {
            Some(gap) => in_gap(change, entry, gap.since, skew)?,
            None => evidence(change, entry).filter(|evidence| {
                needs_no_time(entry, *evidence) || (is_recent(entry) && is_in_turn(entry))
            })?,
        };
        Some(Candidate { at, entry, evidence })
    });
    let mut found = Vec::from_iter(fitting);
    if change.is_deletion() {
        first_deletions(change, &mut found);
    } else if change.is_unwatched() {
        drop_later_answers(&mut found);
    } else {
        narrow_writes(change, &mut found);
    }
    found
}

fn needs_no_time(entry: &Entry, evidence: Evidence) -> bool {
    matches!(evidence, Evidence::Version | Evidence::Uid) && !entry.may_be_dry_run
}

fn is_about(change: &Transition, entry: &Entry) -> bool {
    let sides = || change.before.iter().chain(&change.after);
    if !entry.name.is_empty() {
        return entry.uid.as_ref().is_none_or(|uid| sides().any(|side| object::uid(side) == uid));
    }
    if entry.verb == Verb::Create {
        return change.effect == Effect::Created && change.object()["metadata"]["generateName"].is_string();
    }
    // A selector that can't be read may have meant it.
    let selector = entry.label_selector.as_deref().and_then(|selector| Selector::parse(selector).ok());
    change.is_deletion() && selector.is_none_or(|selector| selector.matches(&stored_labels(change.object())))
}

fn evidence(change: &Transition, entry: &Entry) -> Option<Evidence> {
    let by_uid = if entry.uid.is_some() && !entry.is_in_doubt { Evidence::Uid } else { Evidence::Time };
    if change.is_release() {
        let may_release =
            entry.version.is_none() && !entry.is_of_status() && !entry.is_creation() && !entry.is_eviction();
        return if entry.has_removed { Some(by_uid) } else { may_release.then_some(Evidence::Time) };
    }
    if change.is_deletion() || entry.is_deletion() {
        return (change.is_deletion() && entry.is_deletion()).then_some(by_uid);
    }
    let version = version_in(&change.event);
    if entry.version.is_some() {
        return (entry.version == version && !entry.is_no_op() && !entry.has_removed)
            .then_some(Evidence::Version);
    }
    if change.effect != Effect::Edited {
        let may_have_created = entry.is_creation()
            || (entry.verb == Verb::Patch && (entry.is_in_doubt || !entry.tool_is_manager));
        return may_have_created.then_some(Evidence::Time);
    }
    let paths = || change.changes.iter().map(|field| &field.path);
    let can_reach = match &*entry.subresource {
        "status" => paths().all(|path| path.starts_with_key("metadata")),
        "scale" => paths().any(|path| *path == replicas_path()),
        "binding" => paths().any(|path| path.to_string() == "spec.nodeName"),
        _ => !entry.is_creation(),
    };
    let earlier = change.previous.as_ref().and_then(version_in);
    match entry.replaced {
        _ if !can_reach => None,
        None => Some(Evidence::Time),
        replaced if replaced == earlier => Some(Evidence::ReplacedVersion),
        // A version that differs only in heartbeats is not recorded.
        replaced => (earlier < replaced && replaced < version).then_some(Evidence::Time),
    }
}

/// Every write in the gap may have had a part.
fn in_gap(change: &Transition, entry: &Entry, since: Timestamp, skew: &Skew) -> Option<Evidence> {
    let earlier = change.previous.as_ref();
    let is_new = match entry.version.zip(earlier.and_then(version_in)) {
        Some((own, earlier)) => own > earlier || entry.has_removed,
        None => earlier.is_none_or(|earlier| arrival(earlier).duration_since(entry.received) < skew.behind()),
    };
    let version = version_in(&change.event);
    let counts = match change.effect {
        Effect::Marked | Effect::Removed => entry.is_deletion() || entry.has_removed,
        _ => {
            !entry.is_of_status()
                && entry.subresource != "binding"
                && !entry.is_no_op()
                && entry.version.zip(version).is_none_or(|(own, last)| own <= last)
        }
    };
    let is_in_time = since.duration_since(entry.completed) <= WATCH_DELAY + skew.behind();
    let is_exact = entry.version.is_some() && entry.version == version;
    (is_new && counts && is_in_time).then_some(if is_exact { Evidence::Version } else { Evidence::Gap })
}

/// A second deletion changes nothing, unless the first was a dry run. A release is by the last.
fn first_deletions(change: &Transition, found: &mut Vec<Candidate>) {
    if change.is_release() {
        prefer(found, |candidate| candidate.entry.has_removed);
        let marked = change.previous.as_ref().map(arrival);
        return prefer(found, |candidate| Some(candidate.entry.received) > marked);
    }
    prefer(found, |candidate| candidate.entry.is_deletion());
    let is_sure = |entry: &&Entry| !entry.may_be_dry_run && !entry.is_in_doubt && !entry.name.is_empty();
    let first =
        found.iter().map(|candidate| candidate.entry).filter(is_sure).map(|entry| entry.completed).min();
    found.retain(|candidate| first.is_none_or(|first| candidate.entry.received <= first));
}

/// A write that changes nothing is answered with the version before it.
fn drop_later_answers(found: &mut Vec<Candidate>) {
    let answered =
        Vec::from_iter(found.iter().filter_map(|it| Some((it.entry.version?, it.entry.completed))));
    found.retain(|Candidate { entry, .. }| {
        !answered
            .iter()
            .any(|(version, completed)| entry.version == Some(*version) && *completed < entry.received)
    });
}

fn narrow_writes(change: &Transition, found: &mut Vec<Candidate>) {
    drop_later_answers(found);
    let is_exact = |candidate: &Candidate| candidate.evidence == Evidence::Version;
    // These can't have been answered with another's version.
    prefer(found, |it| is_exact(it) && (it.entry.is_creation() || it.entry.replaced.is_some()));
    let answered = found.iter().filter(|it| is_exact(it)).map(|it| it.entry.completed).min();
    let writers = &change.writers;
    found.retain(|Candidate { entry, .. }| {
        let leaves_manager = entry.tool_is_manager && matches!(&*entry.subresource, "" | "scale" | "status");
        answered.is_none_or(|answered| entry.received <= answered)
            && (!writers.is_certain
                || !leaves_manager
                || writers.has(entry.tool())
                || writers.managers.is_empty())
    });
    if change.effect == Effect::Edited && (found.len() > 1 || !found.iter().all(is_exact)) {
        let may_explain = |it: &Candidate| {
            !it.entry.webhooks.is_empty()
                || Request::of(it.entry)
                    .is_none_or(|request| change.changes.iter().any(|field| request.may_explain(field)))
        };
        if found.iter().any(is_exact) { prefer(found, may_explain) } else { found.retain(may_explain) }
    }
    let managers = Vec::from_iter(change.changes.iter().filter_map(|field| field.manager.as_deref()));
    prefer(found, |it| {
        managers.iter().any(|manager| {
            manager.starts_with(it.entry.tool()) && (!it.entry.tool_is_manager || *manager == it.entry.tool())
        })
    });
}

fn prefer<'a>(found: &mut Vec<Candidate<'a>>, is_better: impl Fn(&Candidate<'a>) -> bool) {
    if found.iter().any(&is_better) {
        found.retain(is_better);
    }
}
