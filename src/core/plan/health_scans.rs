//! The scans that tell of an object's health what the object itself does not.

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::{pods, reports};
use wherefore_model::{Health, Related, ResourceId, Scan};

use super::{DecisionContext, Planner};

impl Planner {
    /// Whether a custom resource that was just written may pass for healthy only because nothing has reported on it.
    pub fn lacks_report(&self, id: &ResourceId) -> bool {
        let Some(context) =
            self.context(id).filter(|_| kinds::is_custom(id) && self.state.is_cluster(&id.target))
        else {
            return false;
        };
        let resource = context.resource;
        resource.scan(Scan::Definition).is_none()
            && resource.object().is_some_and(|live| {
                let (object, earlier) = (live.document.value(), &resource.observed.earlier_conditions);
                (live.health == Health::Healthy && reports::is_unreported(id, &object, earlier))
                    || reports::may_lack_generation(id, &object)
            })
    }

    /// The scan that may tell why it is not healthy.
    pub fn health_scan(&self, id: &ResourceId) -> Option<Scan> {
        let resource = self.state.managed(id).filter(|resource| resource.wanted().is_some())?;
        if !self.state.is_cluster(&id.target)
            || !matches!(resource.health(), Health::Progressing(_) | Health::Failed(_))
        {
            return None;
        }
        if pods::has_pods(id) {
            return Some(Scan::Pods);
        }
        reports::class_of_unused_claim(id, &resource.object()?.document.value()).map(|_| Scan::StorageClass)
    }
}

impl DecisionContext<'_> {
    /// What of a scan's answer still bears on the object, in words.
    pub(super) fn found_of_health(&self, scan: Scan, related: Vec<Related>) -> Vec<String> {
        let Some(object) = self.resource.object().map(|live| live.document.value()) else {
            return Vec::new();
        };
        let earlier = &self.resource.observed.earlier_conditions;
        match scan {
            Scan::Definition if !self.planner.lacks_report(self.id) => Vec::new(),
            Scan::Definition if reports::was_ready_earlier(self.id, &object, earlier) => {
                vec![reports::READY_EARLIER.into()]
            }
            Scan::Definition => {
                related.iter().map(|crd| format!("{} promises a status", crd.object)).collect()
            }
            Scan::StorageClass => {
                let class = reports::class_of_unused_claim(self.id, &object);
                let own = related.iter().filter(|found| Some(found.object.name.as_str()) == class);
                own.map(|class| format!("{} binds it only when a pod uses it", class.object)).collect()
            }
            _ if self.planner.health_scan(self.id).is_none() => Vec::new(),
            _ => related.into_iter().map(|pod| pod.name).collect(),
        }
    }
}
