//! `rollback`: a new change that restores the desired state of an earlier moment.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::plan::Planner;
use wherefore_core::secrets;
use wherefore_core::state::{Desired, Resource, State};
use wherefore_core::storage::Vault;
use wherefore_model::request::RollbackRequest;
use wherefore_model::{Class, Declaration, Error, EventKind, NewEvent, REDACTED, Reason, ResourceId, Result};
use wherefore_query::{Targets, View, redacted};

use super::Accepted;
use super::declaration::continue_change;
use super::flags::{Candidates, Named};
use super::guards::{cycle_error, cycle_with, refuse_composed};
use super::identities::restored_rules;
use super::prune::refuse_large_prune;
use super::set_rules::max_rolling_of;
use super::waves::Limit;

fn wanted<'a>(state: &'a State, id: &ResourceId) -> Option<&'a Desired> {
    state.resources.get(id).and_then(Resource::wanted)
}

/// The state that a rollback goes back to.
#[derive(Clone)]
pub struct EarlierState {
    pub state: State,
    /// Those whose manifest of then was redacted.
    pub redacted: BTreeSet<ResourceId>,
    /// By source, the event that records its revision of then anew.
    pub revisions: BTreeMap<String, NewEvent>,
}

impl EarlierState {
    pub fn of(then: View) -> Result<Self> {
        let mut revisions = BTreeMap::new();
        for (name, seq) in then.state.sources.iter().filter_map(|(name, source)| Some((name, source.synced?)))
        {
            let synced = then.history.event(seq)?;
            revisions.insert(
                name.clone(),
                NewEvent::about(&ResourceId::set(name), synced.kind).with(synced.document),
            );
        }
        Ok(Self { state: then.state.clone(), redacted: redacted::manifests(then)?, revisions })
    }
}

pub fn rollback(
    planner: &Planner,
    vault: &mut dyn Vault,
    EarlierState { state: then, redacted, revisions }: &EarlierState,
    request: &RollbackRequest,
    is_watching: bool,
) -> Result<Accepted> {
    let state = planner.state();
    let targets = Targets::for_change(state, &request.caller)?;
    targets.check()?;
    // What a composer declares follows from that composer. A set's stacks go with its cluster.
    let is_covered = |id: &ResourceId, desired: &Desired| {
        let set = &desired.declaration.set;
        desired.declaration.composed.is_none()
            && request.set.as_ref().is_none_or(|chosen| set == chosen)
            && (targets.covers(&id.target)
                || state.sets.get(set).is_some_and(|target| targets.covers(target)))
    };
    let mut restored: Vec<_> = then
        .resources
        .iter()
        .filter_map(|(id, old)| Some((id, old.wanted().filter(|old| is_covered(id, old))?)))
        .collect();
    if restored.is_empty() {
        let what = request.set.as_ref().map_or("nothing".into(), |set| format!("nothing of set {set}"));
        let place = request.caller.target.as_ref().map(|target| format!(" in {target}")).unwrap_or_default();
        let hint = match &request.set {
            Some(set) if request.previous => {
                format!("its last change made it; to undo that: wherefore delete --set {set}")
            }
            _ => "`wherefore log` shows when it was".into(),
        };
        return Err(Error::input(format!("{what} was declared{place} at event {}", then.seq)).hint(hint));
    }

    // It has left the state since it was looked up, so nothing says whether it was forgotten.
    if let Some((id, _)) = restored.iter().find(|(id, _)| !state.resources.contains_key(id)) {
        return Err(
            Error::new(Class::Busy, format!("{id} was deleted or forgotten just now")).hint("run this again")
        );
    }
    let sets = BTreeSet::from_iter(restored.iter().map(|(id, old)| (&old.declaration.set, &id.target)));
    refuse_the_present(state, then, sets.iter().map(|(set, _)| *set), request)?;
    let mut accepted = Accepted::default();
    let is_forgotten =
        |id| state.resources.get(id).is_some_and(|resource| resource.desired.forgotten.is_some());
    for (id, _) in restored.extract_if(.., |(id, _)| is_forgotten(id)) {
        accepted.skip(id, Reason::Released, "it has been forgotten since, and only an apply takes it back");
    }
    // A migration that has run is not undone by running the one before.
    let is_hook =
        |id, old: &Desired| old.declaration.hook.or_else(|| wanted(state, id)?.declaration.hook).is_some();
    for (id, _) in restored.extract_if(.., |(id, old)| is_hook(id, old)) {
        accepted.skip(id, Reason::Hook, "a rollback runs no hook");
    }
    let edges = restored.iter().map(|(id, old)| (*id, &old.declaration.depends_on));
    if let Some(cycle) = cycle_with(state, edges) {
        return Err(cycle_error(&cycle));
    }

    let mut pruned = Vec::new();
    for (id, resource, desired) in
        state.all_managed().filter(|(id, _, desired)| is_covered(id, desired) && wanted(then, id).is_none())
    {
        match (request.prune, desired.policy.never_prune) {
            (false, _) if resource.wanted().is_none() => {}
            (true, _) if resource.has_returned() => accepted.leave_returned(id),
            (false, _) => {
                accepted.skip(id, Reason::Kept, "kept: it was added since, and only --prune deletes it")
            }
            (true, true) => accepted.keep(id, resource),
            (true, false) => pruned.push(id.clone()),
        }
    }
    let pruned = accepted.keep_with_their_clusters(planner, pruned);
    let ids = restored.iter().map(|(id, _)| *id).chain(&pruned).collect();
    let allowed = Candidates { state, ids, served: &[] }.allowed_to_cascade(&request.allow_cascade)?;

    // Each set that would change, with its targets.
    let (mut changed, restored_ids) = (BTreeSet::new(), restored.iter().map(|(id, _)| *id).collect());
    for (id, old) in &restored {
        refuse_unrestorable(state, id, old, redacted.contains(id), &is_covered)?;
        if accepted.restore(state, vault, id, old, (&allowed, request.allow_skew), &restored_ids)? {
            changed.insert((&old.declaration.set, &id.target));
            changed.extend(wanted(state, id).map(|now| (&now.declaration.set, &id.target)));
        }
    }
    changed.extend(
        pruned.iter().filter_map(|id| {
            Some((&state.managed(id)?.desired.declared.as_ref()?.declaration.set, &id.target))
        }),
    );
    let mut rules = BTreeMap::new();
    for (set, target) in sets {
        let restored = restored_rules(state, then, set);
        if !request.keep_rules && restored != state.rules_of(set) {
            changed.insert((set, target));
            rules.insert(set.clone(), restored);
        }
    }
    if !request.all {
        refuse_unchosen(&changed, request, &targets)?;
    }
    // Waiting for a resource also repairs it, so a set that has nothing to take back is left out.
    // With nothing to take back, it finishes what an earlier rollback of the only set asked for.
    let is_only_set = restored.iter().all(|(_, old)| old.declaration.set == restored[0].1.declaration.set);
    let is_chosen = |set: &String| {
        request.all
            || (is_only_set && changed.is_empty())
            || request.set.is_some()
            || changed.iter().any(|(changed, _)| *changed == set)
    };
    for (id, old) in restored.into_iter().filter(|(_, old)| is_chosen(&old.declaration.set)) {
        if !request.all {
            targets.refuse_other_cluster(&id.target, id)?;
            targets.refuse_other_account(id, &old.declaration.set)?;
        }
        accepted.reach_with(state, id, &state.credentials_of(&old.declaration.set));
        accepted.awaited.push(id.clone());
        accepted.targets.insert(id.target.clone());
    }
    accepted.new_events.retain(|new_event| {
        new_event
            .resource
            .as_ref()
            .is_some_and(|id| wanted(then, id).is_some_and(|old| is_chosen(&old.declaration.set)))
    });

    for id in pruned.iter().filter(|_| !request.all) {
        let declared = state.managed(id).and_then(|resource| resource.desired.declared.as_ref());
        declared.map_or(Ok(()), |desired| targets.refuse_other_account(id, &desired.declaration.set))?;
    }
    refuse_large_prune(state, &pruned, request.max_prune)?;
    rules.iter().for_each(|(set, rules)| accepted.change_rules(state, set, rules));
    accepted.follow_rules(state, &rules)?;
    let mut limits = Vec::new();
    for (set, _) in changed.iter().filter(|(_, target)| state.is_cluster(target)) {
        let rules = if request.keep_rules { state } else { then }.rules_of(set);
        limits.extend(max_rolling_of(set, &rules)?.map(|max_rolling| Limit {
            set,
            max_rolling,
            is_watching,
        }));
    }
    accepted.plan_waves(planner, limits.into_iter().min_by_key(|limit| limit.max_rolling));
    accepted.prune(planner, &pruned, &allowed, request.wait_options.wait && !request.dry_run);
    accepted.call_off_hooks(state);
    planner.store_under_free_names(&mut accepted.new_events)?;
    accepted.pause_sources(state, BTreeSet::from_iter(changed.iter().map(|(set, _)| *set)), revisions);
    Ok(accepted)
}

/// People pick the event of the change that they regret, and nothing would happen.
fn refuse_the_present<'a>(
    state: &State,
    then: &State,
    mut sets: impl Iterator<Item = &'a String>,
    request: &RollbackRequest,
) -> Result<()> {
    let changes =
        state.set_changes.iter().filter(|(set, _)| request.set.as_ref().is_none_or(|chosen| chosen == *set));
    let Some((set, last)) = changes.max_by_key(|(_, last)| **last) else { return Ok(()) };
    if *last > then.seq || sets.any(|set| !state.set_changes.contains_key(set)) {
        return Ok(());
    }
    // A default set has no name that can be typed.
    let previous = if set.contains('@') { String::new() } else { format!(", or --set {set} --previous") };
    Err(Error::input(format!("nothing has been declared since event {}, so that is the present", then.seq))
        .hint(format!("the last change is event {last}; to undo it, pass --to {}{previous}", last - 1)))
}

pub fn check_request(request: &RollbackRequest) -> Result<()> {
    let problem = match request {
        RollbackRequest { previous, to, .. } if *previous == to.is_some() => {
            return Err(Error::input("a rollback needs either --to or --previous"));
        }
        RollbackRequest { previous: true, set: None, .. } => "--previous needs --set",
        RollbackRequest { all: true, set: Some(_), .. } => "--all cannot be used with --set",
        RollbackRequest { prune: false, max_prune: Some(_), .. } => "--max-prune needs --prune",
        RollbackRequest { caller, .. } if caller.resource.is_some() || caller.namespace.is_some() => {
            "rollback takes no resource and no namespace"
        }
        _ => return Ok(()),
    };
    Err(Error::input(problem).hint("narrow it with --set or --target"))
}

fn refuse_unchosen(
    changed: &BTreeSet<(&String, &String)>,
    request: &RollbackRequest,
    targets: &Targets,
) -> Result<()> {
    let sets: BTreeSet<_> = changed.iter().map(|(set, _)| set.as_str()).collect();
    if request.set.is_none() && sets.len() > 1 {
        return Err(Error::input(format!(
            "this would change {} sets: {}",
            sets.len(),
            Vec::from_iter(sets).join(", ")
        ))
        .hint("choose one with --set NAME, or pass --all"));
    }
    changed
        .iter()
        .try_for_each(|(set, target)| targets.refuse_other_cluster(target, format_args!("set {set}")))
}

fn refuse_unrestorable(
    state: &State,
    id: &ResourceId,
    old: &Desired,
    is_redacted: bool,
    is_covered: &impl Fn(&ResourceId, &Desired) -> bool,
) -> Result<()> {
    refuse_composed(state, id)?;
    if state.meant_by(id) != id {
        return Err(Error::input(format!(
            "the name of {id} has since gone to {}, by a rename",
            state.meant_by(id)
        ))
        .hint("choose a later moment"));
    }
    let now = wanted(state, id);
    if let Some(now) = now.filter(|now| !is_covered(id, now)) {
        return Err(Error::input(format!("{id} has moved to set {}", now.declaration.set))
            .hint("roll back with --all, or forget it first"));
    }
    // A snapshot may have a stand-in whose event was not kept.
    let is_redacted = is_redacted || old.document.text().contains(REDACTED);
    if is_redacted && now.is_none_or(|now| now.document != old.document) {
        return Err(Error::input(format!("the manifest that {id} had then was redacted"))
            .hint("choose a later moment, or apply the manifest"));
    }
    Ok(())
}

impl Accepted {
    /// Returns whether it differs now.
    fn restore(
        &mut self,
        state: &State,
        vault: &mut dyn Vault,
        id: &ResourceId,
        old: &Desired,
        (allowed, allow_skew): (&Named, bool),
        restored: &BTreeSet<&ResourceId>,
    ) -> Result<bool> {
        let current = state.resources.get(id).and_then(|resource| Some((resource, resource.wanted()?)));
        let (mut document, mut is_same) = (old.document.clone(), false);
        if let Some((_, now)) = current.filter(|(_, now)| now.document == document) {
            is_same = now.declaration.set == old.declaration.set;
        } else {
            // Either may have been masked by an earlier rule.
            document = secrets::remask(vault, id, &document, None)?;
            if let Some((_, now)) = current {
                is_same = secrets::remask(vault, id, &now.document, None)? == document
                    && now.declaration.set == old.declaration.set;
                self.remasked.push(id.clone());
            }
        }
        let mut declaration = Declaration {
            // A rollback edits no file, so the manifest keeps the name that it has now.
            name: current.map_or(old, |(_, now)| now).declaration.name.clone(),
            edited_line: None,
            reseals: None,
            adopt: false,
            allow_cascade: allowed.has(id),
            replace: false,
            replaced_clusters: Vec::new(),
            allow_skew,
            allow_replace: false,
            continue_rollback: false,
            after: old.declaration.after.iter().filter(|other| restored.contains(other)).cloned().collect(),
            restored: !is_same,
            ..old.declaration.clone()
        };
        if is_same && let Some((resource, now)) = current {
            if !resource.is_stuck() {
                return Ok(false);
            }
            continue_change(resource, now, &mut declaration);
        }
        self.new_events.push(NewEvent::about(id, EventKind::Declared(declaration)).with(Some(document)));
        Ok(!is_same)
    }
}
