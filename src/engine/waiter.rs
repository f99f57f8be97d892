//! A command that waits for its resources.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use uuid::Uuid;

use super::Engine;
use super::report::{Before, Written};
use super::request::{Ending, Patience, Progress, Report};
use crate::compose::source::Source;
use crate::error::Result;
use crate::model::leftovers::Leftover;
use crate::model::{Action, ResourceId, Seq, Verb};

pub struct Waiter {
    /// What was settled from the start.
    pub report: Report,
    /// What the command named, in its order.
    pub named: Vec<ResourceId>,
    /// Those and their dependents.
    pub affected: BTreeSet<ResourceId>,
    /// The first write to each resource since the command, and every copy retired.
    pub written: Vec<Written>,
    pub positions: HashMap<ResourceId, usize>,
    pub leftovers: HashMap<ResourceId, Vec<Leftover>>,
    pub patience: Patience,
    /// A source is among the affected, which may yet bring up more.
    pub composes: bool,
    /// Not yet seen to be settled, and whether the command named it. A step checks only the last, to cost little.
    open: Vec<(ResourceId, bool)>,
    started: Instant,
    reply: oneshot::Sender<Result<Report>>,
}

impl Waiter {
    pub fn new(
        report: Report,
        named: Vec<ResourceId>,
        affected: BTreeSet<ResourceId>,
        patience: Patience,
        started: Instant,
        reply: oneshot::Sender<Result<Report>>,
    ) -> Self {
        let (written, positions, leftovers, open) = Default::default();
        let composes = affected.iter().any(|id| Source::of(id).is_some());
        Self {
            composes,
            report,
            named,
            affected,
            written,
            positions,
            leftovers,
            patience,
            open,
            started,
            reply,
        }
    }

    pub fn answer(self, report: Result<Report>) {
        let _ = self.reply.send(report);
    }
}

impl Engine {
    pub(super) fn tell_waiters(&mut self, id: &ResourceId, seq: Seq, action: &Action, before: Before) {
        // An update that leaves a field behind may have changed nothing else.
        if let Some(leftovers) = (action.verb == Verb::Update).then(|| self.leftovers(id, &before)).flatten()
        {
            self.waiters
                .iter_mut()
                .for_each(|waiter| drop(waiter.leftovers.insert(id.clone(), leftovers.clone())));
        }
        let resource = self.planner.state().resources.get(id);
        let stands_apart = matches!(action.verb, Verb::Retire | Verb::SetCondition);
        let changed = stands_apart || resource.is_some_and(|resource| resource.last_write == Some(seq));
        let after = resource.and_then(|resource| resource.object()).map(|live| live.document.clone());
        for waiter in self.waiters.iter_mut().filter(|waiter| changed && waiter.affected.contains(id)) {
            let position = waiter.written.len();
            if stands_apart || *waiter.positions.entry(id.clone()).or_insert(position) == position {
                waiter.written.push(Written {
                    id: id.clone(),
                    action: action.clone(),
                    before: before.clone(),
                    after: after.clone(),
                });
            } else if let Some(first) = waiter.written.get_mut(waiter.positions[id]) {
                first.after.clone_from(&after);
            }
        }
    }

    pub(super) fn settle_waiters(&mut self) {
        for mut waiter in std::mem::take(&mut self.waiters) {
            let timed_out =
                self.host.instant() - waiter.started >= Duration::from_millis(waiter.patience.timeout_ms);
            if timed_out || self.is_settled(&mut waiter) {
                let report = self.report(&waiter);
                waiter.answer(Ok(report));
            } else if !waiter.reply.is_closed() {
                self.waiters.push(waiter);
            }
        }
    }

    fn is_settled(&self, waiter: &mut Waiter) -> bool {
        // Nothing happens by itself in a preview.
        if self.is_preview() {
            return self.dispatch.is_idle() && self.surveys.is_idle() && self.tracking.all_current();
        }
        if waiter.composes && !self.tracking.all_current() {
            return false;
        }
        let is_open = |waiter: &Waiter, (id, named): &(ResourceId, bool)| match named {
            true => self.ending(id, waiter.patience.wait) == Ending::Unfinished,
            false => self.is_moving(waiter, id),
        };
        while waiter.open.last().is_some_and(|entry| !is_open(waiter, entry)) {
            waiter.open.pop();
        }
        if waiter.open.is_empty() {
            // What was settled earlier may have moved since.
            let affected = waiter.affected.iter().map(|id| (id.clone(), false));
            let all = affected.chain(waiter.named.iter().map(|id| (id.clone(), true)));
            waiter.open = all.filter(|entry| is_open(waiter, entry)).collect();
        }
        waiter.open.is_empty()
    }

    /// A dependent that the command did not name is awaited only while it is moving, not for its own old troubles.
    fn is_moving(&self, waiter: &Waiter, id: &ResourceId) -> bool {
        let standing = self.state().managed(id).and_then(|resource| resource.skip.as_ref());
        let stood_before =
            standing.is_some_and(|(seq, _)| waiter.report.change.is_none_or(|change| *seq < change));
        if stood_before && self.is_decided(id) && self.composed_ending(id).is_none() {
            return false;
        }
        self.ending(id, waiter.patience.wait && waiter.positions.contains_key(id)) == Ending::Unfinished
    }

    pub(super) fn progress(&self, ticket: Uuid) -> Progress {
        let Some(waiter) = self.waiters.iter().find(|waiter| waiter.patience.ticket == Some(ticket)) else {
            return Progress::default();
        };
        let settled =
            waiter.named.iter().filter(|id| self.ending(id, waiter.patience.wait) != Ending::Unfinished);
        Progress { settled: settled.count(), total: waiter.named.len() }
    }
}
