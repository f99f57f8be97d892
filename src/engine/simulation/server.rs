//! A model of the API server. It fails the run at any write of ours that does harm.

use std::collections::{BTreeMap, BTreeSet};

use futures::channel::mpsc::UnboundedSender;
use serde_json::{Value, json};
use wherefore_kinds::is_cluster_api_template;
use wherefore_kinds::kubernetes::references::referents;
use wherefore_model::ownership::MANAGER;
use wherefore_model::provider::{Listing, Observation, ObservedState, WriteRequest, WriteResult};
use wherefore_model::{Action, Outcome, ProviderError, Related, ResourceId, Retry, Scan, ScanRequest, Verb};

use super::cluster::Cluster;
use super::object::{Object, fields_of, path};
use super::true_causes::Write;

pub type Objects = BTreeMap<ResourceId, Object>;

#[derive(Default)]
pub struct Server {
    pub cluster: Cluster,
    pub objects: Objects,
    /// The uids of objects that we must neither change nor delete.
    pub foreign: BTreeSet<String>,
    /// What somebody else has deleted at some time, so that its absence is not our fault.
    pub deleted_by_others: BTreeSet<ResourceId>,
    /// The uids that the engine has recorded as its own. A copy whose answer was lost may never be among them.
    pub known_copies: BTreeSet<String>,
    /// Each deletion leaves its object terminating, until `finalize`.
    pub has_finalizers: bool,
    pub watchers: Vec<(String, UnboundedSender<Observation>)>,
    pub version: u64,
    pub writes: Vec<Write>,
    /// The version whose write the next ones follow from.
    pub cause: Option<u64>,
    /// Ours, while it is being handled.
    pub request: Option<Action>,
    /// It is a copy that serves one dry run, and so lacks what the same plan would have written before.
    is_dry_run: bool,
}

pub fn refusal(retry: Retry, code: u16, message: &str) -> WriteResult {
    ProviderError { code: Some(code), ..ProviderError::new(retry, message) }.into()
}

pub fn collection_of(id: &ResourceId, members: Vec<Observation>, listing: Option<Listing>) -> Observation {
    let all_listed = listing.map(|_| members.iter().map(|member| member.object.clone()).collect());
    let api_version = if id.group.is_empty() { "v1".into() } else { format!("{}/v1", id.group) };
    Observation {
        object: id.clone(),
        found: ObservedState::Members { api_version, members, all_listed },
        version: None,
        listing,
    }
}

pub fn is_immutable(id: &ResourceId, path: &[String]) -> bool {
    match path[0].as_str() {
        "metadata" => false,
        _ => is_cluster_api_template(id) || id.name.starts_with("frozen") || id.kind == "Service",
    }
}

/// What the real provider does before its apply. Returns the request without the fields that are others'.
fn leave_to_others(write: &WriteRequest, live: &mut Object) -> Value {
    let mut request = write.request.clone();
    if !write.action.transfer_ownership {
        return request;
    }
    for field in &write.action.left_to_others {
        let (stored, sent) = (path(&field.to_string()), field.get(&request));
        if sent.is_none() || live.get(&stored).is_some_and(|value| Some(value) != sent) {
            field.remove(&mut request);
            live.give_up(&stored);
        }
    }
    request
}

impl Server {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, ..Self::default() }
    }

    /// What a listing has of an object or a collection.
    pub fn list(&self, id: &ResourceId, listing: Option<Listing>) -> Observation {
        if !id.is_collection() {
            return Observation { listing, ..self.observation(id) };
        }
        let members = self.objects.keys().filter(|member| id.covers(member));
        collection_of(id, members.map(|member| self.list(member, listing)).collect(), listing)
    }

    fn observation(&self, id: &ResourceId) -> Observation {
        let (found, version) = match self.objects.get(id) {
            Some(object) => (ObservedState::Object(object.render(id)), object.version),
            None => (ObservedState::Absent, self.version),
        };
        Observation { object: id.clone(), found, version: Some(version), listing: None }
    }

    pub fn store(&mut self, id: &ResourceId, object: Option<Object>) {
        if self.objects.get(id) == object.as_ref() {
            return;
        }
        self.version += 1;
        self.note_write(id, object.as_ref());
        match object {
            Some(object) => self.objects.insert(id.clone(), Object { version: self.version, ..object }),
            None => self.objects.remove(id),
        };
        let observation = self.observation(id);
        self.watchers.retain(|(kind, watcher)| {
            *kind != id.kind || watcher.unbounded_send(observation.clone()).is_ok()
        });
    }

    /// Returns its uid.
    pub fn create(&mut self, manifest: &Value, manager: &'static str) -> String {
        let uid = format!("uid-{}", self.version);
        self.store(&self.cluster.id_of(manifest), Some(Object::new(uid.clone(), manifest, manager)));
        uid
    }

    /// With what it owns, or has in it.
    pub fn delete(&mut self, id: &ResourceId) {
        let Some(uid) = self.objects.get(id).map(|object| object.uid.clone()) else { return };
        let contents = self.objects.iter().filter(|(other, object)| {
            object.owner.as_ref() == Some(&uid) || (id.kind == "Namespace" && other.namespace == id.name)
        });
        Vec::from_iter(contents.map(|(other, _)| other.clone())).iter().for_each(|other| self.delete(other));
        let lingering = self.objects.get(id).filter(|object| self.has_finalizers || object.is_terminating);
        self.store(id, lingering.map(|object| Object { is_terminating: true, ..object.clone() }));
    }

    pub fn finalize(&mut self) {
        let terminating = self.objects.iter().filter(|(_, object)| object.is_terminating);
        Vec::from_iter(terminating.map(|(id, _)| id.clone())).iter().for_each(|id| self.store(id, None));
    }

    /// Each pair of a referrer and what it names.
    pub fn references(&self) -> impl Iterator<Item = (&ResourceId, ResourceId)> {
        let of = |(id, object): (_, &Object)| {
            referents(id, &object.render(id)).into_iter().map(move |to| (id, to))
        };
        self.objects.iter().flat_map(of)
    }

    pub fn scan(&self, ScanRequest { scan, object: scanned, uids, .. }: &ScanRequest) -> Vec<Related> {
        let is_related = |id: &ResourceId, object: &Object| match scan {
            Scan::Autoscalers => {
                let target = |field| object.get(&path(&format!("spec.scaleTargetRef.{field}")))?.as_str();
                id.namespace == scanned.namespace
                    && (target("kind"), target("name")) == (Some(&scanned.kind), Some(&scanned.name))
            }
            Scan::Dependents => object.owner.as_ref().is_some_and(|owner| uids.contains(owner)),
            Scan::Users | Scan::Definition | Scan::StorageClass | Scan::Pods | Scan::Clusters => false,
        };
        let related = self.objects.iter().filter(|(id, object)| is_related(id, object));
        let mut found =
            Vec::from_iter(related.map(|(id, _)| Related { object: id.clone(), name: scanned.name.clone() }));
        if *scan == Scan::Users {
            let users = self.references().filter(|(_, to)| *to == scanned.named(&to.name));
            found.extend(users.map(|(id, to)| Related { object: id.clone(), name: to.name.clone() }));
        }
        found
    }

    /// Cluster API keeps a machine set for each template that it has rolled to, until that has no machines left.
    pub fn scale_down_machine_sets(&mut self) {
        let current: BTreeSet<_> =
            self.references().filter(|(id, _)| id.kind == "MachineDeployment").map(|(_, to)| to).collect();
        let old = self.references().filter(|(id, to)| id.kind == "MachineSet" && !current.contains(to));
        Vec::from_iter(old.map(|(id, _)| id.clone())).iter().for_each(|id| self.store(id, None));
    }

    pub fn handle(&mut self, write: &WriteRequest) -> WriteResult {
        self.request = Some(write.action.clone());
        let result = self.answer(write);
        self.request = None;
        result
    }

    fn answer(&mut self, write: &WriteRequest) -> WriteResult {
        assert_eq!(
            Cluster::of(&write.object),
            self.cluster,
            "{} was sent to the other cluster",
            write.object
        );
        if !write.dry_run {
            return self.carry_out(write);
        }
        let (objects, foreign) = (self.objects.clone(), self.foreign.clone());
        Self { objects, foreign, version: self.version, is_dry_run: true, ..Self::new(self.cluster) }
            .carry_out(write)
    }

    fn carry_out(&mut self, write: &WriteRequest) -> WriteResult {
        let (id, action) = (&write.object, &write.action);
        let live = self.objects.get(id).cloned();
        let is_meant = live.as_ref().map(|live| &live.uid) == action.uid.as_ref();
        if is_meant && action.uid.as_ref().is_some_and(|uid| self.foreign.contains(uid)) {
            panic!("{:?} of {id}, which is somebody else's", action.verb);
        }
        if write.request["metadata"]["labels"]["revision"].as_str().is_some_and(|label| label.contains('!')) {
            return refusal(Retry::Never, 422, "a label is invalid");
        }
        match action.verb {
            Verb::DryRunCreate => Outcome::Accepted.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate if !is_meant => Outcome::AlreadyGone.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate => {
                if !self.is_dry_run {
                    self.check_unused(id);
                }
                self.delete(id);
                Outcome::Deleted.into()
            }
            Verb::Rename if !is_meant && action.uid.is_none() => {
                WriteResult { object: live.map(|live| live.render(id)), ..Outcome::Taken.into() }
            }
            _ if !is_meant => refusal(Retry::Transient, 409, "another object has that name, or none"),
            _ => self.apply(write, live),
        }
    }

    /// Whoever uses a template needs it to the last. Otherwise only the objects of ours that are to stay count.
    fn check_unused(&self, id: &ResourceId) {
        let counts = |user: &ResourceId| {
            let Object { uid, is_terminating, .. } = &self.objects[user];
            let is_unrecorded = is_cluster_api_template(user) && !self.known_copies.contains(uid);
            is_cluster_api_template(id) || !(*is_terminating || is_unrecorded || self.foreign.contains(uid))
        };
        if let Some((user, _)) = self.references().find(|(user, to)| to == id && counts(user)) {
            panic!("deleting {id} leaves a dangling reference in {user}");
        }
    }

    fn check_referents(&self, id: &ResourceId, request: &Value) {
        for to in referents(id, request) {
            // No story declares a class.
            let is_excused = self.deleted_by_others.contains(&to) || to.kind == "StorageClass";
            assert!(
                self.objects.contains_key(&to) || is_excused,
                "writing {id} leaves a dangling reference to {to}"
            );
        }
    }

    fn apply(&mut self, write: &WriteRequest, live: Option<Object>) -> WriteResult {
        let id = &write.object;
        let namespace = self.objects.get(&ResourceId::new(&id.target, "", "Namespace", "", &id.namespace));
        if !id.namespace.is_empty() && namespace.is_none_or(|namespace| namespace.is_terminating) {
            return refusal(Retry::Transient, 404, "there is no such namespace");
        }
        let label = write.request["metadata"]["labels"]["cluster"].as_str();
        assert_eq!(label, self.cluster.label(), "{id} is written from the other cluster's files");
        if !self.is_dry_run {
            self.check_referents(id, &write.request);
        }
        match live {
            None => {
                self.create(&write.request, MANAGER);
                self.adopt_or_provision(id);
            }
            Some(mut live) => {
                let mut sent = fields_of(&write.request).into_iter();
                if sent.any(|(path, value)| is_immutable(id, &path) && live.get(&path) != Some(&value)) {
                    return refusal(Retry::Never, 422, "the field is immutable");
                }
                let request = leave_to_others(write, &mut live);
                live.apply(&request, MANAGER);
                self.store(id, Some(live));
            }
        }
        if id.kind == "MachineDeployment" {
            self.roll_machines(&write.request);
        }
        let stored = &self.objects[id];
        WriteResult {
            warnings: Vec::new(),
            object: Some(stored.render(id)),
            version: Some(stored.version),
            ..Outcome::Applied.into()
        }
    }

    fn roll_machines(&mut self, deployment: &Value) {
        let mut set = deployment.clone();
        let templates = Vec::from_iter(
            referents(&self.cluster.id_of(deployment), deployment).iter().map(|to| to.name.clone()),
        );
        (set["kind"], set["metadata"]["name"]) = (json!("MachineSet"), json!(templates.join(".")));
        if !self.objects.contains_key(&self.cluster.id_of(&set)) {
            self.create(&set, "cluster-api");
        }
    }
}
