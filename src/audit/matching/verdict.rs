//! From a change's last candidates to what is recorded of it.

use jiff::Timestamp;
use wherefore_model::{Attribution, AuditedRequest, Evidence, Strength};
use wherefore_query::transition::{Effect, Transition};

use super::fit::Candidate;
use crate::releases::Releases;
use crate::request;

/// Of a gap's writers, the last this many are listed, with at least one request of each user.
const MOST_REQUESTS: usize = 20;

/// The log is known to have every write since `complete_from`.
pub fn attribution(
    change: &Transition,
    found: &[Candidate],
    complete_from: Timestamp,
    releases: &Releases,
) -> Option<Attribution> {
    let last = found.last()?;
    let gap = change.event.kind.gap();
    let is_proven = found.len() == 1
        && matches!(last.evidence, Evidence::Version | Evidence::ReplacedVersion | Evidence::Uid)
        && !last.entry.is_in_doubt
        && !last.entry.may_be_dry_run;
    let evidence = if gap.is_some() && !is_proven { Evidence::Gap } else { last.evidence };
    let mut requests = Vec::new();
    for (later, Candidate { entry, .. }) in found.iter().rev().enumerate() {
        if later < MOST_REQUESTS || !requests.iter().any(|it: &AuditedRequest| it.person == entry.person) {
            requests.push(request::summary(entry));
        }
    }
    requests.reverse();
    if found.len() == 1 && gap.is_none() && matches!(change.effect, Effect::Created | Effect::Edited) {
        requests = vec![request::in_detail(last.entry, change.object(), Some(&change.changes))];
    }
    let mut attribution = Attribution::new(Strength::proven_if(is_proven), evidence, requests);
    if gap.is_some_and(|gap| gap.since < complete_from)
        && !(change.effect == Effect::Created && found[0].entry.is_creation())
    {
        attribution = attribution.partial();
    }
    if found.len() == 1 {
        attribution.helm = releases.revision_for(last.entry, change.object());
    }
    // Who let a deleted object go is only an aside, and no list of guesses is worth an event.
    (!change.is_release() || attribution.request().is_some()).then_some(attribution)
}
