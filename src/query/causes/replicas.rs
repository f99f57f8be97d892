//! Why a controller that keeps a number of replicas made or deleted one. It goes through the owner's changes of size
//! and the comings and goings of all its replicas in order, so that each cause is used only as often as it can be.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use wherefore_kinds::causes::owners::{controller_uid, is_active};
use wherefore_kinds::causes::{nodes, pods};
use wherefore_model::{Relation, ResourceId, Result, Seq, Strength, UidKey};

use super::owned::{Owner, is_by_controller};
use super::versions::{MOST_VERSIONS, Position, WATCH_LAG};
use super::{Cause, Origin, Trace, Tracer};
use crate::transition::{Effect, Transition};

/// After this long with no replica coming or going, a count starts afresh.
const QUIET: SignedDuration = SignedDuration::from_hours(1);
/// A controller acts on, and reports, what was so up to this long ago.
const STALE: SignedDuration = SignedDuration::from_secs(2);

/// The causes of one owner's replicas, for a stretch of their events.
pub struct ReplicaCauses {
    events: RangeInclusive<Seq>,
    causes: HashMap<Seq, Seq>,
}

pub fn of_replica(tracer: &Tracer, change: &Transition, owner: &Owner) -> Result<Trace> {
    if let Some(reason) = nodes::remediation(change.object()).filter(|_| change.is_deletion()) {
        let detail = if reason.is_empty() { String::new() } else { format!(", with {reason}") };
        let summary = format!("it had failed its health check{detail}");
        let origin =
            Origin::new(format!("health check of {}", change.id.name), change.event.time, summary.clone());
        return Ok(Trace::because([
            Origin { detail: Some(summary), ..origin }.shown_by(change.event.seq, Strength::Likely)
        ]));
    }
    let seq = change.event.seq;
    let known = match tracer.replicas.find(&owner.uid).filter(|known| known.events.contains(&seq)) {
        Some(known) => known,
        None => Rc::new(count_around(tracer, owner, seq)?),
    };
    tracer.replicas.insert(&owner.uid, known.clone());
    Ok(Trace::because(known.causes.get(&seq).map(|cause| Cause::likely(*cause))))
}

enum Step {
    Resized(i64),
    Settled,
    /// It may have had any size up to here.
    OwnerUnwatched {
        is_settled: bool,
    },
    /// Any replicas may have come and gone here.
    Unwatched {
        is_gone: bool,
    },
    Joined {
        is_by_controller: bool,
    },
    Left {
        is_by_controller: Option<bool>,
        id: Option<ResourceId>,
    },
    /// A Job's Pod has done its share.
    Completed,
    Gone(ResourceId),
}

fn count_around(tracer: &Tracer, owner: &Owner, seq: Seq) -> Result<ReplicaCauses> {
    let history = tracer.view.history;
    let mut all = history.related(Relation::Controller, &UidKey::of(&owner.uid))?;
    let compacted = history.compaction_point().map_or(0, |point| point.through);
    all.retain(|seq| *seq > compacted);
    let Ok(own) = all.binary_search(&seq) else {
        return Ok(ReplicaCauses { events: seq..=seq, causes: HashMap::new() });
    };
    let mut steps = replica_steps(tracer, owner, all[..=own].iter().rev())?;
    steps.reverse();
    steps.pop();
    steps.extend(replica_steps(tracer, owner, all[own..].iter())?);
    let (first, last) = (steps[0].0, steps[steps.len() - 1].0);
    let mut steps = Vec::from_iter(steps.into_iter().filter_map(|(at, step)| Some((at, step?))));
    for edit in tracer.edits_before(&owner.id, last.with_gap_around())? {
        let edit = edit?;
        let (at, is_settled) = (edit.after.at, edit.workload().is_some_and(|it| it.is_settled));
        let [was_own, is_own] = [edit.before.as_ref(), Some(&edit.after)]
            .map(|side| side.and_then(|it| it.object.as_ref()).is_some_and(|it| it.uid == owner.uid));
        // What it was asked for before it last had it all is used up.
        if is_own && is_settled && at.precedes(first) && first.time.duration_since(at.time) > STALE {
            break;
        }
        // Whatever came after the version before a gap came in that gap.
        if (was_own || is_own) && edit.hides_edits_before(last) {
            let before = edit.before.as_ref().and_then(|before| before.at.version);
            let start = Position { version: before.or(at.version.and(Some(0))), ..at };
            steps.push((start, Step::OwnerUnwatched { is_settled: false }));
        }
        if !is_own {
            continue;
        }
        steps.extend(match edit.resizes() {
            _ if edit.after.is_unwatched => Some((at, Step::OwnerUnwatched { is_settled })),
            Some((from, to)) => Some((at, Step::Resized(to.saturating_sub(from)))),
            None => is_settled.then_some((at, Step::Settled)),
        });
        if !was_own {
            break;
        }
    }
    Ok(ReplicaCauses { events: first.seq..=last.seq, causes: Count::run(in_order(steps)) })
}

/// By resource version. The end of a gap in the replicas' watch has none, and stays behind those seen before it.
fn in_order(mut steps: Vec<(Position, Step)>) -> Vec<(Position, Step)> {
    steps.sort_by_key(|(at, _)| at.seq);
    let mut reached = None;
    for (at, step) in &mut steps {
        if !matches!(step, Step::Resized(_) | Step::Settled | Step::OwnerUnwatched { .. }) {
            reached = reached.max(at.version);
            at.version = if matches!(step, Step::Unwatched { .. }) { reached } else { at.version };
        }
    }
    for near in steps.chunk_by_mut(|(one, _), (next, _)| next.time.duration_since(one.time) < WATCH_LAG) {
        if near.iter().all(|(at, step)| at.version.is_some() || matches!(step, Step::Unwatched { .. })) {
            near.sort_by_key(|(at, _)| at.version);
        }
    }
    steps
}

/// Up to the next quiet time.
fn replica_steps<'a>(
    tracer: &Tracer,
    owner: &Owner,
    events: impl Iterator<Item = &'a Seq>,
) -> Result<Vec<(Position, Option<Step>)>> {
    let mut steps: Vec<(Position, Option<Step>)> = Vec::new();
    for seq in events.take(MOST_VERSIONS) {
        let Some(change) = tracer.transition_at(*seq)? else { continue };
        let at = Position::of(&change.event);
        if steps.last().is_some_and(|(last, _)| last.time.duration_since(at.time).abs() > QUIET) {
            break;
        }
        steps.push((at, step_of(tracer, owner, &change)?));
    }
    Ok(steps)
}

fn step_of(tracer: &Tracer, owner: &Owner, change: &Transition) -> Result<Option<Step>> {
    let [was, is] = [&change.before, &change.after]
        .map(|side| side.as_ref().is_some_and(|it| controller_uid(it) == Some(&owner.uid) && is_active(it)));
    Ok(Some(match (was, is) {
        _ if change.effect == Effect::Found && tracer.view.state.is_ingested() => return Ok(None),
        _ if change.is_unwatched() || change.effect == Effect::Replaced => {
            Step::Unwatched { is_gone: change.after.is_none() }
        }
        (false, true) => Step::Joined {
            is_by_controller: change.effect == Effect::Created
                && is_by_controller(tracer, change, owner)? != Some(false),
        },
        (true, false) if change.is_deletion() && nodes::remediation(change.object()).is_none() => {
            Step::Left {
                is_by_controller: is_by_controller(tracer, change, owner)?,
                id: (change.effect == Effect::Marked).then(|| change.id.clone()),
            }
        }
        (true, false) if pods::has_succeeded(change.object()) => Step::Completed,
        (true, false) => {
            Step::Left { is_by_controller: Some(false), id: change.is_deletion().then(|| change.id.clone()) }
        }
        _ if change.effect == Effect::Removed => Step::Gone(change.id.clone()),
        _ => return Ok(None),
    }))
}

/// A replica that is to be made, or to be deleted.
#[derive(Clone)]
struct Task {
    cause: Option<Seq>,
    since: Timestamp,
    is_resize: bool,
    /// The replica that it is to replace, while that is still there. Some controllers wait for it to go.
    leaving: Option<ResourceId>,
}

#[derive(Default)]
struct Tasks {
    open: VecDeque<Task>,
    /// Each with the opposite task that made it needless. The controller may have begun it already.
    called_off: Vec<(Task, Task)>,
}

impl Tasks {
    fn add(&mut self, opposite: &mut Self, task: Task) {
        match opposite.open.pop_back() {
            Some(needless) => opposite.called_off.push((needless, task)),
            None => self.open.push_back(task),
        }
    }

    fn take_open(&mut self) -> Option<Task> {
        self.open.remove(self.open.iter().position(|task| task.is_resize).unwrap_or(0))
    }

    fn take(&mut self, opposite: &mut Self, now: Timestamp) -> Option<Task> {
        self.take_open().or_else(|| {
            let (task, undoing) =
                self.called_off.pop_if(|(_, undoing)| now.duration_since(undoing.since) < STALE)?;
            opposite.open.push_back(undoing);
            Some(task)
        })
    }
}

#[derive(Default)]
struct Count {
    to_make: Tasks,
    to_delete: Tasks,
    /// Deletions that were taken for the controller's only because one was due.
    assumed: Vec<Position>,
    last_rise: Option<Seq>,
    /// When a listing last showed a replica to be gone, which has no version to tell since when.
    listed: Option<Timestamp>,
    is_resizing: bool,
    /// A gap has hidden what is due, until the owner next has all that it wants.
    is_lost: bool,
    causes: HashMap<Seq, Seq>,
}

impl Count {
    fn run(steps: Vec<(Position, Step)>) -> HashMap<Seq, Seq> {
        let mut count = Self::default();
        steps.into_iter().for_each(|(at, step)| count.take(at, step));
        count.causes
    }

    fn take(&mut self, at: Position, step: Step) {
        let Self { to_make, to_delete, .. } = self;
        let task = Task { cause: Some(at.seq), since: at.time, is_resize: false, leaving: None };
        match step {
            Step::Unwatched { is_gone } => {
                self.start_afresh(self.is_resizing);
                self.listed = is_gone.then_some(at.time).or(self.listed);
            }
            // Its watch may be a little behind, and the listing have shown what came of this already.
            Step::Resized(_) if self.listed.is_some_and(|listed| at.time.duration_since(listed) < STALE) => {
                self.start_afresh(true)
            }
            Step::OwnerUnwatched { is_settled } => self.start_afresh(!is_settled),
            Step::Settled if self.is_lost => self.start_afresh(false),
            _ if self.is_lost => {}
            Step::Resized(by) => {
                let (tasks, opposite) = if by > 0 { (to_make, to_delete) } else { (to_delete, to_make) };
                for _ in 0..by.unsigned_abs().min(2 * MOST_VERSIONS as u64) {
                    tasks.add(opposite, Task { is_resize: true, ..task.clone() });
                }
                self.is_resizing = true;
                self.last_rise = if by > 0 { Some(at.seq) } else { self.last_rise };
            }
            Step::Settled => {
                for tasks in [to_make, to_delete] {
                    // Its report is of this generation, but may be from before a loss.
                    let is_unseen =
                        |task: &Task| !task.is_resize && at.time.duration_since(task.since) < STALE;
                    tasks.open.retain(|task| task.leaving.is_some() || is_unseen(task));
                }
                self.assumed.clear();
                self.is_resizing = false;
            }
            Step::Joined { is_by_controller: true } => {
                self.causes
                    .extend(to_make.take(to_delete, at.time).and_then(|task| Some((at.seq, task.cause?))));
            }
            Step::Joined { is_by_controller: false } => to_delete.add(to_make, task),
            Step::Completed => to_make.add(to_delete, Task { cause: self.last_rise, ..task }),
            Step::Left { is_by_controller: Some(false), id } => {
                to_make.add(to_delete, Task { leaving: id, ..task })
            }
            Step::Left { is_by_controller, id } => {
                self.delete(at, is_by_controller.is_some(), Task { leaving: id, ..task })
            }
            Step::Gone(id) => {
                for task in to_make.open.iter_mut().filter(|task| task.leaving.as_ref() == Some(&id)) {
                    (task.leaving, task.since) = (None, at.time);
                }
            }
        }
    }

    fn start_afresh(&mut self, is_lost: bool) {
        *self = Self {
            causes: std::mem::take(&mut self.causes),
            listed: self.listed,
            is_lost,
            is_resizing: is_lost,
            ..Self::default()
        };
    }

    /// For a deletion that the controller made, or may have made.
    fn delete(&mut self, at: Position, is_certain: bool, mut replacement: Task) {
        let due = if is_certain {
            self.to_delete.take(&mut self.to_make, at.time)
        } else {
            self.to_delete.take_open()
        };
        if let Some(due) = due {
            self.causes.extend(due.cause.map(|cause| (at.seq, cause)));
            self.assumed.extend((!is_certain).then_some(at));
            return;
        }
        // There are more deletions than were due, and nothing says which was somebody else's.
        let doubtful =
            Vec::from_iter(self.assumed.drain(..).filter(|it| at.time.duration_since(it.time) < STALE));
        let cause = doubtful.iter().filter_map(|it| self.causes.remove(&it.seq)).last();
        let was_called_off =
            self.to_delete.called_off.last().is_some_and(|(_, it)| at.time.duration_since(it.since) < STALE);
        // The controller wanted it gone, for a reason that is not recorded, and so will not replace it.
        if is_certain && doubtful.is_empty() && !was_called_off {
            return;
        }
        replacement.cause = match doubtful[..] {
            [] if was_called_off => None,
            [] => replacement.cause,
            [only] if is_certain => Some(only.seq),
            _ => None,
        };
        self.causes.extend(cause.filter(|_| is_certain).map(|cause| (at.seq, cause)));
        self.to_make.open.push_back(replacement);
    }
}
