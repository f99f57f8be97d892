//! `status`, as a table or for one resource in full.

use anstyle::Style;
use jiff::{SignedDuration, Timestamp};
use wherefore_model::leadership::{Leadership, Problem, Role};
use wherefore_model::notices::{ReceiverStatus, TestedReceiver, TestedReceivers};
use wherefore_model::text;
use wherefore_model::{AuditLogStatus, Health, Reason, Seq};
use wherefore_query::observed_kinds::ObservedKind;
use wherefore_query::pause::PauseStatus;
use wherefore_query::status::{ResourceStatus, Status};

use super::outage::{is_outage, outages};
use super::page::{BAD, Cell, FAINT, GOOD, NOTE, PLAIN, Page, STRONG, WARN};

const VALUE_COLUMN: usize = 13;

#[derive(Clone, Copy)]
pub struct Asked {
    pub one: bool,
    pub problems: bool,
    /// About now, and with no daemon.
    pub unwatched: bool,
}

pub fn status(page: &mut Page, status: &Status, Asked { one, problems, unwatched }: Asked) {
    if let [AuditLogStatus { source, from: Some(from), until: Some(until), .. }] = &status.audit_logs[..]
        && source == AuditLogStatus::INGESTED
    {
        let (from, until) = (text::time(*from), text::time(*until));
        page.plain(format!(
            "This history is from audit logs, and covers {from} to {until}. It manages nothing."
        ));
        return page.styled(FAINT, "See: wherefore history").end();
    }
    status.leadership.iter().for_each(|it| leadership(page, it, status.seq));
    if !status.sources.is_empty() {
        super::sources::table(page, &status.sources);
        if !status.resources.is_empty() {
            page.end();
        }
    }
    match &status.resources[..] {
        [] if problems && status.problems == 0 => page.plain("No problems."),
        [] if problems || !status.sources.is_empty() => {}
        [] if !status.observed.is_empty() => {
            page.plain("No managed resource matches. These kinds are observed.")
        }
        [] if status.seq > 0 => page.plain("No managed resource matches."),
        [] if status.audit_logs.is_empty() && status.receivers.is_empty() => {
            return page.plain("Nothing is managed here. Start with: wherefore apply -f PATH");
        }
        [] => page.plain("Nothing is managed here."),
        [resource] if one => details(page, resource),
        resources => table(page, resources),
    }
    for set in &status.hidden_problems_in {
        page.styled(BAD, "problem: ").plain(format!("set {set} has one in a member that you may not see"));
    }
    if !status.proposals.is_empty() {
        page.end();
        super::proposals::table(page, &status.proposals);
    }
    if !status.observed.is_empty() {
        observed(page, &status.observed, unwatched);
    }
    if !status.remote_only.is_empty() {
        page.end();
    }
    for nodegroup in &status.remote_only {
        let stack = nodegroup.stack.as_ref().map_or("no stack".into(), |stack| format!("stack {stack}"));
        page.styled(WARN, "remote only: ")
            .plain(format!("nodegroup {} of cluster {}, with {stack}", nodegroup.name, nodegroup.cluster));
    }
    if !status.audit_logs.is_empty() || !status.receivers.is_empty() {
        page.end();
    }
    status.audit_logs.iter().for_each(|log| audit_log(page, log));
    status.receivers.iter().for_each(|status| receiver(page, status));
    if unwatched {
        unwatched_note(page);
    }
}

fn leadership(
    page: &mut Page,
    Leadership { role, term, leader, database_head, problems, .. }: &Leadership,
    seq: Seq,
) {
    let words = match (role, leader) {
        (Role::Leader, _) => format!("leader in term {term}, at event {seq}"),
        (Role::Standby, leader) => {
            let of = database_head
                .filter(|head| *head > seq)
                .map(|head| format!(" of {head}"))
                .unwrap_or_default();
            let leader = leader
                .as_ref()
                .map_or("no leader is known".into(), |it| format!("the leader is {it}, in term {term}"));
            format!("standby, at event {seq}{of}; {leader}")
        }
    };
    page.styled(FAINT, "role: ").plain(words);
    for Problem { message, hints, .. } in problems {
        page.styled(BAD, "problem: ").plain(message);
        hints.iter().for_each(|hint| page.styled(NOTE, "hint: ").plain(hint));
    }
    page.end();
}

fn observed(page: &mut Page, kinds: &[ObservedKind], unwatched: bool) {
    let several_targets = kinds.iter().any(|kind| kind.target != kinds[0].target);
    let header =
        ["TARGET", "OBSERVED", "NAMESPACE", "OBJECTS", "STATE"].map(|title| (STRONG, title.to_owned()));
    let row = |ObservedKind { target, kind, namespace, objects, unreadable, .. }: &ObservedKind| {
        let state = match unreadable {
            Some(reason) => (BAD, format!("cannot be read: {reason}")),
            None if objects.is_none() => (WARN, "not listed yet".into()),
            None if unwatched => (WARN, "not watched now".into()),
            None => (GOOD, "watched".into()),
        };
        let objects = objects.map(|count| count.to_string()).unwrap_or_default();
        let cells = [target.clone(), kind.clone(), namespace.clone().unwrap_or("(all)".into()), objects];
        Vec::from_iter(cells.map(|cell| (PLAIN, cell)).into_iter().chain([state]))
    };
    let mut rows = Vec::from_iter([header.into()].into_iter().chain(kinds.iter().map(row)));
    if !several_targets {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    page.end();
    let columns = Page::columns(&rows);
    rows.iter().for_each(|row| page.row(row, &columns));
}

/// Who, since when, until when, and why.
pub(super) fn pause_words(PauseStatus { who, since, until, message, .. }: &PauseStatus) -> String {
    let end = |until| {
        let is_over = if until < Timestamp::now() { ", which has passed" } else { "" };
        format!(" until {}{is_over}", text::time(until))
    };
    format!("by {who} since {}{}: \"{message}\"", text::time(*since), until.map(end).unwrap_or_default())
}

pub fn tested(page: &mut Page, TestedReceivers { receivers }: &TestedReceivers) {
    for TestedReceiver { name, problem } in receivers {
        match problem {
            Some(problem) => page.styled(BAD, "failed  ").plain(format!("{name}: {problem}")),
            None => page.styled(GOOD, "sent    ").plain(name),
        }
    }
}

fn receiver(page: &mut Page, ReceiverStatus { name, waiting, skipped, problem }: &ReceiverStatus) {
    page.styled(FAINT, format!("notices to {name}: "));
    match problem {
        Some(problem) => page.styled(BAD, format!("failing: {problem}; {waiting} waiting")),
        None => page.styled(PLAIN, format!("{waiting} waiting")),
    };
    if *skipped > 0 {
        page.styled(WARN, format!("; {skipped} given up on"));
    }
    page.end();
}

fn audit_log(page: &mut Page, log: &AuditLogStatus) {
    let is_cloudtrail = log.source == AuditLogStatus::CLOUDTRAIL;
    let lag =
        log.lag_seconds.map(|seconds| format!("{:#}", SignedDuration::from_secs(seconds.cast_signed())));
    let progress = match (lag, &log.target) {
        (_, None) => "its cluster has no history here yet; apply to it, or pass --observe".into(),
        (Some(lag), _) if is_cloudtrail && log.from.is_some() => {
            format!("lag {lag}, waiting for the author of a change")
        }
        _ if is_cloudtrail => "no lag, nothing is awaited".into(),
        (Some(lag), _) => format!("lag {lag}"),
        (None, _) => "no entry yet".into(),
    };
    let target = log.target.as_ref().map(|target| format!(" of {target}")).unwrap_or_default();
    page.styled(FAINT, format!("audit log {}{target}: ", log.source));
    match &log.problem {
        Some(problem) => page.styled(BAD, format!("cannot be read: {problem}")),
        None => page.styled(PLAIN, progress),
    };
    if log.unreadable_lines > 0 {
        page.styled(WARN, format!("; unreadable lines skipped: {}", log.unreadable_lines));
    }
    page.end();
}

pub(super) fn unwatched_note(page: &mut Page) {
    page.end();
    page.styled(FAINT, "No daemon is running, so this is what was last observed.").end();
}

fn sync_style(sync: Reason) -> Style {
    match sync {
        Reason::InSync | Reason::CreateOnly | Reason::Completed | Reason::Hook => GOOD,
        Reason::Failed | Reason::Retrying | Reason::Unreadable => BAD,
        _ => WARN,
    }
}

fn health_style(health: &Health) -> Style {
    match health {
        Health::Healthy => GOOD,
        Health::Failed(_) | Health::Missing => BAD,
        _ => WARN,
    }
}

fn table(page: &mut Page, resources: &[ResourceStatus]) {
    outages(page, resources.iter().map(|resource| (&resource.id, &resource.message)));
    let several_targets = resources.iter().any(|resource| resource.id.target != resources[0].id.target);
    let header =
        ["TARGET", "RESOURCE", "SET", "SYNC", "HEALTH", "DETAIL"].map(|title| (STRONG, title.to_owned()));
    let mut rows: Vec<Vec<Cell>> = vec![header.into()];
    for resource in resources {
        let health = resource.health.to_string();
        let (health, health_detail) = health.split_once(": ").unwrap_or((&health, ""));
        let renamed = if resource.name == resource.id.name {
            String::new()
        } else {
            format!("now named {}", resource.name)
        };
        let message = if matches!(resource.sync, Reason::InSync | Reason::Unmanaged | Reason::CreateOnly)
            || is_outage(&resource.message)
        {
            ""
        } else {
            &resource.message
        };
        let paused = resource.pause.as_ref().map(|pause| match resource.message.as_str() {
            "paused" => pause_words(pause),
            wider => format!("{wider}, {}", pause_words(pause)),
        });
        let detail: Vec<_> = [
            paused.as_deref().unwrap_or(message),
            resource.problem.as_deref().unwrap_or_default(),
            resource.condition.as_deref().unwrap_or_default(),
            if message.contains(health_detail) { "" } else { health_detail },
            resource.nodegroup.as_deref().unwrap_or_default(),
            &renamed,
        ]
        .into_iter()
        .chain(resource.notes.iter().map(String::as_str))
        .filter(|part| !part.is_empty())
        .collect();
        rows.push(vec![
            (PLAIN, resource.id.target.clone()),
            (PLAIN, resource.resource.clone()),
            (PLAIN, resource.set.iter().flat_map(|set| set.split('@')).next().unwrap_or_default().into()),
            (sync_style(resource.sync), resource.sync.to_string().replace('-', " ")),
            (health_style(&resource.health), health.into()),
            (PLAIN, detail.join("; ")),
        ]);
    }
    if !several_targets {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    let columns = Page::columns(&rows);
    rows.iter().for_each(|row| page.row(row, &columns));
}

fn details(page: &mut Page, resource: &ResourceStatus) {
    page.styled(STRONG, &resource.resource).end();
    let fields = [
        ("name", PLAIN, Some(resource.name.clone()).filter(|name| *name != resource.id.name)),
        ("target", PLAIN, Some(resource.id.target.clone())),
        ("set", PLAIN, resource.set.clone()),
        ("declared", PLAIN, resource.source.as_ref().map(ToString::to_string)),
        ("sync", sync_style(resource.sync), Some(resource.message.clone())),
        ("paused", WARN, resource.pause.as_ref().map(pause_words)),
        ("health", health_style(&resource.health), Some(resource.health.to_string())),
        ("live", PLAIN, resource.nodegroup.clone()),
        ("copies", PLAIN, Some(resource.superseded.join(", ")).filter(|names| !names.is_empty())),
        ("updates", PLAIN, resource.condition.clone()),
        ("problem", BAD, resource.problem.clone()),
        ("hint", NOTE, resource.hint.clone()),
    ];
    let notes = resource.notes.iter().map(|note| ("note", WARN, Some(note.clone())));
    for (label, style, value) in fields.into_iter().chain(notes) {
        if let Some(value) = value {
            page.styled(FAINT, format!("  {label}")).tab(VALUE_COLUMN).styled(style, value).end();
        }
    }
    if !resource.stack_resources.is_empty() {
        page.styled(FAINT, "  change set").end();
        page.stack_resources("    ", &resource.stack_resources);
    }
    for (title, changes) in [("drift", &resource.drift), ("added by others", &resource.added_by_others)] {
        if !changes.is_empty() {
            page.styled(FAINT, format!("  {title}")).end();
            page.changes("    ", changes);
        }
    }
}
