//! What the user does to the set while faults are injected, and what must hold once they stop.

use std::collections::BTreeSet;
use std::time::Duration;

use wherefore_model::{Hold, Seq, Skip};

use super::super::cluster::Cluster;
use super::super::fault_rates::{FaultRates, chance};
use super::super::object::{fields_of, path};
use super::super::scenario::Scenario;
use super::commands::request_to_apply;
use super::consent::Flags;
use super::files::{Member, StatefulFiles};
use super::others::autoscaler_id;
use crate::message::Message;
use crate::mode::Mode;

const COMMANDS: std::ops::Range<usize> = 10..36;
/// One hold can hide another: a Namespace that is refused keeps all that is in it waiting.
const ROUNDS_OF_CONSENT: usize = 2;

impl Scenario {
    pub fn risk_losses_under_faults(&mut self) {
        self.host.environment.lock().keeps_arrivals = true;
        self.ensure_running(|| Mode::Daemon);
        self.apply_stateful(StatefulFiles::whole(), &Flags::default());
        self.wait_a_while();
        let rates = FaultRates::random();
        let (mut past, mut deleted) = (Vec::new(), Vec::new());
        for _ in 0..fastrand::usize(COMMANDS) {
            self.host.environment.lock().fault_rates = if chance(0.05) { rates.in_outage() } else { rates };
            while chance(0.4 + rates.interference / 2.0) {
                self.host.environment.lock().server(Cluster::First).interfere_with_stateful_set();
                self.wait_a_while();
            }
            self.ensure_running(if chance(0.15) { Mode::for_command } else { || Mode::Daemon });
            let mut files = self.asked().files.clone().unwrap_or_default();
            past.push((self.host.acknowledged.seq, files.clone()));
            match fastrand::u8(..24) {
                0 => self.pause(),
                1 | 2 => self.resume(),
                3 => self.host.send(Message::Stop),
                4 => self.compact(),
                5 | 6 => self.delete_any(&files, &mut deleted),
                7 | 8 => self.roll_back_stateful_to_any(&past),
                9..=14 => self.apply_with_any_flags(files),
                15 => self.apply_with_any_flags(StatefulFiles::default()),
                _ => {
                    files.edit();
                    self.apply_with_any_flags(files);
                }
            }
            self.wait_a_while();
        }
    }

    /// `replace` mostly names what `status` shows as held, as a person would.
    fn apply_with_any_flags(&mut self, files: StatefulFiles) {
        let mut flags = self.any_consent(&Member::ALL);
        if chance(0.4) {
            flags.replaced = self.held_for_replace();
            flags.replaced.extend(fastrand::choice(Member::ALL));
            flags.replaced.retain(|member| files.has(*member));
        }
        self.apply_stateful(files, &flags);
    }

    fn any_consent(&self, members: &[Member]) -> Flags {
        let state = self.host.engine().state();
        let managed = members.iter().copied().filter(|member| state.managed(&member.id()).is_some());
        match fastrand::u8(..4) {
            0 => Flags { allows_all: true, ..Flags::default() },
            1 => Flags { allowed: managed.filter(|_| chance(0.4)).collect(), ..Flags::default() },
            _ => Flags::default(),
        }
    }

    fn held_for_replace(&self) -> BTreeSet<Member> {
        let managed = self.host.engine().state().all_managed();
        let held = managed.filter(|(id, resource, _)| match resource.skip() {
            Some(Skip::Held(Hold::Cluster { of, .. })) => of == *id,
            skip => matches!(skip, Some(Skip::Held(Hold::NeedsReplace { .. }))),
        });
        held.filter_map(|(id, ..)| Member::of(id)).collect()
    }

    /// Deletes a member with what needs it, or else again what was `deleted` last.
    fn delete_any(&mut self, files: &StatefulFiles, deleted: &mut Vec<Member>) {
        let state = self.host.engine().state();
        let can_repeat = |member: &Member| !files.has(*member) && state.resources.get(&member.id()).is_some();
        if deleted.is_empty() || !deleted.iter().all(can_repeat) {
            let Some(member) = fastrand::choice(Vec::from_iter(files.0.keys().copied())) else { return };
            let mut left = files.clone();
            left.remove(member);
            *deleted = files.0.keys().copied().filter(|member| !left.has(*member)).collect();
        }
        self.delete_stateful(deleted, &self.any_consent(deleted));
    }

    fn roll_back_stateful_to_any(&mut self, past: &[(Seq, StatefulFiles)]) {
        let earliest = self.host.history().compaction_point().map_or(0, |point| point.through);
        let possible = Vec::from_iter(past.iter().filter(|(seq, _)| *seq >= earliest));
        if let Some((to, files)) = fastrand::choice(possible) {
            self.roll_back_stateful(*to, files.clone(), &self.any_consent(&Member::ALL));
        }
    }

    /// Mends the files, and releases what is held. What only waits must go on by itself.
    pub fn consent_to_all(&mut self) {
        let Some(mut files) = self.asked().files.clone() else { return };
        files.mend();
        for _ in 0..ROUNDS_OF_CONSENT {
            let mut managed = self.host.engine().state().all_managed();
            let is_held = managed.any(|(_, resource, _)| matches!(resource.skip(), Some(Skip::Held(_))));
            drop(managed);
            if is_held || self.asked().files.as_ref() != Some(&files) {
                let flags = Flags { allows_all: true, replaced: self.held_for_replace(), ..Flags::default() };
                self.apply_stateful(files.clone(), &flags);
                self.settle();
            }
        }
    }

    pub fn check_stateful_converged(&self) {
        let Some(files) = &self.asked().files else { return };
        let server = &self.host.environment.lock().servers[Cluster::First as usize];
        for member in Member::ALL {
            let live = server.objects.get(&member.id());
            let Some(revision) = files.0.get(&member) else {
                assert!(live.is_none(), "{member:?} is left over");
                continue;
            };
            // A Job that ran stays gone.
            if live.is_none()
                && member == Member::Job
                && self.oracle.has_job_run_as(*revision, self.host.engine().state())
            {
                continue;
            }
            let live = live.unwrap_or_else(|| panic!("{member:?} has not converged: it is missing"));
            let mut fields = fields_of(&member.manifest(*revision));
            fields.remove(&path("data.token"));
            if member == Member::Deployment && server.objects.contains_key(&autoscaler_id()) {
                fields.remove(&path("spec.replicas"));
            }
            for (path, value) in fields {
                assert_eq!(
                    live.get(&path),
                    Some(&value),
                    "{member:?} has not converged at {}",
                    path.join(".")
                );
            }
        }
    }

    /// Whoever calls this checks that nothing was recorded or sent.
    pub fn apply_stateful_unchanged(&mut self) {
        let Some(files) = self.asked().files.clone() else { return };
        let changes = self.plan_request(request_to_apply(&files, &Flags::default(), None));
        assert!(changes.is_empty(), "a plan of the files that are in force would change {changes:?}");
        self.apply_stateful(files, &Flags { allows_all: true, ..Flags::default() });
        self.wait(Duration::from_secs(5));
    }
}
