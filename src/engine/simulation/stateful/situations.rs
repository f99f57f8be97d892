//! The situations that the checks are about. A check proves nothing unless some seed gets there.

use wherefore_model::{ClusterState, Event, EventKind, Hold, Skip, Until};

use super::files::Member;

/// The quick batch must reach each. The oracle counts what was done, and `situation` what was not.
pub const SITUATIONS: &[&str] = &[
    "Claim deleted with consent",
    "Claim held from deleting",
    "Cluster held from deleting",
    "Cluster held as vanished",
    "Cluster created again on request",
    "Namespace held from deleting",
    "Store held from deleting",
    "Store held from recreating",
    "RecreatedClaim held from repair",
    "RecreatedClaim recreated with consent",
    "MachinePool held from repair",
    "MachinePool held from shrinking",
    "replicas lowered by an edit",
    "replaced on request",
    "Job held from repair",
    "Job run again on request",
    "completed Job left gone",
    "autoscaled workload updated",
    "filled Secret updated",
    "deletion asked for twice",
    "part waits for Cluster",
    "part waits for Namespace",
    "prune refused",
    "prune waits for a successor",
    "scan of Autoscalers failed",
    "scan of Dependents failed",
];

pub fn situation(event: &Event) -> Option<String> {
    let member = Member::of(event.resource.as_ref()?)?;
    Some(match &event.kind {
        EventKind::Skipped(Skip::Held(Hold::NeedsCascade { loss })) => {
            format!("{member:?} held from {}", loss.split(' ').next()?.replace("this", "shrinking"))
        }
        EventKind::Skipped(Skip::Held(Hold::Cluster { state: ClusterState::Vanished, .. })) => {
            format!("{member:?} held as vanished")
        }
        EventKind::Skipped(Skip::Held(Hold::NeedsReplace { .. })) => format!("{member:?} held from repair"),
        EventKind::Skipped(Skip::Completed) => "completed Job left gone".into(),
        EventKind::Skipped(Skip::Waiting { on }) => {
            let awaited = Member::of(&on.first()?.resource)?;
            match on[0].until {
                Until::Allowed => format!("part waits for {awaited:?}"),
                // Nothing else waits for a Service.
                Until::Applied if awaited == Member::NewService => "prune waits for a successor".into(),
                _ => return None,
            }
        }
        EventKind::Scanned(result) if result.problem.is_some() => format!("scan of {:?} failed", result.scan),
        _ => return None,
    })
}
