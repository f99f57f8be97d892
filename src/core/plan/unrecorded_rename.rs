//! After a restore, the target may have gone through renames that this copy of the history never recorded.

use wherefore_kinds::kubernetes::references::references;
use wherefore_model::ownership::{MANAGER, Managers};
use wherefore_model::{FieldPath, NewEvent};

use super::DecisionContext;
use super::names::comes_after;

impl DecisionContext<'_> {
    /// Whether it may be about to take a name. Its referrers must be read first.
    pub(super) fn may_have_been_renamed(&self) -> bool {
        self.resource.ownership.baseline.is_some()
            && (!self.desired.unapplied.is_empty() || self.resource.object().is_none())
            && self.state.is_cluster(&self.id.target)
            && self.renames()
    }

    /// Goes on from the later name that we wrote into a referrer. The next free name would be another one, if the
    /// copies in between have been cleaned up, and moving to that would roll what uses it.
    pub(super) fn follow_unrecorded_rename(&self) -> Option<NewEvent> {
        if !self.may_have_been_renamed() {
            return None;
        }
        let mut referrers =
            Vec::from_iter(self.referrers().filter(|(_, other)| !other.observed.drift.is_empty()));
        referrers.sort_by_key(|(id, _)| *id);
        referrers.into_iter().find_map(|(id, referrer)| {
            let live = &referrer
                .object()
                .filter(|live| self.other_history(&live.document).is_none())?
                .document
                .value();
            let written = references(id, &referrer.ownership.baseline.as_ref()?.answer.value());
            let was_to_us = |path: &FieldPath| {
                written
                    .iter()
                    .any(|earlier| earlier.path == *path && self.state.identify(&earlier.to) == self.id)
            };
            let (found, managers) = (references(id, live), Managers::of(live));
            let later = found.iter().find(|found| {
                found.to == self.id.named(&found.to.name)
                    && comes_after(&found.to.name, self.name())
                    && was_to_us(&found.path)
                    && managers.all(&found.path) == [MANAGER]
                    && !self.planner.is_name_reserved(&found.to)
            })?;
            Some(self.follow_to(&later.to.name, [self.desired.seq, referrer.observed.live.as_ref()?.seq]))
        })
    }
}
