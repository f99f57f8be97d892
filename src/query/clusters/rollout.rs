//! Where a cluster's rollout stands, in one word and its reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_kinds::cluster_api::marks::is_paused;
use wherefore_kinds::cluster_api::overview::{can_tell_progress, says_it_is_rolling_out};
use wherefore_model::Health;
use wherefore_model::object::is_terminating;

use super::Member;

/// The first that fits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rollout {
    /// The Cluster does not exist.
    Missing,
    Terminating,
    /// The Cluster or one of its parts is paused in Cluster API.
    Paused,
    /// The Cluster can't be read, or too little is recorded of it.
    Unknown,
    Failed,
    /// Machines are being replaced, or the control plane is being upgraded.
    RollingOut,
    /// Something is not healthy yet for another reason, such as creation or scaling.
    Progressing,
    /// Cluster API has done all that it was told, but something is out of sync.
    Pending,
    Complete,
}

/// `members` begin with the Cluster.
pub(super) fn of(
    cluster: &Member,
    members: &[&Member],
    is_rolling: bool,
    is_in_sync: bool,
) -> (Rollout, Option<String>) {
    let observed = &cluster.resource.observed;
    match (&observed.unreadable, &observed.live) {
        (Some((_, reason)), _) => return (Rollout::Unknown, Some(format!("cannot be read: {reason}"))),
        (None, None) => return (Rollout::Unknown, Some("it is not being watched".into())),
        _ if cluster.live.is_null() => return (Rollout::Missing, None),
        _ if is_terminating(&cluster.live) => return (Rollout::Terminating, None),
        _ => {}
    }
    let paused =
        |member: &&&Member| member.resource.object().is_some_and(|live| is_paused(member.id, &live.document));
    if let Some(member) = members.iter().find(paused) {
        return (Rollout::Paused, (member.id != cluster.id).then(|| member.id.to_string()));
    }
    if !can_tell_progress(&cluster.live) {
        return (Rollout::Unknown, Some("its status is not recorded".into()));
    }

    // A part says more exactly what the Cluster only sums up.
    let judged = members.iter().rev().filter(|member| can_tell_progress(&member.live));
    let healths = Vec::from_iter(judged.map(|member| (member.id, member.resource.health())));
    let failure = healths.iter().find_map(|(id, health)| match health {
        Health::Failed(detail) => Some(format!("{id}: {detail}")),
        _ => None,
    });
    let delay = healths.iter().find_map(|(id, health)| match health {
        Health::Progressing(detail) => Some(format!("{id}: {detail}")),
        Health::Terminating => Some(format!("{id}: {health}")),
        _ => None,
    });
    if failure.is_some() {
        (Rollout::Failed, failure)
    } else if is_rolling || members.iter().any(|member| says_it_is_rolling_out(&member.live)) {
        (Rollout::RollingOut, None)
    } else if delay.is_some() {
        (Rollout::Progressing, delay)
    } else {
        (if is_in_sync { Rollout::Complete } else { Rollout::Pending }, None)
    }
}
