//! `status` and `show`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_core::compose::declared_composers;
use wherefore_core::state::{Resource, State};
use wherefore_core::storage::{EventList, History};
use wherefore_kinds::kubernetes::placeholders::placeholders;
use wherefore_model::diff::FieldChange;
use wherefore_model::ownership::{MANAGER, Managers};
use wherefore_model::{
    AuditLogStatus, Error, EventKind, Health, Reason, ResourceChange, ResourceId, Result, Selection, Seq,
    Source, object,
};

use super::remote::{RemoteOnly, remote_only};
use super::{SyncStatus, View, changes, condition_words};
use crate::Resolver;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The last event that this reflects.
    pub seq: Seq,
    pub resources: Vec<ResourceStatus>,
    /// The nodegroups of our clusters that nothing declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remote_only: Vec<RemoteOnly>,
    /// The logs that name people, with how far behind each is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audit_logs: Vec<AuditLogStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResourceStatus {
    pub resource: String,
    pub id: ResourceId,
    /// The name at the target.
    pub name: String,
    pub set: Option<String>,
    pub source: Option<Source>,
    /// One word, from a fixed list.
    #[schemars(with = "String")]
    pub sync: Reason,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    pub health: Health,
    /// Fields that we own and that no longer have our values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<FieldChange>,
    /// Fields that are not declared, and that others have set. Only when one resource is asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_by_others: Vec<FieldChange>,
    /// Earlier copies that still exist, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<String>,
    /// What is left to an autoscaler, and who still uses an old copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What keeps a composer from using the object, or what drift detection found in a stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// What EKS says of a stack's nodegroup: its state, size, limits and version, and any update under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodegroup: Option<String>,
    /// The change set for which a stack is held.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack_resources: Vec<ResourceChange>,
    /// The `UpdatesAvailable` condition that is kept on it, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The names of the releases on offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub updates: Vec<String>,
    /// The last event that changed the object.
    pub last_change: Option<Seq>,
}

pub fn status(View { state, history }: View, selection: &Selection) -> Result<Status> {
    let resolver = Resolver::new(state, selection);
    resolver.check_target()?;
    let resources = match selection.resource {
        Some(_) if selection.with_parts => {
            let parts = crate::parts::with_parts(state, resolver.resolve()?.0)?;
            parts.iter().map(|id| of(state, id, &state.resources[id])).collect()
        }
        Some(_) => {
            let (id, resource) = resolver.resolve()?;
            vec![ResourceStatus { added_by_others: added_by_others(resource), ..of(state, id, resource) }]
        }
        None => (state.resources.iter())
            .filter(|(_, resource)| {
                resource.desired.declared.is_some()
                    || resource.desired.condition.is_some()
                    || resource.observed.problem.is_some()
            })
            .filter(|(id, _)| resolver.covers(id))
            .map(|(id, resource)| of(state, id, resource))
            .collect(),
    };
    let remote_only = if selection.resource.is_none() { remote_only(state, &resolver) } else { Vec::new() };
    let audit_logs = if selection.resource.is_none() { audit_logs(state, history)? } else { Vec::new() };
    Ok(Status { seq: state.seq, resources, remote_only, audit_logs })
}

fn audit_logs(state: &State, history: &dyn History) -> Result<Vec<AuditLogStatus>> {
    if let Some(last) = history.events_in(EventList::Ingested)?.last()
        && let EventKind::Ingested { from, until } = history.event(*last)?.kind
    {
        let (source, target) = (AuditLogStatus::INGESTED.into(), state.targets.keys().next().cloned());
        return Ok(vec![AuditLogStatus {
            source,
            target,
            from: Some(from),
            until: Some(until),
            ..Default::default()
        }]);
    }
    let mut logs = if state.seq == history.head().seq { history.audit_logs() } else { Vec::new() };
    for log in &mut logs {
        let age = |time| Timestamp::now().duration_since(time).as_secs().max(0).unsigned_abs();
        log.lag_seconds = if log.source == AuditLogStatus::CLOUDTRAIL {
            Some(log.from.map_or(0, age))
        } else {
            log.until.map(age)
        };
    }
    Ok(logs)
}

fn of(state: &State, id: &ResourceId, resource: &Resource) -> ResourceStatus {
    let SyncStatus { reason, message, hint, drift, notes, stack_resources } =
        SyncStatus::of(state, id, resource);
    let declaration = resource.desired.declared.as_ref().map(|desired| &desired.declaration);
    ResourceStatus {
        resource: id.to_string(),
        id: id.clone(),
        name: resource.current_name(id).into(),
        set: declaration.map(|declaration| declaration.set.clone()),
        source: declaration.and_then(|declaration| declaration.source.clone()),
        sync: reason,
        message,
        hint,
        // Too little is logged of an object that a source only reads.
        health: if resource.desired.declared.is_none()
            && declared_composers::readers(state, id).next().is_some()
        {
            Health::Unknown
        } else {
            resource.health()
        },
        drift,
        added_by_others: Vec::new(),
        notes,
        superseded: resource.rename.superseded.iter().map(|copy| copy.name.clone()).collect(),
        problem: SyncStatus::composer_problem(resource).or_else(|| SyncStatus::detected_drift(id, resource)),
        nodegroup: SyncStatus::live_nodegroup(id, resource),
        stack_resources,
        condition: resource
            .desired
            .condition
            .as_ref()
            .map(|condition| condition_words(condition.wanted.as_ref())),
        updates: resource
            .desired
            .condition
            .as_ref()
            .map(|condition| condition.offered.clone())
            .unwrap_or_default(),
        last_change: resource.observed.last_change,
    }
}

fn added_by_others(resource: &Resource) -> Vec<FieldChange> {
    let Some((desired, live)) = resource.desired.declared.as_ref().zip(resource.object()) else {
        return Vec::new();
    };
    let mut added = changes::between(Some(&desired.document), Some(&live.document));
    let live = live.document.value();
    let managers = Managers::of(&live);
    let placeholders = placeholders(&desired.document.value());
    added.retain(|change| {
        (change.from.is_none() || placeholders.contains(&change.path))
            && managers.all(&change.path).iter().any(|manager| *manager != MANAGER)
    });
    added
}

/// The object as last observed, or as declared.
pub fn show(View { state, .. }: View, selection: &Selection, desired: bool) -> Result<Value> {
    let (id, resource) = Resolver::new(state, selection).resolve()?;
    let document = match desired {
        true => resource.desired.declared.as_ref().map(|desired| &desired.document),
        false => resource.object().map(|live| &live.document),
    };
    let Some(mut shown) = document.map(|document| document.value()) else {
        return Err(match &resource.desired.declared {
            Some(_) => Error::failed(format!("{id} has not been seen to exist"))
                .hint("pass --desired for its manifest"),
            None if !desired && let Some(seen) = &resource.observed.live => {
                Error::failed(format!("{id} was seen to be gone in event {}", seen.seq))
                    .hint(format!("for its last form: wherefore blame {}", id.as_argument()))
            }
            None if state.is_ingested() => Error::failed(format!("{id} has no content in the logs"))
                .hint(format!("for the requests that they have: wherefore log {}", id.as_argument())),
            None => Error::failed(format!("{id} is not managed at that point"))
                .hint("pass --at with an event from `wherefore log`"),
        });
    };
    object::remove(&mut shown, "/metadata", "managedFields");
    Ok(shown)
}
