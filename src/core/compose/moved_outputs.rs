//! Holds an output that would get another name or namespace. The old object would stay beside the new one, both would
//! stand for the same infrastructure, and deleting either would take that from the other.

use wherefore_model::ResourceId;

use crate::state::{Resource, State};

/// The problem with putting `new` outputs in the place of `old` ones. `None` if nothing would be left behind.
pub fn hold(state: &State, old: &[&ResourceId], new: &[&ResourceId]) -> Option<String> {
    let moves = Vec::from_iter(
        old.iter()
            .filter(|id| may_exist(&state.resources[**id]))
            .filter_map(|from| Some((*from, *new.iter().find(|to| to.is(&from.group, &from.kind))?))),
    );
    let namespace = &moves.first()?.0.namespace;
    let places = moves.iter().map(|(from, to)| format!("{from} to {}/{}", to.namespace, to.name));
    let names = moves.iter().map(|(from, _)| from.within("").as_argument());
    Some(format!(
        "a move of its outputs is held, since the old objects would stay beside the new: {}; to keep them, put its \
        labels back; to go ahead, run: wherefore forget {} -n {namespace}",
        Vec::from_iter(places).join(", "),
        Vec::from_iter(names).join(" "),
    ))
}

/// Only the target's own word is absence, and a create that has had no answer may yet overtake that.
fn may_exist(output: &Resource) -> bool {
    output.observed.live.as_ref().is_none_or(|live| live.object.is_some())
        || output.observed.unreadable.is_some()
        || output.attempt.pending.is_some()
        || output.ownership.unanswered_create.is_some()
}
