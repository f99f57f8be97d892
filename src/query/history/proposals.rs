//! The row of a command that makes or ends a proposal.

use wherefore_model::{Command, Event, EventKind, Result};

use super::RootCause;
use crate::View;
use crate::proposals::{RecordedProposal, set_words, state_words};
use crate::summary;

/// `row` is as for any command.
pub fn retell(view: View, event: &Event, row: &mut RootCause) -> Result<()> {
    row.approval = event.actor().and_then(|actor| actor.approval);
    row.what.extend(row.approval.iter().map(|approval| format!("; {approval}")));
    let EventKind::Change { command, message, .. } = &event.kind else { return Ok(()) };
    let message = String::from_iter(message.iter().map(|message| format!(" \"{message}\"")));
    match command {
        Command::Propose if let Ok(recorded) = RecordedProposal::read(view, event.seq) => {
            let RecordedProposal { proposal, revision, .. } = &recorded;
            if revision.as_ref().is_some_and(|revision| revision.polled) {
                (row.who, row.authorship) = (format!("source {}", proposal.set), Default::default());
            }
            let asked = proposal.words();
            row.what =
                format!("proposed for {}: {asked}; it {}", set_words(&proposal.set), state_words(proposal));
        }
        Command::PlanAgain | Command::Reject if !view.history.lacks(event.seq + 1) => {
            let effect = view.history.event(event.seq + 1)?;
            row.what = match effect.kind {
                EventKind::ProposalPlanned { proposal, .. } => format!("found proposal {proposal} stale"),
                EventKind::ProposalEnded { proposal, .. } => format!("rejected proposal {proposal}{message}"),
                _ => summary(&effect),
            };
        }
        _ => {}
    }
    Ok(())
}
