//! What must hold once the faults have stopped. The server is judged by the user's files, not by the engine's state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use wherefore_kinds::kubernetes::references::{references, repoint};
use wherefore_model::verification::Archive;
use wherefore_model::{Event, EventKind, Outcome, ResourceId, Scan, ScanResult, Selection, Skip};
use wherefore_query::{View, why};
use wherefore_store::maintenance::HistorySource;
use wherefore_store::maintenance::replay::replay;
use wherefore_store::maintenance::verify::verify;

use super::cluster::Cluster;
use super::manifests::{OBSERVED_KINDS, SECRET, stem};
use super::object::fields_of;
use super::scenario::Scenario;
use super::stateful;

fn check_no_secret_in(folder: &Path) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            check_no_secret_in(&path);
        } else {
            let bytes = std::fs::read(&path).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{path:?} holds a secret");
        }
    }
}

impl Scenario {
    /// Returns the history.
    pub fn check(&mut self) -> Vec<Event> {
        self.check_in_sync();
        for cluster in Cluster::ALL {
            self.check_converged(cluster);
        }
        self.check_stateful_converged();
        self.check_forgotten_stays();
        self.check_observed();
        self.check_quiet();
        let events = self.events();
        check_no_secret_in(&self.host.folder.path().join("journal"));
        for cluster in Cluster::ALL {
            self.check_nothing_left_over(cluster, &events);
        }
        self.check_intent_came_first(&events);
        self.check_causes(&events);
        self.check_causes_are_true(&events);
        self.check_replay(HistorySource::Archived(self.host.folder.path()));
        if self.host.history().compaction_point().is_some() {
            let compacted = HistorySource::Journal(self.host.folder.path());
            assert!(matches!(verify(compacted, None).unwrap().archive, Some(Archive::Matches)));
            self.check_replay(compacted);
        }
        events
    }

    fn check_replay(&self, history: HistorySource) {
        if let Some(difference) = replay(history).unwrap().difference {
            panic!("event {} replays as: {}", difference.event, difference.derived);
        }
    }

    fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        let read = HistorySource::Archived(self.host.folder.path()).read(|event, record| {
            let mut parts = [&record.body].into_iter().chain(&record.attachment);
            assert!(
                !parts.any(|part| String::from_utf8_lossy(part).contains(SECRET)),
                "event {} holds a secret",
                event.seq
            );
            events.push(event);
            Ok(())
        });
        read.map(|_| events).unwrap()
    }

    /// Where each renamed resource is now, going by its referrer at the server.
    fn names_in_use(&self, cluster: Cluster) -> BTreeMap<ResourceId, ResourceId> {
        let (server, mut names) = (&self.host.environment.lock().servers[cluster as usize], BTreeMap::new());
        // Each manifest comes after those that name it, or is not renamed.
        for manifest in self.intent(cluster).manifests(cluster) {
            let declared = cluster.id_of(&manifest);
            let id = names.get(&declared).unwrap_or(&declared);
            let live = server.objects.get(id).map(|live| live.render(id)).unwrap_or_default();
            let pairs = references(&declared, &manifest).into_iter().zip(references(id, &live));
            names.extend(pairs.map(|(declared, live)| (declared.to, live.to)));
        }
        names
    }

    fn check_in_sync(&self) {
        for (id, resource, _) in self.host.engine().state().all_managed() {
            let skip = resource.skip();
            let has_run = id.kind == "Job" && skip == Some(&Skip::Completed);
            assert!(has_run || skip == Some(&Skip::InSync), "{id} has not converged: {skip:?}");
        }
    }

    fn check_converged(&self, cluster: Cluster) {
        let names = self.names_in_use(cluster);
        let server = &self.host.environment.lock().servers[cluster as usize];
        for mut manifest in self.intent(cluster).manifests(cluster) {
            let declared = cluster.id_of(&manifest);
            repoint(&declared, &mut manifest, |to| names.get(to).map(|current| current.name.clone()));
            let id = names.get(&declared).unwrap_or(&declared);
            let live = server.objects.get(id).filter(|live| !live.is_terminating);
            let live = live
                .unwrap_or_else(|| panic!("{id} has not converged: it is missing, or a reference dangles"));
            for (path, value) in fields_of(&manifest) {
                assert_eq!(live.get(&path), Some(&value), "{id} has not converged at {}", path.join("."));
            }
        }
    }

    fn check_forgotten_stays(&self) {
        let network = self.host.environment.lock();
        // The command may have been lost in a crash.
        for (id, uid) in
            self.left_in_place.iter().filter(|(id, _)| self.intent(Cluster::of(id)).has_forgotten(id))
        {
            let server = &network.servers[Cluster::of(id) as usize];
            let is_there = server.objects.get(id).is_some_and(|live| live.uid == *uid);
            assert!(is_there || server.deleted_by_others.contains(id), "{id} was forgotten, and is gone");
        }
    }

    /// The journal has the observed objects as the server has them, with tokens for secrets.
    fn check_observed(&mut self) {
        let Some(cluster) = self.observed else { return };
        let ledger = self.host.process.as_mut().unwrap().engine.ledger();
        // The copies of a renamed object share one resource.
        let is_compared = |id: &ResourceId| {
            Cluster::of(id) == cluster
                && OBSERVED_KINDS.contains(&(&id.group, &id.kind))
                && !id.is_collection()
                && !stem(&id.name).starts_with("frozen")
        };
        let mut recorded = BTreeMap::new();
        for (id, resource) in ledger.state().resources.iter().filter(|(id, _)| is_compared(id)) {
            recorded.extend(
                resource.object().map(|live| (id, (live.uid.clone(), fields_of(&live.document.value())))),
            );
        }
        let server = &self.host.environment.lock().servers[cluster as usize];
        for (id, live) in server.objects.iter().filter(|(id, _)| is_compared(id)) {
            let mut fields = fields_of(&live.render(id));
            for (_, value) in fields.iter_mut().filter(|(path, _)| path[0] == "data") {
                *value = ledger.vault().token(value).into();
            }
            assert_eq!(
                recorded.remove(id),
                Some((live.uid.clone(), fields)),
                "{id} is not recorded as it is"
            );
        }
        assert!(recorded.is_empty(), "these are recorded, and are not there: {:?}", recorded.keys());
    }

    fn check_quiet(&mut self) {
        let activity =
            |scenario: &Self| (scenario.host.acknowledged.seq, scenario.host.environment.lock().sent.len());
        let before = activity(self);
        for cluster in Cluster::ALL {
            let Some(files) = self.intent(cluster).files.clone() else { continue };
            let changes = self.plan(cluster, &files);
            assert!(changes.is_empty(), "a plan of the files that are in force would change {changes:?}");
        }
        self.apply_stateful_unchanged();
        self.wait(Duration::from_secs(3_600));
        self.restart();
        self.wait(Duration::from_secs(600));
        assert_eq!(activity(self), before, "it is not quiet at rest (events, requests)");
    }

    /// What we were told that we created is gone once it is withdrawn.
    fn check_nothing_left_over(&self, cluster: Cluster, events: &[Event]) {
        let declared: BTreeSet<_> =
            self.intent(cluster).manifests(cluster).iter().map(|manifest| cluster.id_of(manifest)).collect();
        // The stateful set has a check of its own.
        let may_stay =
            |id| declared.contains(id) || stateful::is_member(id) || self.intent(cluster).has_forgotten(id);
        let server = &self.host.environment.lock().servers[cluster as usize];
        for event in events.iter().filter(|event| event.kind == EventKind::Finished(Outcome::Applied)) {
            let resource = event.resource.as_ref().unwrap();
            if Cluster::of(resource) != cluster {
                continue;
            }
            let written = event.document.as_ref().unwrap().value();
            let is_there = server
                .objects
                .get(&cluster.id_of(&written))
                .is_some_and(|live| written["metadata"]["uid"] == live.uid);
            assert!(may_stay(resource) || !is_there, "{} is left over", cluster.id_of(&written));
        }
        // Only a copy whose answer was lost may stay.
        for id in server.objects.iter().filter(|(_, live)| live.our_paths().count() > 0).map(|(id, _)| id) {
            let is_copy = id.name.ends_with(|last: char| last.is_ascii_digit());
            assert!(may_stay(id) || is_copy, "{id} is left over");
        }
    }

    fn check_intent_came_first(&self, events: &[Event]) {
        let mut decided: Vec<_> = (events.iter())
            .filter_map(|event| match &event.kind {
                EventKind::Decided(action) => Some((event.resource.as_ref()?.named(&action.name), action)),
                _ => None,
            })
            .collect();
        for write in &self.host.environment.lock().sent {
            let found =
                decided.iter().position(|(id, action)| (id, *action) == (&write.object, &write.action));
            let verb = write.action.verb;
            decided.remove(
                found.unwrap_or_else(|| panic!("{verb:?} of {} was sent, and is not recorded", write.object)),
            );
        }
    }

    fn check_causes(&mut self, events: &[Event]) {
        let mut rooted = BTreeSet::new();
        for event in events {
            // Autoscalers are not watched, so a scan is the only observation that one has gone.
            let is_root = matches!(
                event.kind,
                EventKind::Change { .. }
                    | EventKind::Observed { .. }
                    | EventKind::Scanned(ScanResult { scan: Scan::Autoscalers, .. })
            );
            if is_root || event.causes.iter().any(|cause| rooted.contains(cause)) {
                rooted.insert(event.seq);
            } else if let EventKind::Decided(_) | EventKind::Finished(_) = event.kind {
                panic!("event {} has no root cause", event.seq);
            }
        }
        let history = self.host.history();
        let view = View::new(&*history, self.host.engine().state());
        for (id, ..) in view.state.all_managed() {
            let selection = Selection {
                resource: Some(format!("{}/{}", id.kind, id.name)),
                target: Some(id.target.to_string()),
                ..Selection::default()
            };
            why::why(view, &selection, None).unwrap_or_else(|error| panic!("why {id} fails: {error}"));
        }
    }
}
