//! `clusters`, as a table.

use wherefore_model::text;
use wherefore_model::text::first_few;
use wherefore_query::clusters::{ClusterSummary, Clusters, LastChange, Machines, Rollout};

use super::page::{BAD, Cell, GOOD, PLAIN, Page, STRONG, WARN};
use super::status::unwatched_note;

const UNKNOWN: &str = "unknown";
/// The rollout is last, since it can be long.
const TITLES: [&str; 9] =
    ["TARGET", "NAMESPACE", "NAME", "VERSION", "READY", "UP-TO-DATE", "UPDATES", "LAST CHANGE", "ROLLOUT"];

pub fn clusters(page: &mut Page, Clusters { clusters, .. }: &Clusters, unwatched: bool) {
    let Some(first) = clusters.first() else {
        return page
            .plain("No Cluster is known here. Apply one, or run: wherefore daemon --observe clusters");
    };
    let mut rows = vec![Vec::from(TITLES.map(|title| (STRONG, title.to_owned())))];
    rows.extend(clusters.iter().map(row));
    if clusters.iter().all(|cluster| cluster.id.target == first.id.target) {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    let columns = Page::columns(&rows);
    rows.iter().for_each(|row| page.row(row, &columns));
    if unwatched {
        unwatched_note(page);
    }
}

fn row(cluster: &ClusterSummary) -> Vec<Cell> {
    let plain = [
        cluster.id.target.clone(),
        cluster.id.namespace.clone(),
        cluster.id.name.clone(),
        version(cluster),
        fraction(cluster, |machines| machines.ready),
        fraction(cluster, |machines| machines.up_to_date),
        match cluster.updates.as_deref() {
            None => UNKNOWN.into(),
            Some([]) => "none".into(),
            Some(versions) => first_few(versions),
        },
        match cluster.last_change {
            None => UNKNOWN.into(),
            Some(LastChange { time: None, event, .. }) => format!("event {event}"),
            Some(LastChange { time: Some(time), .. }) => text::time(time),
        },
    ];
    plain.into_iter().map(|text| (PLAIN, text)).chain([rollout(cluster)]).collect()
}

fn version(cluster: &ClusterSummary) -> String {
    match (&cluster.version, &cluster.wanted_version) {
        (Some(running), Some(wanted)) => format!("{running} → {wanted}"),
        (Some(running), None) => running.clone(),
        (None, Some(wanted)) => format!("{UNKNOWN} ({wanted} wanted)"),
        (None, None) => UNKNOWN.into(),
    }
}

/// Out of the desired number, of the control plane and the workers together.
fn fraction(cluster: &ClusterSummary, count: fn(&Machines) -> Option<u64>) -> String {
    match [&cluster.control_plane, &cluster.workers].map(|machines| count(machines).zip(machines.desired)) {
        [Some(one), Some(other)] => {
            format!("{}/{}", one.0.saturating_add(other.0), one.1.saturating_add(other.1))
        }
        [Some((count, desired)), None] | [None, Some((count, desired))] if desired > 0 => {
            format!("{count}/{desired} + {UNKNOWN}")
        }
        _ => UNKNOWN.into(),
    }
}

fn rollout(cluster: &ClusterSummary) -> Cell {
    let (style, word) = match cluster.rollout {
        Rollout::Missing => (BAD, "missing"),
        Rollout::Terminating => (WARN, "terminating"),
        Rollout::Paused => (WARN, "paused"),
        Rollout::Unknown => (WARN, UNKNOWN),
        Rollout::Failed => (BAD, "failed"),
        Rollout::RollingOut => (WARN, "rolling out"),
        Rollout::Progressing => (WARN, "progressing"),
        Rollout::Pending => (WARN, "pending"),
        Rollout::Complete => (GOOD, "complete"),
    };
    let mut text = word.to_owned();
    text.extend(cluster.rollout_detail.iter().map(|detail| format!(": {detail}")));
    if let [first, others @ ..] = &cluster.out_of_sync[..] {
        if first.id != cluster.id {
            text += &format!("; {}: {}", first.id, first.message);
        } else if !text.ends_with(&first.message) {
            text += &format!("; {}", first.message);
        }
        if !others.is_empty() {
            text += &format!(" ({} more out of sync)", others.len());
        }
    }
    (style, text)
}
