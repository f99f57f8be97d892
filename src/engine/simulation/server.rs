//! A model of the API server. It fails the run at any write of ours that does harm.

use std::collections::{BTreeMap, BTreeSet};

use futures::channel::mpsc::UnboundedSender;
use serde_json::{Value, json};

use super::manifests::{self, id_of};
use super::object::{Object, fields_of};
use crate::model::ownership::MANAGER;
use crate::model::references::referents;
use crate::model::{Fault, Outcome, Persistence, ResourceId, Verb, kinds};
use crate::target::{Answer, Found, Job, Sighting};

#[derive(Default)]
pub struct Server {
    pub objects: BTreeMap<ResourceId, Object>,
    /// The uids of objects that we must neither change nor delete.
    pub foreign: BTreeSet<String>,
    /// What somebody else has deleted at some time, so that its absence is not our fault.
    pub deleted_by_others: BTreeSet<ResourceId>,
    /// The uids that the engine has recorded as its own. A copy whose answer was lost may never be among them.
    pub known_copies: BTreeSet<String>,
    /// Each deletion leaves its object terminating, until `finalize`.
    pub has_finalizers: bool,
    pub watchers: Vec<(String, UnboundedSender<Sighting>)>,
    version: u64,
}

pub fn refusal(persistence: Persistence, code: u16, message: &str) -> Answer {
    Fault { code: Some(code), ..Fault::new(persistence, message) }.into()
}

pub fn is_immutable(id: &ResourceId, path: &[String]) -> bool {
    match path[0].as_str() {
        "metadata" => false,
        _ => kinds::is_cluster_api_template(id) || id.name.starts_with("frozen") || id.kind == "Service",
    }
}

impl Server {
    pub fn sighting(&self, id: &ResourceId) -> Sighting {
        let (found, version) = match self.objects.get(id) {
            Some(object) => (Found::Object(object.render(id)), object.version),
            None => (Found::Absent, self.version),
        };
        Sighting { object: id.clone(), found, version: Some(version), listing: None }
    }

    pub fn store(&mut self, id: &ResourceId, object: Option<Object>) {
        if self.objects.get(id) == object.as_ref() {
            return;
        }
        self.version += 1;
        match object {
            Some(object) => self.objects.insert(id.clone(), Object { version: self.version, ..object }),
            None => self.objects.remove(id),
        };
        let sighting = self.sighting(id);
        self.watchers
            .retain(|(kind, watcher)| *kind != id.kind || watcher.unbounded_send(sighting.clone()).is_ok());
    }

    /// Returns its uid.
    pub fn create(&mut self, manifest: &Value, manager: &'static str) -> String {
        let uid = format!("uid-{}", self.version);
        self.store(&id_of(manifest), Some(Object::new(uid.clone(), manifest, manager)));
        uid
    }

    pub fn delete(&mut self, id: &ResourceId) {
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

    /// Cluster API keeps a machine set for each template that it has rolled to, until that has no machines left.
    pub fn scale_down_machine_sets(&mut self) {
        let current: BTreeSet<_> =
            self.references().filter(|(id, _)| id.kind == "MachineDeployment").map(|(_, to)| to).collect();
        let old = self.references().filter(|(id, to)| id.kind == "MachineSet" && !current.contains(to));
        Vec::from_iter(old.map(|(id, _)| id.clone())).iter().for_each(|id| self.store(id, None));
    }

    pub fn handle(&mut self, job: &Job) -> Answer {
        let (id, action) = (&job.object, &job.action);
        let live = self.objects.get(id).cloned();
        let is_meant = live.as_ref().map(|live| &live.uid) == action.uid.as_ref();
        if is_meant && action.uid.as_ref().is_some_and(|uid| self.foreign.contains(uid)) {
            panic!("{:?} of {id}, which is somebody else's", action.verb);
        }
        match action.verb {
            Verb::Rehearse => Outcome::Accepted.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate if !is_meant => Outcome::AlreadyGone.into(),
            Verb::Delete | Verb::Retire | Verb::Recreate => {
                self.check_unused(id);
                self.delete(id);
                Outcome::Deleted.into()
            }
            Verb::Rename if !is_meant && action.uid.is_none() => {
                Answer { object: live.map(|live| live.render(id)), ..Outcome::Taken.into() }
            }
            _ if !is_meant => refusal(Persistence::Passing, 409, "another object has that name, or none"),
            _ => self.apply(job, live),
        }
    }

    /// Whoever uses a template needs it to the last. Otherwise only the objects of ours that are to stay count.
    fn check_unused(&self, id: &ResourceId) {
        let counts = |user: &ResourceId| {
            let Object { uid, is_terminating, .. } = &self.objects[user];
            let is_stray = kinds::is_cluster_api_template(user) && !self.known_copies.contains(uid);
            kinds::is_cluster_api_template(id) || !(*is_terminating || is_stray || self.foreign.contains(uid))
        };
        if let Some((user, _)) = self.references().find(|(user, to)| to == id && counts(user)) {
            panic!("deleting {id} leaves a dangling reference in {user}");
        }
    }

    fn check_referents(&self, id: &ResourceId, request: &Value) {
        for to in referents(id, request) {
            let is_excused = self.deleted_by_others.contains(&to);
            assert!(
                self.objects.contains_key(&to) || is_excused,
                "writing {id} leaves a dangling reference to {to}"
            );
        }
    }

    fn apply(&mut self, job: &Job, live: Option<Object>) -> Answer {
        let id = &job.object;
        if !id.namespace.is_empty() && !self.objects.contains_key(&id_of(&manifests::namespace())) {
            return refusal(Persistence::Passing, 404, "there is no such namespace");
        }
        self.check_referents(id, &job.request);
        match live {
            None => drop(self.create(&job.request, MANAGER)),
            Some(mut live) => {
                let mut sent = fields_of(&job.request).into_iter();
                if sent.any(|(path, value)| is_immutable(id, &path) && live.get(&path) != Some(&value)) {
                    return refusal(Persistence::Lasting, 422, "the field is immutable");
                }
                live.apply(&job.request, MANAGER);
                self.store(id, Some(live));
            }
        }
        if id.kind == "MachineDeployment" {
            self.roll_machines(&job.request);
        }
        let stored = &self.objects[id];
        Answer { object: Some(stored.render(id)), version: Some(stored.version), ..Outcome::Applied.into() }
    }

    fn roll_machines(&mut self, deployment: &Value) {
        let mut set = deployment.clone();
        let templates =
            Vec::from_iter(referents(&id_of(deployment), deployment).iter().map(|to| to.name.clone()));
        (set["kind"], set["metadata"]["name"]) = (json!("MachineSet"), json!(templates.join(".")));
        if !self.objects.contains_key(&id_of(&set)) {
            self.create(&set, "cluster-api");
        }
    }
}
