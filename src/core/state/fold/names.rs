//! The fold of names: which copy is current, and what becomes of a name that two resources have had.

use wherefore_model::{Action, Declaration, EventKind, ResourceId, Seq, Verb};

use crate::state::{Resource, State, Superseded};

impl State {
    /// Drops the alias that the event is about to make untrue.
    pub(super) fn release_name(&mut self, id: &ResourceId, kind: &EventKind) {
        let released = match (kind, self.resources.get(id)) {
            // The copy that had its name has been deleted.
            (EventKind::Declared(Declaration { stored_as: None, .. }), known)
                if self.aliases.contains_key(id) && known.is_none_or(Resource::is_new) =>
            {
                id.clone()
            }
            // The name that was chosen for it is somebody else's.
            (EventKind::Decided(Action { verb: Verb::Follow, .. }), Some(known))
                if known.rename.is_displaced =>
            {
                id.named(known.current_name(id))
            }
            _ => return,
        };
        self.aliases.retain(|alias, _| *alias != released);
    }

    /// In manifests and commands, a declared name goes on meaning its own resource when another follows to it.
    pub(super) fn displace_namesake(&mut self, id: &ResourceId, kind: &EventKind) {
        let EventKind::Decided(Action { verb: Verb::Follow, name, .. }) = kind else { return };
        let namesake = id.named(name);
        if namesake != *id && self.managed(&namesake).is_some() {
            self.resources.get_or_insert_with(&namesake, Resource::default).rename.is_displaced = true;
        }
    }
}

/// To be called before the declaration is folded.
pub fn declare(resource: &mut Resource, seq: Seq, declaration: &Declaration) {
    if resource.is_new() {
        resource.rename.current = declaration.stored_as.clone().map(|name| (seq, name));
        resource.rename.is_displaced = declaration.stored_as.is_some();
    }
}

/// For an object's rename, which may go back to a copy. `left` is the one that was current.
pub fn supersede(resource: &mut Resource, rename: &Action, left: Option<Superseded>) {
    let baseline = resource.ownership.baseline.clone();
    resource.rename.superseded.retain(|copy| copy.name != rename.name);
    resource.rename.superseded.extend(left.map(|left| Superseded { baseline, ..left }));
}

/// A deletion may land long after it was sent, so no rename goes back to that copy.
pub fn retire(resource: &mut Resource, name: &str) {
    let copies = resource.rename.superseded.iter_mut().filter(|copy| copy.name == name);
    copies.for_each(|copy| copy.baseline = None);
}
