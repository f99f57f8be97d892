//! The daemon's Prometheus metrics. Every label but a set's name is a word from a fixed list.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use schemars::JsonSchema;
use serde::Serialize;
use wherefore_model::leadership::{Leadership, Role};
use wherefore_model::{Outcome, Reason, Seq, Verb};

/// How the engine's resources and targets stand at one moment.
pub struct EngineStats {
    pub head: Seq,
    pub needs_activation: bool,
    /// Everything that is watched has been listed, or found unreadable.
    pub has_listed: bool,
    /// The managed ones and those whose condition is contested, by set, sync and health.
    pub resources: BTreeMap<(String, Reason, &'static str), usize>,
    pub targets: Vec<Readability>,
}

/// How much can be read of what is watched at a target.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Readability {
    Readable,
    PartlyReadable,
    Unreadable,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DaemonState {
    Ready,
    Starting,
    Listing,
    #[serde(rename = "inert")]
    NeedsActivation,
    Unreadable,
    Busy,
    CannotWrite,
    RetentionFailing,
    NoDatabase,
    LostCommits,
    Unfenced,
    Stopping,
}

type Labels<const N: usize> = [(&'static str, String); N];

struct Totals {
    actions: Family<Labels<2>, Counter>,
    repairs: Counter,
    engine_failures: Counter,
    dropped_log_lines: Counter,
    retention_failures: Counter,
    skipped_notices: Counter,
    waiting_notices: Gauge,
    commits: Histogram,
}

/// They belong to the process, as its log does, and so outlive each engine.
static TOTALS: LazyLock<Totals> = LazyLock::new(|| {
    let actions = Family::<_, Counter>::default();
    // An alert on a rate would miss the first failure of a series that did not start at zero.
    use Verb::*;
    for verb in [
        Create,
        Update,
        Adopt,
        Rename,
        Recreate,
        Delete,
        Retire,
        DryRunCreate,
        SetCondition,
        CreateChangeSet,
        Protect,
        Unprotect,
        Scale,
        Drain,
        Uncordon,
    ] {
        actions.get_or_create_owned(&action_labels(verb, "failed"));
    }
    let commits = Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
    let (repairs, engine_failures, dropped_log_lines, retention_failures) = Default::default();
    let (skipped_notices, waiting_notices) = Default::default();
    Totals {
        actions,
        repairs,
        engine_failures,
        dropped_log_lines,
        retention_failures,
        skipped_notices,
        waiting_notices,
        commits,
    }
});

pub fn count_action(verb: Verb, outcome: &Outcome) {
    let outcome = serde_json::json!(outcome);
    TOTALS.actions.get_or_create(&action_labels(verb, outcome["outcome"].as_str().unwrap_or_default())).inc();
}

pub fn count_repair() {
    TOTALS.repairs.inc();
}

pub fn count_engine_failure() {
    TOTALS.engine_failures.inc();
}

pub fn count_dropped_log_line() {
    TOTALS.dropped_log_lines.inc();
}

pub fn count_retention_failure() {
    TOTALS.retention_failures.inc();
}

pub fn count_skipped_notice() {
    TOTALS.skipped_notices.inc();
}

pub fn set_waiting_notices(count: usize) {
    TOTALS.waiting_notices.set(count as i64);
}

/// A step with no events writes nothing.
pub fn count_commit(events: usize, took: Duration) {
    if events > 0 {
        TOTALS.commits.observe(took.as_secs_f64());
    }
}

/// The text that Prometheus scrapes. What is not known just now is left out, and never given as zero.
pub fn exposition(
    state: DaemonState,
    stats: Option<&EngineStats>,
    leadership: Option<&Leadership>,
    journal_bytes: Option<u64>,
) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("wherefore");
    let version = [("version", env!("CARGO_PKG_VERSION").into())];
    registry.register("build_info", "The version that is running", gauges([(version, 1)]));
    let is_ready = ConstGauge::new(i64::from(state == DaemonState::Ready));
    registry.register("ready", "Whether /readyz succeeds", is_ready);
    registry.register("state", "The state that /readyz gives", gauges([([("state", word(state))], 1)]));

    let Totals {
        actions,
        repairs,
        engine_failures,
        dropped_log_lines,
        retention_failures,
        skipped_notices,
        waiting_notices,
        commits,
    } = &*TOTALS;
    registry.register("actions", "Actions that have ended", actions.clone());
    registry.register("drift_repairs", "Writes that undid an outside change", repairs.clone());
    registry.register("engine_failures", "Times that the engine had to stop", engine_failures.clone());
    registry.register(
        "log_lines_dropped",
        "Lines that the log's reader never got",
        dropped_log_lines.clone(),
    );
    registry.register(
        "retention_failures",
        "Compactions for retention that failed",
        retention_failures.clone(),
    );
    registry.register("notices_skipped", "Notices that a receiver never took", skipped_notices.clone());
    registry.register("notices_waiting", "Notices that receivers have yet to take", waiting_notices.clone());
    registry.register("commit_seconds", "Time to write and sync a batch of events", commits.clone());

    if let Some(Leadership { role, term, database_head, .. }) = leadership {
        let roles = [Role::Leader, Role::Standby].map(|it| ([("role", word(it))], usize::from(it == *role)));
        registry.register("role", "Whether it leads, or stands by", gauges(roles));
        registry.register("term", "The number of the latest takeover", ConstGauge::new(*term));
        if let Some(head) = database_head {
            registry.register(
                "database_head",
                "The database's last event, as a standby last read it",
                ConstGauge::new(*head),
            );
        }
    }
    if let Some(bytes) = journal_bytes {
        registry.register("journal_bytes", "The size of the journal's files", ConstGauge::new(bytes));
    }
    if let Some(EngineStats { head, resources, targets, .. }) = stats {
        registry.register("journal_head", "The number of the last event", ConstGauge::new(*head));
        let resources = (resources.iter()).map(|((set, sync, health), &count)| {
            ([("sync", sync.to_string()), ("health", (*health).into()), ("set", set.clone())], count)
        });
        registry.register("resources", "Managed resources", gauges(resources));
        let targets = [Readability::Readable, Readability::PartlyReadable, Readability::Unreadable].map(
            |readability| {
                ([("state", word(readability))], targets.iter().filter(|it| **it == readability).count())
            },
        );
        if leadership.is_none_or(|it| it.role == Role::Leader) {
            registry.register("targets", "Watched clusters, AWS regions and folders", gauges(targets));
        }
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map(|()| text)
}

fn gauges<const N: usize>(values: impl IntoIterator<Item = (Labels<N>, usize)>) -> Family<Labels<N>, Gauge> {
    let family = Family::<_, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value as i64);
    }
    family
}

fn action_labels(verb: Verb, outcome: &str) -> Labels<2> {
    [("action", word(verb)), ("outcome", outcome.into())]
}

/// A variant, spelled as in JSON.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}
