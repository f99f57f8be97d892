//! From a decision to a request with its secrets in the clear, and from the result back to what may be recorded.

use std::sync::Arc;

use serde_json::Value;
use wherefore_core::secrets;
use wherefore_core::state::Resource;
use wherefore_model::provider::{ProgressSender, Provider, RepairEvent, WriteRequest, WriteResult};
use wherefore_model::scope::Scope;
use wherefore_model::{Action, Document, Outcome, ProviderError, ResourceId, Retry, Verb, object};

use super::InFlight;
use crate::ledger::Ledger;

pub struct UnsealedWrite {
    pub request: WriteRequest,
    /// What an error about it could quote, if the resource has any secrets.
    pub secrets: Option<Vec<Value>>,
    pub credentials: Vec<Value>,
    /// What it says of itself at the target once it is done, if it is a repair.
    pub repair: Option<String>,
}

impl UnsealedWrite {
    pub fn send(
        self,
        provider: Arc<dyn Provider>,
        progress: ProgressSender,
    ) -> impl Future<Output = WriteResult> + Send + use<> {
        let Self { request, secrets, credentials, repair } = self;
        // A write in flight must not keep its provider's watches going.
        let repair = repair.map(|message| {
            let WriteRequest { object, api_version, impersonate, .. } = &request;
            let event = RepairEvent {
                object: object.clone(),
                api_version: api_version.clone(),
                uid: String::new(),
                message,
                impersonate: impersonate.clone(),
            };
            (Arc::downgrade(&provider), event)
        });
        let result = provider.execute_with_progress(request, progress);
        async move {
            let result = result.await;
            if let (Outcome::Applied, Some(answer)) = (&result.outcome, &result.object)
                && let Some((provider, event)) = repair
                && let Some(provider) = provider.upgrade()
            {
                provider.post_event(RepairEvent { uid: object::uid(answer).into(), ..event }).await;
            }
            scrubbed(result, secrets, &credentials)
        }
    }
}

/// `Err` is the outcome of a write that must not be sent.
pub fn unseal(ledger: &Ledger, id: &ResourceId, write: &InFlight) -> Result<UnsealedWrite, Outcome> {
    if !ledger.planner().may_send(id, write.decision) {
        return Err(Outcome::Cancelled);
    }
    let (state, action) = (ledger.state(), &write.action);
    let in_cluster = state.managed(id).filter(|_| state.is_cluster(&id.target));
    let repair = in_cluster.and_then(|resource| wherefore_query::repair_words(state, id, resource, action));
    Ok(UnsealedWrite { repair, ..unsealed(ledger, id, action.clone(), write.request.as_ref())? })
}

/// `decided` is the request, unless that is the declared document.
pub fn unsealed(
    ledger: &Ledger,
    id: &ResourceId,
    action: Action,
    decided: Option<&Document>,
) -> Result<UnsealedWrite, Outcome> {
    if action.verb == Verb::SetCondition {
        let request = decided.map(Document::value).unwrap_or_default();
        let api_version = object::text(&request, "/apiVersion").into();
        let request = WriteRequest {
            object: id.clone(),
            api_version,
            action,
            request,
            scope: Scope::All,
            dry_run: false,
            impersonate: ledger.state().condition_writer_of(id),
        };
        return Ok(UnsealedWrite { request, secrets: None, credentials: Vec::new(), repair: None });
    }
    let resource = ledger.state().managed(id).ok_or(Outcome::Cancelled)?;
    let desired = resource.desired.declared.as_ref().ok_or(Outcome::Cancelled)?;
    let has_secrets = secrets::is_or_was_sensitive(id, resource);
    let (document, mut request) = (decided.unwrap_or(&desired.document), Value::Null);
    if action.verb.sends_request() {
        request = document.value();
        if (has_secrets || secrets::may_have_credentials(document))
            && secrets::unseal(ledger.vault(), &mut request, &desired.document).is_none()
        {
            let message =
                "a secret value is missing from the state folder; apply the manifest again to supply it";
            return Err(Outcome::Failed(ProviderError::new(Retry::Never, message)));
        }
        if ledger.state().is_cluster(&id.target) {
            request["metadata"]["annotations"][object::HISTORY] = ledger.state().history.as_str().into();
        }
    }
    let request = WriteRequest {
        object: id.named(&action.name),
        api_version: desired.api_version.clone(),
        action,
        request,
        scope: desired.policy.scope.clone(),
        dry_run: false,
        impersonate: ledger.state().writer_of(id),
    };
    Ok(UnsealedWrite {
        request,
        credentials: secrets::credentials_of(ledger.vault(), resource, decided),
        secrets: has_secrets.then(|| secrets::secrets_of(ledger.vault(), ledger.state(), id)),
        repair: None,
    })
}

/// What an error about a dry run of the resource could quote.
pub fn credentials_of(ledger: &Ledger, resource: &Resource) -> Vec<Value> {
    secrets::credentials_of(ledger.vault(), resource, None)
}

fn scrubbed(mut result: WriteResult, secrets: Option<Vec<Value>>, credentials: &[Value]) -> WriteResult {
    let scrub = |message: &mut String| {
        let without_secrets = match &secrets {
            Some(secrets) => secrets::scrub(message, secrets),
            None => secrets::elide_echoes(message),
        };
        *message = secrets::scrub_credentials(&without_secrets, credentials);
    };
    result.warnings.iter_mut().for_each(scrub);
    if let Outcome::Failed(error) = &mut result.outcome {
        scrub(&mut error.message);
        error.shorten();
    }
    result
}
