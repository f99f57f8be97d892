//! From a decision to a job with its secrets in the clear, and from the answer back to what may be recorded.

use serde_json::Value;

use super::Engine;
use crate::model::scope::Scope;
use crate::model::{Document, Fault, Outcome, Persistence, ResourceId, Seq, Verb, object};
use crate::projection::Resource;
use crate::secrets;
use crate::target::{Answer, Job};

impl Engine {
    /// The job, with the secrets that an error about it could quote, if the resource has any.
    pub(super) fn job(&self, id: &ResourceId) -> Result<(Job, Option<Vec<Value>>), Outcome> {
        let order = self.dispatch.order(id).ok_or(Outcome::Cancelled)?;
        if order.action.verb == Verb::SetCondition {
            let request = order.request.as_ref().map(Document::value).unwrap_or_default();
            let (object, api_version) = (id.clone(), object::text(&request, "/apiVersion").into());
            return Ok((
                Job {
                    object,
                    api_version,
                    action: order.action.clone(),
                    request,
                    scope: Scope::All,
                    dry_run: false,
                },
                None,
            ));
        }
        // It may have queued for long. Whatever was asked since then takes effect before it is sent.
        let resource = self.state().managed(id).filter(|resource| is_still_wanted(resource, order.decision));
        let desired = resource.and_then(|found| found.desired.as_ref()).ok_or(Outcome::Cancelled)?;
        let mut job = Job {
            object: id.named(&order.action.name),
            api_version: desired.api_version.clone(),
            action: order.action.clone(),
            request: Value::Null,
            scope: desired.policy.scope.clone(),
            dry_run: false,
        };
        let has_secrets = resource.is_some_and(|resource| is_or_was_sensitive(id, resource));
        if !matches!(order.action.verb, Verb::Delete | Verb::Retire) {
            job.request = order.request.as_ref().unwrap_or(&desired.document).value();
            if has_secrets && secrets::unseal(&self.vault, &mut job.request, &desired.document).is_none() {
                let message =
                    "a secret value is missing from the state folder; apply the manifest again to supply it";
                return Err(Outcome::Failed(Fault::new(Persistence::Lasting, message)));
            }
        }
        Ok((job, has_secrets.then(|| self.secrets_of(id))))
    }

    /// Those that are declared, those that were last written, and all that a stack has had.
    pub(super) fn secrets_of(&self, id: &ResourceId) -> Vec<Value> {
        let Some(resource) = self.state().resources.get(id) else { return Vec::new() };
        let declared = resource.desired.iter().map(|desired| &desired.document);
        let documents = declared.chain(resource.baseline.iter().map(|baseline| &baseline.declared));
        let earlier = resource.ever_sealed.iter().filter_map(|token| self.vault.reveal(token));
        documents.flat_map(|document| secrets::secrets_of(&self.vault, document)).chain(earlier).collect()
    }
}

/// An error can quote the live object, whose secrets the new manifest may no longer mention.
fn is_or_was_sensitive(id: &ResourceId, resource: &Resource) -> bool {
    let declared = resource.desired.iter().map(|desired| &desired.document);
    let mut documents = declared.chain(resource.object().map(|live| &live.document));
    !resource.ever_sealed.is_empty()
        || documents.any(|document| {
            let text = document.text();
            (id.is("", "Secret") || text.contains("sensitive-fields"))
                && !secrets::sensitive_paths(id, &document.value(), &[]).is_empty()
        })
}

fn is_still_wanted(resource: &Resource, decision: Seq) -> bool {
    resource.asked_at().max(resource.paused) < Some(decision)
}

pub fn scrubbed(mut answer: Answer, secrets: Option<Vec<Value>>) -> Answer {
    if let Outcome::Failed(fault) = &mut answer.outcome {
        fault.message = match secrets {
            Some(secrets) => secrets::scrub(&fault.message, &secrets),
            None => secrets::elide_echoes(&fault.message),
        };
        fault.shorten();
    }
    answer
}
