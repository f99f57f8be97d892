//! The user's commands on the set, each with what it asks for.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tokio::sync::oneshot;
use wherefore_model::{Command, Seq};

use super::super::cluster::Cluster;
use super::super::commands::{apply_request, request_for};
use super::super::fault_rates::chance;
use super::super::process::USER;
use super::super::scenario::{Intent, Scenario};
use super::consent::{Asked, Flags};
use super::files::{Member, StatefulFiles};
use crate::commands::CommandRequest;
use crate::message::Message;

const SET: &str = "data";

fn names(members: &BTreeSet<Member>) -> Value {
    members.iter().map(|member| member.id().as_flag_value()).collect()
}

fn allow_cascade(flags: &Flags) -> Value {
    if flags.allows_all { true.into() } else { names(&flags.allowed) }
}

pub fn request_to_apply(files: &StatefulFiles, flags: &Flags, max_prune: Option<usize>) -> CommandRequest {
    let (allowed, replaced) = (allow_cascade(flags), names(&flags.replaced));
    let options = json!({"set": SET, "prune": true, "max_prune": max_prune, "allow_cascade": allowed, "replace": replaced});
    apply_request(Cluster::First, files.manifests(), options)
}

impl Scenario {
    pub(super) fn asked(&self) -> &Asked {
        &self.intent(Cluster::First).stateful
    }

    fn ask(&mut self, request: CommandRequest, note: impl FnOnce(&mut Asked, Seq)) {
        let mut intent: Intent = self.intent(Cluster::First).clone();
        note(&mut intent.stateful, self.host.engine().state().seq);
        self.change_intent(Cluster::First, intent, request);
    }

    /// How many members the files would newly prune.
    fn count_pruned(&self, files: &StatefulFiles) -> usize {
        Member::ALL.into_iter().filter(|member| self.asked().declares(*member) && !files.has(*member)).count()
    }

    pub(super) fn apply_stateful(&mut self, files: StatefulFiles, flags: &Flags) {
        let pruned = self.count_pruned(&files);
        // The set is so small that more than five are always over a third of it.
        let is_large = pruned > 5;
        if is_large && chance(0.5) {
            return self.expect_refusal(request_to_apply(&files, flags, chance(0.5).then_some(pruned - 1)));
        }
        let request = request_to_apply(&files, flags, is_large.then_some(pruned));
        self.ask(request, |asked, now| asked.declare(files, flags, now));
    }

    fn expect_refusal(&mut self, request: CommandRequest) {
        let (before, (reply, mut answer)) = (self.host.acknowledged, oneshot::channel());
        self.host.step_with(Message::Command(request, USER, reply));
        let is_refused =
            answer.try_recv().is_ok_and(|answer| answer.is_err_and(|error| !error.would_prune.is_empty()));
        assert!(is_refused, "a large prune is not refused");
        assert_eq!(self.host.acknowledged, before, "a refused prune is recorded");
        self.oracle.count("prune refused");
        self.check_writes();
    }

    /// Goes back to event `to`, when `files` were in force.
    pub(super) fn roll_back_stateful(&mut self, to: Seq, files: StatefulFiles, flags: &Flags) {
        let then = self.state_to_go_back_to(SET, to);
        let request = json!({
            "to": to.to_string(),
            "set": SET,
            "prune": true,
            "max_prune": self.count_pruned(&files),
            "allow_cascade": allow_cascade(flags),
            "patience": {"timeout_ms": 30_000},
        });
        let request = CommandRequest::Rollback(serde_json::from_value(request).unwrap(), Box::new(then));
        self.ask(request, |asked, now| asked.declare(files, flags, now));
    }

    pub(super) fn delete_stateful(&mut self, members: &[Member], flags: &Flags) {
        if members.iter().any(|member| !self.asked().declares(*member)) {
            self.oracle.count("deletion asked for twice");
        }
        let ids = Vec::from_iter(members.iter().map(|member| member.id()));
        let request = request_for(Command::Delete, &ids, allow_cascade(flags));
        self.ask(request, |asked, now| asked.delete(members, flags, now));
    }
}
