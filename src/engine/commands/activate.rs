//! A copy only records changes. With `activate` it begins to act, unless the secrets that it lacks would make it do harm.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::secrets;
use wherefore_core::state::State;
use wherefore_core::storage::Vault;
use wherefore_model::request::{ActionReport, CommandResult};
use wherefore_model::{ActionKind, Document, Error, EventKind, NewEvent, Reason, Result};
use wherefore_query::changes;

use super::Accepted;

impl Accepted {
    /// Nothing is awaited, and nothing counts as done.
    pub(super) fn wait_for_activation(&mut self, state: &State) {
        self.needs_activation = true;
        self.retried.clear();
        for report in self.reports.iter_mut().filter(|report| report.action != ActionKind::Skip) {
            (report.result, report.message) =
                (CommandResult::Held, format!("its {} is recorded", report.action));
        }
        let asked = self.new_events.iter().filter(|new_event| {
            matches!(new_event.kind, EventKind::Declared(_) | EventKind::Withdrawn { .. })
        });
        let asked = BTreeMap::from_iter(
            asked.filter_map(|new_event| Some((new_event.resource.as_ref()?, new_event.document.as_ref()))),
        );
        let is_idle_hook = |new_event: &&NewEvent| matches!(&new_event.kind, EventKind::Declared(declaration) if declaration.is_idle_hook());
        let idle_hooks = BTreeSet::from_iter(
            self.new_events.iter().filter(is_idle_hook).filter_map(|new_event| new_event.resource.as_ref()),
        );
        let mut seen = BTreeSet::new();
        for id in self.awaited.iter().filter(|id| seen.insert(*id)) {
            let before = state.managed(id).and_then(|resource| Some(&resource.wanted()?.document));
            let (action, message, after) = match asked.get(id).copied() {
                Some(_) if idle_hooks.contains(id) => (
                    ActionKind::Create,
                    "this hook will not be run; if it is still due, use --replace after the activation",
                    None,
                ),
                Some(None) => (ActionKind::Delete, "its deletion is recorded", None),
                Some(after) if before.is_none() => (ActionKind::Create, "its manifest is recorded", after),
                Some(after) if after != before => (ActionKind::Update, "its new manifest is recorded", after),
                _ => (ActionKind::Skip, "it is recorded like that already", None),
            };
            self.reports.push(ActionReport {
                result: CommandResult::Held,
                changes: if action == ActionKind::Update {
                    changes::between(before, after)
                } else {
                    Vec::new()
                },
                ..ActionReport::new(id, action, Reason::Waiting, message)
            });
        }
        self.awaited.clear();
    }
}

pub fn activate(state: &State, vault: &dyn Vault) -> Result<Accepted> {
    let is_missing = |document: &Document| secrets::unseal(vault, &mut document.value(), document).is_none();
    let endangered = state.all_managed().filter(|(id, resource, desired)| {
        // A manifest that was applied under a new key looks edited beside the one that was last written.
        let written = resource.ownership.baseline.as_ref().map(|baseline| &baseline.declared);
        desired.declaration.composed.is_none()
            && !secrets::is_safe_under_another_key(id, desired)
            && written.into_iter().chain([&desired.document]).any(is_missing)
    });
    let names: Vec<_> = endangered.map(|(id, ..)| id.as_argument()).collect();
    if names.is_empty() {
        let awaited = state.all_managed().map(|(id, ..)| id.clone()).collect();
        return Ok(Accepted { awaited, ..Accepted::default() });
    }
    Err(Error::failed(format!("this state lacks the secret values of {}", names.join(", ")))
        .hint("with no daemon running here, copy secrets/ from the original state folder over this one's")
        .hint("if that is lost: `wherefore forget` each, activate, and apply them again, which adopts them as they are"))
}
