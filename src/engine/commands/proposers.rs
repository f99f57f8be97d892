//! The clients whose commands have become proposals. One that is approved in time hears the outcome, as if it had not
//! had to wait.

use std::time::{Duration, Instant};

use uuid::Uuid;
use wherefore_core::state::State;
use wherefore_model::Seq;
use wherefore_model::request::{Progress, Report, WaitOptions};

use crate::message::{Effect, Reply, Timer};

/// Somebody who waits for the answer to a command.
pub struct Client {
    pub options: WaitOptions,
    pub started: Instant,
    pub reply: Reply<Report>,
}

struct Proposer {
    proposal: Seq,
    client: Client,
    is_told: bool,
}

#[derive(Default)]
pub struct Proposers(Vec<Proposer>);

impl Proposers {
    /// Returns the timer for its time-out.
    pub fn wait(&mut self, proposal: Seq, client: Client) -> Option<Effect> {
        let timer = client.options.wait.then(|| Effect::StartTimer(client.timeout(), Timer::Tick));
        self.0.push(Proposer { proposal, client, is_told: false });
        timer
    }

    pub fn take_approved(&mut self, proposal: Seq) -> Vec<Client> {
        self.0.extract_if(.., |one| one.proposal == proposal).map(|one| one.client).collect()
    }

    /// To be called after the commit.
    pub fn answer_settled(&mut self, state: &State, now: Instant) {
        let is_settled = |Proposer { proposal, client, .. }: &mut Proposer| {
            !client.options.wait
                || !state.proposals.contains_key(proposal)
                || now - client.started >= client.timeout()
                || client.reply.is_closed()
        };
        self.0.extract_if(.., is_settled).for_each(Proposer::answer);
    }

    /// If the engine has failed, they hear that from its handle.
    pub fn answer_all(&mut self, has_failed: bool) {
        self.0.drain(..).filter(|_| !has_failed).for_each(Proposer::answer);
    }

    pub fn progress(&mut self, ticket: Uuid) -> Option<Progress> {
        let Proposer { proposal, is_told, .. } =
            self.0.iter_mut().find(|one| one.client.options.ticket == Some(ticket))?;
        let step =
            format!("This waits for approval. An approver reads it with: wherefore proposals {proposal}");
        let is_news = !std::mem::replace(is_told, true);
        Some(Progress { steps: Vec::from_iter(is_news.then_some(step)), ..Progress::default() })
    }
}

impl Client {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.options.timeout_ms)
    }
}

impl Proposer {
    fn answer(self) {
        let _ = self.client.reply.send(Ok(Report { proposed: Some(self.proposal), ..Report::default() }));
    }
}
