//! `--with-parts`: a Cluster, together with what belongs to it.

use wherefore_core::plan::{Membership, is_cluster};
use wherefore_core::state::State;
use wherefore_model::{Error, EventKind, ResourceId, Result};

use crate::View;

/// The managed parts, with the Cluster first if that is managed.
pub fn parts_of(state: &State, membership: &Membership, cluster: &ResourceId) -> Result<Vec<ResourceId>> {
    if !is_cluster(cluster) {
        return Err(Error::input(format!("{cluster} is no Cluster of Cluster API, and so has no parts"))
            .hint("write cluster/NAME, or leave out --with-parts"));
    }
    Ok(membership.parts_of(state, cluster))
}

/// For a question, which is about the Cluster whether or not that is managed.
pub(crate) fn with_parts(state: &State, cluster: &ResourceId) -> Result<Vec<ResourceId>> {
    let mut parts = parts_of(state, &Membership::of(state), cluster)?;
    if parts.first() != Some(cluster) {
        parts.insert(0, cluster.clone());
    }
    Ok(parts)
}

/// A Cluster that has been deleted or forgotten has the parts that it had just before.
pub(crate) fn with_last_parts(
    View { history, state, .. }: View,
    cluster: &ResourceId,
) -> Result<Vec<ResourceId>> {
    let mut parts = with_parts(state, cluster)?;
    if state.managed(cluster).and_then(|resource| resource.wanted()).is_some() {
        return Ok(parts);
    }
    for seq in history.events_of(cluster)?.into_iter().rev().filter(|seq| *seq <= state.seq) {
        let event = history.event(seq)?;
        if let (EventKind::Withdrawn { .. } | EventKind::Forgotten, Some(&command)) =
            (&event.kind, event.causes.first())
        {
            if history.compaction_point().is_none_or(|point| point.through < command) {
                parts.extend(with_parts(&history.state_at(command)?, cluster)?);
            }
            break;
        }
    }
    Ok(parts)
}
