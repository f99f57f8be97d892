//! Says which machines a change replaces, with their number where the objects have it.

use serde_json::Value;
use wherefore_model::diff::FieldChange;
use wherefore_model::object::text;
use wherefore_model::{Action, Document, ResourceId, Segment, Users, Verb};

use super::{Effect, Part, Reach, effects, machines_of};
use crate::cluster_api::classes;
use crate::cluster_api::machines::{self, counted};
use crate::cluster_api::parts::is_class;
use crate::cluster_api::topology::{self, CONTROL_PLANE, Group};

const ONLY_NEW: &str = "this reaches no running machine: only new ones get it";

/// Without an action, the changes are somebody else's.
pub fn impact(
    id: &ResourceId,
    action: Option<&Action>,
    changes: &[FieldChange],
    [before, after]: [&Document; 2],
) -> Option<String> {
    let effects = effects(id, changes);
    let gravest = effects.iter().map(|(reach, _)| *reach).min()?;
    let (before, after) = (before.value(), after.value());
    let users = action.and_then(|action| action.users.as_deref());
    match id.kind.as_str() {
        // What refers to the new copy has the impact.
        _ if action.is_some_and(|action| action.verb == Verb::Rename) => None,
        // Each Cluster has copies of its class's templates, and those are rotated.
        _ if users.is_some() && !is_class(id) => {
            Some(in_clusters(&[(Reach::MayReplace, Part::Whole)], &after, users))
        }
        _ if gravest == Reach::OnlyNewMachines => action.map(|_| ONLY_NEW.into()),
        "ClusterClass" => Some(in_clusters(&effects, &after, users)),
        "Cluster" => in_topology(id, &effects, &before, &after),
        _ => in_group(id, gravest, &before, &after),
    }
}

fn verb(reach: Reach) -> &'static str {
    if reach == Reach::Replaces { "this replaces" } else { "this may replace" }
}

fn in_group(id: &ResourceId, reach: Reach, before: &Value, after: &Value) -> Option<String> {
    let (spec, earlier) = (&after["spec"], &before["spec"]);
    let bootstrap = &spec["template"]["spec"]["bootstrap"];
    // The controller has followed the pool's new bootstrap config, which was the change.
    let has_followed = id.kind == "MachinePool"
        && reach == Reach::MayReplace
        && bootstrap["configRef"].is_object()
        && spec["failureDomains"] == earlier["failureDomains"];
    if has_followed || before["status"]["externalManagedControlPlane"] == true {
        return None;
    }
    if spec["refreshPreferences"]["disable"] == true {
        return Some(format!("{ONLY_NEW}, since refreshPreferences.disable is set"));
    }
    let running = before["status"]["replicas"].as_i64().or(earlier["replicas"].as_i64());
    let count = running.map(|running| running.min(spec["replicas"].as_i64().unwrap_or(running)));
    if count == Some(0) {
        return (running == Some(0)).then(|| "this reaches no running machine: it has none".into());
    }
    // In the middle of a rollout, the change may be a return to what most machines still have.
    let updated =
        before["status"]["upToDateReplicas"].as_i64().or(before["status"]["updatedReplicas"].as_i64());
    let limit =
        if updated.is_some_and(|updated| Some(updated) < running) && count.is_some() { "up to " } else { "" };
    let mut words = format!("{} {limit}{}", verb(reach), count.map_or(machines_of(id).into(), counted));
    let strategies = [&spec["strategy"], &spec["rolloutStrategy"], &spec["rollout"]["strategy"]];
    let strategy = strategies.into_iter().find(|strategy| strategy.is_object()).unwrap_or(&Value::Null);
    if strategy["type"] == "OnDelete" {
        words += ", as each is deleted by hand";
    } else if let Some(batch) = count.filter(|count| *count > 1).and_then(|count| batch(id, strategy, count))
    {
        words += &format!(", {batch} at a time");
    }
    let start =
        |spec: &Value| spec["rolloutAfter"].as_str().or(spec["rollout"]["after"].as_str()).map(str::to_owned);
    if let Some(start) = start(spec).filter(|time| Some(time) != start(earlier).as_ref()) {
        words += &format!(", with a rollout due at {start}");
    }
    if spec["paused"] == true {
        words += ", once it is no longer paused";
    }
    Some(words)
}

/// How many machines are replaced at once. A pool's provider decides that for itself.
fn batch(id: &ResourceId, strategy: &Value, count: i64) -> Option<i64> {
    if id.kind == "MachinePool" || machines::is_provider_pool(id) {
        return None;
    }
    if id.kind != "MachineDeployment" {
        return Some(1);
    }
    let limit = |name: &str, rounding: i64| match &strategy["rollingUpdate"][name] {
        Value::String(share) => {
            let percent: i64 = share.strip_suffix('%')?.parse().ok()?;
            Some(percent.saturating_mul(count).saturating_add(rounding) / 100)
        }
        number => number.as_i64(),
    };
    let (surge, unavailable) = (limit("maxSurge", 99).unwrap_or(1), limit("maxUnavailable", 0).unwrap_or(0));
    Some(surge.saturating_add(unavailable).clamp(1, count))
}

/// The gravest of the effects on a group. `workers` has the lists that their items are in.
fn reach_of(effects: &[Effect], workers: &Value, list: &str, name: &str) -> Option<Reach> {
    let covers = |part: &Part| match part {
        Part::Whole => true,
        Part::ControlPlane => list == CONTROL_PLANE,
        Part::Workers { list: own, item: Segment::Where(_, own_name) } => *own == list && own_name == name,
        Part::Workers { list: own, item } => {
            *own == list && item.child(&workers[list]).is_some_and(|item| text(item, "/class") == name)
        }
    };
    effects.iter().filter(|(_, part)| covers(part)).map(|(reach, _)| *reach).min()
}

/// `None` if no group says how many machines it has.
fn total<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Option<String> {
    let counts = Vec::from_iter(groups.into_iter().map(|group| group.replicas));
    let known = counts.iter().flatten().copied().reduce(i64::saturating_add)?;
    Some(format!("{}{}", if counts.contains(&None) { "at least " } else { "" }, counted(known)))
}

fn in_topology(id: &ResourceId, effects: &[Effect], before: &Value, after: &Value) -> Option<String> {
    let (mut groups, staying) = (topology::groups(before), topology::groups(after));
    groups.retain_mut(|group| {
        let Some(later) =
            staying.iter().find(|later| (&later.list, &later.name) == (&group.list, &group.name))
        else {
            return false;
        };
        group.replicas = group.replicas.map(|count| count.min(later.replicas.unwrap_or(count)));
        group.replicas != Some(0)
    });
    let sentence = |reach| {
        let is_reached =
            |group: &&Group| reach_of(effects, &Value::Null, &group.list, &group.name) == Some(reach);
        let reached = Vec::from_iter(groups.iter().filter(is_reached));
        let names = Vec::from_iter(reached.iter().map(|group| match group.list == CONTROL_PLANE {
            true => "the control plane".into(),
            false => format!("group {}", group.name),
        }));
        let machines = total(reached).unwrap_or(machines_of(id).into());
        (!names.is_empty()).then(|| format!("{} {machines}, in {}", verb(reach), names.join(", ")))
    };
    joined([Reach::Replaces, Reach::MayReplace].map(sentence))
}

fn in_clusters(effects: &[Effect], class: &Value, users: Option<&Users>) -> String {
    let is_complete = users.is_some_and(|users| users.is_complete);
    let clusters =
        Vec::from_iter(users.iter().flat_map(|users| &users.found).map(|user| classes::read_user(user)));
    let workers = &class["spec"]["workers"];
    let sentence = |reach| {
        let is_reached = |group: &&Group| {
            group.replicas != Some(0) && reach_of(effects, workers, &group.list, &group.class) == Some(reach)
        };
        let reached = clusters.iter().filter(|(_, groups)| groups.iter().any(|group| is_reached(&group)));
        let names = Vec::from_iter(reached.map(|(name, _)| *name));
        let machines = total(clusters.iter().flat_map(|(_, groups)| groups).filter(is_reached));
        let place = match names.len() {
            0 => return None,
            1 => "Cluster".into(),
            count => format!("{count} Clusters:"),
        };
        Some(format!(
            "{} {} in {place} {}",
            verb(reach),
            machines.unwrap_or("machines".into()),
            names.join(", ")
        ))
    };
    let gravest = effects.iter().map(|(reach, _)| *reach).min().unwrap_or(Reach::MayReplace);
    match (joined([Reach::Replaces, Reach::MayReplace].map(sentence)), is_complete) {
        (Some(words), true) => words,
        (Some(words), false) => format!("{words}; other Clusters may use the class too"),
        (None, true) => "this reaches no running machine: no Cluster uses what changed".into(),
        (None, false) => format!("{} machines in each Cluster that uses what changed", verb(gravest)),
    }
}

fn joined(sentences: [Option<String>; 2]) -> Option<String> {
    sentences.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
}
