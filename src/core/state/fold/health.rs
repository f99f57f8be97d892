//! The fold of what health rests on besides the object: which conditions are old, and what scans have found.

use serde_json::Value;
use wherefore_kinds::kubernetes::reports;
use wherefore_model::{Health, ResourceId, Scan};

use crate::state::Resource;

/// For the answer to our write.
pub fn note_write(id: &ResourceId, resource: &mut Resource, before: Option<&Value>, after: &Value) {
    let observed = &mut resource.observed;
    if before.is_none_or(|before| before["spec"] != after["spec"]) {
        observed.scans.retain(|(_, result)| !matches!(result.scan, Scan::Definition | Scan::Pods));
    }
    let mut outdated = before.map(|before| reports::outdated(id, before, after)).unwrap_or_default();
    outdated.retain(|part| !observed.earlier_conditions.contains(part));
    observed.earlier_conditions.extend(outdated);
    follow(id, resource, Some(after));
}

/// To be called when `object` has become the live one.
pub fn follow(id: &ResourceId, resource: &mut Resource, object: Option<&Value>) {
    let (observed, object) = (&mut resource.observed, object.unwrap_or(&Value::Null));
    let mut live = observed.live.as_mut().and_then(|live| live.object.as_mut());
    let earlier = &mut observed.earlier_conditions;
    if !earlier.is_empty() {
        let present = reports::digests(id, object);
        earlier.retain(|condition| present.contains(condition));
        live.iter_mut().for_each(|live| live.health = reports::assess_since(id, object, earlier));
    }
    observed.scans.retain(|(_, result)| match result.scan {
        Scan::Definition => {
            let is_promise = result.found.iter().any(|found| found != reports::READY_EARLIER);
            live.is_some()
                && (reports::is_unreported(id, object, earlier)
                    || (is_promise && reports::may_lack_generation(id, object)))
        }
        Scan::StorageClass => reports::class_of_unused_claim(id, object).is_some(),
        Scan::Pods => live.as_ref().is_some_and(|live| live.health != Health::Healthy),
        Scan::Autoscalers | Scan::Dependents | Scan::Users | Scan::Clusters => true,
    });
}
