//! The guard: whether an action destroys something that nobody has agreed to lose.

use serde_json::Value;
use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::ownership_transfer::CLIENT_SIDE_APPLY;
use wherefore_kinds::loss::{self, Origin, Update};
use wherefore_model::ownership::{MANAGER, Managers};
use wherefore_model::policy::OnDrift;
use wherefore_model::scope::Scope;
use wherefore_model::text::first_few;
use wherefore_model::{Action, FieldPath, Hold, Scan, Verb, object};

use super::DecisionContext;
use super::intent::Intent;

impl DecisionContext<'_> {
    pub(super) fn guard(&self, action: &Action) -> Option<Hold> {
        let loss = match action.verb {
            Verb::Update | Verb::Adopt => return self.guard_update(action),
            _ if self.allows_cascade() || action.orphan => return None,
            Verb::Delete | Verb::Retire if self.resource.desired.withdrawal.is_some() => {
                self.loss_by_deletion("deleting")?
            }
            Verb::Recreate if self.rules.loses_by_recreating() => self.loss_by_deletion("recreating")?,
            _ => return None,
        };
        Some(Hold::NeedsCascade { loss })
    }

    fn loss_by_deletion(&self, doing: &str) -> Option<String> {
        let by_itself = loss::by_deletion(self.id, self.resource.object().map(|live| &live.document));
        by_itself
            .map(|lost| format!("{doing} it also deletes {lost}"))
            .or_else(|| self.loss_to_cluster(doing))
            .or_else(|| self.loss_of_dependents(doing))
    }

    pub(super) fn loss_of_dependents(&self, doing: &str) -> Option<String> {
        let (_, scan) = self.resource.scan(Scan::Dependents)?;
        if !scan.found.is_empty() {
            return Some(format!("{doing} it also deletes what it owns: {}", first_few(&scan.found)));
        }
        // No controller gives claims or machines to a built-in kind, but as its own manifest says.
        let problem = scan.problem.as_ref()?;
        kinds::is_custom(self.id).then(|| format!("{doing} it may also delete claims or machines: {problem}"))
    }

    fn guard_update(&self, action: &Action) -> Option<Hold> {
        if !loss::can_lose_by_update(self.id) {
            return None;
        }
        let (intent, live) = (self.intent().ok()?, self.resource.object()?.document.value());
        let in_scope = self.desired.policy.scope.overlay(&intent.document.value(), &live);
        let wanted = Scope::Except(action.left_to_others.clone()).overlay(&in_scope, &live);
        let written = self.resource.ownership.baseline.as_ref().map(|baseline| baseline.declared.value());
        let is_removed = |path: &FieldPath| self.is_removed_if_not_sent(&live, path, action.verb);
        let update =
            Update { live: &live, wanted: &wanted, written: written.as_ref(), is_removed: &is_removed };

        let hold = loss::by_update(self.id, &update).into_iter().find_map(|loss| match loss.origin {
            Origin::Repair => self.needs_replace(format!("delete {}", loss.what)),
            Origin::Edit if !self.desired.declaration.restored => None,
            Origin::Edit | Origin::SideEffect => (!self.allows_cascade())
                .then(|| Hold::NeedsCascade { loss: format!("this change also deletes {}", loss.what) }),
        });
        hold.or_else(|| self.unasked_roll(&intent, &live))
    }

    fn is_removed_if_not_sent(&self, live: &Value, path: &FieldPath, verb: Verb) -> bool {
        if self.state.is_directory(&self.id.target) || self.desired.policy.on_drift == OnDrift::Strict {
            return true;
        }
        let managers = Managers::of(live).all(path);
        let is_ours =
            |manager: &&str| *manager == MANAGER || (verb == Verb::Adopt && *manager == CLIENT_SIDE_APPLY);
        !managers.is_empty() && managers.iter().all(is_ours)
    }

    /// Undoing an outside edit would replace machines, and no edit of ours does so anyway.
    fn unasked_roll(&self, intent: &Intent, live: &Value) -> Option<Hold> {
        let baseline = self.resource.ownership.baseline.as_ref()?;
        let machines =
            kinds::replaces_machines(self.id, &self.resource.owned_changes(&baseline.answer.value(), live))?;
        let edits = object::changes(&baseline.declared.value(), &self.desired.document.value());
        if !intent.upstream.is_empty() || kinds::replaces_machines(self.id, &edits).is_some() {
            return None;
        }
        self.needs_replace(format!("replace {machines}"))
    }
}
