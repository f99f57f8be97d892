//! Stands in for the engine while another process writes the history. It answers questions, and refuses all else.

use std::sync::mpsc;

use tokio::sync::watch;
use wherefore_core::storage::FollowedLog;
use wherefore_model::leadership::Leadership;

use crate::message::{AfterCommit, Message};
use crate::stats::StatsView;

pub struct Standby {
    pub log: Box<dyn FollowedLog>,
    pub leadership: watch::Receiver<Leadership>,
}

impl Standby {
    pub fn run(self, messages: &mpsc::Receiver<Message>) {
        let refusal = || self.leadership.borrow().refusal();
        for message in messages {
            match message {
                Message::Stop => return,
                Message::AfterCommit(request) => match request {
                    AfterCommit::View(reply) => drop(reply.send(self.log.view())),
                    AfterCommit::State(reply) => drop(reply.send(self.log.view().map(|(_, state)| state))),
                    AfterCommit::Stats(reply) => {
                        let stats = |(_, state)| StatsView::of_standby(state, self.log.needs_activation());
                        drop(reply.send(self.log.view().map(stats)));
                    }
                    AfterCommit::NeedsActivation(reply) => drop(reply.send(Ok(self.log.needs_activation()))),
                    AfterCommit::Progress(_, reply) => drop(reply.send(Ok(Default::default()))),
                    AfterCommit::Fork(reply) => drop(reply.send(Err(refusal()))),
                    AfterCommit::Vault(reply) => drop(reply.send(Err(refusal()))),
                    AfterCommit::ObservedKinds(reply) => drop(reply.send(Err(refusal()))),
                    AfterCommit::BeginCompaction(reply) => drop(reply.send(Err(refusal()))),
                    AfterCommit::StartFrom(.., reply) => drop(reply.send(Err(refusal()))),
                    AfterCommit::RemoveSecrets(_, reply) => drop(reply.send(Err(refusal()))),
                },
                Message::Command(.., reply) => drop(reply.send(Err(refusal()))),
                Message::Returned(_, reply) | Message::Annotate(_, reply) => drop(reply.send(Err(refusal()))),
                Message::Compact(.., reply) => drop(reply.send(Err(refusal()))),
                _ => {}
            }
        }
    }
}
