//! Every answer that a plan makes up, where a dry run at the target cannot know what the same plan has done before.

mod dependencies;
mod other_namespace;
mod provider;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use wherefore_core::secrets;
use wherefore_model::provider::{ObservationSender, Provider, WriteResult, lock};
use wherefore_model::{Document, Location, Outcome, ResourceId, Verb};

use self::dependencies::{ChangedDependencies, Verdict};
use self::provider::DryRunProvider;
pub use self::storage::storage;
use crate::dispatcher::InFlight;
use crate::ledger::Ledger;

#[derive(Clone, Default)]
pub struct DryRun {
    /// What the plan would have written or deleted by now. The real target would contradict it.
    written: Arc<Mutex<HashSet<ResourceId>>>,
    dependencies: Arc<Mutex<ChangedDependencies>>,
    /// Why no target has checked these.
    unchecked: Arc<Mutex<HashMap<ResourceId, String>>>,
}

impl DryRun {
    /// Opens a provider that turns every write into a dry run.
    pub fn wrap(
        &self,
        location: &Location,
        sender: Arc<dyn ObservationSender>,
        open: impl FnOnce(Arc<dyn ObservationSender>) -> Arc<dyn Provider>,
    ) -> Arc<dyn Provider> {
        Arc::new(DryRunProvider::new(location, self.written.clone(), sender, open))
    }

    /// The result that the write would have had after the plan's earlier writes.
    pub fn amend(
        &self,
        ledger: &Ledger,
        id: &ResourceId,
        write: &InFlight,
        result: WriteResult,
    ) -> WriteResult {
        if write.action.verb == Verb::SetCondition {
            return with_condition_set(ledger, id).unwrap_or(result);
        }
        let mut dependencies = lock(&self.dependencies);
        let result = match dependencies
            .judge(ledger.planner(), id, &result.outcome, || request_of(ledger, id, write))
        {
            Verdict::Stands => result,
            Verdict::Fails(error) => error.into(),
            Verdict::Unchecked(why) => {
                lock(&self.unchecked).insert(id.clone(), why);
                as_if_accepted(ledger, id, write).unwrap_or(result)
            }
        };
        dependencies.note(ledger.state(), id, &result);
        result
    }

    pub fn unchecked(&self, id: &ResourceId) -> Option<String> {
        lock(&self.unchecked).get(id).cloned()
    }

    /// No controller will act on what was not really written, so its dependents do not wait for one.
    pub fn note_result(&self, ledger: &mut Ledger, id: &ResourceId, outcome: &Outcome) {
        if *outcome == Outcome::Applied
            && ledger.state().managed(id).is_some_and(|resource| resource.observed.live.is_some())
        {
            ledger.assume_healthy(id);
        }
    }
}

/// With its secrets in the clear.
fn request_of(ledger: &Ledger, id: &ResourceId, write: &InFlight) -> Option<Value> {
    let desired = ledger.state().managed(id)?.wanted().filter(|_| write.action.verb.sends_request())?;
    let mut request = write.request.as_ref().unwrap_or(&desired.document).value();
    secrets::unseal(ledger.vault(), &mut request, &desired.document);
    write.action.left_to_others.iter().for_each(|path| path.remove(&mut request));
    Some(request)
}

fn as_if_accepted(ledger: &Ledger, id: &ResourceId, write: &InFlight) -> Option<WriteResult> {
    let mut object =
        ledger.state().managed(id)?.object().map(|live| live.document.value()).unwrap_or_default();
    secrets::unmask_credentials(ledger.vault(), &mut object);
    match write.action.verb {
        Verb::DryRunCreate => return Some(Outcome::Accepted.into()),
        Verb::Recreate => return None,
        _ => overwrite(&mut object, request_of(ledger, id, write)?),
    }
    Some(WriteResult { object: Some(object), ..Outcome::Applied.into() })
}

/// The server knows nothing of what the plan would have written, so its answer would undo that.
fn with_condition_set(ledger: &Ledger, id: &ResourceId) -> Option<WriteResult> {
    if !ledger.planner().is_assumed(id) {
        return None;
    }
    let resource = ledger.state().resources.get(id)?;
    let mut object = resource.object()?.document.value();
    secrets::unmask_credentials(ledger.vault(), &mut object);
    let wanted = resource.desired.condition.as_ref()?.wanted.as_ref().map(Document::value);
    overwrite(&mut object, serde_json::json!({"status": {"conditions": Vec::from_iter(wanted)}}));
    Some(WriteResult { object: Some(object), ..Outcome::Accepted.into() })
}

fn overwrite(object: &mut Value, with: Value) {
    match (object, with) {
        (Value::Object(members), Value::Object(with)) => {
            with.into_iter()
                .for_each(|(key, value)| overwrite(members.entry(key).or_insert(Value::Null), value));
        }
        (object, with) => *object = with,
    }
}
