//! Proposals: which wait, who has made each, and what it would do.

use std::collections::BTreeSet;

use wherefore_model::proposals::{
    Proposal, ProposalDetails, ProposalEnd, ProposalState, Proposals, proposed_event, sealed_event,
};
use wherefore_model::request::{CommandResult, Report};
use wherefore_model::sources::{CommitInfo, Revision};
use wherefore_model::text::first_few;
use wherefore_model::{
    ALL_SETS, ActionKind, Actor, Command, Context, Digest, Error, Event, EventKind, Result, Seq,
};

use crate::visibility::OwnInput;
use crate::{View, command_word};

pub struct RecordedProposal {
    pub proposal: Proposal,
    /// Who ran the command.
    pub actor: Actor,
    /// Of a source's proposal.
    pub revision: Option<Revision>,
    /// The event with its latest plan.
    planned: Seq,
}

/// Those that wait: all, or those of one set.
pub fn proposals(view: View, set: Option<&str>) -> Result<Proposals> {
    let is_meant = |own: &str| set.is_none_or(|set| [set, ALL_SETS].contains(&own));
    let open = view.state.proposals.iter().filter(|(_, open)| is_meant(&open.set));
    let proposals = open.map(|(id, _)| Ok(RecordedProposal::read(view, *id)?.proposal));
    Ok(Proposals { proposals: proposals.collect::<Result<_>>()? })
}

/// `user` is the caller, if they have signed in.
pub fn details(view: View, id: Seq, user: Option<&str>) -> Result<ProposalDetails> {
    let recorded = RecordedProposal::read(view, id)?;
    let (plan, has_hidden) = recorded.visible_plan(view)?;
    let is_own = user.is_some_and(|user| recorded.is_by(user));
    Ok(ProposalDetails { proposal: recorded.proposal, plan, has_hidden, is_own })
}

/// Such as `set shop`.
pub fn set_words(set: &str) -> String {
    if set == ALL_SETS { "several sets".into() } else { format!("set {set}") }
}

pub fn not_found(id: Seq) -> Error {
    Error::not_found(format!("there is no proposal {id}")).hint("see: wherefore proposals")
}

/// Such as `was rejected by releaser: "Not today"`.
pub fn state_words(Proposal { state, ended, .. }: &Proposal) -> String {
    match ended {
        None => "waits for approval".into(),
        Some(ProposalEnd { event, by: None, .. }) => format!("was {state} by a later change (event {event})"),
        Some(ProposalEnd { by: Some(by), message, .. }) => {
            format!("was {state} by {by}")
                + &String::from_iter(message.iter().map(|it| format!(": \"{it}\"")))
        }
    }
}

impl RecordedProposal {
    pub fn read(view: View, id: Seq) -> Result<Self> {
        let history = view.history;
        if id == 0 || id >= view.state.seq || history.lacks(id) || history.lacks(proposed_event(id)) {
            return Err(not_found(id));
        }
        let (asked, proposed) = (history.event(id)?, history.event(proposed_event(id))?);
        let (EventKind::Proposed { command }, EventKind::Change { message, .. }, Some(actor)) =
            (&proposed.kind, &asked.kind, asked.actor())
        else {
            return Err(not_found(id));
        };
        let (planned, digest, end) = match view.state.proposals.get(&id) {
            Some(open) => (open.planned, open.digest, None),
            None => ended(view, id, &proposed)?,
        };
        let revision = proposed.read_document::<Revision>();
        let others = revision.iter().filter(|it| it.commits.iter().any(|own| own.id != it.commit.id));
        let commits = Vec::from_iter(others.flat_map(|it| it.commits.clone()));
        let (author, author_proven) = match &revision {
            // Only the last commit's signature is checked.
            _ if !commits.is_empty() => {
                let authors = BTreeSet::from_iter(commits.iter().map(CommitInfo::full_author));
                (first_few(&Vec::from_iter(authors)), false)
            }
            Some(Revision { signer: Some(signer), .. }) => (signer.clone(), true),
            Some(revision) => (revision.commit.full_author(), false),
            None if *command == Command::Sync => ("unknown".into(), false),
            None if actor.is_remote() => (actor.person().user, true),
            None => (actor.to_string(), false),
        };
        let (state, ended) = end.unzip();
        let proposal = Proposal {
            id,
            set: proposed.resource.as_ref().map(|set| set.name.clone()).unwrap_or_default(),
            state: state.unwrap_or(ProposalState::Waiting),
            digest,
            time: asked.time,
            command: command_word(*command).into(),
            author,
            author_proven,
            message: message.clone(),
            commit: revision.as_ref().map(|revision| revision.commit.clone()),
            commits,
            supersedes: superseded_by(view, id)?,
            ended,
        };
        Ok(Self { proposal, actor, revision, planned })
    }

    /// A name that is only claimed counts neither way. One that is not proven is enough to refuse.
    pub fn is_by(&self, user: &str) -> bool {
        let in_git = self.revision.iter().flat_map(|it| {
            it.signer.iter().chain(it.commits.iter().chain([&it.commit]).map(|commit| &commit.email))
        });
        self.actor.caller.user.as_deref() == Some(user)
            || in_git.into_iter().any(|name| is_same_person(user, name))
    }

    pub fn refuse_unless_waiting(&self, digest: Option<Digest>) -> Result<()> {
        let Proposal { id, state, digest: own, .. } = self.proposal;
        if state != ProposalState::Waiting {
            return Err(Error::failed(format!("proposal {id} {}", state_words(&self.proposal)))
                .because(wherefore_model::ErrorReason::Stale)
                .hint("for those that wait: wherefore proposals"));
        } else if digest.is_some_and(|given| given != own) {
            return Err(Error::failed(format!(
                "that is not the digest of proposal {id}, so nothing was approved"
            ))
            .because(wherefore_model::ErrorReason::Stale)
            .hint(format!("it may have been planned again; read it: wherefore proposals {id}")));
        }
        Ok(())
    }

    /// With nothing left out, and whether it was redacted.
    pub fn plan(&self, view: View) -> Result<(Report, bool)> {
        let event = view.whole().history.event(self.planned)?;
        let plan =
            event.read_document().ok_or("a redaction has spoilt it").cannot("read the proposal's plan")?;
        Ok((plan, event.is_redacted))
    }

    /// With whether it changes anything that is hidden.
    pub fn visible_plan(&self, view: View) -> Result<(Report, bool)> {
        let (plan, _) = self.plan(view)?;
        if view.visibility.is_none() {
            return Ok((plan, false));
        }
        let set = self.proposal.set.clone();
        let target = view.whole().state.sets.get(&set).or(plan.targets.first()).cloned().unwrap_or_default();
        let own = OwnInput { set, target, ..OwnInput::default() };
        let mut changing = Report { not_in_input: Vec::new(), ..plan.clone() };
        changing.actions.retain(|action| {
            (action.action, action.result) != (ActionKind::Skip, CommandResult::Done)
                || action.premises.as_ref().is_some_and(|it| it.declared != it.previously_declared)
        });
        let [mut shown, mut changing] = [plan, changing].map(|plan| serde_json::json!(plan));
        own.mask_report(view, &mut shown);
        let has_hidden = own.mask_report(view, &mut changing);
        Ok((serde_json::from_value(shown).cannot("mask the proposal's plan")?, has_hidden))
    }
}

fn superseded_by(view: View, id: Seq) -> Result<Vec<Seq>> {
    let mut older = Vec::new();
    for seq in view.history.effects(id)?.into_iter().filter(|seq| *seq > sealed_event(id) + 1) {
        if let EventKind::ProposalEnded { proposal, .. } = view.history.event(seq)?.kind {
            older.push(proposal);
        }
    }
    Ok(older)
}

type End = (ProposalState, ProposalEnd);

/// Its last plan's event and digest, and how it ended.
fn ended(view: View, id: Seq, proposed: &Event) -> Result<(Seq, Digest, Option<End>)> {
    let later = proposed.resource.as_ref().map(|set| view.history.events_of(set)).transpose()?;
    let mut last_plan = None;
    for seq in later.into_iter().flatten().filter(|seq| (id..=view.state.seq).contains(seq)) {
        let event = view.history.event(seq)?;
        match (event.kind, last_plan, event.causes.first()) {
            (EventKind::ProposalPlanned { proposal, plan }, ..) if proposal == id => {
                last_plan = Some((seq, plan))
            }
            (EventKind::ProposalEnded { proposal, state }, Some((planned, digest)), Some(command))
                if proposal == id =>
            {
                return Ok((planned, digest, Some((state, end_by(&view.history.event(*command)?, state)))));
            }
            _ => {}
        }
    }
    Err(Error::not_found(format!("proposal {id} has ended, and was compacted")))
}

fn end_by(command: &Event, state: ProposalState) -> ProposalEnd {
    let (by, message) = match (state, &command.kind, command.actor()) {
        (ProposalState::Approved, _, Some(actor)) => (actor.approval.map(|approval| approval.by), None),
        (ProposalState::Rejected, EventKind::Change { message, .. }, Some(actor)) => {
            (Some(actor.person().user), message.clone())
        }
        _ => (None, None),
    };
    ProposalEnd { event: command.seq, by, message }
}

/// A cluster may put a prefix before an address, and GnuPG puts a name.
fn is_same_person(user: &str, in_git: &str) -> bool {
    let address = in_git.rsplit('<').next().unwrap_or_default().trim_end_matches('>').to_lowercase();
    let prefix = user.to_lowercase().strip_suffix(&address).map(str::to_owned);
    !address.is_empty() && prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with([':', '#']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signer_is_known_under_the_clusters_prefix_and_no_longer_name_is() {
        for user in ["dev@example.com", "oidc:Dev@example.com", "https://id.example.com#dev@example.com"] {
            assert!(is_same_person(user, "dev@example.com") && is_same_person(user, "Dev <dev@example.com>"));
        }
        assert!(!is_same_person("webdev@example.com", "dev@example.com"));
        assert!(!is_same_person("oidc:", ""));
    }
}
