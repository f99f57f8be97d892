//! Proposals, as a table or one with its plan.

use wherefore_model::proposals::{Proposal, ProposalDetails, ProposalState};
use wherefore_query::proposals::{set_words, state_words};

use super::page::{Cell, NOTE, PLAIN, Page, STRONG, WARN};
use super::report::{self, Parts};
use super::why::age;

pub fn list(page: &mut Page, proposals: &[Proposal]) {
    if proposals.is_empty() {
        return page.plain("No proposal waits.");
    }
    table(page, proposals);
    page.end();
    page.styled(NOTE, "To read one: ").plain("wherefore proposals ID");
}

pub fn table(page: &mut Page, proposals: &[Proposal]) {
    let header = ["PROPOSAL", "SET", "AGE", "AUTHOR", "WHAT"].map(|title| (STRONG, title.to_owned()));
    let row = |proposal: &Proposal| -> Vec<Cell> {
        let age = age(proposal.time).trim_end_matches(" ago").to_owned();
        let cells =
            [proposal.id.to_string(), proposal.set.clone(), age, proposal.author_words(), proposal.words()];
        cells.map(|cell| (PLAIN, cell)).into()
    };
    let rows = Vec::from_iter([header.into()].into_iter().chain(proposals.iter().map(row)));
    let columns = Page::columns(&rows);
    rows.iter().for_each(|row| page.row(row, &columns));
}

pub fn heading(page: &mut Page, proposal: &Proposal) {
    page.styled(STRONG, format!("Proposal {}", proposal.id));
    let state = if proposal.ended.is_some() { format!(" ({})", proposal.state) } else { String::new() };
    page.plain(format!("{state}, for {}: {}", set_words(&proposal.set), proposal.words()));
    page.plain(format!("by {}, {}", proposal.author_words(), age(proposal.time)));
    if let Some(last) = proposal.commit.as_ref().filter(|_| !proposal.commits.is_empty()) {
        page.plain(format!("It applies {last}. These have changed its files:"));
        proposal.commits.iter().for_each(|it| page.plain(format!("  {it}, by {}", it.full_author())));
    }
    if !proposal.author_proven {
        page.styled(WARN, "Its author is not proven: ").plain(match proposal.commit {
            Some(_) => "no signature of theirs was checked, and a commit can name anybody.",
            None => "it was made on the daemon's machine, where nobody signs in.",
        });
    }
    page.end();
}

/// What is created is always shown whole.
pub fn parts(details: &ProposalDetails, is_full: bool) -> Parts<'_> {
    let ProposalDetails { proposal, plan, has_hidden, is_own } = details;
    let mut parts = report::plan(plan, is_full);
    let Proposal { id, digest, state, .. } = proposal;
    parts.ending += &Page::drawn(|page| match state {
        ProposalState::Waiting if *is_own => page.plain("It is your own, so somebody else must approve it."),
        ProposalState::Waiting if *has_hidden => {
            page.plain("It changes objects that you may not get, so somebody else must approve it.")
        }
        ProposalState::Waiting => {
            page.styled(NOTE, "To approve it: ").plain(format!("wherefore approve {id} --digest {digest}"))
        }
        _ => page.styled(WARN, format!("It {}.", state_words(proposal))).end(),
    });
    parts
}

/// For whoever has made it.
pub fn not_done(page: &mut Page, proposal: &Proposal) {
    for older in &proposal.supersedes {
        page.plain(format!("This supersedes proposal {older}, which will not be carried out."));
    }
    page.styled(WARN, format!("Proposal {} {}.", proposal.id, state_words(proposal)));
    match proposal.state {
        ProposalState::Waiting => {
            page.plain(format!(" An approver reads it with: wherefore proposals {}", proposal.id))
        }
        _ => page.end(),
    }
}
