//! Checks a selection, in a query or in a change.

use wherefore_model::manifest::check_name;
use wherefore_model::policy::NameRef;
use wherefore_model::{Error, Result, Selection, is_aws_account_id};

use super::check_optional;
use super::locations::check_region;

pub fn check(selection: &Selection) -> Result<()> {
    let Selection { resource, namespace, target, context, cluster_endpoint, cluster_uid, region, .. } =
        selection;
    let named = resource.as_deref().map(NameRef::parse).transpose()?;
    // The empty one is that of a kind with no namespaces, and matches no other.
    if let Some(namespace) = namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
        check_name("namespace", namespace)?;
        if let Some(resource) = resource
            && named.and_then(|named| named.namespace).is_some_and(|own| own != *namespace)
        {
            return Err(Error::input(format!("{resource} is not in namespace {namespace}"))
                .hint("name the namespace once"));
        }
    }
    for (member, text) in
        [("kind", &selection.kind), ("selector", &selection.selector), ("set", &selection.set)]
    {
        check_optional(member, text.as_deref())?;
        if resource.is_some() && text.is_some() && member != "set" {
            return Err(Error::input(format!("a resource cannot be named together with a {member}"))
                .hint("leave one out"));
        }
    }
    if selection.with_parts && resource.is_none() {
        return Err(Error::input("with_parts needs a resource").hint("name a Cluster, as cluster/NAME"));
    }
    target.as_deref().map(check_target).transpose()?;
    region.as_deref().map(check_region).transpose()?;
    let is_account = |account: &str| is_aws_account_id(account) || account == Selection::UNKNOWN_ACCOUNT;
    if !selection.aws_account.as_deref().is_none_or(is_account) {
        return Err(Error::input("aws_account is not the id of an AWS account").hint("it has 12 digits"));
    }
    check_optional("context", context.as_deref())?;
    check_optional("cluster_uid", cluster_uid.as_deref())?;
    if cluster_uid.is_some() && cluster_endpoint.is_none() {
        return Err(Error::input("cluster_uid needs cluster_endpoint")
            .hint("both are in the `identity` that /v1/sets shows"));
    }
    Ok(())
}

fn check_target(target: &str) -> Result<()> {
    let is_valid = match target.split_once(':') {
        None => matches!(target, "kube" | "audit-log") || target.starts_with("kube#"),
        Some(("kube" | "aws", rest)) => !rest.is_empty(),
        Some(("dir", path)) => path.starts_with('/'),
        Some(_) => false,
    };
    if is_valid {
        return Ok(());
    }
    Err(Error::input(format!("`{target}` is not the name of a target"))
        .hint("write kube, kube:CONTEXT, dir:/ABSOLUTE/PATH or aws:ACCOUNT:REGION, as `status` shows it"))
}
