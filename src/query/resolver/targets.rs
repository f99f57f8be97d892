//! Which of the recorded targets a selection means. A cluster is known by its identity, never by a context's name.

use std::collections::BTreeSet;

use wherefore_core::state::State;
use wherefore_model::{ClusterIdentity, Error, Location, ResourceId, Result, Selection};

/// Later clusters that get a name which is taken have `#2`, `#3` and so on added. This stands for the first.
const FIRST: &str = "#1";

pub struct Targets<'a, 's> {
    state: &'a State,
    selection: &'s Selection,
    /// Where the caller's context leads, if the caller said.
    cluster: Option<ClusterIdentity>,
    chosen: BTreeSet<&'a str>,
}

impl<'a, 's> Targets<'a, 's> {
    /// A name that `status` shows means that target, wherever a context of that name leads now.
    pub fn for_question(state: &'a State, selection: &'s Selection) -> Self {
        let mut targets = Self { state, selection, cluster: selection.cluster(), chosen: BTreeSet::new() };
        targets.chosen = match selection.target.as_deref() {
            None => targets.all(|_| true),
            Some(name)
                if targets.names_context() && (name == "kube" || !state.targets.contains_key(name)) =>
            {
                // The cluster may have been recorded at another address. The answer then comes with a warning.
                let own = targets.all(|name| targets.is_callers_cluster(name));
                if own.is_empty() { targets.recorded_as(&targets.context_as_target()) } else { own }
            }
            Some(name) => targets.recorded_as(name),
        };
        if let Some(wanted) = &selection.region {
            let is_other =
                |name: &str| matches!(&state.targets[name], Location::Aws { region, .. } if region != wanted);
            targets.chosen.retain(|name| !is_other(name));
        }
        targets
    }

    /// As for `apply`, a context means the cluster that it leads to.
    pub fn for_change(state: &'a State, selection: &'s Selection) -> Result<Self> {
        let mut targets = Self::for_question(state, selection);
        if !targets.names_context() {
            return Ok(targets);
        }
        targets.chosen = targets.all(|name| targets.is_callers_cluster(name));
        if targets.chosen.is_empty() {
            let context = targets.context_as_target();
            let error =
                Error::input(format!("nothing has been applied to the cluster that {context} leads to"));
            let hint =
                |name| format!("for the cluster recorded as {name}, write: --target {}", targets.spell(name));
            return Err(targets
                .all(|name| targets.is_other_cluster(name))
                .into_iter()
                .map(hint)
                .fold(error, Error::hint));
        }
        Ok(targets)
    }

    /// The context that `--target` names, if it names one.
    pub fn named_context(&self) -> Option<Location> {
        let identity = self.cluster.clone().filter(|_| self.names_context())?;
        Some(Location::Kubernetes { context: self.selection.context.clone(), identity })
    }

    pub fn covers(&self, name: &str) -> bool {
        (self.selection.target.is_none() && self.selection.region.is_none()) || self.chosen.contains(name)
    }

    pub fn check(&self) -> Result<()> {
        match &self.selection.target {
            Some(target) if !self.state.targets.is_empty() && self.chosen.is_empty() => {
                let target = if self.names_context() { &self.context_as_target() } else { target };
                let known = Vec::from_iter(self.all(|_| true)).join(", ");
                Err(Error::not_found(format!("nothing has been applied to {target}"))
                    .hint(format!("the targets are: {known}")))
            }
            _ => Ok(()),
        }
    }

    pub fn is_callers_cluster(&self, name: &str) -> bool {
        self.matches_caller(name) == Some(true)
    }

    pub fn is_other_cluster(&self, name: &str) -> bool {
        self.matches_caller(name) == Some(false)
    }

    /// Nothing is changed in another cluster than the caller's, unless `--target` says so. `what` is in `target`.
    pub fn refuse_other_cluster(&self, target: &str, what: impl std::fmt::Display) -> Result<()> {
        if self.selection.target.is_some() || !self.is_other_cluster(target) {
            return Ok(());
        }
        Err(Error::input(format!("{what} is managed in {target}, and {}", self.where_the_caller_is()))
            .hint(format!("if you mean it, pass --target {}", self.spell(target))))
    }

    /// `None` unless the target is in AWS, and the caller said what its credentials lead to.
    pub(super) fn is_callers_account(&self, name: &str) -> Option<bool> {
        let Location::Aws { account, .. } = self.state.targets.get(name)? else { return None };
        Some(account == self.selection.aws_account.as_ref()?)
    }

    /// No stack is changed in another account than the caller's, unless `--target` or its set's credentials say so.
    pub fn refuse_other_account(&self, id: &ResourceId, set: &str) -> Result<()> {
        let is_meant = self.selection.target.is_some() || self.state.aws_credentials.contains_key(set);
        if is_meant || self.is_callers_account(&id.target) != Some(false) {
            return Ok(());
        }
        let caller = match self.selection.aws_account.as_deref() {
            None | Some(Selection::UNKNOWN_ACCOUNT) => "AWS did not say where your credentials lead".into(),
            Some(account) => format!("your AWS credentials lead to account {account}"),
        };
        Err(Error::input(format!("{id} is managed in {}, and {caller}", id.target))
            .hint(format!("if you mean it, pass --target {}", id.target)))
    }

    pub(super) fn where_the_caller_is(&self) -> &'static str {
        match self.selection.cluster_endpoint == Some(ClusterIdentity::no_endpoint()) {
            true => "your kubeconfig cannot be used",
            false => "your current context leads to another cluster",
        }
    }

    /// What to give `--target`, so that it is not taken for the caller's context.
    pub fn spell(&self, name: &str) -> String {
        // Two clusters can have had one address and CA, and then both pass for the caller's.
        let has_namesake = self.state.targets.contains_key(&format!("{name}#2"));
        let is_misread = (self.is_other_cluster(name) || has_namesake)
            && (name == "kube" || name == self.context_as_target());
        format!("{name}{}", if is_misread { FIRST } else { "" })
    }

    /// For an answer about all the chosen targets.
    pub fn warning(&self) -> Option<String> {
        let has_own = self.chosen.iter().any(|name| self.is_callers_cluster(name));
        let mut doubtful = self.chosen.iter().filter(|name| !has_own || **name == self.context_as_target());
        doubtful.find_map(|name| self.warning_about(name))
    }

    /// Nobody who spelled out another target needs telling that it is another.
    pub fn warning_about(&self, name: &str) -> Option<String> {
        let is_unasked = self.selection.target.is_none() || self.names_context();
        (is_unasked && self.is_other_cluster(name)).then(|| {
            format!("this answer covers {name}, which was recorded with another address or CA than your context has")
        })
    }

    /// `None` unless the target is a cluster, and the caller's is known.
    fn matches_caller(&self, name: &str) -> Option<bool> {
        match self.state.targets.get(name)? {
            Location::Kubernetes { identity, .. } => Some(identity.matches(self.cluster.as_ref()?)),
            _ => None,
        }
    }

    /// Whether `target` is the context whose identity the caller gave.
    fn names_context(&self) -> bool {
        let is_context = |target: &String| target == "kube" || *target == self.context_as_target();
        self.cluster.is_some() && self.selection.target.as_ref().is_some_and(is_context)
    }

    fn context_as_target(&self) -> String {
        self.selection.context.as_ref().map_or("kube".into(), |context| format!("kube:{context}"))
    }

    /// The target of this name, or else those that were last reached this way.
    fn recorded_as(&self, spelled: &str) -> BTreeSet<&'a str> {
        let mut names = [Some(spelled), spelled.strip_suffix(FIRST)].into_iter().flatten();
        match names.find_map(|name| self.state.targets.get_key_value(name)) {
            Some((name, _)) => BTreeSet::from([name.as_str()]),
            None => self.all(|name| self.state.targets[name].to_string() == spelled),
        }
    }

    fn all(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
        self.state.targets.keys().map(String::as_str).filter(|name| is_wanted(name)).collect()
    }
}
