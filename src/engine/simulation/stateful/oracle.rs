//! Judges what each request did at the server by what had been asked for when it was sent.
//! It calls none of the product's rules. Of the journal it reads only what was seen and answered.

use std::collections::BTreeMap;

use serde_json::Value;
use wherefore_core::state::State;
use wherefore_model::provider::WriteRequest;

use super::super::network::{Arrival, Network};
use super::super::object::{Object, path};
use super::super::server::Objects;
use super::consent::{Asked, Change};
use super::files::{Member, Revision};
use super::others::autoscaler_id;

#[derive(Default)]
pub struct Oracle {
    /// How often each situation came about.
    pub reached: BTreeMap<String, usize>,
    /// By the request's place among those sent.
    sent: BTreeMap<usize, Sent>,
    /// Each member's label `revision`, as we last wrote it.
    written: BTreeMap<Member, String>,
    /// Each that the latest Job object had. The engine may not have heard of the last.
    revisions_of_job: Vec<String>,
    /// Each that the Job objects before it had.
    earlier_revisions_of_job: Vec<String>,
}

struct Sent {
    member: Member,
    asked: Asked,
    /// The number that the engine had last been told of.
    replicas_seen: Option<i64>,
    /// An earlier write had been answered, and no deletion since.
    was_written: bool,
}

fn replicas(object: &Object) -> Option<i64> {
    object.get(&path("spec.replicas"))?.as_i64()
}

fn live(objects: &Objects, member: Member) -> Option<&Object> {
    objects.get(&member.id()).filter(|object| !object.is_terminating)
}

/// Whether data or machines would go with it.
fn has_something_to_lose(objects: &Objects, member: Member) -> bool {
    live(objects, member).is_some_and(|object| match member {
        Member::Namespace
        | Member::Claim
        | Member::RecreatedClaim
        | Member::Cluster
        | Member::MachinePool => true,
        _ => objects.values().any(|other| !other.is_terminating && other.owner.as_ref() == Some(&object.uid)),
    })
}

impl Oracle {
    pub fn count(&mut self, situation: impl Into<String>) {
        *self.reached.entry(situation.into()).or_default() += 1;
    }

    /// A Job that came and went behind an unanswered create leaves the engine no sign that it ran.
    pub fn has_job_run_as(&self, revision: Revision, state: &State) -> bool {
        let job = state.managed(&Member::Job.id());
        let is_last_unseen = job.is_some_and(|job| job.ownership.unanswered_create.is_some());
        self.revisions_of_job.contains(&revision.as_label())
            || (is_last_unseen && self.earlier_revisions_of_job.contains(&revision.as_label()))
    }

    /// To be called after each step, with the place of the first request that is new.
    pub fn follow(
        &mut self,
        asked: &mut Asked,
        state: Option<&State>,
        network: &mut Network,
        first_new: usize,
    ) {
        for arrival in std::mem::take(&mut network.arrivals) {
            if let Some(sent) = self.sent.remove(&arrival.place) {
                self.judge(&sent, &network.sent[arrival.place], &arrival);
            }
        }
        asked.note_written(&self.written);
        state.into_iter().for_each(|state| asked.note_recorded(state));
        for (place, write) in network.sent.iter().enumerate().skip(first_new) {
            let Some(member) = Member::of(&write.object) else { continue };
            // It is unknown if the process died in the step that sent the request.
            let replicas_seen = state.and_then(|state| {
                state.managed(&write.object)?.object()?.document.value()["spec"]["replicas"].as_i64()
            });
            let ownership = state.and_then(|state| Some(&state.managed(&write.object)?.ownership));
            let was_written =
                ownership.is_some_and(|ours| ours.baseline.is_some() && ours.deletion_accepted.is_none());
            self.sent.insert(place, Sent { member, asked: asked.clone(), replicas_seen, was_written });
        }
    }

    fn judge(&mut self, sent: &Sent, write: &WriteRequest, Arrival { before, after, .. }: &Arrival) {
        let (member, change) = (sent.member, sent.asked.change(sent.member));
        if member == Member::Job && before.get(&member.id()) != after.get(&member.id()) {
            self.follow_job(sent, before, after);
        }
        match (live(before, member), live(after, member)) {
            (Some(_), None) => {
                self.written.remove(&member);
                self.judge_deletion(sent, &change, before);
            }
            (old, Some(new)) if old != Some(new) => {
                assert!(sent.asked.declares(member), "{member:?} is written, and is not declared");
                let revision = new.get(&path("metadata.labels.revision")).and_then(Value::as_str);
                self.written.insert(member, revision.unwrap_or_default().into());
                match (member, old) {
                    (Member::Job, None) => self.judge_run(&change),
                    (Member::Cluster, None) if sent.was_written && !before.contains_key(&member.id()) => {
                        assert!(
                            change.replace.is_some(),
                            "a vanished Cluster is created again, and nobody asked for that"
                        );
                        self.count("Cluster created again on request");
                    }
                    (Member::MachinePool, Some(old)) => self.judge_machines(sent, &change, write, old, new),
                    (Member::Deployment, Some(old)) => self.judge_pods(sent, &change, before, old, new),
                    (Member::Login, Some(old)) => self.judge_placeholder(old, new),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// A write also reaches a Job that someone else is deleting.
    fn follow_job(&mut self, sent: &Sent, before: &Objects, after: &Objects) {
        let id = Member::Job.id();
        let is_deleted = live(before, Member::Job).is_some() && live(after, Member::Job).is_none();
        if (is_deleted && !sent.asked.declares(Member::Job)) || !before.contains_key(&id) {
            self.earlier_revisions_of_job.append(&mut self.revisions_of_job);
        }
        let revision = after.get(&id).and_then(|job| job.get(&path("metadata.labels.revision"))?.as_str());
        self.revisions_of_job.extend(revision.filter(|_| !is_deleted).map(String::from));
    }

    fn judge_deletion(&mut self, Sent { member, asked, .. }: &Sent, change: &Change, before: &Objects) {
        let declared = asked.files.as_ref().and_then(|files| files.0.get(member));
        let done = if declared.is_some() { "recreated" } else { "deleted" };
        if has_something_to_lose(before, *member) {
            assert!(change.allow_cascade.is_some(), "{member:?} is {done}, and nobody allowed that loss");
            self.count(format!("{member:?} {done} with consent"));
        }
        if let Some(revision) = declared {
            assert!(change.edit_of_spec.or(change.replace).is_some(), "a repair replaces {member:?}");
            assert!(!revision.is_invalid, "{member:?} is deleted for a successor that will be refused");
            if change.edit_of_spec.is_none() {
                self.count("replaced on request");
            }
            return;
        }
        for &whole in &change.wholes {
            let is_held = asked.declares(whole) || asked.change(whole).allow_cascade.is_none();
            assert!(
                !(is_held && has_something_to_lose(before, whole)),
                "{member:?} goes while the deletion of {whole:?} is held"
            );
        }
        assert!(
            change.first_half.is_empty(),
            "{member:?} is pruned before {:?} is applied",
            change.first_half
        );
    }

    fn judge_run(&mut self, change: &Change) {
        assert!(change.edit.or(change.replace).is_some(), "the Job runs again, and nobody asked for that");
        if change.edit.is_none() {
            self.count("Job run again on request");
        }
    }

    fn judge_machines(
        &mut self,
        sent: &Sent,
        change: &Change,
        write: &WriteRequest,
        old: &Object,
        new: &Object,
    ) {
        if replicas(new) >= replicas(old) {
            return;
        }
        let is_dropped = write.request["spec"]["replicas"].is_null();
        let is_theirs = !old.our_paths().any(|ours| *ours == path("spec.replicas"));
        self.count(match change {
            Change { edit_of_spec: Some(_), allow_cascade: Some(_), .. } if is_dropped => {
                "replicas dropped with consent"
            }
            _ if is_dropped => panic!("a dropped number shrinks the machines, and nobody allowed that loss"),
            Change { edit_of_spec: Some(_), .. } => "replicas lowered by an edit",
            Change { replace: Some(_), .. } => "scaling undone on request",
            // An update has no precondition on the resource version.
            _ if is_theirs && sent.replicas_seen <= replicas(new) => "scaling undone before it was seen",
            _ => panic!("a repair shrinks the machines from {:?} to {:?}", replicas(old), replicas(new)),
        });
    }

    fn judge_pods(&mut self, sent: &Sent, change: &Change, before: &Objects, old: &Object, new: &Object) {
        let Some(autoscaler) = before.get(&autoscaler_id()) else { return };
        let least = autoscaler.get(&path("spec.minReplicas")).and_then(Value::as_i64);
        if replicas(old) < least {
            return;
        }
        if replicas(old) == replicas(new) {
            self.count("autoscaled workload updated");
        } else if change.edit_of_spec.is_none() {
            assert!(sent.replicas_seen < least, "the autoscaler's number is undone, and nobody edited ours");
            self.count("scaling undone before it was seen");
        }
    }

    fn judge_placeholder(&mut self, old: &Object, new: &Object) {
        let token = path("data.token");
        if old.get(&token).is_some_and(|value| value != "") {
            assert!(old.get(&token) == new.get(&token), "what a controller put into a placeholder is lost");
            self.count("filled Secret updated");
        }
    }
}
