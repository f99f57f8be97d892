//! Keeps a change to a gated set from being recorded until it is admitted. It looks at the events, so no command can
//! get round it.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::state::State;
use wherefore_model::proposals::{Admission, ApprovalRule, Gated, ProposalState};
use wherefore_model::{
    ALL_SETS, Actor, Command, Error, ErrorReason, EventKind, NewEvent, ResourceId, Result, Seq,
};
use wherefore_query::proposals::set_words;

use super::Accepted;
use super::guards::overtaken;

pub fn gated(state: &State, accepted: &Accepted, command: Command, actor: &Actor) -> Option<Gated> {
    // Whoever has the state folder has everything.
    let is_exempt = command == Command::Activate || (command == Command::Configure && !actor.is_remote());
    if is_exempt || accepted.new_events.is_empty() {
        return None;
    }
    let rules = Some(state.gated_sets()).filter(|rules| !rules.is_empty())?;
    let (mut sets, mut reason) = (BTreeSet::new(), None);
    for new_event in &accepted.new_events {
        for set in changed_sets(state, new_event, &rules).into_iter().filter(|set| rules.contains_key(set)) {
            sets.insert(set);
            reason = reason.or(match new_event.kind {
                _ if rules[set] == ApprovalRule::Always => Some("every change needs it"),
                EventKind::Withdrawn { .. } => Some("it deletes something"),
                // What is forgotten could be changed through another set.
                EventKind::Forgotten => Some("it takes something out of the set"),
                EventKind::Configured | EventKind::CredentialsChosen { .. } => {
                    Some("it changes the set's rules")
                }
                _ => None,
            });
        }
    }
    let set = if sets.len() > 1 { ALL_SETS } else { sets.first()? };
    Some(Gated { set: set.into(), reason: reason.map(Into::into) })
}

fn changed_sets<'a>(
    state: &'a State,
    new_event: &'a NewEvent,
    gated: &BTreeMap<&'a str, ApprovalRule>,
) -> Vec<&'a str> {
    match (&new_event.kind, &new_event.resource) {
        // A source's settings declare nothing, and its commits come here too.
        (kind, _) if kind.is_about_source() || kind.is_about_proposal() => Vec::new(),
        (EventKind::Paused { .. }, _) => Vec::new(),
        (_, Some(id)) if id.is_set() && id.name == ALL_SETS => gated.keys().copied().collect(),
        (_, Some(id)) if id.is_set() => vec![&id.name],
        (EventKind::Declared(declaration), Some(id)) => {
            state.set_of(id).into_iter().chain([&*declaration.set]).collect()
        }
        (_, Some(id)) => Vec::from_iter(state.set_of(id)),
        (
            EventKind::CredentialsChosen { set, .. }
            | EventKind::SetPlaced { set, .. }
            | EventKind::Pruning { set, .. }
            | EventKind::WavesPlanned { set, .. },
            None,
        ) => vec![set],
        (_, None) => Vec::new(),
    }
}

/// `admission` comes with the last event that its plan saw. Adds the ends of the proposals that the command settles.
pub fn admit(
    state: &State,
    accepted: &mut Accepted,
    gated: Option<&Gated>,
    admission: Option<(Admission, Seq)>,
) -> Result<()> {
    let mut approved = None;
    match (gated, admission) {
        (_, Some((Admission::Approved { proposal, digest, .. }, _))) => {
            let open =
                state.proposals.get(&proposal).filter(|open| open.digest == digest).ok_or_else(overtaken)?;
            if gated.is_some_and(|gated| open.set != ALL_SETS && open.set != gated.set) {
                return Err(Error::failed("it now changes another set that needs approval too")
                    .hint("reject it, and propose it again"));
            }
            approved = Some((proposal, &open.set));
        }
        (None, _) | (Some(Gated { reason: None, .. }), Some((Admission::Harmless, _))) => {}
        (Some(gated), _) => {
            return Err(Error::failed(format!("a change to {} needs approval now", set_words(&gated.set)))
                .because(ErrorReason::NeedsApproval)
                .hint("run this again"));
        }
    }
    // A member that has joined since is in no plan.
    if let Some((gated, (_, seen))) = gated.zip(admission)
        && state
            .set_changes
            .iter()
            .any(|(set, last)| *last > seen && [set.as_str(), ALL_SETS].contains(&&*gated.set))
    {
        return Err(overtaken());
    }
    let moves_on = |new_event: &NewEvent, set: &str| {
        matches!(
            new_event.kind,
            EventKind::Synced { .. } | EventKind::SourceConfigured | EventKind::SourceRemoved
        ) && new_event.resource.as_ref().is_some_and(|id| id.name == set)
    };
    let superseded = state.proposals.iter().filter(|(id, open)| {
        open.is_sync
            && approved.is_none_or(|(approved, _)| approved != **id)
            && accepted.new_events.iter().any(|new_event| moves_on(new_event, &open.set))
    });
    let mut ends =
        Vec::from_iter(superseded.map(|(id, open)| end(*id, &open.set, ProposalState::Superseded)));
    ends.extend(approved.map(|(id, set)| end(id, set, ProposalState::Approved)));
    accepted.new_events.extend(ends);
    Ok(())
}

pub(super) fn end(proposal: Seq, set: &str, state: ProposalState) -> NewEvent {
    NewEvent::about(&ResourceId::set(set), EventKind::ProposalEnded { proposal, state })
}
