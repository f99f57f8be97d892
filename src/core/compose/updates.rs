//! Keeps each Cluster's wanted condition current. An index says which Clusters a change can affect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use wherefore_kinds::composer::{self, CLUSTER, CLUSTER_CLASS, ComposerKind, IMAGE, RELEASE};
use wherefore_kinds::updates::{
    Catalog, Evaluation, Input, Trigger, UpdatesAvailableSpec, evaluate, has_reached, not_served, triggers,
};
use wherefore_model::{Document, EventKind, NewEvent, ResourceId, Seq};

use crate::compose::{Unserved, declared_composers};
use crate::state::{Condition, Resource, State};

/// A first evaluation would otherwise name the whole catalog.
const MOST_CAUSES: usize = 8;

#[derive(Clone, Default)]
pub struct Updater {
    catalog: Catalog,
    clusters_by_trigger: BTreeMap<Trigger, BTreeSet<ResourceId>>,
    triggers_by_cluster: BTreeMap<ResourceId, Vec<Trigger>>,
    stale: BTreeSet<ResourceId>,
    releases_changed: bool,
}

impl Updater {
    pub fn of(state: &State, target: &str) -> Self {
        let mut updater = Self::default();
        for (group, kind) in [RELEASE, IMAGE, CLUSTER_CLASS, CLUSTER] {
            for (id, _) in state.of_kind(target, group, kind).filter(|(id, _)| !id.is_collection()) {
                updater.object_changed(state, id);
            }
        }
        updater
    }

    pub fn is_stale(&self) -> bool {
        self.releases_changed || !self.stale.is_empty()
    }

    pub fn object_changed(&mut self, state: &State, id: &ResourceId) {
        let object = || state.resources.get(id).and_then(Resource::object).map(|live| live.document.value());
        let fired = match (id.group.as_str(), id.kind.as_str()) {
            RELEASE => self.catalog.set_release(&id.name, object().as_ref()),
            IMAGE => self.catalog.set_image(&id.name, object().as_ref()),
            CLUSTER_CLASS => self.catalog.set_class(&id.namespace, &id.name, object().as_ref()),
            CLUSTER => return self.index(id, object().as_ref().map(triggers).unwrap_or_default()),
            _ => return,
        };
        self.releases_changed |= composer::is(id, RELEASE);
        self.stale.extend(
            fired.iter().filter_map(|trigger| self.clusters_by_trigger.get(trigger)).flatten().cloned(),
        );
    }

    fn index(&mut self, cluster: &ResourceId, triggers: Vec<Trigger>) {
        for old in self.triggers_by_cluster.insert(cluster.clone(), triggers.clone()).unwrap_or_default() {
            self.clusters_by_trigger.entry(old).or_default().remove(cluster);
        }
        for trigger in triggers {
            self.clusters_by_trigger.entry(trigger).or_default().insert(cluster.clone());
        }
        self.stale.insert(cluster.clone());
    }

    pub fn next(
        &mut self,
        state: &State,
        target: &str,
        unserved: Option<&Unserved>,
    ) -> Option<Vec<NewEvent>> {
        if std::mem::take(&mut self.releases_changed) {
            return Some(self.flag_releases(state, target));
        }
        let id = self.stale.pop_first()?;
        Some(Vec::from_iter(self.reconsider(state, &id, unserved)))
    }

    pub fn flag_releases(&self, state: &State, target: &str) -> Vec<NewEvent> {
        let in_use = super::declared_composers::all(ComposerKind::UpdatesAvailable, state, target)
            .any(|(id, _)| state.resources[id].desired.withdrawal.is_none());
        let problems = if in_use { self.catalog.problems() } else { BTreeMap::new() };
        let flag = |(id, release): (&ResourceId, &Resource)| {
            Some(
                release
                    .flag(id, problems.get(&id.name))?
                    .because(release.observed.live.as_ref().map(|live| live.seq)),
            )
        };
        state.of_kind(target, RELEASE.0, RELEASE.1).filter_map(flag).collect()
    }

    pub fn reconsider(
        &self,
        state: &State,
        id: &ResourceId,
        unserved: Option<&Unserved>,
    ) -> Option<NewEvent> {
        let cluster = state.resources.get(id)?;
        let (object, earlier) = (cluster.object()?.document.value(), cluster.desired.condition.as_deref());
        let composer = declared_composers::all(ComposerKind::UpdatesAvailable, state, &id.target).find(
            |(composer, desired)| {
                let settings = UpdatesAvailableSpec::parse(&desired.document.value()["spec"]);
                state.resources[*composer].desired.withdrawal.is_none()
                    && settings.is_ok_and(|settings| settings.selects(&object))
            },
        );
        let evaluation = composer.and_then(|_| evaluate(&object, &self.catalog));
        // Only a condition that we set is ever removed.
        let by = match (composer, &evaluation) {
            (Some((by, _)), Some(_)) => by,
            _ => &earlier?.by,
        };
        if let (Some(unserved), Some(_)) = (unserved, &evaluation) {
            return take_back(state, id, &object, earlier?, by, unserved);
        }
        let document = evaluation.as_ref().map(|evaluation| Document::new(&evaluation.condition));
        if earlier.is_some_and(|earlier| stands(state, earlier, by, document.as_ref())) {
            return None;
        }
        // Without an answer on both sides, releases come and go whatever their own state.
        let is_answer = |condition: Option<&Document>| {
            condition.is_some_and(|condition| condition.value()["status"] != "Unknown")
        };
        let is_comparable =
            is_answer(document.as_ref()) && earlier.is_none_or(|earlier| is_answer(earlier.wanted.as_ref()));
        let may_be_cause = |release: &str| is_comparable && !has_reached(&object, &self.catalog, release);
        let causes = causes(state, id, cluster, by, evaluation.as_ref(), may_be_cause);
        let offered = evaluation.map(|evaluation| evaluation.offered).unwrap_or_default();
        Some(
            NewEvent::about(id, EventKind::Evaluated { by: by.clone(), offered })
                .with(document)
                .because(causes),
        )
    }
}

/// Whether there is nothing new to record. Applying the composer again gives a stuck condition a fresh start.
fn stands(state: &State, earlier: &Condition, by: &ResourceId, wanted: Option<&Document>) -> bool {
    let declared = state.resources[by].desired.declared.as_ref();
    let is_reapplied = declared.is_some_and(|desired| desired.seq > earlier.seq);
    earlier.wanted.as_ref() == wanted && earlier.by == *by && !(earlier.is_stuck() && is_reapplied)
}

/// Turns an answer into `Unknown`. A CRD's objects are deleted before it goes, so the last answer was made without them.
fn take_back(
    state: &State,
    id: &ResourceId,
    cluster: &Value,
    earlier: &Condition,
    by: &ResourceId,
    unserved: &Unserved,
) -> Option<NewEvent> {
    let document = Document::new(&not_served(cluster, unserved.problem()));
    let since = unserved.observations.iter().copied().chain(state.resources[by].asked_at());
    // With no cause, the answer is an earlier release's, and an upgrade alone writes nothing.
    let causes = Vec::from_iter(since.filter(|seq| *seq > earlier.seq));
    (!causes.is_empty() && !stands(state, earlier, by, Some(&document))).then(|| {
        let evaluated = EventKind::Evaluated { by: by.clone(), offered: Vec::new() };
        NewEvent::about(id, evaluated).with(Some(document)).because(causes)
    })
}

/// The releases that came into the offer or left it by their own change; and, unless those explain it, what
/// changed around them.
fn causes(
    state: &State,
    id: &ResourceId,
    cluster: &Resource,
    by: &ResourceId,
    evaluation: Option<&Evaluation>,
    may_be_cause: impl Fn(&str) -> bool,
) -> Vec<Seq> {
    let earlier = cluster.desired.condition.as_deref();
    let is_new = |seq: &Seq| earlier.is_none_or(|earlier| *seq > earlier.seq);
    let seen = |(group, kind), namespace: &str, name: &str| {
        Some(
            state
                .resources
                .get(&ResourceId::new(&id.target, group, kind, namespace, name))?
                .observed
                .live
                .as_ref()?
                .seq,
        )
        .filter(is_new)
    };
    let [before, now] =
        [earlier.map(|earlier| &earlier.offered), evaluation.map(|evaluation| &evaluation.offered)]
            .map(|offered| offered.into_iter().flatten().collect::<BTreeSet<_>>());
    let own_changes: Vec<_> = before
        .symmetric_difference(&now)
        .map(|name| if may_be_cause(name) { seen(RELEASE, "", name) } else { None })
        .collect();
    let mut causes: Vec<_> = own_changes.iter().copied().flatten().collect();
    let declared = state.resources[by].asked_at();
    if (causes.is_empty() || own_changes.contains(&None)) && earlier.is_some() {
        causes.extend(cluster.observed.last_change.into_iter().chain(declared).filter(is_new));
        causes.extend(evaluation.into_iter().flat_map(|evaluation| &evaluation.consulted).filter_map(
            |input| match input {
                Input::Image(name) => seen(IMAGE, "", name),
                Input::Class(namespace, name) => seen(CLUSTER_CLASS, namespace, name),
            },
        ));
    }
    causes.sort_unstable();
    causes.drain(..causes.len().saturating_sub(MOST_CAUSES));
    if earlier.is_none() {
        causes.extend(declared);
    }
    causes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn observe(
        state: &mut State,
        (group, kind): composer::Kind,
        namespace: &str,
        name: &str,
        object: Value,
    ) -> ResourceId {
        let id = ResourceId::new("t", group, kind, namespace, name);
        state.record(
            NewEvent::about(&id, EventKind::Observed { gap: None, appeared: false })
                .with(Some(Document::new(&object))),
            Default::default(),
        );
        id
    }

    /// Each step that is not about releases evaluates one Cluster.
    fn count_evaluations(updater: &mut Updater, state: &mut State) -> (usize, Vec<ResourceId>) {
        let release_steps = usize::from(updater.releases_changed);
        let steps: Vec<_> = std::iter::from_fn(|| updater.next(state, "t", None)).collect();
        let count = steps.len() - release_steps;
        (
            count,
            steps
                .into_iter()
                .flatten()
                .filter_map(|new_event| state.record(new_event, Default::default()).resource)
                .collect(),
        )
    }

    fn with_composer() -> State {
        let mut state = State::default();
        let composer = ResourceId::new("t", "wherefore.dev", "UpdatesAvailable", "", "all");
        let declared = NewEvent::about(&composer, EventKind::Declared(Default::default()))
            .with(Some(Document::new(&json!({}))));
        state.record(declared, Default::default());
        state
    }

    #[test]
    fn a_release_with_an_idle_edit_is_not_blamed_for_the_clusters_change() {
        let release = |note: &str| json!({"metadata": {"name": "next", "labels": {"note": note}}, "spec": {"version": "v1.25.3"}});
        let cluster = |version: &str| json!({"metadata": {"labels": {"tanzuKubernetesRelease": version}}});
        for later_version in ["v1.25.3", "v1.26.0", "malformed"] {
            let mut state = with_composer();
            observe(&mut state, RELEASE, "", "next", release("a"));
            let id = observe(&mut state, CLUSTER, "fleet", "c", cluster("v1.25.0"));
            count_evaluations(&mut Updater::of(&state, "t"), &mut state);
            observe(&mut state, RELEASE, "", "next", release("b"));
            observe(&mut state, CLUSTER, "fleet", "c", cluster(later_version));
            let new_event = Updater::of(&state, "t").reconsider(&state, &id, None).unwrap();
            assert_eq!(new_event.causes, [state.seq], "{later_version}");
        }
    }

    #[test]
    fn an_answer_is_taken_back_only_for_a_kind_that_went_after_it() {
        let mut state = with_composer();
        let cluster = json!({"metadata": {"labels": {"tanzuKubernetesRelease": "v1.25.0"}}});
        let id = observe(&mut state, CLUSTER, "fleet", "c", cluster);
        let without_releases = |state: &State, seen| {
            let collections = vec![ResourceId::collection("t", RELEASE.0, RELEASE.1)];
            let unserved = Unserved { collections, observations: vec![seen] };
            let evaluated = Updater::of(state, "t").reconsider(state, &id, Some(&unserved));
            evaluated.map(|evaluated| evaluated.document.unwrap().value()["reason"].take())
        };
        assert_eq!(without_releases(&state, state.seq), None);
        count_evaluations(&mut Updater::of(&state, "t"), &mut state);
        assert_eq!(without_releases(&state, state.seq - 1), None);
        assert_eq!(without_releases(&state, state.seq + 1), Some(json!("KindNotServed")));
    }

    #[test]
    fn a_new_release_evaluates_only_the_clusters_of_two_minor_versions() {
        let mut state = with_composer();
        for number in 0..1_000 {
            let (name, minor) = (format!("m{}-{number}", 20 + number % 10), 20 + number % 10);
            let metadata = json!({"name": name, "namespace": "fleet", "labels": {"tanzuKubernetesRelease": format!("v1.{minor}.0")}});
            observe(
                &mut state,
                CLUSTER,
                "fleet",
                &name,
                json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "metadata": metadata}),
            );
        }
        let mut updater = Updater::of(&state, "t");
        assert_eq!(count_evaluations(&mut updater, &mut state).0, 1_000);

        let release = json!({"metadata": {"name": "v1.25.3"}, "spec": {"version": "v1.25.3", "kubernetes": {"version": "v1.25.3"}}});
        let release = observe(&mut state, RELEASE, "", "v1.25.3", release);
        updater.object_changed(&state, &release);
        let (evaluations, changed) = count_evaluations(&mut updater, &mut state);
        assert_eq!((evaluations, changed.len()), (200, 200));
        assert!(changed.iter().all(|id| id.name.starts_with("m24-") || id.name.starts_with("m25-")));
    }
}
