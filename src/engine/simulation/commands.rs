//! The user's commands, each with what it means for the files that are in force.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use wherefore_model::{ActionKind, Command, KindInfo, ResourceId, Seq, Verb};

use super::cluster::Cluster;
use super::manifests::{Files, application_of};
use super::scenario::{Intent, Scenario};
use crate::commands::{CommandRequest, EarlierState};

const MAX_PRUNE: usize = 100;

/// The applications are there to be renamed and pruned, so every loss is allowed.
fn request_to_apply(cluster: Cluster, files: &Files, replace: &[String]) -> CommandRequest {
    let options = json!({"set": cluster.set(), "prune": true, "max_prune": MAX_PRUNE, "allow_cascade": true, "replace": replace});
    apply_request(cluster, files.manifests(cluster), options)
}

pub fn apply_request(cluster: Cluster, manifests: Vec<Value>, options: Value) -> CommandRequest {
    let source = json!({"file": "shop.yaml", "line": 1});
    let manifests =
        Vec::from_iter(manifests.iter().map(|object| json!({"object": object, "source": source})));
    let request = json!({
        "manifests": manifests,
        "location": cluster.location(),
        "default_namespace": "default",
        "options": options,
        "patience": {"timeout_ms": 30_000},
    });
    CommandRequest::Apply(serde_json::from_value(request).unwrap(), Vec::new())
}

pub fn request_for<'a>(
    command: Command,
    ids: impl IntoIterator<Item = &'a ResourceId>,
    allow_cascade: Value,
) -> CommandRequest {
    // As the command line does, it names the cluster by its identity alone.
    let select = |id: &ResourceId| json!({"resource": format!("{}/{}", id.kind, id.name), "cluster_endpoint": Cluster::of(id).endpoint()});
    let resources = Vec::from_iter(ids.into_iter().map(select));
    let request = json!({"resources": resources, "allow_cascade": allow_cascade});
    CommandRequest::Resources(command, serde_json::from_value(request).unwrap())
}

impl Scenario {
    pub fn apply(&mut self, cluster: Cluster, files: Files) {
        self.apply_replacing(cluster, files, &[]);
    }

    pub fn apply_replacing(&mut self, cluster: Cluster, files: Files, replace: &[String]) {
        let request = request_to_apply(cluster, &files, replace);
        self.change_intent(cluster, Intent { files: Some(files), ..self.intent(cluster).clone() }, request);
    }

    pub fn plan(&mut self, cluster: Cluster, files: &Files) -> Vec<String> {
        self.plan_request(request_to_apply(cluster, files, &[]))
    }

    /// The resources that would be changed. There are none if the engine crashes before it forks.
    pub fn plan_request(&mut self, request: CommandRequest) -> Vec<String> {
        let fork = self.host.fork();
        self.check_writes();
        let Some(fork) = fork else { return Vec::new() };
        let before = self.stored_files();
        let report = self.host.dry_run(fork, request);
        for (path, bytes) in self.stored_files() {
            assert!(
                before.get(&path) == Some(&bytes),
                "a plan has written to {:?}",
                path.file_name().unwrap()
            );
        }
        report
            .actions
            .into_iter()
            .filter(|one| one.action != ActionKind::Skip)
            .map(|one| one.resource)
            .collect()
    }

    /// The files of the journal and the vault.
    fn stored_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let list = |folder| std::fs::read_dir(self.host.folder.path().join(folder)).unwrap();
        let paths = list("journal").chain(list("secrets")).map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_file()).map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }

    /// Deletes or forgets one application, if there is any.
    pub fn remove(&mut self, cluster: Cluster, command: Command) {
        let mut intent = self.intent(cluster).clone();
        let mut ids =
            Vec::from_iter(intent.manifests(cluster).iter().map(|manifest| cluster.id_of(manifest)));
        let Some(files) = &mut intent.files else { return };
        let Some(application) = fastrand::choice(files.applications()) else { return };
        files.remove(application);
        ids.retain(|id| application_of(id) == Some(application));
        if command == Command::Forget {
            intent.forgotten.insert(application);
            self.note_left_in_place(cluster, application);
        }
        self.change_intent(cluster, intent, request_for(command, &ids, (command == Command::Delete).into()));
    }

    fn note_left_in_place(&mut self, cluster: Cluster, application: usize) {
        self.left_in_place
            .retain(|(id, _)| (Cluster::of(id), application_of(id)) != (cluster, Some(application)));
        let network = self.host.environment.lock();
        for (id, object) in &network.servers[cluster as usize].objects {
            // A deletion that was sent before may still arrive.
            let is_deleted = network.sent.iter().any(|write| {
                write.object == *id
                    && write.action.uid.as_ref() == Some(&object.uid)
                    && matches!(write.action.verb, Verb::Delete | Verb::Retire | Verb::Recreate)
            });
            if application_of(id) == Some(application) && object.our_paths().count() > 0 && !is_deleted {
                self.left_in_place.push((id.clone(), object.uid.clone()));
            }
        }
    }

    /// A rollback that changes no manifest is worth simulating, so one to the present is dated back to be accepted.
    pub(super) fn state_to_go_back_to(&mut self, set: &str, to: Seq) -> EarlierState {
        let mut state = self.host.history().state_at(to).unwrap();
        let last_change = self.host.engine().state().set_changes.get(set);
        state.seq = last_change.map_or(state.seq, |last| state.seq.min(last - 1));
        EarlierState { state, revisions: Default::default(), redacted: Default::default() }
    }

    /// Goes back to event `to`, when `files` were in force.
    pub fn rollback(&mut self, cluster: Cluster, to: Seq, files: Files) {
        let then = self.state_to_go_back_to(cluster.set(), to);
        let request = json!({
            "to": to.to_string(),
            "set": cluster.set(),
            "prune": true,
            "max_prune": MAX_PRUNE,
            "allow_cascade": true,
            "patience": {"timeout_ms": 30_000},
        });
        let request = CommandRequest::Rollback(serde_json::from_value(request).unwrap(), Box::new(then));
        self.change_intent(cluster, Intent { files: Some(files), ..self.intent(cluster).clone() }, request);
    }

    pub fn observe(&mut self, cluster: Cluster) {
        self.observed = Some(cluster);
        let kinds = self.observed_kinds.iter().map(|&(group, kind)| KindInfo {
            group: group.into(),
            kind: kind.into(),
            namespaced: true,
            aliases: Vec::new(),
        });
        self.command(CommandRequest::Observe {
            location: cluster.location(),
            kinds: kinds.collect(),
            namespace: None,
        });
    }

    pub fn pause(&mut self) {
        let managed = Vec::from_iter(self.host.engine().state().all_managed().map(|(id, ..)| id));
        let Some(id) = fastrand::choice(managed) else { return };
        self.command(request_for(Command::Pause, [id], false.into()));
    }

    pub fn resume(&mut self) {
        let managed = self.host.engine().state().all_managed();
        let paused = managed.filter(|(_, resource, _)| resource.desired.paused.is_some());
        self.command(request_for(Command::Resume, paused.map(|(id, ..)| id), false.into()));
    }
}
