//! Finds the resource that a person means by `deployment/web -n prod`.

mod targets;

use wherefore_core::state::{Resource, State};
use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::definitions::CRD;
use wherefore_model::policy::NameRef;
use wherefore_model::{Command, Error, KindInfo, Location, ResourceId, Result, Selection};

pub use self::targets::Targets;

/// How far from what was typed a suggested name may be.
pub(crate) const MOST_TYPOS: usize = 2;

type Match<'a> = (&'a ResourceId, &'a Resource);

/// A selection, as a question reads it: with any name that a resource has had, and in any target.
/// A command that changes something goes through [`Resolver::for_change`] instead.
pub struct Resolver<'a, 's> {
    state: &'a State,
    selection: &'s Selection,
    targets: Targets<'a, 's>,
}

impl<'a, 's> Resolver<'a, 's> {
    pub fn new(state: &'a State, selection: &'s Selection) -> Self {
        Self { state, selection, targets: Targets::for_question(state, selection) }
    }

    /// The managed resource that the command is to change. It is refused if the person may have meant another.
    pub fn for_change(state: &'a State, selection: &'s Selection, command: Command) -> Result<Match<'a>> {
        let resolver = Self { state, selection, targets: Targets::for_change(state, selection)? };
        let (id, resource) = resolver.resolve()?;
        // A deletion that has gone through may be asked for again.
        let is_deleted = resource.desired.forgotten.is_none() && resource.object().is_none();
        if resource.desired.declared.is_none()
            && !selection.with_parts
            && !(command == Command::Delete && is_deleted)
        {
            return Err(Error::input(format!("{id} is not managed"))
                .hint(format!("see its history with: wherefore log {}", id.as_argument())));
        }
        if let Some(namespace) =
            selection.namespace.as_ref().filter(|given| !id.namespace.is_empty() && **given != id.namespace)
        {
            return Err(Error::input(format!("{id} is not in namespace {namespace}")).hint("leave out -n"));
        }
        resolver.refuse_elsewhere(id, command)?;
        if let Some(desired) = &resource.desired.declared {
            resolver.targets.refuse_other_account(id, &desired.declaration.set)?;
        }
        resolver.refuse_old_name(id, resource)?;
        Ok((id, resource))
    }

    pub(crate) fn check_target(&self) -> Result<()> {
        self.targets.check()
    }

    /// Whether the id is in the chosen namespace and target.
    pub(crate) fn covers(&self, id: &ResourceId) -> bool {
        self.targets.covers(&id.target)
            && self.selection.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
    }

    /// Set if the answer could be taken to be about the caller's cluster, and may not be.
    pub fn warning(&self) -> Option<String> {
        match self.selection.resource {
            Some(_) => self.targets.warning_about(&self.resolve().ok()?.0.target),
            None => self.targets.warning(),
        }
    }

    /// Also finds what is only observed, and what has been deleted.
    pub(crate) fn resolve(&self) -> Result<Match<'a>> {
        let wanted = NameRef::parse(self.typed())?;
        let mut found = self.matches(&wanted);
        if found.iter().any(|(id, _)| self.targets.is_callers_cluster(&id.target)) {
            found.retain(|(id, _)| !self.targets.is_other_cluster(&id.target));
        }
        prefer(&mut found, |(id, _)| self.targets.is_callers_account(&id.target) != Some(false));
        prefer(&mut found, |(_, resource)| resource.desired.declared.is_some());
        prefer(&mut found, |(id, _)| Some(&id.namespace) == self.selection.context_namespace.as_ref());
        match found[..] {
            [only] => Ok(only),
            [] => Err(self.not_found(&wanted)),
            _ => {
                let error = Error::input(format!("{} is ambiguous; write one of these", self.typed()));
                let spell = |(id, _): &Match| {
                    format!("{} --target {}", qualified(id), self.targets.spell(&id.target))
                };
                Err(found.iter().map(spell).fold(error, Error::hint))
            }
        }
    }

    pub(crate) fn finds_any(&self, wanted: &NameRef) -> bool {
        !self.matches(wanted).is_empty()
    }

    fn typed(&self) -> &'s str {
        self.selection.resource.as_deref().unwrap_or_default()
    }

    fn matches(&self, wanted: &NameRef) -> Vec<Match<'a>> {
        let state = self.state;
        let mut found = Vec::new();
        for first in state.first_of_each_kind() {
            if !self.targets.covers(&first.target) || !kind_of(state, first).answers_to(&wanted.kind) {
                continue;
            }
            let namespaces = match wanted.namespace.as_ref().or(self.selection.namespace.as_ref()) {
                // A kind with no namespaces is found whichever one is given.
                Some(namespace) => vec![namespace.clone(), String::new()],
                None => namespaces_of(state, first),
            };
            for namespace in namespaces {
                let named =
                    ResourceId::new(&first.target, &first.group, &first.kind, &namespace, &wanted.name);
                found.extend(state.resources.get_key_value(state.meant_by(&named)));
            }
        }
        found.dedup_by_key(|(id, _)| *id);
        found
    }

    /// A name is looked up everywhere, but nothing is changed in a cluster that kubectl would not have looked in,
    /// nor deleted in such a namespace.
    fn refuse_elsewhere(&self, id: &ResourceId, command: Command) -> Result<()> {
        let Some(Location::Kubernetes { context, .. }) = self.state.targets.get(&id.target) else {
            return Ok(());
        };
        let selection = self.selection;
        let hint = || {
            format!("if you mean it, write: {} --target {}", id.as_argument(), self.targets.spell(&id.target))
        };
        if selection.target.is_none() && self.targets.is_other_cluster(&id.target) {
            let problem =
                format!("{id} is managed in {}, and {}", id.target, self.targets.where_the_caller_is());
            return Err(Error::input(problem).hint(hint()));
        }
        let namespace_is_meant = id.namespace.is_empty()
            || self.typed().matches('/').count() == 2
            || selection.namespace.is_some()
            || selection.context_namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace);
        // A client that gives no identity has only its context's name to go by.
        let target_is_meant = selection.target.is_some()
            || selection.cluster().is_some()
            || selection.context.is_none()
            || selection.context == *context;
        if command != Command::Delete || (namespace_is_meant && target_is_meant) {
            return Ok(());
        }
        Err(Error::input(format!("{id} of {} is outside your current context or its namespace", id.target))
            .hint(hint()))
    }

    /// Whoever names an old copy may mean that copy alone, and the command would reach the live object.
    fn refuse_old_name(&self, id: &ResourceId, resource: &Resource) -> Result<()> {
        let (name, live) = (NameRef::parse(self.typed())?.name, resource.current_name(id));
        let is_declared = resource.desired.declared.as_ref().is_some_and(|desired| desired.has_name(&name));
        if name == id.name || name == live || is_declared {
            return Ok(());
        }
        let unambiguous = Some(id.named(live)).filter(|live| self.state.meant_by(live) == id);
        let argument = unambiguous.as_ref().unwrap_or(id).as_argument();
        Err(Error::input(format!("{name} is an old name of {id}, whose live object is {live}"))
            .hint(format!("if you mean that one, with all its copies, write: {argument}")))
    }

    pub(crate) fn not_found(&self, wanted: &NameRef) -> Error {
        let namespace =
            wanted.namespace.as_ref().or(self.selection.namespace.as_ref()).filter(|name| !name.is_empty());
        let namespace = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        let error = Error::input(format!("nothing is known of {}{namespace}", self.typed()));
        let distance = |id: &&ResourceId| distance(id, wanted);
        match self
            .state
            .resources
            .keys()
            .min_by_key(distance)
            .filter(|nearest| distance(nearest).0 <= MOST_TYPOS)
        {
            Some(nearest) if self.targets.covers(&nearest.target) => {
                error.hint(format!("did you mean {}?", nearest.as_argument()))
            }
            Some(nearest) => error.hint(format!(
                "did you mean {} --target {}?",
                nearest.as_argument(),
                self.targets.spell(&nearest.target)
            )),
            None => error.hint("`wherefore status` lists what is managed"),
        }
    }
}

/// The typos in the name, and whether the kind is another.
pub(crate) fn distance(id: &ResourceId, wanted: &NameRef) -> (usize, bool) {
    (strsim::levenshtein(&id.name, &wanted.name), !kinds::kind_of(id).answers_to(&wanted.kind))
}

fn prefer<T>(found: &mut Vec<T>, is_better: impl Fn(&T) -> bool) {
    if found.iter().any(&is_better) {
        found.retain(is_better);
    }
}

fn qualified(id: &ResourceId) -> String {
    if id.group.is_empty() {
        id.as_argument()
    } else {
        id.as_argument().replacen('/', &format!(".{}/", id.group), 1)
    }
}

/// Whether a lower-case word, such as `deploy`, means the kind of this resource.
pub fn answers_to(state: &State, id: &ResourceId, word: &str) -> bool {
    kind_of(state, id).answers_to(word)
}

/// With the short names that a managed CRD gives it.
fn kind_of(state: &State, id: &ResourceId) -> KindInfo {
    let crds = state.of_kind(&id.target, CRD.0, CRD.1);
    (crds.filter_map(|(_, crd)| crd.desired.declared.as_ref()))
        .find(|crd| crd.defines.as_ref().is_some_and(|(group, kind)| id.is(group, kind)))
        .map_or_else(|| kinds::kind_of(id), |crd| kinds::kind_defined_by(&crd.document.value()))
}

fn namespaces_of(state: &State, first: &ResourceId) -> Vec<String> {
    let firsts = std::iter::successors(Some(first), |id| {
        state.first_from(id, &id.kind, &format!("{}\0", id.namespace))
    });
    let same_kind = |id: &&ResourceId| id.target == first.target && id.is(&first.group, &first.kind);
    firsts.take_while(same_kind).map(|id| id.namespace.clone()).collect()
}
