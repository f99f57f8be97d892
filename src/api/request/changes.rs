//! Checks the bodies of changes. What depends on the state, and how options combine, is left to the engine.

use std::collections::BTreeSet;

use wherefore_model::manifest::check_name;
use wherefore_model::request::{
    AllowCascade, ApplyRequest, MoveRequest, ResourcesRequest, RollbackRequest, UnmanagedNodegroup,
    WaitOptions,
};
use wherefore_model::{Command, Error, Location, OUR_GROUP, RawManifest, Result, Source};
use wherefore_query::command_word;

use super::{check_optional, locations, selections};

pub fn apply(request: ApplyRequest) -> Result<ApplyRequest> {
    check_name("default_namespace", &request.default_namespace)?;
    if let Some(location) = &request.location {
        locations::check_cluster_or_folder(location).map_err(|error| error.at("location"))?;
    }
    if request.options.reveal_secrets && !request.location.as_ref().is_some_and(Location::is_directory) {
        return Err(Error::input("--reveal-secrets needs a directory target")
            .hint("leave it out: a cluster or a stack gets the values anyway, and a plan never shows them"));
    }
    for (index, manifest) in request.manifests.iter().enumerate() {
        check_source(&manifest.source)
            .map_err(|error| error.at(format_args!("manifests[{index}].source")))?;
    }
    check_accounts(&request).map(|()| request)
}

pub fn resources(command: Command, request: ResourcesRequest) -> Result<ResourcesRequest> {
    if command != Command::Delete
        && let Some(member) = member_for_delete(&request)
    {
        return Err(Error::input(format!("{} does not take {member}", command_word(command)))
            .hint("of the routes that share this body, only /v1/delete does"));
    }
    if command == Command::Pause && request.message.as_ref().is_none_or(|message| message.trim().is_empty()) {
        return Err(Error::input("a pause needs a message").hint("say why, for whoever finds it paused"));
    }
    if request.resources.is_empty() && request.unmanaged_nodegroups.is_empty() {
        return Err(Error::input("resources is empty").hint("name at least one"));
    }
    for (index, selection) in request.resources.iter().enumerate() {
        if selection.resource.is_none() {
            return Err(Error::input(format!("resources[{index}].resource is missing"))
                .hint("a change names each resource, as kind/name"));
        }
        selections::check(selection).map_err(|error| error.at(format_args!("resources[{index}]")))?;
    }
    let mut seen = BTreeSet::new();
    for (index, nodegroup) in request.unmanaged_nodegroups.iter().enumerate() {
        check_nodegroup(nodegroup).map_err(|error| error.at(format_args!("strays[{index}]")))?;
        if !seen.insert((nodegroup.location.to_string(), &nodegroup.cluster, &nodegroup.name)) {
            return Err(Error::input(format!("strays[{index}]: nodegroup {} appears twice", nodegroup.name)));
        }
    }
    Ok(request)
}

pub fn rollback(request: RollbackRequest) -> Result<RollbackRequest> {
    check_optional("set", request.set.as_deref())?;
    if request.caller.region.is_some() {
        return Err(Error::input("rollback does not take caller.region").hint("narrow it with set or target"));
    }
    selections::check(&request.caller).map_err(|error| error.at("caller"))?;
    Ok(request)
}

pub fn move_set(request: MoveRequest) -> Result<MoveRequest> {
    check_optional("set", Some(&request.set))?;
    locations::check_cluster_or_folder(&request.location).map_err(|error| error.at("location"))?;
    if request.location.is_directory() {
        return Err(
            Error::input("a set moves only from one cluster to another").hint("pass --target kube:CONTEXT")
        );
    }
    Ok(request)
}

fn check_source(source: &Source) -> Result<()> {
    check_optional("commit.id", source.commit.as_ref().map(|commit| commit.id.as_str()))
}

/// A member that has its default asks for nothing, so clients may send it to any route.
fn member_for_delete(request: &ResourcesRequest) -> Option<&'static str> {
    let allows_cascade = match &request.allow_cascade {
        AllowCascade::All(all) => *all,
        AllowCascade::Named(names) => !names.is_empty(),
    };
    let members = [
        ("allow_cascade", allows_cascade),
        ("strays", !request.unmanaged_nodegroups.is_empty()),
        ("dry_run", request.dry_run),
        ("patience.wait", request.wait_options.wait),
        ("patience.timeout_ms", request.wait_options.timeout_ms != WaitOptions::default().timeout_ms),
    ];
    members.into_iter().find_map(|(member, is_given)| is_given.then_some(member))
}

fn check_nodegroup(
    UnmanagedNodegroup { location, cluster, name, stack, .. }: &UnmanagedNodegroup,
) -> Result<()> {
    locations::check_account(location).map_err(|error| error.at("location"))?;
    check_name("cluster", cluster)?;
    check_name("name", name)?;
    stack.as_ref().map_or(Ok(()), |stack| check_name("stack", stack))
}

/// A stack with no account would be sent to the cluster, and an account with no stack be recorded for nothing.
fn check_accounts(request: &ApplyRequest) -> Result<()> {
    let mut given = BTreeSet::new();
    for (index, account) in request.accounts.iter().enumerate() {
        let place = || format!("accounts[{index}]");
        let region = locations::check_account(account).map_err(|error| error.at(place()))?;
        if !given.insert(region) {
            return Err(Error::input(format!("region {region} appears twice")).at(place()));
        }
    }
    if request.location.as_ref().is_some_and(Location::is_directory) {
        if given.is_empty() {
            return Ok(());
        }
        return Err(Error::input("a directory takes no accounts").hint("stacks are only files there"));
    }
    let mut unused = given.clone();
    for manifest in &request.manifests {
        let Some(region) = region_of(manifest)? else { continue };
        if !given.contains(&*region) {
            return Err(Error::input(format!("accounts has none for region {region}")).at(&manifest.source));
        }
        unused.remove(&*region);
    }
    unused.first().map_or(Ok(()), |region| {
        Err(Error::input(format!("accounts has region {region}, where the input has no stack")))
    })
}

/// The kinds that declare stacks, each with where it names their region.
const REGION_FIELDS: [(&str, &str, &str); 2] =
    [(OUR_GROUP, "Stack", "/spec/region"), ("eksctl.io", "ClusterConfig", "/metadata/region")];

/// Most manifests are told by their text, and not parsed.
fn region_of(raw: &RawManifest) -> Result<Option<String>> {
    if !REGION_FIELDS.iter().any(|(_, kind, _)| raw.object.text().contains(kind)) {
        return Ok(None);
    }
    let manifest = raw.clone().parse()?;
    let field =
        REGION_FIELDS.iter().find(|(group, kind, _)| manifest.group() == *group && manifest.kind() == *kind);
    Ok(field.and_then(|(.., pointer)| manifest.object.pointer(pointer)?.as_str()).map(Into::into))
}
