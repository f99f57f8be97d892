//! What is recorded of proposals. They are planned beside the engine.

use wherefore_core::state::State;
use wherefore_model::proposals::ProposalState;
use wherefore_model::request::WaitOptions;
use wherefore_model::sources::Sync;
use wherefore_model::{Command, Digest, Document, EventKind, NewEvent, ResourceId, Result, Seq};

use super::Accepted;
use super::approval::end;
use super::guards::overtaken;
use super::sources::refuse_changed;

pub enum ProposalChange {
    Propose(Box<NewProposal>),
    PlanAgain(Seq, Plan),
    Reject(Seq),
}

pub struct NewProposal {
    pub set: String,
    pub command: Command,
    pub sync: Option<Box<Sync>>,
    pub sealed: Document,
    pub plan: Plan,
    /// One that waits already, and stands for this.
    pub same: Option<Seq>,
    pub wait_options: WaitOptions,
}

pub struct Plan {
    pub digest: Digest,
    pub report: Document,
}

impl Plan {
    fn event(self, proposal: Seq, set: &str) -> NewEvent {
        NewEvent::about(&ResourceId::set(set), EventKind::ProposalPlanned { proposal, plan: self.digest })
            .with(Some(self.report))
    }
}

impl ProposalChange {
    pub fn heading(&self) -> (Command, WaitOptions) {
        match self {
            Self::Propose(new) if new.same.is_some() => (Command::PlanAgain, new.wait_options),
            Self::Propose(new) => (Command::Propose, new.wait_options),
            Self::PlanAgain(..) => (Command::PlanAgain, WaitOptions::default()),
            Self::Reject(_) => (Command::Reject, WaitOptions::default()),
        }
    }
}

pub fn change(state: &State, change: ProposalChange) -> Result<Accepted> {
    let set_of = |id| state.proposals.get(&id).map(|open| &open.set).ok_or_else(overtaken);
    let new_event = match change {
        ProposalChange::Propose(new) => return propose(state, *new),
        ProposalChange::PlanAgain(id, plan) => plan.event(id, set_of(id)?),
        ProposalChange::Reject(id) => end(id, set_of(id)?, ProposalState::Rejected),
    };
    Ok(Accepted { new_events: vec![new_event], ..Accepted::default() })
}

fn propose(
    state: &State,
    NewProposal { set, command, sync, sealed, plan, same, .. }: NewProposal,
) -> Result<Accepted> {
    sync.iter().try_for_each(|sync| refuse_changed(state, &set, sync.based_on))?;
    if let Some(id) = same {
        state.proposals.get(&id).filter(|open| open.digest == plan.digest).ok_or_else(overtaken)?;
        // It shows that the source can be fetched again.
        let has_recovered = sync.is_some_and(|sync| sync.based_on.failed.is_some());
        let new_events = Vec::from_iter(has_recovered.then(|| plan.event(id, &set)));
        return Ok(Accepted { new_events, proposed: Some(id), ..Accepted::default() });
    }
    let (id, about) = (state.seq + 1, ResourceId::set(&set));
    let older = state.proposals.iter().filter(|(_, open)| open.set == set && open.is_sync == sync.is_some());
    let ends = Vec::from_iter(older.map(|(older, _)| end(*older, &set, ProposalState::Superseded)));
    let own = [
        NewEvent::about(&about, EventKind::Proposed { command }).with(sync.map(|sync| sync.revision)),
        NewEvent::about(&about, EventKind::ProposalSealed).with(Some(sealed)),
        plan.event(id, &set),
    ];
    Ok(Accepted {
        new_events: own.into_iter().chain(ends).collect(),
        proposed: Some(id),
        ..Accepted::default()
    })
}
