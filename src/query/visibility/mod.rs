//! What a caller who signed in may see. A question gets a view that has nothing else, and so needs no care of its own.
//!
//! Asking a cluster takes I/O. So whatever it has not been asked about counts as hidden, and is handed back as
//! unreviewed; the caller of [`answer`] has it reviewed, and asks again.

mod history;
mod mentions;
mod reports;
mod rights;
mod state;

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Instant;

use wherefore_kinds::composer::ComposerKind;
use wherefore_kinds::stack::is_stack;
use wherefore_model::provider::lock;
use wherefore_model::{ALL_SETS, OUR_GROUP, ResourceId, Result};

use self::history::VisibleHistory;
pub use self::mentions::ANY_GROUP;
pub use self::reports::OwnInput;
pub use self::rights::{Permission, Rights};
use crate::View;

pub enum Attempt<T> {
    Answered(Result<T>),
    /// Each is an object or a set, or stands for all of a kind in one namespace, or for all sets.
    Unreviewed(BTreeSet<ResourceId>),
}

/// The question fails if it is still reading the history at `deadline`.
pub fn answer<T>(
    whole: View,
    rights: &Rights,
    deadline: Instant,
    question: impl FnOnce(View) -> Result<T>,
) -> Attempt<T> {
    let (unreviewed, last_kind, sets_of_unmanaged) = Default::default();
    let visibility = Visibility { whole, rights, unreviewed, last_kind, sets_of_unmanaged };
    let state = rights.state_at(whole.state.seq, || {
        Some(visibility.restrict(whole.state)).filter(|_| lock(&visibility.unreviewed).is_empty())
    });
    let answer = state.map(|state| {
        let history = VisibleHistory::new(&visibility, &state, deadline);
        question(View { history: &history, state: &state, visibility: Some(&visibility) })
    });
    let unreviewed = std::mem::take(&mut *lock(&visibility.unreviewed));
    match answer {
        Some(answer) if unreviewed.is_empty() => Attempt::Answered(answer),
        _ => Attempt::Unreviewed(unreviewed),
    }
}

/// One caller's rights, as one question meets them.
pub(crate) struct Visibility<'a> {
    pub whole: View<'a>,
    rights: &'a Rights,
    unreviewed: Mutex<BTreeSet<ResourceId>>,
    /// The objects of one kind and namespace come one after the other.
    last_kind: Mutex<Option<(ResourceId, Permission)>>,
    sets_of_unmanaged: Mutex<HashMap<ResourceId, Option<String>>>,
}

impl Visibility<'_> {
    pub fn shows(&self, id: &ResourceId) -> bool {
        if id.is_set() {
            // A pause of every set is everybody's business.
            id.name == ALL_SETS || self.may_get(id)
        } else if !self.is_in_cluster(id) {
            self.shows_every_set() || self.set_of(id).is_some_and(|set| self.shows_set(&set))
        } else if id.is_collection() {
            self.may_get_kind(id) || (id.namespace.is_empty() && self.may_get_kind_anywhere(id))
        } else {
            self.may_get_kind(id) || (self.may_get(id) && self.may_get_renamed(id))
        }
    }

    /// Whether it is worth looking at each object of its kind and namespace.
    fn may_show_any_like(&self, like: &ResourceId) -> bool {
        !self.is_in_cluster(like) || !matches!(self.permission_for_kind(like), Permission::Denied)
    }

    fn shows_set(&self, set: &str) -> bool {
        self.may_get(&ResourceId::set(set))
    }

    fn shows_proposals_of(&self, set: &str) -> bool {
        if set == ALL_SETS { self.shows_every_set() } else { self.shows_set(set) }
    }

    fn shows_every_set(&self) -> bool {
        self.may_get_kind(&ResourceId::set(ALL_SETS))
    }

    /// Whether a cluster has rules for it. Anything else goes with its set.
    fn is_in_cluster(&self, id: &ResourceId) -> bool {
        id.group != OUR_GROUP && !self.whole.state.is_directory(&id.target)
    }

    fn may_get_kind(&self, like: &ResourceId) -> bool {
        matches!(self.permission_for_kind(like), Permission::Allowed)
    }

    fn may_get(&self, id: &ResourceId) -> bool {
        match self.permission_for_kind(id) {
            Permission::Allowed => true,
            Permission::Denied => false,
            Permission::ByName(names) => {
                names.is_none_or(|names| names.contains(&id.name))
                    && matches!(self.permission(id), Permission::Allowed)
            }
        }
    }

    /// A rule for one name says nothing of the copy that a rename has made.
    fn may_get_renamed(&self, id: &ResourceId) -> bool {
        let known = self.whole.state.resources.get(id);
        known.is_none_or(|resource| self.may_get(&id.named(resource.current_name(id))))
    }

    fn may_get_kind_anywhere(&self, kind: &ResourceId) -> bool {
        let first_in = |namespace: &str| {
            self.whole
                .state
                .first_from(kind, &kind.kind, namespace)
                .filter(|id| id.target == kind.target && id.is(&kind.group, &kind.kind))
        };
        std::iter::successors(first_in(""), |id| first_in(&format!("{}\0", id.namespace)))
            .any(|id| self.may_get_kind(id))
    }

    fn permission_for_kind(&self, like: &ResourceId) -> Permission {
        let mut last = lock(&self.last_kind);
        let is_alike = |kind: &ResourceId| {
            kind.namespace == like.namespace && kind.target == like.target && kind.is(&like.group, &like.kind)
        };
        match &*last {
            Some((kind, permission)) if is_alike(kind) => permission.clone(),
            _ => {
                let kind = match like.is_set() {
                    true => ResourceId::set(ALL_SETS),
                    false => {
                        ResourceId::collection(&like.target, &like.group, &like.kind).within(&like.namespace)
                    }
                };
                let permission = self.permission(&kind);
                last.insert((kind, permission)).1.clone()
            }
        }
    }

    fn permission(&self, id: &ResourceId) -> Permission {
        self.rights.permission(id).unwrap_or_else(|| {
            lock(&self.unreviewed).insert(id.clone());
            Permission::Denied
        })
    }

    /// The one that it is in, or was last in.
    fn set_of(&self, id: &ResourceId) -> Option<String> {
        let may_have_had_one = id.group != OUR_GROUP || is_stack(id) || ComposerKind::of(id).is_some();
        if let Some(set) = self.whole.state.set_of(id) {
            return Some(set.into());
        } else if !may_have_had_one {
            return None;
        }
        lock(&self.sets_of_unmanaged).entry(id.clone()).or_insert_with(|| self.whole.last_set_of(id)).clone()
    }
}
