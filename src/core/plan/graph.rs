//! The dependency graph. An edge leads from a resource to one that it needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::Direction;
use petgraph::algo::{astar, has_path_connecting, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use petgraph::stable_graph::{NodeIndex, StableDiGraph};
use petgraph::visit::{DfsPostOrder, EdgeFiltered, EdgeRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_kinds::cluster_api::parts::is_ordered_after;
use wherefore_kinds::kubernetes::definitions::namespace_of;
use wherefore_model::{Action, Event, EventKind, Outcome, ResourceId, Skip, Verb};

use crate::compose::declared_composers;
use crate::state::State;

/// Why one resource needs another. Of several reasons, the last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    /// Only the version last applied refers to it.
    Former,
    /// It is left alone while the other is being deleted.
    Yields,
    /// The other is the composer that declared it.
    ComposedBy,
    /// It is composed from what is observed of the other: a whole kind, or a look-up.
    Input,
    /// The other goes first in a change that is not carried out yet.
    After,
    Namespace,
    Definition,
    /// It uses an output or export of the other.
    Output,
    Reference,
    Declared,
}

/// A copy shares the nodes and edges until either side changes them.
#[derive(Clone, Default)]
pub struct Graph {
    edges: Arc<StableDiGraph<ResourceId, Link>>,
    nodes: Arc<HashMap<ResourceId, NodeIndex>>,
    /// The CRD of each kind, by an id with neither namespace nor name.
    definitions: HashMap<ResourceId, ResourceId>,
}

fn kind_key(target: &str, group: &str, kind: &str) -> ResourceId {
    ResourceId::new(target, group, kind, "", "")
}

impl Graph {
    pub fn of(state: &State) -> Self {
        let mut graph = Self::default();
        for (id, _, desired) in state.all_managed() {
            if let Some((group, kind)) = &desired.defines {
                graph.definitions.insert(kind_key(&id.target, group, kind), id.clone());
            }
        }
        for (id, ..) in state.all_managed() {
            graph.link(state, id);
        }
        graph
    }

    /// Keeps up with an event that `state` has just folded. Returns whether edges may have changed.
    pub fn follow(&mut self, state: &State, event: &Event) -> bool {
        let relinks = matches!(
            event.kind,
            EventKind::Declared(_)
                | EventKind::Withdrawn { .. }
                | EventKind::Returned(_)
                | EventKind::Forgotten
                | EventKind::Decided(Action { verb: Verb::Claim, .. })
                | EventKind::Finished(Outcome::Applied)
                | EventKind::Skipped(Skip::Gone | Skip::NotOurs)
        );
        let Some(id) = &event.resource else { return false };
        let ends_change = || {
            event.kind == EventKind::Skipped(Skip::InSync)
                && self.dependencies(id).any(|(_, link)| link == Link::After)
        };
        if !relinks && !ends_change() {
            return false;
        }
        let defines =
            state.managed(id).and_then(|resource| resource.desired.declared.as_ref()?.defines.as_ref());
        if let Some((group, kind)) = defines {
            let key = kind_key(&id.target, group, kind);
            if self.definitions.insert(key, id.clone()).as_ref() != Some(id) {
                for (other, _) in state.of_kind(&id.target, group, kind) {
                    self.link(state, other);
                }
            }
        }
        self.link(state, id)
    }

    fn link(&mut self, state: &State, id: &ResourceId) -> bool {
        let mut wanted = BTreeMap::new();
        if let Some((resource, desired)) =
            state.managed(id).and_then(|found| Some((found, found.desired.declared.as_ref()?)))
        {
            let former = resource.ownership.baseline.iter().flat_map(|baseline| &baseline.refers_to);
            wanted.extend(former.map(|other| (other.clone(), Link::Former)));
            wanted.extend(namespace_of(id).map(|namespace| (namespace, Link::Namespace)));
            let definition = self.definitions.get(&kind_key(&id.target, &id.group, &id.kind));
            wanted.extend(definition.map(|crd| (crd.clone(), Link::Definition)));
            let referents = desired.refers_to.iter().filter(|other| is_ordered_after(id, other));
            wanted.extend(referents.map(|other| (other.clone(), Link::Reference)));
            wanted.extend(desired.declaration.depends_on.iter().map(|other| (other.clone(), Link::Declared)));
            if let Some(composed) = &desired.declaration.composed {
                wanted.insert(composed.by.clone(), Link::ComposedBy);
                wanted.extend(composed.yields_to.iter().map(|other| (other.clone(), Link::Yields)));
            }
            wanted.extend(declared_composers::collections(id).map(|collection| (collection, Link::Input)));
            if resource.desired.withdrawal.is_none()
                && let Some(lookups) = &desired.lookups
            {
                wanted.extend([&lookups.lookup, &lookups.listing].map(|other| (other.clone(), Link::Input)));
            }
            for stack in &desired.declaration.uses {
                wanted.entry(stack.clone()).or_insert(Link::Output);
            }
            if resource.desired.withdrawal.is_none() && !desired.unapplied.is_empty() {
                for other in &desired.declaration.after {
                    wanted.entry(other.clone()).or_insert(Link::After);
                }
            }
            wanted.remove(id);
        }
        let from = self.node(id);
        let stale: Vec<_> = (self.edges.edges(from))
            .filter(|edge| {
                let to = &self.edges[edge.target()];
                let kept = wanted.get(to) == Some(edge.weight());
                if kept {
                    wanted.remove(to);
                }
                !kept
            })
            .map(|edge| edge.id())
            .collect();
        let changed = !stale.is_empty() || !wanted.is_empty();
        let mut loosened = vec![from];
        for edge in stale {
            loosened.extend(self.edges.edge_endpoints(edge).map(|(_, to)| to));
            Arc::make_mut(&mut self.edges).remove_edge(edge);
        }
        for (other, link) in wanted {
            let to = self.node(&other);
            Arc::make_mut(&mut self.edges).add_edge(from, to, link);
        }
        loosened.into_iter().for_each(|node| self.remove_if_unused(state, node));
        changed
    }

    fn remove_if_unused(&mut self, state: &State, node: NodeIndex) {
        let is_unused = self.edges.neighbors_undirected(node).next().is_none()
            && self.edges.node_weight(node).is_some_and(|id| state.managed(id).is_none());
        if is_unused && let Some(id) = Arc::make_mut(&mut self.edges).remove_node(node) {
            Arc::make_mut(&mut self.nodes).remove(&id);
        }
    }

    fn node(&mut self, id: &ResourceId) -> NodeIndex {
        self.nodes.get(id).copied().unwrap_or_else(|| {
            let node = Arc::make_mut(&mut self.edges).add_node(id.clone());
            Arc::make_mut(&mut self.nodes).insert(id.clone(), node);
            node
        })
    }

    /// In no particular order, like `dependents`.
    pub fn dependencies(&self, id: &ResourceId) -> impl Iterator<Item = (&ResourceId, Link)> {
        let edges = self.nodes.get(id).into_iter().flat_map(|node| self.edges.edges(*node));
        edges.map(|edge| (&self.edges[edge.target()], *edge.weight()))
    }

    pub fn dependents(&self, id: &ResourceId) -> impl Iterator<Item = (&ResourceId, Link)> {
        let edges = self
            .nodes
            .get(id)
            .into_iter()
            .flat_map(|node| self.edges.edges_directed(*node, Direction::Incoming));
        edges.map(|edge| (&self.edges[edge.source()], *edge.weight()))
    }

    /// An inferred edge that closes a cycle gives way, so that inference never deadlocks a set.
    pub fn binds(&self, from: &ResourceId, to: &ResourceId, link: Link) -> bool {
        let ordering = EdgeFiltered::from_fn(&*self.edges, |edge| *edge.weight() != Link::Yields);
        link == Link::Declared
            || self.dependencies(to).next().is_none()
            || !has_path_connecting(&ordering, self.nodes[to], self.nodes[from], None)
    }

    /// `roots` and all that they need, each after what it needs.
    pub fn dependencies_first(&self, roots: &BTreeSet<ResourceId>) -> Vec<ResourceId> {
        let mut search = DfsPostOrder::empty(&*self.edges);
        let mut order = Vec::new();
        for root in roots {
            match self.nodes.get(root) {
                Some(node) => search.move_to(*node),
                None => order.push(root.clone()),
            }
            while let Some(node) = search.next(&*self.edges) {
                order.push(self.edges[node].clone());
            }
        }
        order
    }

    /// `roots` and all that needs them.
    pub fn with_dependents(&self, roots: impl IntoIterator<Item = ResourceId>) -> BTreeSet<ResourceId> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = open.pop() {
            if found.insert(id.clone()) {
                open.extend(self.dependents(&id).map(|(dependent, _)| dependent.clone()));
            }
        }
        found
    }
}

/// A cycle among `depends-on` edges, from a resource back to itself.
pub fn declared_cycle<'a>(
    edges: impl Iterator<Item = (&'a ResourceId, &'a ResourceId)>,
) -> Option<Vec<ResourceId>> {
    let graph: DiGraphMap<_, ()> = edges.collect();
    let loops = |part: &Vec<&ResourceId>| part.len() > 1 || graph.contains_edge(part[0], part[0]);
    let part = kosaraju_scc(&graph).into_iter().find(loops)?;
    let start = *part.iter().min()?;
    let next = graph.neighbors(start).find(|next| part.contains(next))?;
    let (_, back) = astar(&graph, next, |node| node == start, |_| 1, |_| 0)?;
    Some([start].into_iter().chain(back).cloned().collect())
}
