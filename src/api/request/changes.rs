//! Checks the bodies of changes. What depends on the state, and how options combine, is left to the engine.

use std::collections::BTreeSet;

use wherefore_model::manifest::check_name;
use wherefore_model::request::{
    AllowCascade, ApplyRequest, ConfigureRequest, MoveRequest, ResourcesRequest, RollbackRequest,
    UnmanagedNodegroup, WaitOptions,
};
use wherefore_model::sources::AddSourceRequest;
use wherefore_model::{Command, Error, Location, OUR_GROUP, RawManifest, Result, Selection, Source};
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
    if let Some((member, routes)) = member_not_for(command, &request) {
        return Err(Error::input(format!("{} does not take {member}", command_word(command)))
            .hint(format!("of the routes that share this body, only {routes}")));
    }
    if request.all && !request.resources.is_empty() {
        return Err(Error::input("all cannot be used with resources").hint("leave one out"));
    }
    let lacks_message = request.message.as_ref().is_none_or(|message| message.trim().is_empty());
    if command == Command::Pause && lacks_message && !request.dry_run {
        return Err(Error::input("a pause needs a message").hint("say why, for whoever finds it paused"));
    }
    if request.resources.is_empty() && request.unmanaged_nodegroups.is_empty() && !request.all {
        return Err(Error::input("resources is empty").hint("name at least one"));
    }
    for (index, selection) in request.resources.iter().enumerate() {
        if selection.resource.is_none() && selection.set.is_none() && selection.selector.is_none() {
            return Err(Error::input(format!("resources[{index}].resource is missing"))
                .hint("a change names a resource as kind/name, or a set, or a selector"));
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

pub fn add_source(request: AddSourceRequest) -> Result<AddSourceRequest> {
    let location = request.settings.location.as_ref();
    location
        .map(locations::check_cluster_or_folder)
        .transpose()
        .map_err(|error| error.at("settings.location"))?;
    Ok(request)
}

pub fn rollback(request: RollbackRequest) -> Result<RollbackRequest> {
    check_optional("set", request.set.as_deref())?;
    check_caller("rollback", &request.caller).map(|()| request)
}

pub fn configure(request: ConfigureRequest) -> Result<ConfigureRequest> {
    check_optional("set", Some(&request.set))?;
    request
        .location
        .iter()
        .try_for_each(locations::check_cluster_or_folder)
        .map_err(|error| error.at("location"))?;
    if request.rules.is_empty() && request.unset.is_empty() {
        return Err(Error::input("rules and unset are empty").hint("/v1/sets shows the rules"));
    }
    if request.caller.resource.is_some() || request.caller.namespace.is_some() {
        return Err(Error::input("configure takes no resource and no namespace").hint("a rule can name them"));
    }
    check_caller("configure", &request.caller).map(|()| request)
}

fn check_caller(route: &str, caller: &Selection) -> Result<()> {
    let members = [
        ("region", &caller.region),
        ("kind", &caller.kind),
        ("set", &caller.set),
        ("selector", &caller.selector),
    ];
    if let Some((member, _)) = members.iter().find(|(_, value)| value.is_some()) {
        return Err(Error::input(format!("{route} does not take caller.{member}"))
            .hint("narrow it with set or target"));
    }
    selections::check(caller).map_err(|error| error.at("caller"))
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
fn member_not_for(command: Command, request: &ResourcesRequest) -> Option<(&'static str, &'static str)> {
    let allows_cascade = match &request.allow_cascade {
        AllowCascade::All(all) => *all,
        AllowCascade::Named(names) => !names.is_empty(),
    };
    let delete = (command == Command::Delete, "/v1/delete does");
    let acting = (matches!(command, Command::Delete | Command::Resume), "/v1/delete and /v1/resume do");
    let planning = (command != Command::Forget, "/v1/delete, /v1/pause and /v1/resume do");
    let members = [
        ("allow_cascade", allows_cascade, delete),
        ("strays", !request.unmanaged_nodegroups.is_empty(), delete),
        ("dry_run", request.dry_run, planning),
        ("digest", request.digest.is_some(), planning),
        ("patience.wait", request.wait_options.wait, acting),
        ("patience.timeout_ms", request.wait_options.timeout_ms != WaitOptions::default().timeout_ms, acting),
        (
            "all",
            request.all,
            (matches!(command, Command::Pause | Command::Resume), "/v1/pause and /v1/resume do"),
        ),
        ("duration_ms", request.duration_ms.is_some(), (command == Command::Pause, "/v1/pause does")),
    ];
    members.into_iter().find_map(|(member, is_given, (is_taken, routes))| {
        (is_given && !is_taken).then_some((member, routes))
    })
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
pub fn region_of(raw: &RawManifest) -> Result<Option<String>> {
    if !REGION_FIELDS.iter().any(|(_, kind, _)| raw.object.text().contains(kind)) {
        return Ok(None);
    }
    let manifest = raw.clone().parse()?;
    let field =
        REGION_FIELDS.iter().find(|(group, kind, _)| manifest.group() == *group && manifest.kind() == *kind);
    Ok(field.and_then(|(.., pointer)| manifest.object.pointer(pointer)?.as_str()).map(Into::into))
}
