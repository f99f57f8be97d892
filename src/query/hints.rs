//! What a person can do about a resource that does not go ahead.

use serde_json::{Value, json};
use wherefore_core::plan::is_cluster;
use wherefore_core::plan::{failed_for_another_history, has_run};
use wherefore_core::state::{Failure, Resource, State};
use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::conflicts::{contested_value, may_cause, taken_by_another};
use wherefore_kinds::stack;
use wherefore_model::{FieldPath, Health, Hold, ResourceId, Segment, Skip, Until, Verb};

use crate::cluster_words::{hold_hint, turn_hint};

pub fn hint(state: &State, id: &ResourceId, resource: &Resource, skip: &Skip) -> Option<String> {
    let argument = id.as_argument();
    Some(match skip {
        Skip::Retrying | Skip::InSync if resource.drain_failure().is_some() => {
            "a drain is never forced; to skip it, put wherefore.dev/drain: never in the config's metadata.annotations, and apply the group with it".into()
        }
        Skip::InSync if stack::is_stack(id) && resource.attempt.failure.as_ref().is_some_and(|failure| !failure.is_retried()) => {
            "remove what blocks the deletion, and apply again".into()
        }
        Skip::Retrying if resource.attempt.failure.as_ref()?.fault.message.starts_with("namespaces ") => {
            format!("declare the Namespace {} too, or create it", id.namespace)
        }
        Skip::Contested => {
            "leave the field to it with wherefore.dev/ignore-fields, or stop the other controller".into()
        }
        Skip::Held(Hold::ManagedElsewhere { .. }) => {
            "to take it over as it runs, apply with --adopt; do not uninstall it with that tool, which would delete it".into()
        }
        Skip::Held(Hold::Returned) => returned_hint(id),
        Skip::Held(Hold::OtherHistory { .. }) => {
            "another state folder manages it; to take it over, apply with --adopt; to leave it, forget it".into()
        }
        Skip::Completed if has_run(id, resource) && resource.wanted()?.declaration.hook.is_some() => {
            format!("if what it made has gone, run it again with --replace {}", id.as_flag_value())
        }
        Skip::Hook if failed_for_another_history(resource) => format!("to run it again, pass --replace {}", id.as_flag_value()),
        Skip::InSync | Skip::Completed
            if !has_run(id, resource) && (*skip == Skip::Completed || matches!(resource.health(), Health::Failed(_))) =>
        {
            format!("a hook runs again when its manifest changes, or with --replace {}", id.as_flag_value())
        }
        Skip::Held(Hold::NeedsCascade { .. }) if resource.desired.withdrawal.is_some() => format!(
            "to go ahead, delete or prune again with --allow-cascade={}; to keep it, declare it again or forget it",
            id.as_flag_value()
        ),
        Skip::Held(Hold::NeedsCascade { .. }) => format!(
            "to go ahead, apply or roll back again with --allow-cascade={}; to keep that, undo the edit",
            asked_through(id, resource).as_flag_value()
        ),
        Skip::Held(Hold::InUse { by }) if by.is_hidden() => {
            "somebody who may see that object must change or delete it; to call this off, apply it again or forget it".into()
        }
        Skip::Held(Hold::InUse { by }) => format!(
            "it goes ahead once you change or delete {}; to call it off, apply this again or forget it",
            by.as_argument()
        ),
        Skip::Held(Hold::NeedsReplace { .. }) => format!(
            "to go ahead, apply with --replace {}{}",
            asked_through(id, resource).as_flag_value(),
            if resource.object().is_some() { "; to keep it as it is, declare that" } else { "" }
        ),
        Skip::Held(Hold::Blocked { remedy, .. }) => remedy.clone(),
        Skip::Held(Hold::Cluster { of, state }) => {
            let said = resource.observed.in_cluster.as_ref().and_then(|said| said.cluster.as_ref());
            hold_hint(of, *state, is_cluster(of).then_some(of).or(said))
        }
        Skip::Held(Hold::VersionSkew { .. }) => {
            "go one minor version at a time, the control plane first; or to go ahead, apply or roll back again with --allow-skew".into()
        }
        Skip::Waiting { on } if on.iter().any(|wait| matches!(wait.until, Until::Turn | Until::Upgraded)) => {
            return turn_hint(state, skip);
        }
        Skip::Held(Hold::NoFreeName { .. } | Hold::NameTaken) => "declare it under another name".into(),
        Skip::Held(Hold::Refused) => {
            let failure = resource.attempt.failure.as_ref()?;
            return conflict_hint(state, id, resource, failure)
                .or_else(|| refusal_hint(id, resource, failure));
        }
        Skip::Retrying if is_too_large(resource.attempt.failure.as_ref()?) => {
            return refusal_hint(id, resource, resource.attempt.failure.as_ref()?);
        }
        Skip::Retrying => return conflict_hint(state, id, resource, resource.attempt.failure.as_ref()?),
        Skip::Waiting { on }
            if resource.desired.withdrawal.is_some()
                && on.iter().any(|wait| matches!(wait.until, Until::Applied | Until::Healthy)) =>
        {
            format!(
                "a prune comes after the rest of its change; to delete it now: wherefore delete {argument}"
            )
        }
        Skip::Waiting { on } if on.iter().any(|wait| wait.until == Until::Deleted) => {
            let awaited = &on.first()?.resource;
            let is_held =
                matches!(state.managed(awaited)?.skip(), Some(Skip::Held(Hold::NeedsCascade { .. })));
            is_held.then(|| {
                format!(
                    "that deletion is held; to go ahead: wherefore delete {} --allow-cascade",
                    awaited.as_argument()
                )
            })?
        }
        Skip::Waiting { on } => {
            let undeclared = on.iter().find(|wait| !wait.resource.is_hidden() && state.managed(&wait.resource).is_none())?;
            format!("{} is not managed by wherefore; check its name in depends-on", undeclared.resource)
        }
        _ => return None,
    })
}

/// The resource that a command must name for this one.
fn asked_through<'a>(id: &'a ResourceId, resource: &'a Resource) -> &'a ResourceId {
    resource.composed().map_or(id, |composed| &composed.by)
}

/// The old object waits for the new one, which is refused for as long as the old one is there.
fn conflict_hint(state: &State, id: &ResourceId, resource: &Resource, failure: &Failure) -> Option<String> {
    let wanted = resource.wanted()?.document.value();
    let leaving = state.of_kind(&id.target, &id.group, &id.kind).filter(|(other, old)| {
        old.desired.withdrawal.is_some() && may_cause(other, id, &failure.fault.message)
    });
    let leaving = Vec::from_iter(leaving);
    let holders = Vec::from_iter(leaving.iter().filter_map(|(_, old)| Some(old.object()?.document.value())));
    if let Some(value) = taken_by_another(&holders, &wanted, &failure.fault.message) {
        return Some(format!("a Service that is not being pruned has {value}; choose another"));
    }
    let (old, has) = leaving.into_iter().find_map(|(other, old)| {
        let value = contested_value(&old.object()?.document.value(), &wanted)
            .map(|value| format!("still has {value}"));
        let is_blamed =
            failure.fault.message.contains("quota") || failure.fault.message.contains(&other.name);
        Some((other, value.or_else(|| is_blamed.then(|| "may be in its way".into()))?))
    })?;
    Some(format!(
        "{old} {has}, and is pruned only after this is applied; to swap them, with a short gap, run `wherefore delete {}`, which then sends this again",
        old.as_argument()
    ))
}

/// The server's wording is not trusted to say which it is, so the hint gives each way out.
fn refusal_hint(id: &ResourceId, resource: &Resource, failure: &Failure) -> Option<String> {
    if let Some(composed) =
        resource.desired.declared.as_ref().and_then(|desired| desired.declaration.composed.as_ref())
        && !stack::is_stack(id)
    {
        return Some(format!("it is mapped from {} by {}; correct one of them", composed.from, composed.by));
    }
    let in_place = matches!(failure.verb, Verb::Update | Verb::Adopt) && failure.fault.code == Some(422);
    if !failure.fault.is_explained() {
        return None;
    }
    Some(if stack::is_stack(id) {
        "it is not sent again until you apply".into()
    } else if is_too_large(failure) {
        "the object is too large for the server, whatever its on-change is; split it, or keep the data elsewhere".into()
    } else if !in_place {
        "correct the manifest, and apply again".into()
    } else if let Some(command) = stale_default_command(id, resource, &failure.fault.message) {
        format!("a value that the server filled in is in the way; run this, and apply again: {command}")
    } else if !resource.observed.drift.is_empty() {
        "an outside edit is in the way; undo it, or have it removed with wherefore.dev/on-drift: strict"
            .into()
    } else if let Some(lost) = kinds::loss::by_deletion(id, resource.object().map(|live| &live.document))
        && !kinds::can_orphan(id)
    {
        format!(
            "correct the manifest; if the field can't change in place, only a new {} can have it, and recreating this one would lose {lost}",
            id.kind
        )
    } else if kinds::can_orphan(id) {
        "correct the manifest; if the field can't change in place, set wherefore.dev/on-change to \
        orphan-and-recreate, which keeps its pods and claims (existing claims are not resized)"
            .into()
    } else {
        "correct the manifest; if the field can't change in place, set wherefore.dev/on-change to \
        recreate (delete, then create) or rename (create under a new name), or give its set such a rule: wherefore configure"
            .into()
    })
}

/// The limit on a ConfigMap's or a Secret's data, on all annotations, or on a request.
fn is_too_large(failure: &Failure) -> bool {
    let signs = [
        "than 1048576 bytes",
        "at most 1048576 bytes",
        "262144 bytes",
        "request is too large",
        "larger than max",
    ];
    failure.fault.code == Some(413) || signs.iter().any(|sign| failure.fault.message.contains(sign))
}

/// Nobody owns a default, so no apply removes it, even when a new value of its sibling forbids it.
fn stale_default_command(id: &ResourceId, resource: &Resource, message: &str) -> Option<String> {
    let field: FieldPath = message.split_once(": Forbidden")?.0.rsplit([' ', '[']).next()?.parse().ok()?;
    let (desired, live) = (resource.wanted()?.document.value(), resource.object()?.document.value());
    let (Segment::Key(name), parents) = field.0.split_last()? else { return None };
    if field.get(&live).is_none() || field.get(&desired).is_some() {
        return None;
    }
    let mut patch = FieldPath(parents.into()).get(&desired).filter(|parent| parent.is_object())?.clone();
    patch[name] = Value::Null;
    for parent in parents.iter().rev() {
        let Segment::Key(key) = parent else { return None };
        patch = json!({key: patch});
    }
    // It is shown for pasting into a shell, so it must stay within its quotes.
    let patch = Some(patch.to_string()).filter(|patch| !patch.contains(['\'', '<']))?;
    Some(format!(
        "kubectl patch {} --type=merge -p '{patch}'",
        id.named(resource.current_name(id)).as_argument()
    ))
}

pub fn returned_hint(id: &ResourceId) -> String {
    format!("to keep it, declare it again or forget it; otherwise: wherefore delete {}", id.as_argument())
}
