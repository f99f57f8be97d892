//! Why a Deployment or a MachineDeployment made, scaled or deleted one of its sets.

use jiff::SignedDuration;
use wherefore_kinds::causes::workloads::{Workload, owners_replicas};
use wherefore_model::{Result, Seq, Strength};

use super::owned::{Owner, is_by_controller};
use super::versions::{Edit, Position, first};
use super::{Cause, Trace, Tracer};
use crate::transition::Transition;

/// A controller may skip generations, and act on this many changes of size at once.
const MOST_RESIZES: usize = 4;
/// By then a rollout has taken the steps that wait for no replica.
const FIRST_STEPS: SignedDuration = SignedDuration::from_secs(2);

/// A change of the template, with what had come of it by the time of an effect.
pub struct Rollout {
    pub edit: Edit,
    workload: Workload,
    /// What let it go ahead, if it was made while paused.
    resume: Option<Seq>,
    is_seen: bool,
    /// It had ended, and so explains nothing later.
    pub is_used_up: bool,
}

impl Rollout {
    pub fn causes(&self, strength: Strength) -> Vec<Cause> {
        let strength = strength.min(Strength::proven_if(self.edit.is_compared()));
        [self.edit.seq()].into_iter().chain(self.resume).map(|seq| Cause::new(seq, strength)).collect()
    }
}

/// Newest first.
pub fn rollouts<'t>(
    tracer: &'t Tracer,
    owner: &Owner,
    effect: Position,
) -> Result<impl Iterator<Item = Result<Rollout>> + use<'t>> {
    let (mut resume, mut seen, mut has_ended) = (None, None, false);
    let mut is_beyond_gap = false;
    let is_in_sight = move |edit: &Result<Edit>| {
        !std::mem::replace(&mut is_beyond_gap, edit.as_ref().is_ok_and(Edit::sums_up_edits))
    };
    Ok(owner.edits_before(tracer, effect)?.take_while(is_in_sight).filter_map(move |edit| {
        let edit = match edit {
            Ok(edit) => edit,
            Err(error) => return Some(Err(error)),
        };
        let workload = edit.workload()?.clone();
        seen = seen.max(workload.observed_generation);
        // One that was made in a gap may have ended there too.
        let is_own_report = edit.after.is_unwatched || !edit.starts_rollout(effect.time);
        has_ended |= is_own_report && workload.is_rolled_out && !workload.is_paused;
        if !edit.starts_rollout(effect.time) {
            resume = if edit.resumes() { Some(edit.seq()) } else { resume };
            return None;
        }
        let resume = if workload.is_paused { resume } else { None };
        let (is_seen, is_used_up) = (seen >= workload.generation, std::mem::take(&mut has_ended));
        Some(Ok(Rollout { edit, workload, resume, is_seen, is_used_up }))
    }))
}

/// The latest rollout, if it has not ended.
pub fn under_way(tracer: &Tracer, change: &Transition, owner: &Owner) -> Result<Trace> {
    let latest = rollouts(tracer, owner, Position::of(&change.event))?.next().transpose()?;
    Ok(Trace::because(latest.filter(|it| !it.is_used_up).iter().flat_map(|it| it.causes(Strength::Likely))))
}

/// The rollout that called for this set's template. Masked values can't be compared, and leave only the latest.
fn calling_for(
    tracer: &Tracer,
    owner: &Owner,
    own: &Workload,
    effect: Position,
) -> Result<Option<(Rollout, Strength)>> {
    if let Some(rollout) = first(rollouts(tracer, owner, effect)?, |it| it.workload.template == own.template)?
    {
        return Ok(Some((rollout, Strength::Proven)));
    }
    let latest = rollouts(tracer, owner, effect)?.next().transpose()?;
    Ok(latest
        .filter(|latest| latest.workload.is_masked || own.is_masked)
        .map(|latest| (latest, Strength::Likely)))
}

pub fn of_new_set(tracer: &Tracer, set: &Transition, owner: &Owner) -> Result<Trace> {
    let at = Position::of(&set.event);
    let effect = if set.is_unwatched() { at.with_gap_around() } else { at };
    let rollout = calling_for(tracer, owner, &Workload::of(&set.id, set.object()), effect)?;
    let rollout = rollout.filter(|(it, _)| it.edit.after.unwatched_since.is_none_or(|since| since < at.time));
    let earlier_life = match set.previous.as_ref() {
        Some(absence) => tracer.start_of_deletion(absence.seq)?,
        None => tracer.deletion_before(&set.id, at)?.map(|deletion| deletion.seq()),
    };
    let earlier_life = earlier_life.map(|seq| tracer.edit(seq)).transpose()?.flatten();
    let earlier_life = earlier_life.filter(|deletion| !deletion.was_of_another_than(&owner.uid));
    let is_after_rollout =
        |deletion: &Edit| rollout.as_ref().is_none_or(|(it, _)| it.edit.after.at.precedes(deletion.after.at));
    if let Some(deletion) = earlier_life.filter(|deletion| is_after_rollout(deletion) && !set.is_unwatched())
    {
        return Ok(Trace::because([Cause::likely(deletion.seq())]));
    }
    let open = rollout.filter(|(rollout, _)| {
        !rollout.is_used_up || (set.is_unwatched() && rollout.edit.after.is_unwatched)
    });
    Ok(Trace::because(open.iter().flat_map(|(rollout, strength)| rollout.causes(*strength))))
}

pub fn of_deleted_set(tracer: &Tracer, set: &Transition, owner: &Owner) -> Result<Trace> {
    let effect = Position::of(&set.event);
    let latest = rollouts(tracer, owner, effect)?.next().transpose()?;
    let ended = first(owner.edits_before(tracer, effect)?, |edit| {
        edit.workload().is_some_and(|it| !it.is_rolled_out)
    })?;
    // Otherwise somebody has lowered the limit, long after.
    let is_prompt =
        ended.is_some_and(|edit| effect.time.duration_since(edit.after.at.time) < super::owned::EVENT_DELAY);
    let causes = latest.filter(|_| is_prompt).map(|rollout| rollout.causes(Strength::Likely));
    Ok(Trace::because(causes.unwrap_or_default())
        .noting(format!("{} limits how many old sets it keeps", owner.id)))
}

pub fn of_scaled_set(tracer: &Tracer, set: &Transition, owner: &Owner) -> Result<Trace> {
    let Some((from, to)) = set.scaling() else { return Ok(Trace::default()) };
    let (effect, own) = (Position::of(&set.event), Workload::of(&set.id, set.object()));
    let last =
        first(tracer.edits_before(&set.id, effect)?, |edit| edit.resizes().is_some() || edit.is_creation())?;
    let is_new = |edit: &Edit| last.as_ref().is_none_or(|last| last.after.at.precedes(edit.after.at));
    let rollout = match to > from {
        true => calling_for(tracer, owner, &own, effect)?,
        false => replacing(tracer, owner, &own, effect)?.map(|rollout| (rollout, Strength::Likely)),
    };
    let rollout = rollout.filter(|(rollout, _)| !rollout.is_used_up);
    let new_rollout = rollout.as_ref().filter(|(rollout, _)| is_new(&rollout.edit));

    let mut resizes = resizes_behind(tracer, set, owner, (from, to), is_new)?;
    // An idle set has the number of when it was last used, so a new one shows nothing.
    if from == 0
        && !resizes.last().is_some_and(|edit| {
            is_new(edit) && !edit.after.is_unwatched && matches!(edit.resizes(), Some((0, _)))
        })
    {
        resizes.clear();
    }
    if !resizes.is_empty() {
        let also = new_rollout
            .filter(|(it, _)| !it.edit.after.is_unwatched)
            .map(|(it, _)| it.edit.seq())
            .filter(|seq| resizes.iter().all(|edit| edit.seq() != *seq));
        return Ok(Trace::because(resizes.iter().map(Edit::seq).chain(also).map(Cause::likely)));
    }
    if let Some((revival, strength)) = new_rollout.filter(|_| from == 0) {
        return Ok(Trace::because(revival.causes(*strength)));
    }
    if let Some(last) = last.filter(|last| new_rollout.is_none() && !last.is_creation())
        && let Some(scaled) = tracer.transition_at(last.seq())?
        && is_by_controller(tracer, &scaled, owner)? == Some(false)
    {
        return Ok(Trace::because([Cause::likely(last.seq())]));
    }
    Ok(Trace::because(rollout.iter().flat_map(|(rollout, _)| rollout.causes(Strength::Likely))))
}

/// Of the rollouts since the set's own: the latest that the controller had seen, or else the first.
fn replacing(tracer: &Tracer, owner: &Owner, own: &Workload, effect: Position) -> Result<Option<Rollout>> {
    let mut later: Option<Rollout> = None;
    for rollout in rollouts(tracer, owner, effect)? {
        let rollout = rollout?;
        if rollout.workload.template == own.template || (rollout.is_used_up && later.is_some()) {
            break;
        }
        // The controller scales before it reports the generation, so it may have seen one that came well after.
        let is_long_before = |later: &Rollout| {
            later.edit.after.at.time.duration_since(rollout.edit.after.at.time) > FIRST_STEPS
        };
        if rollout.is_seen {
            return Ok(later.filter(is_long_before).or(Some(rollout)));
        }
        later = Some(rollout);
    }
    Ok(later)
}

/// The owner's changes of size that this write acts on, newest first. A set notes the size that it was scaled for.
fn resizes_behind(
    tracer: &Tracer,
    set: &Transition,
    owner: &Owner,
    (from, to): (i64, i64),
    is_new: impl Fn(&Edit) -> bool,
) -> Result<Vec<Edit>> {
    let (noted_before, noted) =
        (set.before.as_ref().and_then(owners_replicas), owners_replicas(set.object()));
    let mut resizes = Vec::new();
    if noted.is_some() && noted == noted_before {
        return Ok(resizes);
    }
    for edit in owner.edits_before(tracer, Position::of(&set.event))? {
        let edit = edit?;
        if (noted_before.is_none() && !is_new(&edit)) || (edit.after.is_unwatched && !resizes.is_empty()) {
            break;
        }
        let Some((was, wanted)) = edit.resizes() else { continue };
        if resizes.is_empty() && noted.is_some_and(|noted| noted != wanted) {
            continue;
        }
        if noted_before.is_none() {
            resizes.extend(((wanted > was) == (to > from) && !edit.is_creation()).then_some(edit));
            break;
        }
        resizes.push(edit);
        if noted_before == Some(was) || resizes.len() == MOST_RESIZES {
            break;
        }
    }
    Ok(resizes)
}
