//! Why a part of a Cluster API cluster is left alone or waits, in words.

use wherefore_core::state::State;
use wherefore_kinds::cluster_api::marks::is_paused;
use wherefore_model::text::first_few;
use wherefore_model::{ClusterState, Health, ResourceId, Skip, Trouble, TurnStep, Until, Waves};

use crate::describe::skip_words;

pub fn hold_words(of: &ResourceId, state: ClusterState) -> String {
    match state {
        ClusterState::Paused => format!("{of} is paused in Cluster API, so this is not repaired"),
        ClusterState::Moving => format!("{of} is being moved by clusterctl"),
        ClusterState::Moved => format!("{of} was moved away by clusterctl"),
        ClusterState::Terminating => format!("{of} is terminating"),
        ClusterState::Vanished => format!("{of} has vanished: it was deleted, or moved to another cluster"),
    }
}

/// `cluster` is the one that the resource belongs to, if that is known.
pub fn hold_hint(of: &ResourceId, state: ClusterState, cluster: Option<&ResourceId>) -> String {
    let named = cluster.unwrap_or(of);
    let with_parts = if cluster.is_some() { " --with-parts" } else { "" };
    let forget = format!("wherefore forget {}{with_parts}", named.as_argument());
    match state {
        ClusterState::Paused => "repairs go on when that pause is lifted".into(),
        ClusterState::Moving => {
            format!("when the move is over, apply it at the new management cluster, and here run: {forget}")
        }
        ClusterState::Terminating => format!("to let it go, run: {forget}"),
        ClusterState::Moved | ClusterState::Vanished => format!(
            "if it runs elsewhere now, or is to stay gone, run `{forget}`; to create it anew here, apply with --replace {}",
            named.as_flag_value()
        ),
    }
}

fn trouble_words(state: &State, trouble: &Trouble) -> String {
    let (Trouble::Failed(id) | Trouble::Stalled(id)) = trouble;
    let detail = state.resources.get(id).map(|part| match (part.skip(), part.health()) {
        _ if part.object().is_some_and(|live| is_paused(id, &live.document)) => {
            "paused in Cluster API".into()
        }
        (Some(skip @ (Skip::Held(_) | Skip::Paused)), _) | (Some(skip), Health::Healthy) => {
            skip_words(skip).1
        }
        (_, health) => health.to_string(),
    });
    format!("{}: {id}: {}", trouble_word(trouble), detail.unwrap_or_default())
}

fn trouble_word(trouble: &Trouble) -> &'static str {
    match trouble {
        Trouble::Failed(_) => "is in trouble",
        Trouble::Stalled(_) => "has stalled",
    }
}

/// The waves in which a resource with this skip waits, and its Cluster.
fn awaited<'a>(state: &'a State, skip: &'a Skip) -> Option<(&'a Waves, &'a ResourceId)> {
    let Skip::Waiting { on } = skip else { return None };
    let cluster = &on.iter().find(|wait| wait.until == Until::Turn)?.resource;
    Some((state.waves_awaited_by(cluster)?, cluster))
}

/// Who is ahead, which changes with no event about the one that waits.
pub fn turn_words(state: &State, skip: &Skip) -> Option<String> {
    let (waves, cluster) = awaited(state, skip)?;
    if let Some((stopped, trouble)) = waves.stopped_by() {
        return Some(format!(
            "waiting for its turn; the waves have stopped, since {stopped} {}",
            trouble_words(state, trouble)
        ));
    }
    let rolling = Vec::from_iter(waves.rolling.iter().map(|turn| turn.cluster.to_string()));
    let mut words = match rolling.is_empty() {
        true => "waiting for its turn".into(),
        false => format!("waiting for its turn, until {} is healthy again", first_few(&rolling)),
    };
    if rolling.len() > 1 {
        words = words.replacen("until", "until one of", 1);
    }
    let place = waves.waiting.iter().position(|other| other == cluster)?;
    if let Some(before) = place.checked_sub(1) {
        words += &format!("; {place} more before it, the last of them {}", waves.waiting[before]);
    }
    Some(words)
}

pub fn turn_hint(state: &State, skip: &Skip) -> Option<String> {
    let (stopped, _) = awaited(state, skip)?.0.stopped_by()?;
    Some(format!(
        "the waves go on once {stopped} is mended; to go on without it, apply the other Clusters alone, with --max-rolling"
    ))
}

pub fn waves_summary(set: &str, waves: &Waves) -> String {
    let clusters = Vec::from_iter(waves.clusters().map(ToString::to_string));
    match clusters.is_empty() {
        true => format!("no Cluster of set {set} waits for a turn"),
        false => format!("set {set} rolls {} at a time: {}", waves.max_rolling, first_few(&clusters)),
    }
}

pub fn step_summary(step: &TurnStep) -> String {
    match step {
        TurnStep::Started => "its turn in the waves began".into(),
        TurnStep::Stopped(trouble @ (Trouble::Failed(part) | Trouble::Stalled(part))) => {
            format!("the waves stopped, since it {}, at {part}", trouble_word(trouble))
        }
        TurnStep::Continued => "its trouble is over, and the waves go on".into(),
        TurnStep::Finished => "its turn in the waves ended".into(),
    }
}
