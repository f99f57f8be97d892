//! The Clusters that a write to a class reaches. They are recorded with the decision, so that history can name them.

use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::classes;
use wherefore_kinds::cluster_api::parts::is_class;
use wherefore_model::{Action, ResourceId, Scan, Users, Verb};

use super::DecisionContext;

impl DecisionContext<'_> {
    /// The resource itself, or the class of a template that is edited in place.
    pub(super) fn class_behind(&self) -> Option<ResourceId> {
        if is_class(self.id) {
            return Some(self.id.named(self.name()));
        }
        if !kinds::is_cluster_api_template(self.id) || self.renames() {
            return None;
        }
        let declared = self.referrers().filter(|(id, _)| is_class(id));
        (declared.map(|(id, class)| id.named(class.current_name(id))).min())
            .or_else(|| classes::owning_class(self.id, &self.resource.object()?.document.value()))
    }

    pub(super) fn class_written_by(&self, action: &Action) -> Option<ResourceId> {
        matches!(action.verb, Verb::Update | Verb::Adopt).then(|| self.class_behind())?
    }

    pub(super) fn users_reached_by(&self, action: &Action) -> Option<Users> {
        let class = self.class_written_by(action)?;
        let scanned = self.resource.scan(Scan::Clusters).map(|(_, result)| result);
        if self.state.is_cluster(&class.target) && scanned.is_none_or(|result| result.problem.is_none()) {
            let found = scanned.map(|result| result.found.clone()).unwrap_or_default();
            return Some(Users { found, is_complete: true });
        }
        let like = classes::possible_users(&class);
        let known = self.state.of_kind(&like.target, &like.group, &like.kind).filter_map(|(id, resource)| {
            let cluster = resource.object()?.document.value();
            (classes::class_of(id, &cluster)? == class).then(|| classes::describe_user(id, &cluster))
        });
        Some(Users { found: known.collect(), is_complete: false })
    }
}
