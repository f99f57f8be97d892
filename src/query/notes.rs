//! What is worth knowing of a resource, though nothing is wrong with it.

use wherefore_core::state::Resource;
use wherefore_kinds::cluster_api::marks::is_paused;
use wherefore_kinds::cluster_api::parts::is_cluster;
use wherefore_kinds::kubernetes::autoscaling::replicas;
use wherefore_kinds::kubernetes::health::resting;
use wherefore_kinds::kubernetes::hooks::delete_policy;
use wherefore_kinds::stack;
use wherefore_model::{Health, Hold, ResourceId, Scan, Skip};

use crate::describe::kept_words;

pub fn notes(id: &ResourceId, resource: &Resource) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some((autoscaler, live)) = resource.autoscaler().zip(resource.object())
        && resource.wanted().is_some()
    {
        let number =
            replicas(&live.document.value()).map(|number| format!(", and is {number}")).unwrap_or_default();
        notes.push(format!("spec.replicas is left to {autoscaler}{number}"));
    }
    if !matches!(resource.skip(), Some(Skip::Held(Hold::Cluster { .. })))
        && resource.object().is_some_and(|live| is_paused(id, &live.document))
    {
        let what = if is_cluster(id) { "nothing of the cluster is" } else { "it is not" };
        notes.push(format!("it is paused in Cluster API, so {what} repaired"));
    }
    if let Some((_, users)) = resource.scan(Scan::Users) {
        notes.extend(users.found.iter().chain(&users.problem).cloned());
    }
    if resource.wanted().is_some() {
        notes
            .extend(kept_words(resource.users_of_copies()).iter().map(|kept| format!("the old copy {kept}")));
    }
    if let Some((_, dependents)) = resource.scan(Scan::Dependents)
        && resource.wanted().is_some()
        && !resource.rename.superseded.is_empty()
    {
        let owned =
            dependents.found.iter().map(|owned| format!("its old copies stay, since one owns {owned}"));
        notes.extend(
            owned.chain(dependents.problem.iter().map(|problem| format!("its old copies stay: {problem}"))),
        );
    }
    if let Some(live) = resource.object().filter(|_| resource.health() == Health::Healthy) {
        notes.extend(resting(id, &live.document).or(resource.found_by(Scan::StorageClass)).map(Into::into));
        notes.extend(resource.scan(Scan::Definition).and_then(|(_, scan)| scan.problem.clone()));
    }
    if let Some(live) = resource.object().filter(|_| stack::is_stack(id)) {
        let deployed = live.document.value();
        notes.extend(stack::describe_left_behind(&deployed));
        notes.extend(
            resource
                .wanted()
                .and_then(|desired| stack::describe_unset_role(&desired.document.value(), &deployed)),
        );
    }
    notes
}

/// For a hook that has just been written, and that its own tool would delete after its run.
pub fn ignored_delete_policy(resource: &Resource) -> Option<String> {
    let desired = resource.wanted().filter(|desired| desired.declaration.hook.is_some())?;
    Some(format!(
        "{} is ignored: a hook stays until it is pruned or deleted",
        delete_policy(&desired.document.value())?
    ))
}
