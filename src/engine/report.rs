//! What a command is told about each of its resources.

use std::collections::BTreeSet;

use super::Engine;
use super::request::{ActionReport, Ending, Report};
use super::waiter::Waiter;
use crate::compose::source::Source;
use crate::model::diff::FieldChange;
use crate::model::health::Health;
use crate::model::leftovers::{Leftover, leftovers};
use crate::model::{Action, Document, ResourceId, Skip, Verb, stack};
use crate::parallel;
use crate::projection::State;
use crate::query::{Standing, changes, condition_words};

/// A resource just before a write was answered.
#[derive(Clone, Default)]
pub struct Before {
    live: Option<Document>,
    declared: Option<Document>,
    /// To the write before.
    answer: Option<Document>,
    is_repair: bool,
}

pub struct Written {
    pub id: ResourceId,
    pub action: Action,
    pub before: Before,
    pub after: Option<Document>,
}

impl Written {
    fn changes(&self, state: &State) -> Vec<FieldChange> {
        let Self { id, action, before, after } = self;
        let desired = state.managed(id).and_then(|resource| resource.wanted());
        match action.verb {
            Verb::Retire | Verb::SetCondition | Verb::Delete => Vec::new(),
            // A nodegroup's config says in a line what its template says in many, and a secret parameter
            // reads the same in a live stack whatever its value.
            _ if desired.is_some_and(|desired| {
                (desired.needs.is_some()
                    || (stack::is_stack(id)
                        && stack::secret_parameters(&desired.document.value()).next().is_some()))
                    && before.declared.as_ref().is_some_and(|last| *last != desired.document)
            }) =>
            {
                changes::between(before.declared.as_ref(), desired.map(|desired| &desired.document))
            }
            Verb::Recreate => changes::between(
                before.declared.as_ref().or(before.live.as_ref()),
                desired.map(|desired| &desired.document),
            ),
            _ => changes::of_our_write(before.live.as_ref(), after.as_ref()),
        }
    }
}

impl Engine {
    pub(super) fn before_write(&self, id: &ResourceId) -> Before {
        let Some(resource) = self.state().managed(id) else { return Before::default() };
        Before {
            live: resource.object().map(|live| live.document.clone()),
            declared: resource.baseline.as_ref().map(|baseline| baseline.declared.clone()),
            answer: resource.baseline.as_ref().map(|baseline| baseline.answer.clone()),
            is_repair: resource.pending.as_ref().is_some_and(|next| resource.is_repaired_by(&next.action)),
        }
    }

    /// What the update that was just answered should have removed, and did not.
    pub(super) fn leftovers(&self, id: &ResourceId, before: &Before) -> Option<Vec<Leftover>> {
        let resource = self.state().managed(id).filter(|_| !before.is_repair)?;
        let (earlier, now) = (before.answer.as_ref()?.value(), resource.object()?.document.value());
        Some(leftovers(&earlier, &now, &resource.wanted()?.policy.scope)).filter(|found| !found.is_empty())
    }

    /// Writes come first, in the order in which they were made.
    pub(super) fn report(&self, waiter: &Waiter) -> Report {
        // A condition may be set again as the same apply fills the catalog. Its line gives the last value.
        let mut conditioned = BTreeSet::new();
        let written = (waiter.written.iter())
            .filter(|written| written.action.verb != Verb::SetCondition || conditioned.insert(&written.id));
        let state = self.state();
        let compared = parallel::map(written.collect(), |written| (written, written.changes(state)));
        let mut actions: Vec<_> = compared
            .into_iter()
            .map(|(written, changes)| self.report_write(written, changes, waiter))
            .collect();
        let named: BTreeSet<_> = waiter.named.iter().collect();
        // A dependent is worth a line only if this command got it into trouble.
        let troubled = waiter.affected.iter().filter(|id| {
            let since =
                self.state().managed(id).and_then(|resource| resource.skip.as_ref()).map(|(seq, _)| *seq);
            let is_new = (waiter.report.change.is_some() && since > waiter.report.change)
                || self.composed_ending(id).is_some();
            !named.contains(id) && is_new && self.ending(id, false) != Ending::Done
        });
        let others = waiter.named.iter().chain(troubled).filter(|id| !waiter.positions.contains_key(id));
        actions.extend(others.map(|id| self.report_standing(id, waiter)));
        for action in actions.iter_mut().filter(|action| action.action != "delete") {
            action.leftovers = waiter.leftovers.get(&action.id).cloned().unwrap_or_default();
        }
        actions.extend(waiter.report.actions.iter().cloned());
        Report { change: waiter.report.change.filter(|_| !self.is_preview()), actions }
    }

    fn report_standing(&self, id: &ResourceId, waiter: &Waiter) -> ActionReport {
        let trouble =
            self.composed_ending(id).zip(self.state().resources.get(id).and_then(Standing::composer_trouble));
        if let Some((result, trouble)) = trouble {
            return ActionReport { result, ..ActionReport::new(id, "skip", "failed", trouble) };
        }
        if Source::of(id).is_some() && self.state().managed(id).is_none() {
            return ActionReport::new(id, "delete", "withdrawn", "nothing that it composed was deleted");
        }
        let Some(resource) = self.state().managed(id) else {
            return ActionReport::new(
                id,
                "skip",
                "released",
                "no longer managed; nothing of ours was there to delete",
            );
        };
        let standing = Standing::of(self.state(), id, resource);
        let failed = resource.failure.as_ref().filter(|_| matches!(standing.reason, "failed" | "retrying"));
        let action = failed.map_or("skip", |failure| failure.verb.action_word());
        let result = self.ending(id, waiter.patience.wait);
        let health = resource.health();
        let unhealthy = result != Ending::Done
            && resource.failure.is_none()
            && matches!(resource.skip(), Some(Skip::InSync | Skip::CreateOnly));
        let message = if unhealthy { format!("applied, but {health}") } else { standing.message };
        ActionReport {
            result,
            hint: standing.hint,
            name: resource.renamed.as_ref().map(|(_, name)| name.clone()),
            changes: standing.drift,
            health: Some(health).filter(|_| !self.is_preview() || !self.planner.is_assumed(id)),
            source: resource.wanted().and_then(|desired| desired.declaration.source.clone()),
            ..ActionReport::new(id, action, standing.reason, message)
        }
    }

    fn report_write(
        &self,
        Written { id, action, before, after }: &Written,
        changes: Vec<FieldChange>,
        waiter: &Waiter,
    ) -> ActionReport {
        let (reason, message) = match action.verb {
            Verb::Create if before.is_repair => ("drift", "it had been deleted".into()),
            Verb::Create => ("absent", String::new()),
            Verb::Update if before.is_repair => ("drift", "it had drifted".into()),
            Verb::Adopt => ("unmanaged", "it existed already".into()),
            Verb::Rename if action.uid.is_some() => {
                ("changed", format!("to {}, which existed with the same content", action.name))
            }
            Verb::Rename => ("changed", format!("to {}, since it can't change in place", action.name)),
            Verb::SetCondition => {
                let condition = self
                    .state()
                    .resources
                    .get(id)
                    .and_then(|resource| resource.condition.as_ref()?.wanted.as_ref());
                ("condition", condition_words(condition))
            }
            Verb::Delete => ("withdrawn", String::new()),
            Verb::Retire => ("superseded", format!("only its superseded copy {}", action.name)),
            _ => ("changed", String::new()),
        };
        let mut report = ActionReport::new(id, action.verb.action_word(), reason, message);
        report.name = Some(action.name.clone()).filter(|name| *name != id.name);
        if matches!(action.verb, Verb::Retire | Verb::SetCondition) {
            return report;
        }
        report.changes = changes;
        report.impact =
            changes::impact(id, Some(action), &report.changes, before.live.as_ref(), after.as_ref());
        let standing = self.report_standing(id, waiter);
        if standing.result != Ending::Done || standing.reason == "being-deleted" {
            let is_gone = action.verb == Verb::Recreate && standing.health == Some(Health::Missing);
            report.message = if is_gone {
                format!("deleted, and not created again: {}", standing.message)
            } else {
                standing.message
            };
            report.hint = standing.hint;
        }
        ActionReport { result: standing.result, health: standing.health, source: standing.source, ..report }
    }
}
