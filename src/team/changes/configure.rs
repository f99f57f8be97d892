//! A set's rules, among which is whose rights it is written with.

use axum::response::Response;
use wherefore_core::set_rules::{AWS_ROLE, SERVICE_ACCOUNT};
use wherefore_engine::not_open;
use wherefore_kube::reviews::ResourceAttributes;
use wherefore_model::request::ConfigureRequest;
use wherefore_model::{Error, Result, ServiceAccount};

use super::resources::refuse_context;
use super::{ADMIN, Gate, only_local};

pub async fn configure(gate: Gate, mut request: ConfigureRequest) -> Result<Response> {
    refuse_context(&request.caller)?;
    let unsets = |key| request.unset.iter().any(|unset| unset == key);
    if request.location.is_some() {
        return Err(only_local("a location"));
    } else if request.rules.contains_key(AWS_ROLE) || unsets(AWS_ROLE) {
        return Err(only_local("an AWS role"));
    } else if unsets(SERVICE_ACCOUNT) {
        return Err(Error::forbidden(
            "without its service account, the set would be written with the daemon's own rights",
        )
        .hint("name another account, or run this on the daemon's machine"));
    }
    let set = gate.enter_open_or_not(ADMIN, &request.set).await?;
    match request.rules.get(SERVICE_ACCOUNT) {
        Some(account) => {
            let impersonation = impersonation_of(&ServiceAccount::parse(account)?);
            if !gate
                .caller
                .team
                .clusters
                .at(&set.location)
                .is_allowed(&gate.caller.user, &impersonation)
                .await?
            {
                return Err(gate.caller.refusal(&impersonation));
            }
            request.location = (!set.is_placed).then(|| set.location.clone());
        }
        None if set.is_open => {}
        None => return Err(not_open(&request.set)),
    }
    gate.pass(&set, &request, request.wait_options).await
}

fn impersonation_of(account: &ServiceAccount) -> ResourceAttributes {
    let (namespace, name) = account.namespace_and_name();
    ResourceAttributes {
        verb: "impersonate",
        group: String::new(),
        resource: "serviceaccounts".into(),
        namespace: namespace.into(),
        name: name.into(),
    }
}
