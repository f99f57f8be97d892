//! Turns a command into the events that record it, or refuses it whole.

use std::collections::{BTreeMap, BTreeSet};

use super::request::{ActionReport, ApplyOptions, ApplyRequest, ResourcesRequest};
use crate::compose::source::Source;
use crate::compose::{Filter, Placed, Placement};
use crate::error::{Error, Result};
use crate::model::kinds::KindInfo;
use crate::model::{Command, Declaration, Document, Draft, Fact, Location, ResourceId};
use crate::plan::declared_cycle;
use crate::projection::{Resource, State};
use crate::secrets::{self, Vault};

#[derive(Default)]
pub struct Admitted {
    /// Each is caused by the command's own event, which goes before them.
    pub drafts: Vec<Draft>,
    /// What the command waits for.
    pub awaited: Vec<ResourceId>,
    /// What is settled already.
    pub reports: Vec<ActionReport>,
}

pub fn apply(
    state: &State,
    vault: &mut Vault,
    request: ApplyRequest,
    served: Vec<KindInfo>,
) -> Result<Admitted> {
    let ApplyRequest { manifests, location, default_namespace, options, .. } = request;
    let target = target_name(state, &location);
    let set = set_name(state, &options, &target)?;
    if manifests.is_empty() {
        let hint = if options.prune {
            "an empty input never prunes; use `wherefore delete`"
        } else {
            "check the paths"
        };
        return Err(Error::input("the input has no documents").hint(hint));
    }
    let filter = Filter::new(&options.include, &options.exclude)?;
    let placed = Placement { state, target: &target, default_namespace: &default_namespace, served }
        .place(manifests)?;

    let mut admitted = Admitted::default();
    let given: BTreeSet<_> = placed.iter().map(|one| one.id.clone()).collect();
    let members = || {
        state.all_managed().filter(|(_, _, desired)| {
            options.prune && desired.declaration.set == set && desired.declaration.composed.is_none()
        })
    };
    filter.check(given.iter().chain(members().map(|(id, ..)| id)).map(|id| id.name.as_str()))?;
    let mut selected = Vec::new();
    for one in placed {
        match filter.excludes(&one.id.name) {
            Some(why) => admitted.reports.push(filtered(&one.id, why)),
            None => selected.push(one),
        }
    }
    for one in &selected {
        refuse_composed(state, &one.id).map_err(|error| error.at(&one.manifest.source))?;
        refuse_other_set(state, one, &set)?;
        if location.is_directory() && Source::of(&one.id).is_some() {
            let error =
                Error::input(format!("{} works on a cluster's objects, and a directory has none", one.id));
            return Err(error.hint("apply it with --target kube").at(&one.manifest.source));
        }
        if location.is_directory() && !options.reveal_secrets {
            one.refuse_secrets()?;
        }
    }
    refuse_cycle(state, &selected)?;

    if state.targets.get(&target) != Some(&location) {
        admitted.drafts.push(Draft::new(Fact::Target { name: target, location }));
    }
    for Placed { id, mut manifest, depends_on, .. } in selected {
        secrets::seal_desired(vault, &id, &mut manifest.object)?;
        let document = Document::new(&manifest.object);
        let declaration = Declaration {
            set: set.clone(),
            source: Some(manifest.source),
            depends_on,
            adopt: options.adopt,
            composed: None,
        };
        if is_news(state, &id, &document, &declaration) {
            admitted.drafts.push(Draft::about(&id, Fact::Declared(declaration)).with(Some(document)));
        }
        admitted.awaited.push(id);
    }
    for (id, resource, desired) in members().filter(|(id, ..)| !given.contains(id)) {
        match filter.excludes(&id.name) {
            Some(why) => admitted.reports.push(filtered(id, why)),
            None if desired.policy.never_prune && resource.withdrawal.is_none() => {
                admitted.reports.push(ActionReport::new(
                    id,
                    "skip",
                    "kept",
                    "kept: it is marked prune: never",
                ));
            }
            None => admitted.withdraw(id, resource, options.allow_cascade),
        }
    }
    Ok(admitted)
}

fn filtered(id: &ResourceId, why: &str) -> ActionReport {
    ActionReport::new(id, "skip", "filtered", format!("filtered: {why}"))
}

/// Applying the same again is recorded only where it can get something moving.
fn is_news(state: &State, id: &ResourceId, document: &Document, declaration: &Declaration) -> bool {
    let Some((resource, desired)) = state.managed(id).and_then(|found| Some((found, found.wanted()?))) else {
        return true;
    };
    desired.document != *document
        || desired.declaration.depends_on != declaration.depends_on
        || (declaration.adopt && !desired.declaration.adopt && !resource.is_ours())
        || resource.is_stuck()
        || (Source::of(id).is_some() && has_stuck_outputs(state, id))
}

fn has_stuck_outputs(state: &State, source: &ResourceId) -> bool {
    state.resources.values().any(|resource| {
        (resource.composed().is_some_and(|composed| composed.by == *source) && resource.is_stuck())
            || resource
                .condition
                .as_ref()
                .is_some_and(|condition| condition.by == *source && condition.failure.is_some())
    })
}

/// What a composer declares is changed only through its source.
fn refuse_composed(state: &State, id: &ResourceId) -> Result<()> {
    match state.managed(id).and_then(Resource::composed) {
        Some(composed) => {
            Err(Error::input(format!("{id} is composed from {} by {}", composed.from, composed.by))
                .hint("change or remove one of those; that deletes nothing"))
        }
        None => Ok(()),
    }
}

/// A context name can come to mean another cluster, which is then another target.
fn target_name(state: &State, location: &Location) -> String {
    state.target_at(location).cloned().unwrap_or_else(|| {
        let mut names =
            [location.to_string()].into_iter().chain((2..).map(|count| format!("{location}#{count}")));
        names.find(|name| !state.targets.contains_key(name)).unwrap_or_default()
    })
}

fn set_name(state: &State, options: &ApplyOptions, target: &str) -> Result<String> {
    let Some(set) = &options.set else {
        if options.prune {
            return Err(Error::input("--prune needs --set")
                .hint("only a named set says which resources the input stands for"));
        }
        return Ok(format!("default@{target}"));
    };
    if set.is_empty()
        || set.len() > 63
        || !set.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    {
        return Err(Error::input(format!("`{set}` is not a valid set name"))
            .hint("use up to 63 letters, digits, `-`, `_` and `.`"));
    }
    match state.sets.get(set) {
        Some(own) if own != target => {
            Err(Error::input(format!("set {set} belongs to {own}, and this is another target ({target})"))
                .hint("a set never moves; use the context that leads to its cluster, or another set name"))
        }
        _ => Ok(set.clone()),
    }
}

fn refuse_other_set(state: &State, one: &Placed, set: &str) -> Result<()> {
    let current =
        state.resources.get(&one.id).and_then(Resource::wanted).map(|desired| &desired.declaration.set);
    let Some(other) = current.filter(|current| *current != set) else { return Ok(()) };
    let stay = if other.contains('@') { "without --set".into() } else { format!("with --set {other}") };
    Err(Error::input(format!("{} belongs to set {other}", one.id))
        .hint(format!("apply it {stay}, or first run: wherefore forget {}", one.id.as_argument()))
        .at(&one.manifest.source))
}

fn refuse_cycle(state: &State, selected: &[Placed]) -> Result<()> {
    if selected.iter().all(|one| one.depends_on.is_empty()) {
        return Ok(());
    }
    let recorded = state.all_managed().map(|(id, _, desired)| (id, &desired.declaration.depends_on));
    let edges: BTreeMap<_, _> =
        recorded.chain(selected.iter().map(|one| (&one.id, &one.depends_on))).collect();
    let Some(cycle) =
        declared_cycle(edges.into_iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))))
    else {
        return Ok(());
    };
    let path: Vec<_> = cycle.iter().map(ToString::to_string).collect();
    let error = Error::input(format!("depends-on makes a cycle: {}", path.join(" → ")))
        .hint("remove one of these dependencies");
    Err(match selected.iter().find(|one| cycle.contains(&one.id)) {
        Some(one) => error.at(&one.manifest.source),
        None => error,
    })
}

impl Admitted {
    fn withdraw(&mut self, id: &ResourceId, resource: &Resource, allow_cascade: bool) {
        let asked_before = resource.withdrawal.is_some_and(|earlier| earlier.allow_cascade || !allow_cascade);
        if !asked_before || resource.failure.is_some() {
            self.drafts.push(Draft::about(id, Fact::Withdrawn { allow_cascade }));
        }
        self.awaited.push(id.clone());
    }
}

/// `delete`, `forget`, `pause` or `resume`.
pub fn for_resources(state: &State, command: Command, request: &ResourcesRequest) -> Result<Admitted> {
    let mut admitted = Admitted::default();
    let mut seen = BTreeSet::new();
    for selection in &request.resources {
        let (id, resource) = selection.resolve_managed(state)?;
        if !seen.insert(id) {
            continue;
        }
        if matches!(command, Command::Delete | Command::Forget) {
            refuse_composed(state, id)?;
        }
        let (fact, action, message) = match command {
            Command::Delete | Command::Apply => {
                selection.refuse_elsewhere(state, id)?;
                admitted.withdraw(id, resource, request.allow_cascade);
                continue;
            }
            Command::Forget => (Fact::Forgotten, "forget", "no longer managed, and left in place"),
            Command::Pause => {
                (Fact::Paused { message: request.message.clone().unwrap_or_default() }, "pause", "paused")
            }
            Command::Resume if resource.paused.is_none() => {
                admitted.reports.push(ActionReport::new(id, "skip", "not-paused", "it is not paused"));
                continue;
            }
            Command::Resume => (Fact::Resumed, "resume", "resumed"),
        };
        admitted.drafts.push(Draft::about(id, fact));
        admitted.reports.push(ActionReport::new(id, action, "requested", message));
    }
    Ok(admitted)
}
