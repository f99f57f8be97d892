//! `delete`, `forget`, `pause` and `resume`.

use std::collections::BTreeSet;

use serde_json::json;

use super::Admitted;
use super::guards::refuse_composed;
use crate::engine::request::{ActionReport, ResourcesRequest, Stray};
use crate::error::{Error, Result};
use crate::model::{Command, Declaration, Document, Draft, Fact, ResourceId, kinds};
use crate::plan::Planner;
use crate::projection::State;

pub fn for_resources(planner: &Planner, command: Command, request: &ResourcesRequest) -> Result<Admitted> {
    let state = planner.state();
    let mut admitted = Admitted::default();
    for stray in request.strays.iter().filter(|_| command == Command::Delete) {
        admitted.adopt_to_delete(state, stray)?;
    }
    let mut seen = BTreeSet::new();
    for selection in &request.resources {
        let (id, resource) = selection.resolve_managed(state)?;
        if !seen.insert(id) {
            continue;
        }
        if matches!(command, Command::Delete | Command::Forget) {
            refuse_composed(state, id)?;
        }
        let (fact, action, message) = match command {
            Command::Delete => {
                selection.refuse_elsewhere(state, id)?;
                admitted.withdraw(id, resource, request.allow_cascade);
                continue;
            }
            Command::Forget => (Fact::Forgotten, "forget", "no longer managed, and left in place"),
            Command::Pause => {
                (Fact::Paused { message: request.message.clone().unwrap_or_default() }, "pause", "paused")
            }
            Command::Resume if resource.paused.is_none() => {
                admitted.skip(id, "not-paused", "it is not paused");
                continue;
            }
            _ => (Fact::Resumed, "resume", "resumed"),
        };
        admitted.drafts.push(Draft::about(id, fact));
        admitted.reports.push(ActionReport::new(id, action, "requested", message));
    }
    if command == Command::Forget {
        refuse_releasing_a_cascade(planner, &seen)?;
    }
    Ok(admitted)
}

/// A held deletion would go ahead, and take with it what is to be left in place.
fn refuse_releasing_a_cascade(planner: &Planner, forgotten: &BTreeSet<&ResourceId>) -> Result<()> {
    for id in forgotten {
        let is_doomed = |other: &&ResourceId| {
            planner.state().managed(other).is_some_and(|other| other.withdrawal.is_some())
        };
        let mut needed = planner.graph().dependencies(id).map(|(other, _)| other);
        if let Some(other) = needed
            .find(|other| kinds::cascade(other).is_some() && is_doomed(other) && !forgotten.contains(other))
        {
            return Err(Error::input(format!("{id} would not stay in place: {other} is to be deleted"))
                .hint(format!("first call that off: wherefore forget {}", other.as_argument())));
        }
    }
    Ok(())
}

impl Admitted {
    /// The declaration and the withdrawal are in one commit, so nothing is ever written to the nodegroup.
    fn adopt_to_delete(&mut self, state: &State, stray: &Stray) -> Result<()> {
        let target = self.target(state, &stray.location);
        let id = stray.id(&target);
        if state
            .managed(state.identify(&id))
            .is_some_and(|known| known.withdrawal.is_none_or(|withdrawal| !withdrawal.adopt))
        {
            let id = state.identify(&id);
            return Err(Error::input(format!(
                "nodegroup {} is declared, though not in this file",
                stray.name
            ))
            .hint(format!("to delete it: wherefore delete {} --allow-cascade", id.as_argument())));
        }
        let document =
            json!({"apiVersion": "wherefore.dev/v1", "kind": id.kind, "metadata": {"name": id.name}});
        let declaration =
            Declaration { set: format!("default@{target}"), adopt: true, ..Declaration::default() };
        self.drafts.push(Draft::about(&id, Fact::Declared(declaration)).with(Some(Document::new(&document))));
        self.drafts.push(Draft::about(&id, Fact::Withdrawn { allow_cascade: true, adopt: true }));
        self.awaited.push(id);
        Ok(())
    }
}
