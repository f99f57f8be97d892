//! Events and decisions, each in a line of words.

use wherefore_kinds::updates::CONDITION_TYPE;
use wherefore_model::sources::{FieldTrace, Revision, SourceSettings, SyncProblem};
use wherefore_model::text::{first_few, time};
use wherefore_model::{
    Command, CopyUser, Document, Event, EventKind, Gap, Hold, OUR_GROUP, Outcome, Reason, ResourceId, Scan,
    ScanResult, Skip, Until, Verb, Wait, object,
};

use crate::authorship::Authorship;
use crate::cluster_words::{hold_words, step_summary, waves_summary};
use crate::commits::cause_heading;

pub fn verb_noun(verb: Verb) -> &'static str {
    match verb {
        Verb::Create => "a create",
        Verb::Update => "an update",
        Verb::Adopt | Verb::Claim => "an adoption",
        Verb::Rename => "a rename",
        Verb::Recreate => "a recreate",
        Verb::Delete => "a delete",
        Verb::Retire => "a clean-up",
        Verb::DryRunCreate => "a dry run",
        Verb::SetCondition => "a write of the condition",
        Verb::Follow => "a change of name",
        Verb::CreateChangeSet => "a change set",
        Verb::DeleteChangeSet => "the removal of a change set",
        Verb::Protect => "turning on termination protection",
        Verb::Unprotect => "turning off termination protection",
        Verb::ContinueRollback => "another attempt at the rollback",
        Verb::AwaitCreation => "a search for the group of an interrupted rename",
        Verb::Scale => "a change of size",
        Verb::Drain => "a drain",
        Verb::Uncordon => "uncordoning the nodes",
    }
}

pub fn wait_words(waits: &[Wait]) -> String {
    let words = |Wait { resource, until }: &Wait| {
        let until = match until {
            Until::Applied => "be applied",
            Until::Established => "be established",
            Until::Healthy => "be healthy",
            Until::Deleted => "be deleted",
            Until::Completed => "complete",
            Until::Repointed => "stop referring to it",
            Until::Readable => "be readable",
            Until::Served => "be served",
            Until::Allowed => "be allowed to go",
            Until::Rolled => "finish replacing its nodes",
            Until::Upgraded => "reach its new version",
            Until::Turn => "have its turn",
        };
        format!("{resource} to {until}")
    };
    waits.iter().map(words).collect::<Vec<_>>().join(" and ")
}

/// The word that scripts see, and the words that people do.
pub fn skip_words(skip: &Skip) -> (Reason, String) {
    let (reason, message) = match skip {
        Skip::InSync => (Reason::InSync, "in sync"),
        Skip::CreateOnly => (Reason::CreateOnly, "create-only: it exists, and is never changed"),
        Skip::Completed => {
            (Reason::Completed, "it has run and was removed; it runs again only if it changes")
        }
        Skip::Hook => (Reason::Hook, "a hook that does not run in this release"),
        Skip::OtherHistory => (Reason::OtherHistory, "it is as declared, and belongs to another history"),
        Skip::Held(Hold::OtherHistory { history }) => {
            return (Reason::Held, format!("held: it belongs to another history, {history}"));
        }
        Skip::DriftReported => (Reason::DriftReported, "drift reported only"),
        Skip::Waiting { on } => return (Reason::Waiting, format!("waiting for {}", wait_words(on))),
        Skip::MaybeInUse => (Reason::Waiting, "waiting until nothing in the cluster refers to it"),
        Skip::BeingDeleted => (Reason::BeingDeleted, "being deleted"),
        Skip::Yielding { to } => {
            return (Reason::BeingDeleted, format!("left alone while {to} is being deleted"));
        }
        Skip::Busy => (Reason::Waiting, "waiting for an operation that is under way"),
        Skip::Held(Hold::NameTaken) => {
            (Reason::NameTaken, "held: the cluster has a nodegroup of this name, without a stack")
        }
        Skip::Held(Hold::Blocked { problem, .. }) => return (Reason::Held, format!("held: {problem}")),
        Skip::Held(Hold::Cluster { of, state }) => {
            return (Reason::Held, format!("held: {}", hold_words(of, *state)));
        }
        Skip::Held(Hold::VersionSkew { problem }) => {
            return (Reason::Held, format!("held: {problem}, against Kubernetes' version skew policy"));
        }
        Skip::Held(Hold::Returned) => {
            (Reason::Held, "held: it came back after wherefore had deleted it, as after a restore of etcd")
        }
        Skip::Paused => (Reason::Paused, "paused"),
        Skip::Unreadable => (Reason::Unreadable, "cannot be read"),
        Skip::Retrying => (Reason::Retrying, "backing off before a retry"),
        Skip::Contested => {
            (Reason::Contested, "contested: its repairs keep being undone, so they are slowed")
        }
        Skip::Gone => (Reason::Gone, "gone, and no longer managed"),
        Skip::NotOurs => (Reason::Released, "no longer managed; what is there is not ours to delete"),
        Skip::Held(Hold::Refused) => (Reason::Failed, "held after a refusal"),
        // Events of the first release have no words.
        Skip::Held(Hold::NeedsCascade { loss }) if loss.is_empty() => {
            (Reason::Held, "held: deleting it needs --allow-cascade")
        }
        Skip::Held(Hold::NeedsCascade { loss }) => return (Reason::Held, format!("held: {loss}")),
        Skip::Held(Hold::NeedsReplace { effect }) => {
            let effect = if effect.is_empty() { "replace it" } else { effect };
            return (Reason::Held, format!("held: it has drifted, and a repair would {effect}"));
        }
        Skip::Held(Hold::ManagedElsewhere { tool }) => {
            return (Reason::Held, format!("held: it is managed by {tool}"));
        }
        Skip::Held(Hold::InUse { by }) => {
            return (Reason::Held, format!("held: {by} is still declared, and needs it"));
        }
        Skip::Held(Hold::NoFreeName { problem }) => return (Reason::Held, format!("held: {problem}")),
    };
    (reason, message.into())
}

pub fn condition_words(condition: Option<&Document>) -> String {
    let Some(condition) = condition.map(Document::value) else {
        return format!("no {CONDITION_TYPE} condition");
    };
    let detail = ["/message", "/reason"]
        .map(|at| object::text(&condition, at))
        .into_iter()
        .find(|detail| !detail.is_empty());
    format!("{CONDITION_TYPE} is {}: {}", object::text(&condition, "/status"), detail.unwrap_or_default())
}

pub fn contested_condition_words() -> String {
    format!("contested: another writer keeps undoing its {CONDITION_TYPE} condition, so repairs are slowed")
}

pub fn eviction_words(node: &str, pods: usize) -> String {
    format!("draining node {node}: {pods} {} evicted", if pods == 1 { "pod" } else { "pods" })
}

/// When a change that a listing found must have happened.
pub fn gap_words(event: &Event) -> Option<String> {
    let Gap { since } = event.kind.gap()?;
    // Within one second, they would read the same.
    let is_short = since.as_second() == event.time.as_second();
    let [since, until] =
        [since, event.time].map(|end| if is_short { format!("{end:.3}") } else { time(end) });
    let is_polled = event.resource.as_ref().is_some_and(|id| id.group == OUR_GROUP);
    Some(format!(
        "between {since} and {until}, {}",
        match event.kind {
            EventKind::Logged { .. } => "in writes that the logs do not show in full",
            _ if is_polled => "when it was polled",
            _ => "while nothing was watching",
        }
    ))
}

/// For a request that an audit log has without its answer.
pub fn request_words(verb: &str, to: Option<&ResourceId>) -> String {
    let article = if verb.starts_with(['u', 'e']) { "an" } else { "a" };
    match to {
        Some(id) if id.is_collection() => format!("{article} {verb} for {id}; no name is logged"),
        Some(id) => format!("{article} {verb} for {id}; its content is not logged"),
        None => format!("{article} {verb}; its content is not logged"),
    }
}

pub fn clock_words(event: &Event) -> Option<String> {
    Some(format!("the clock had gone back from {}", time(event.clock_was?)))
}

pub fn command_word(command: Command) -> &'static str {
    match command {
        Command::Apply => "apply",
        Command::Delete => "delete",
        Command::Forget => "forget",
        Command::Pause => "pause",
        Command::Resume => "resume",
        Command::Rollback => "rollback",
        Command::Move => "move",
        Command::Activate => "activate",
        Command::Redact => "redact",
        Command::Compact => "compact",
        Command::Observe => "observe",
        Command::Configure => "configure",
        Command::AddSource => "source add",
        Command::RemoveSource => "source remove",
        Command::PauseSource => "source pause",
        Command::ResumeSource => "source resume",
        Command::Sync => "source sync",
        Command::Propose => "proposal",
        Command::PlanAgain => "new plan",
        Command::Reject => "reject",
    }
}

/// A result does not name its object, so that of a clean-up would read as if the resource itself was deleted.
pub fn about_copy(name: &str, result: &Event) -> String {
    format!("its superseded copy {name}: {}", summary(result))
}

/// A line for each copy. The users are in the order of their copies.
pub fn kept_words(users: &[CopyUser]) -> Vec<String> {
    let line = |users: &[CopyUser]| {
        let objects = Vec::from_iter(users.iter().map(|user| user.object.to_string()));
        format!("{} is kept for {}", users[0].copy, first_few(&objects))
    };
    users.chunk_by(|one, other| one.copy == other.copy).map(line).collect()
}

fn scan_words(ScanResult { scan, found, problem }: &ScanResult) -> String {
    let words = match (scan, found.is_empty()) {
        (_, true) if let Some(problem) = problem => return problem.clone(),
        (Scan::Autoscalers, true) => "no autoscaler targets it".into(),
        (Scan::Autoscalers, false) => format!("its replicas are set by {}", first_few(found)),
        (Scan::Dependents, true) => "it owns no claim, volume, namespace or machine".into(),
        (Scan::Dependents, false) => format!("it owns {}", first_few(found)),
        (Scan::Clusters, true) => "no Cluster uses the class".into(),
        (Scan::Clusters, false) => format!("the class is used by {}", first_few(found)),
        (Scan::Users, true) => "nothing is left on an old copy".into(),
        (Scan::Definition, true) => "it awaits no status".into(),
        (Scan::StorageClass, true) => "its storage class does not wait for a pod".into(),
        (Scan::Pods, true) => "none of its pods is in trouble".into(),
        (Scan::Users | Scan::Definition | Scan::StorageClass | Scan::Pods, false) => first_few(found),
    };
    format!("found that {words}")
}

/// Says nothing of the resource, and reads no other event.
pub fn summary(event: &Event) -> String {
    match &event.kind {
        EventKind::Target { name, location } if *name == location.to_string() => format!("new target {name}"),
        EventKind::Target { name, location } => format!("target {name} is reached through {location}"),
        EventKind::Change { command, actor, message } => {
            let actor = event.actor().unwrap_or_else(|| actor.clone());
            let message = message.as_ref().map(|message| format!(": \"{message}\"")).unwrap_or_default();
            let approval = String::from_iter(actor.approval.iter().map(|approval| format!(", {approval}")));
            format!("{} by {actor}{approval}{message}", command_word(*command))
        }
        EventKind::Declared(declaration) => match &declaration.source {
            Some(source) => format!("declared at {source}"),
            None => declaration
                .composed
                .as_ref()
                .map_or("declared".into(), |composed| format!("composed from {}", composed.from)),
        },
        EventKind::Withdrawn { .. } => "withdrawn".into(),
        EventKind::Returned(returned) => {
            format!(
                "was found again, with the uid that it had before its deletion in event {}",
                returned.deleted
            )
        }
        EventKind::Pruning { set, prune } => match (prune.after.len(), prune.healthy) {
            (0, _) => format!("the prune of set {set} waits for nothing"),
            (_, healthy) => {
                let after = Vec::from_iter(prune.after.iter().map(ToString::to_string));
                format!(
                    "the prune of set {set} waits for {} to be {}",
                    first_few(&after),
                    if healthy { "healthy" } else { "applied" }
                )
            }
        },
        EventKind::WavesPlanned { set, waves } => waves_summary(set, waves),
        EventKind::Turn { step, .. } => step_summary(step),
        EventKind::Scanned(result) => scan_words(result),
        EventKind::Remasked { .. } | EventKind::IntentRemasked { .. } => {
            "masked anew, by this release's rule for credentials; nothing changed".into()
        }
        EventKind::RetryAfterDeletion { of } => format!("to be sent again, since {of} is gone"),
        EventKind::CredentialsChosen { set, credentials } => format!("set {set} uses {credentials}"),
        EventKind::SetPlaced { set, target } => format!("set {set} belongs to {target}"),
        EventKind::Hidden => wherefore_model::HIDDEN.into(),
        EventKind::ContextChosen { location: Some(location) } => match location.aws_credentials() {
            Some(credentials) => format!("reached with {credentials}"),
            None => format!("reached through {location}"),
        },
        EventKind::ContextChosen { location: None } => "reached as its target is".into(),
        EventKind::Forgotten => "forgotten".into(),
        EventKind::Paused { message, until } => {
            format!(
                "paused: \"{message}\"{}",
                until.map(|until| format!(", until {}", time(until))).unwrap_or_default()
            )
        }
        EventKind::PauseExpired => "its pause ran out".into(),
        EventKind::Configured => "its rules changed".into(),
        EventKind::RulesChanged { rules } if rules.is_empty() => {
            "no rule of its set applies to it now".into()
        }
        EventKind::RulesChanged { rules } => {
            let rules = Vec::from_iter(rules.iter().map(|(name, value)| format!("{name}={value}")));
            format!("the rules of its set changed, and now give it only {}", rules.join("; "))
        }
        EventKind::SourceConfigured => match event.read_document::<SourceSettings>() {
            Some(settings) => format!("follows {} of {}", settings.reference, settings.git),
            None => "follows a source".into(),
        },
        EventKind::SourceRemoved => "follows no source now".into(),
        EventKind::SourcePaused => "its source is paused".into(),
        EventKind::SourceResumed => "its source is resumed".into(),
        EventKind::Synced { commit } => match event.read_document::<Revision>() {
            Some(revision) => format!("declares {}", revision.commit),
            None => format!("declares commit {commit:.7}"),
        },
        EventKind::SyncFailed => {
            event.read_document::<SyncProblem>().map_or("its sync failed".into(), |problem| problem.message)
        }
        EventKind::Proposed { command } => {
            format!("{} waits for approval, as proposal {}", command_word(*command), event.seq - 1)
        }
        EventKind::ProposalSealed => "what is proposed is sealed".into(),
        EventKind::ProposalPlanned { proposal, plan } => format!("proposal {proposal} has the plan {plan}"),
        EventKind::ProposalEnded { proposal, state } => format!("proposal {proposal} was {state}"),
        EventKind::FieldsTraced { about } => {
            let causes = event.read_document::<FieldTrace>().unwrap_or_default().causes;
            let causes = Vec::from_iter(causes.iter().map(|traced| cause_heading(&traced.cause)));
            let found = if causes.is_empty() { "no field changed".into() } else { first_few(&causes) };
            format!("event {about} is traced: {found}")
        }
        EventKind::ShortNames { kind, names, .. } => format!("{kind} is also called {}", names.join(", ")),
        EventKind::Resumed => "resumed".into(),
        EventKind::Observed { .. } if event.digest.is_none() => "observed: it does not exist".into(),
        EventKind::Observed { .. } if event.previous.is_none() => "observed: it exists".into(),
        EventKind::Observed { .. } => "observed a change".into(),
        EventKind::Logged { .. } if event.digest.is_none() => "deleted".into(),
        EventKind::Logged { appeared: true, .. } => "created".into(),
        EventKind::Logged { .. } if event.previous.is_none() => "first shown in the logs".into(),
        EventKind::Logged { .. } => "changed".into(),
        EventKind::LoggedRequest { verb } => format!("was sent {}", request_words(verb, None)),
        EventKind::Ingested { from, until } => {
            format!("read from audit logs that span {} to {}", time(*from), time(*until))
        }
        EventKind::Attributed { about } => match Authorship::of(event.read_document().as_ref()).words() {
            Some(words) => format!("event {about} was {words}"),
            None => format!("event {about} was by somebody unknown"),
        },
        EventKind::Traced { about } => format!("the causes of event {about} are kept through a compaction"),
        EventKind::Unreadable { reason } => format!("cannot be read: {reason}"),
        EventKind::Readable => "can be read again".into(),
        EventKind::ReferencesScanned { unused, users } => {
            let found = match &unused[..] {
                [] => "every copy is in use".into(),
                _ => format!("nothing refers to {}", unused.join(", ")),
            };
            let kept = String::from_iter(kept_words(users).iter().map(|kept| format!("; {kept}")));
            format!("surveyed: {found}{kept}")
        }
        EventKind::AdmissionProbed { differs: true } => {
            "a dry run found that the server now stores the same request otherwise".into()
        }
        EventKind::AdmissionProbed { differs: false } => "a dry run agrees with the last write again".into(),
        EventKind::Flagged { problem: Some(problem) } => format!("cannot be used: {problem}"),
        EventKind::Flagged { problem: None } => "is no longer at fault".into(),
        EventKind::Evaluated { .. } => format!("evaluated: {}", condition_words(event.document.as_ref())),
        EventKind::ConditionContested => contested_condition_words(),
        EventKind::Pass { revision, seen } => format!("planner revision {revision} ran on event {seen}"),
        EventKind::Decided(action) if event.resource.as_ref().is_some_and(|id| id.name != action.name) => {
            format!("decided on {}, as {}", verb_noun(action.verb), action.name)
        }
        EventKind::Decided(action) => format!("decided on {}", verb_noun(action.verb)),
        EventKind::Skipped(skip) => skip_words(skip).1,
        EventKind::Finished(Outcome::Applied) => "applied".into(),
        EventKind::Finished(Outcome::Deleted) => "deleted".into(),
        EventKind::Finished(Outcome::AlreadyGone) => "not deleted: it was gone already".into(),
        EventKind::Finished(Outcome::Accepted) => "accepted".into(),
        EventKind::Finished(Outcome::Taken) => "the new name is taken".into(),
        EventKind::Finished(Outcome::ChangeSet { change_set }) => match &change_set.changes[..] {
            [] if change_set.id.is_none() => "the change set is empty".into(),
            [] => "the change set touches no resource".into(),
            changes => {
                let changes = Vec::from_iter(changes.iter().map(ToString::to_string));
                format!("the change set would {}", changes.join("; "))
            }
        },
        EventKind::Finished(Outcome::Evicted { node, pods }) => eviction_words(node, *pods),
        EventKind::Progressed { steps } => steps.join("; "),
        EventKind::Finished(Outcome::Failed(error)) => format!("failed: {}", error.message),
        EventKind::Finished(Outcome::Interrupted) => "interrupted, with an unknown outcome".into(),
        EventKind::Finished(Outcome::Cancelled) => "cancelled before it was sent".into(),
        EventKind::Redacted { events } => format!("the documents of {} events were erased", events.len()),
        EventKind::Compacted { through, .. } => format!("a snapshot stands for the events up to {through}"),
        EventKind::RetryDue => "the backoff is over".into(),
    }
}
