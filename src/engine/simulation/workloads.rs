//! A story in which people change a Deployment that is only observed, and models of its controllers follow.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::fault_rates::{FaultRates, chance};
use super::object::{Object, path};
use super::scenario::Scenario;
use crate::message::Message;
use crate::mode::Mode;

const PERSON: &str = "kubectl";
const CONTROLLER: &str = "kube-controller-manager";
const ACTIONS: usize = 12;

#[derive(Default)]
struct ReplicaSet {
    generation: u64,
    pods: Vec<Value>,
}

struct Story<'a> {
    scenario: &'a mut Scenario,
    /// Part of each uid, since the names come back when the Deployment is made anew.
    life: usize,
    generation: u64,
    image: u8,
    replicas: usize,
    /// By image.
    sets: BTreeMap<u8, ReplicaSet>,
    pods_made: usize,
}

impl Scenario {
    pub fn roll_workloads_under_faults(&mut self) {
        self.observed_kinds.extend([("apps", "ReplicaSet"), ("", "Pod")]);
        self.ensure_running(|| Mode::Daemon);
        self.observe(Cluster::First);
        self.wait(Duration::from_secs(5));
        self.host.environment.lock().fault_rates = FaultRates::random();
        let mut story = Story {
            scenario: self,
            life: 0,
            generation: 0,
            image: 0,
            replicas: 2,
            sets: BTreeMap::new(),
            pods_made: 0,
        };
        story.edit(0, 2);
        for _ in 0..ACTIONS {
            story.scenario.ensure_running(|| Mode::Daemon);
            story.scenario.wait(Duration::from_secs(fastrand::u64(..10)));
            story.act();
        }
    }
}

impl Story<'_> {
    fn act(&mut self) {
        match fastrand::u8(..8) {
            0..=2 => self.edit(fastrand::u8(..3), self.replicas),
            3 | 4 => self.edit(self.image, fastrand::usize(1..=4)),
            5 | 6 => {
                let pod = self.sets.entry(self.image).or_default().pods.remove(0);
                let loss = self.delete(&pod, None);
                self.make_pod(self.image, loss);
            }
            _ => self.delete_and_create(),
        }
    }

    fn object(&self, kind: &str, name: &str, owner: Option<&Value>) -> Value {
        let uid = format!("{name}-{}", self.life);
        let mut metadata = json!({"name": name, "namespace": "elsewhere", "uid": uid});
        if let Some(owner) = owner {
            let Value::Object(named) = &owner["metadata"] else { unreachable!() };
            metadata["ownerReferences"] = json!([{
                "apiVersion": "apps/v1", "kind": owner["kind"], "name": named["name"], "uid": named["uid"], "controller": true,
            }]);
        }
        json!({"apiVersion": if kind == "Pod" { "v1" } else { "apps/v1" }, "kind": kind, "metadata": metadata})
    }

    fn deployment(&self) -> Value {
        self.object("Deployment", "web", None)
    }

    fn set(&self, image: u8) -> Value {
        self.object("ReplicaSet", &format!("web-{image}"), Some(&self.deployment()))
    }

    /// Returns the version that it made.
    fn store(
        &mut self,
        manifest: &Value,
        cause: Option<u64>,
        edit: impl FnOnce(Option<Object>) -> Option<Object>,
    ) -> u64 {
        let (id, mut network) = (Cluster::First.id_of(manifest), self.scenario.host.environment.lock());
        let server = network.server(Cluster::First);
        let object = edit(server.objects.get(&id).cloned());
        server.cause = cause;
        server.store(&id, object);
        server.cause = None;
        let version = server.version;
        drop(network);
        self.scenario.wait(Duration::from_millis(fastrand::u64(..40)));
        if chance(0.01) && self.scenario.host.process.is_some() {
            self.scenario.host.send(Message::Stop);
        } else if chance(0.1) {
            self.scenario.ensure_running(|| Mode::Daemon);
        }
        version
    }

    /// Sets these fields, and leaves the others.
    fn write(
        &mut self,
        manifest: &Value,
        fields: &[(&str, Value)],
        manager: &'static str,
        cause: Option<u64>,
    ) -> u64 {
        self.store(manifest, cause, |live| {
            let metadata = &manifest["metadata"];
            let mut object = live
                .unwrap_or_else(|| Object::new(metadata["uid"].as_str().unwrap().into(), manifest, manager));
            if let Some(owners) = metadata.get("ownerReferences") {
                object.set(path("metadata.ownerReferences"), owners.clone(), manager);
            }
            fields.iter().for_each(|(field, value)| {
                object.set(field.split(' ').map(Into::into).collect(), value.clone(), manager)
            });
            Some(object)
        })
    }

    fn delete(&mut self, manifest: &Value, cause: Option<u64>) -> u64 {
        self.store(manifest, cause, |_| None)
    }

    /// A later change of the owner, which causes nothing.
    fn maybe_relabel(&mut self) {
        if chance(0.2) {
            self.write(
                &self.deployment(),
                &[("metadata labels team", fastrand::u32(..).to_string().into())],
                PERSON,
                None,
            );
        }
    }

    fn edit(&mut self, image: u8, replicas: usize) {
        if self.generation > 0 && (image, replicas) == (self.image, self.replicas) {
            return;
        }
        let old = std::mem::replace(&mut self.image, image);
        (self.replicas, self.generation) = (replicas, self.generation + 1);
        let spec = [
            ("spec template spec image", image.into()),
            ("spec replicas", replicas.into()),
            ("metadata generation", self.generation.into()),
        ];
        let edit = self.write(&self.deployment(), &spec, PERSON, None);
        if old == image {
            self.scale(image, replicas, edit);
        }
        for replaced in (1..=replicas).filter(|_| old != image) {
            self.scale(image, replaced, edit);
            self.scale(old, replicas - replaced, edit);
        }
        self.report(&self.deployment(), self.generation, replicas);
    }

    fn report(&mut self, workload: &Value, generation: u64, replicas: usize) {
        let status = [
            ("status observedGeneration", generation.into()),
            ("status replicas", replicas.into()),
            ("status updatedReplicas", replicas.into()),
        ];
        self.write(workload, &status, CONTROLLER, None);
    }

    fn scale(&mut self, image: u8, replicas: usize, cause: u64) {
        self.maybe_relabel();
        let set = self.sets.entry(image).or_default();
        set.generation += 1;
        let (generation, surplus) = (set.generation, set.pods.split_off(replicas.min(set.pods.len())));
        let missing = replicas - set.pods.len();
        let spec = [
            ("spec template spec image", image.into()),
            ("spec replicas", replicas.into()),
            ("metadata generation", generation.into()),
            (
                "metadata annotations deployment.kubernetes.io/desired-replicas",
                self.replicas.to_string().into(),
            ),
        ];
        let scaling = self.write(&self.set(image), &spec, CONTROLLER, Some(cause));
        surplus.iter().for_each(|pod| _ = self.delete(pod, Some(scaling)));
        (0..missing).for_each(|_| self.make_pod(image, scaling));
        self.report(&self.set(image), generation, replicas);
    }

    fn make_pod(&mut self, image: u8, cause: u64) {
        self.maybe_relabel();
        self.pods_made += 1;
        let pod = self.object("Pod", &format!("web-{image}-{}", self.pods_made), Some(&self.set(image)));
        self.write(&pod, &[("spec image", image.into())], CONTROLLER, Some(cause));
        self.sets.entry(image).or_default().pods.push(pod);
    }

    fn delete_and_create(&mut self) {
        let deletion = self.delete(&self.deployment(), None);
        for (image, set) in std::mem::take(&mut self.sets) {
            let collection = self.delete(&self.set(image), Some(deletion));
            set.pods.iter().for_each(|pod| _ = self.delete(pod, Some(collection)));
        }
        (self.life, self.generation) = (self.life + 1, 0);
        self.edit(self.image, self.replicas);
    }
}
