//! The fold of the events about proposals.

use std::collections::BTreeMap;

use wherefore_model::proposals::OpenProposal;
use wherefore_model::{Command, Digest, Event, EventKind, Seq};

pub(super) fn follow(proposals: &mut BTreeMap<Seq, OpenProposal>, set: &str, event: &Event) {
    match event.kind {
        EventKind::Proposed { command } => {
            // Its plan comes in the same commit.
            let (is_sync, planned, digest) = (command == Command::Sync, event.seq, Digest::default());
            proposals.insert(event.seq - 1, OpenProposal { set: set.into(), is_sync, planned, digest });
        }
        EventKind::ProposalPlanned { proposal, plan } if let Some(open) = proposals.get_mut(&proposal) => {
            (open.planned, open.digest) = (event.seq, plan)
        }
        EventKind::ProposalEnded { proposal, .. } => drop(proposals.remove(&proposal)),
        _ => {}
    }
}
