//! Among the resources that one change withdraws: which belong to which.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::mentions::possible_names;
use wherefore_kinds::loss;
use wherefore_model::ResourceId;

use super::{Link, Planner};

/// Worked out when the change is recorded, since the planner sees only one resource at a time.
#[derive(Default)]
pub struct Belonging {
    /// What goes anyway when each is deleted.
    contents: BTreeMap<ResourceId, BTreeSet<ResourceId>>,
    /// For each, the guarded ones that contain it or need it.
    wholes: BTreeMap<ResourceId, Vec<ResourceId>>,
}

impl Belonging {
    pub fn among(planner: &Planner, withdrawn: &[ResourceId]) -> Self {
        let state = planner.state();
        let may_be_held = |id: &&ResourceId| {
            let live = state.resources.get(id).and_then(|resource| resource.object());
            (kinds::is_custom(id) && state.is_cluster(&id.target))
                || loss::by_deletion(id, live.map(|live| &live.document)).is_some()
        };
        let guarded = Vec::from_iter(withdrawn.iter().filter(may_be_held));
        if guarded.is_empty() {
            return Self::default();
        }
        let declared = |id| Some((id, state.managed(id)?.desired.declared.as_ref()?.document.value()));
        let documents: BTreeMap<_, _> = withdrawn.iter().filter_map(declared).collect();
        let (contents, needs) = (contents(planner, &documents), needs(planner, &documents));

        let mut wholes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for whole in guarded {
            let (mut parts, mut open) = (BTreeSet::new(), vec![whole]);
            while let Some(id) = open.pop() {
                if parts.insert(id) {
                    open.extend(needs.get(id).into_iter().flatten());
                    // A claim needs its Namespace, and nothing else that is in it.
                    let is_contained =
                        id == whole || contents.get(whole).is_some_and(|contents| contents.contains(id));
                    if is_contained {
                        open.extend(contents.get(id).into_iter().flatten());
                    }
                }
            }
            for part in parts.into_iter().filter(|part| *part != whole) {
                wholes.entry(part.clone()).or_default().push(whole.clone());
            }
        }
        Self { contents, wholes }
    }

    pub fn wholes_of(&self, id: &ResourceId) -> Vec<ResourceId> {
        self.wholes.get(id).cloned().unwrap_or_default()
    }

    /// Whoever allows a deletion allows that of what it would take with it anyway.
    pub fn contents_of(&self, id: &ResourceId) -> impl Iterator<Item = &ResourceId> {
        let contents = self.contents.get(id).into_iter().flatten();
        contents.flat_map(|part| self.contents.get(part).into_iter().flatten().chain([part]))
    }
}

type Documents<'a> = BTreeMap<&'a ResourceId, Value>;

fn contents(planner: &Planner, documents: &Documents) -> BTreeMap<ResourceId, BTreeSet<ResourceId>> {
    let mut contents: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (&id, object) in documents {
        let definitions = planner.graph.dependencies(id).filter(|(_, link)| *link == Link::Definition);
        let containers =
            loss::containers(id, object).into_iter().chain(definitions.map(|(crd, _)| crd.clone()));
        for container in containers.filter(|container| documents.contains_key(container)) {
            contents.entry(container).or_default().insert(id.clone());
        }
        for (referent, _) in planner.graph.dependencies(id) {
            if loss::takes_along(id, referent) && documents.contains_key(referent) {
                contents.entry(id.clone()).or_default().insert(referent.clone());
            }
        }
    }
    contents
}

/// What each refers to, or seems to name. A name too many only keeps something a while longer.
fn needs<'a>(planner: &Planner, documents: &Documents<'a>) -> HashMap<&'a ResourceId, Vec<&'a ResourceId>> {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    documents.keys().for_each(|&id| by_name.entry(id.name.as_str()).or_default().push(id));
    let add_ons = Vec::from_iter(documents.iter().filter(|(_, object)| loss::is_add_on(object)));

    let needs_of = |(&id, object): (&&'a ResourceId, &Value)| {
        let referents =
            planner.graph.dependencies(id).filter_map(|(other, _)| Some(*documents.get_key_value(other)?.0));
        let is_within_reach = |other: &ResourceId| {
            other.target == id.target && (other.namespace.is_empty() || other.namespace == id.namespace)
        };
        let named = possible_names(object).into_iter().flat_map(|(name, kind)| {
            let namesakes = by_name.get(name).into_iter().flatten().copied();
            namesakes
                .filter(move |other| is_within_reach(other) && kind.is_none_or(|kind| kind == other.kind))
        });
        let selecting = add_ons
            .iter()
            .filter(|(other, add_on)| is_within_reach(other) && loss::selects(add_on, id, object));
        (id, referents.chain(named).chain(selecting.map(|(other, _)| **other)).collect())
    };
    documents.iter().map(needs_of).collect()
}
