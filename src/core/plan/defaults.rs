//! An edit that only spells out a template's defaults, or leaves them out, replaces no machine unasked.

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::equivalence::{Edit, classify};
use wherefore_model::text::first_few;
use wherefore_model::{Document, Hold, Skip, Verb, object};

use super::DecisionContext;
use super::converge::{PlannedWrite, Proposal};
use super::intent::Intent;

impl DecisionContext<'_> {
    /// `None` if a new copy would replace no machines, or it is to be replaced whatever the edit means.
    pub(super) fn edit_of_template(&self, intent: &Intent) -> Option<Edit> {
        let is_asked_for = self.may_replace() || !intent.upstream.is_empty();
        let is_template = kinds::is_immutable_by_convention(self.id) && self.renames();
        if !(is_template || self.renames_to_reach_machines()) || is_asked_for {
            return None;
        }
        let last = self.resource.current_baseline()?;
        let content = |document: &Document| self.fixed_part(&document.value());
        // A folder fills in nothing.
        let is_known = !self.state.is_cluster(&self.id.target) || self.has_passed_dry_run(intent);
        let dry_run = is_known
            .then(|| content(self.resource.rename.dry_run.as_ref().unwrap_or(&self.desired.document)));
        let [before, now, stored] = [&last.declared, &self.desired.document, &last.answer].map(content);
        Some(match classify(self.id, &before, &now, &stored, dry_run.as_ref()) {
            // A rollback asks for the very content of then.
            Edit::Unclear if self.desired.declaration.restored => Edit::Change,
            edit => edit,
        })
    }

    /// The server shows what it would fill in only for an object that does not exist yet.
    pub(super) fn ask_for_defaults(&self) -> Proposal {
        match self.planner.free_name_after(&self.id.named(self.name())) {
            Ok(name) => Proposal::Write(PlannedWrite::new(Verb::DryRunCreate, &name)),
            Err(problem) => self.leave(Skip::Held(Hold::NoFreeName { problem })),
        }
    }

    pub(super) fn unclear_edit(&self) -> Hold {
        let written = self.resource.current_baseline().map(|last| last.declared.value()).unwrap_or_default();
        let [before, now] = [written, self.desired.document.value()].map(|whole| self.fixed_part(&whole));
        let changes = object::changes(&before, &now).into_iter();
        let fields = changes.filter(|change| {
            change.path.starts_with_key("spec") && change.from.is_some() != change.to.is_some()
        });
        let fields = Vec::from_iter(fields.map(|change| change.path.to_string()));
        Hold::blocked(
            format!(
                "only false, 0 or {{}} was added or removed, which may mean nothing, and a new copy would replace machines: {}",
                first_few(&fields)
            ),
            format!(
                "if it is a change, apply with --replace {}; if not, undo it, or list the field in wherefore.dev/ignore-fields",
                self.id.as_flag_value()
            ),
        )
    }
}
