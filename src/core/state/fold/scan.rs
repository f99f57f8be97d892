//! The fold of a scan's answer. An autoscaler's coming or going changes what counts as drift.

use wherefore_kinds::kubernetes::autoscaling::{replicas, replicas_path};
use wherefore_model::ownership::{MANAGER, Managers};
use wherefore_model::{ScanResult, Seq, object};

use super::push_cause;
use crate::state::Resource;

pub fn follow(resource: &mut Resource, seq: Seq, result: &ScanResult) {
    let was_autoscaled = resource.autoscaler().is_some();
    resource.observed.scans.retain(|(_, earlier)| earlier.scan != result.scan);
    if !result.found.is_empty() || result.problem.is_some() {
        resource.observed.scans.push((seq, result.clone()));
    }
    if was_autoscaled == resource.autoscaler().is_some() {
        return;
    }
    let Some((baseline, live)) = resource.current_baseline().zip(resource.object()) else { return };
    let live = live.document.value();
    if was_autoscaled {
        // Of a withdrawn workload too, since it may be declared again as it was.
        let declared = resource
            .desired
            .declared
            .as_ref()
            .and_then(|desired| replicas(&desired.policy.scope.select(&desired.document.value())));
        let is_ours = Managers::of(&live).all(&replicas_path()).contains(&MANAGER);
        if declared.is_some() && (declared != replicas(&live) || !is_ours) {
            push_cause(&mut resource.observed.drift, seq);
        }
    } else if !object::is_terminating(&live)
        && resource.owned_changes(&baseline.answer.value(), &live).is_empty()
    {
        resource.observed.drift.clear();
    }
}
