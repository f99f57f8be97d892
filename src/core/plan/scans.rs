//! Which scans a decision rests on, and what is recorded of their answers.

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::autoscaling::{
    is_autoscaler, named_by_annotations, scale_target, was_autoscaled,
};
use wherefore_model::{
    EventKind, Hold, NewEvent, Related, ResourceId, Result, Scan, ScanRequest, ScanResult, Skip, Verb,
};

use super::{DecisionContext, Planner, mentions_of};

impl Planner {
    /// The scans whose answers could have changed since, with nothing happening to the resource.
    pub fn scans_to_repeat(&self, id: &ResourceId) -> Vec<Scan> {
        let Some(context) = self.context(id) else { return Vec::new() };
        let resource = context.resource;
        let has_copies = !resource.rename.superseded.is_empty();
        let is_held = matches!(resource.skip(), Some(Skip::Held(Hold::NeedsCascade { .. })));
        let is_due = |scan: &Scan| match scan {
            Scan::Autoscalers => resource.wanted().is_some() && resource.scan(*scan).is_some(),
            Scan::Dependents => resource.scan(*scan).is_some() && (is_held || has_copies),
            Scan::Users => {
                resource.skip() == Some(&Skip::InSync)
                    && kinds::holds_plain_data(id)
                    && (has_copies || resource.scan(*scan).is_some())
            }
            Scan::Definition | Scan::StorageClass | Scan::Pods | Scan::Clusters => false,
        };
        [Scan::Autoscalers, Scan::Dependents, Scan::Users].into_iter().filter(is_due).collect()
    }

    /// Whether a workload's replicas may be ours again once this resource is gone.
    pub fn may_end_autoscaling(&self, id: &ResourceId) -> bool {
        is_autoscaler(id)
    }

    pub fn scan_request(&self, id: &ResourceId, scan: Scan) -> Option<ScanRequest> {
        let context = self.context(id)?;
        let resource = context.resource;
        let mut uids = Vec::from_iter(resource.rename.superseded.iter().map(|copy| copy.uid.clone()));
        if resource.desired.withdrawal.is_some() || context.recreates() {
            uids.extend(resource.our_object().map(|live| live.uid.clone()));
        }
        let copies = resource.rename.superseded.iter().map(|copy| copy.name.clone()).collect();
        let class = (scan == Scan::Clusters).then(|| context.class_behind()).flatten();
        Some(ScanRequest { scan, object: class.unwrap_or_else(|| id.named(context.name())), uids, copies })
    }

    /// `None` if the answer says nothing new.
    pub fn scan_event(&self, id: &ResourceId, scan: Scan, answer: Result<Vec<Related>>) -> Option<NewEvent> {
        let context = self.context(id)?;
        let known = context.resource.scan(scan).map(|(_, known)| known);
        let (related, problem) =
            answer.map_or_else(|error| (Vec::new(), Some(error.message)), |related| (related, None));
        let mut found = match scan {
            Scan::Autoscalers => context.autoscalers(related, problem.is_some()),
            Scan::Dependents => related.iter().map(|dependent| dependent.object.to_string()).collect(),
            Scan::Clusters => related.into_iter().map(|cluster| cluster.name).collect(),
            Scan::Users => context.users_of_copies(related),
            Scan::Definition | Scan::StorageClass | Scan::Pods => context.found_of_health(scan, related),
        };
        // A failed scan is no word that anything has gone.
        if problem.is_some() && found.is_empty() {
            found.extend(known.into_iter().flat_map(|known| known.found.iter().cloned()));
        }
        found.sort();
        found.dedup();
        let result = ScanResult { scan, found, problem };
        let is_new =
            known.map_or(!result.found.is_empty() || result.problem.is_some(), |known| *known != result);
        is_new.then(|| NewEvent::about(id, EventKind::Scanned(result)))
    }
}

impl DecisionContext<'_> {
    /// What must have been asked just now for this decision, or the lack of a new one, to stand.
    pub(super) fn scans_behind(&self, decided: Option<&NewEvent>) -> Vec<Scan> {
        if !self.state.is_cluster(&self.id.target) {
            return Vec::new();
        }
        let kind = decided.map(|decided| &decided.kind);
        let may_write =
            matches!(kind, Some(EventKind::Decided(_) | EventKind::Skipped(Skip::Held(_) | Skip::Paused)))
                || !self.resource.observed.drift.is_empty();
        let may_scale = may_write && self.resource.desired.withdrawal.is_none() && self.may_undo_scaling();
        let may_delete = match kind {
            Some(EventKind::Decided(action)) => {
                matches!(action.verb, Verb::Delete | Verb::Retire | Verb::Recreate) && !action.orphan
            }
            // Its parts start to go as soon as it waits for them.
            Some(EventKind::Skipped(Skip::Waiting { .. })) => {
                self.resource.desired.withdrawal.is_some() && kinds::is_custom(self.id)
            }
            Some(EventKind::Skipped(Skip::Held(Hold::NeedsCascade { .. }))) => {
                self.resource.scan(Scan::Dependents).is_some()
            }
            _ => false,
        };
        let may_own = may_delete
            && kinds::loss::by_deletion(self.id, self.resource.object().map(|live| &live.document)).is_none();
        let writes_class =
            matches!(kind, Some(EventKind::Decided(action)) if self.class_written_by(action).is_some());
        [
            may_scale.then_some(Scan::Autoscalers),
            may_own.then_some(Scan::Dependents),
            writes_class.then_some(Scan::Clusters),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn autoscalers(&self, live: Vec<Related>, is_incomplete: bool) -> Vec<String> {
        let mut found = Vec::from_iter(live.iter().map(|autoscaler| autoscaler.object.to_string()));
        // One that is declared may not exist yet, since it waits for its target.
        let kinds = self
            .state
            .first_of_each_kind()
            .filter(|first| first.target == self.id.target && is_autoscaler(first));
        for (id, resource) in kinds.flat_map(|first| self.state.in_namespace(first, &self.id.namespace)) {
            let is_for_it = |autoscaler| scale_target(&autoscaler) == (&self.id.kind, &self.id.name);
            if resource.wanted().is_some_and(|desired| {
                desired.document.text().contains(&self.id.name) && is_for_it(desired.document.value())
            }) {
                found.push(id.to_string());
            }
        }
        let object = self.resource.object().map(|live| live.document.value()).unwrap_or_default();
        // Annotations that the manifest has just dropped are about to go.
        let written = self
            .resource
            .ownership
            .baseline
            .as_ref()
            .and_then(|last| named_by_annotations(&last.declared.value()));
        let by_others = named_by_annotations(&object).filter(|live| written != Some(live));
        let annotated = named_by_annotations(&self.desired.document.value()).or(by_others);
        found.extend(annotated.map(Into::into));
        if found.is_empty() && is_incomplete && was_autoscaled(&object) {
            found.push("the autoscaler that set it last".into());
        }
        found
    }

    /// Those that no rename will point at the current copy.
    fn users_of_copies(&self, mut users: Vec<Related>) -> Vec<String> {
        let follows = |user: &ResourceId| {
            let desired =
                self.state.managed(self.state.identify(user)).and_then(|user| user.desired.declared.as_ref());
            desired.is_some_and(|desired| desired.refers_to.contains(self.id))
        };
        users.retain(|user| !follows(&user.object));
        users.extend(
            mentions_of(self.state, self.id)
                .map(|(id, _)| Related { object: id.clone(), name: self.id.name.clone() }),
        );
        users.retain(|user| self.resource.rename.superseded.iter().any(|copy| copy.name == user.name));
        users.iter().map(|user| format!("{} still uses the old copy {}", user.object, user.name)).collect()
    }
}
