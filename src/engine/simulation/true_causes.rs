//! Each name and cause that `why` gives for an observed change, against what was really done at the server.

use std::collections::BTreeSet;

use wherefore_model::provider::WriteRequest;
use wherefore_model::{Action, Event, EventKind, Outcome, ResourceId, Verb, object};
use wherefore_query::View;
use wherefore_query::causes::Tracer;

use super::cluster::Cluster;
use super::object::Object;
use super::scenario::Scenario;
use super::server::Server;

pub struct Write {
    id: ResourceId,
    version: u64,
    /// The version made by the write that this one follows from.
    cause: Option<u64>,
    request: Option<Action>,
    is_deletion: bool,
    /// Those who set a field, to a new value or to the one that it had.
    managers: BTreeSet<&'static str>,
}

impl Server {
    pub fn note_write(&mut self, id: &ResourceId, after: Option<&Object>) {
        let before = self.objects.get(id).filter(|before| after.is_some_and(|after| after.uid == before.uid));
        let mut managers = BTreeSet::new();
        for (path, (value, own)) in after.iter().flat_map(|after| &after.fields) {
            let earlier = before.and_then(|before| before.fields.get(path)).filter(|(was, _)| was == value);
            managers.extend(
                own.iter().filter(|manager| earlier.is_none_or(|(_, were)| !were.contains(*manager))),
            );
        }
        self.writes.push(Write {
            id: id.clone(),
            version: self.version,
            cause: self.cause,
            request: self.request.clone(),
            is_deletion: after.is_none_or(|after| after.is_terminating),
            managers,
        });
    }
}

/// The writes that one event stands for.
fn writes_in<'s>(tracer: &Tracer, server: &'s Server, event: &Event) -> Vec<&'s Write> {
    let change = tracer.transition(event).unwrap().unwrap();
    let version = |event: &Event| event.join_keys.as_ref()?.version();
    let (after, last) =
        (change.previous.as_ref().and_then(version).unwrap_or(0), version(event).unwrap_or(u64::MAX));
    let id = change.id.named(object::text(change.object(), "/metadata/name"));
    Vec::from_iter(
        server.writes.iter().filter(|write| write.id == id && after < write.version && write.version <= last),
    )
}

impl Scenario {
    pub fn check_causes_are_true(&mut self, events: &[Event]) {
        let (history, network) = (self.host.history(), self.host.environment.lock());
        let tracer = Tracer::new(View::new(&*history, self.host.engine().state()));
        let compacted = history.compaction_point().map_or(0, |point| point.through);
        for event in events.iter().filter(|event| event.kind.is_observation() && event.seq > compacted) {
            let Some(change) = tracer.transition(event).unwrap() else { continue };
            let (seq, id, server) =
                (event.seq, &change.id, &network.servers[Cluster::of(&change.id) as usize]);
            let writes = writes_in(&tracer, server, event);
            for manager in change.changes.iter().filter_map(|field| field.manager.as_deref()) {
                let has_written = writes.iter().any(|write| write.managers.contains(manager));
                assert!(has_written, "event {seq} names {manager}, who did not write {id} then");
            }
            for (cause, _) in tracer.trace(event).unwrap().causes.iter().flat_map(|cause| cause.changes()) {
                let cause = history.event(cause).unwrap();
                let is_true = if matches!(cause.kind, EventKind::Observed { .. }) {
                    let leads_to = |one: &Write, effect: &Write| {
                        effect.cause == Some(one.version)
                            || (one.id == effect.id && one.is_deletion && effect.is_deletion)
                    };
                    writes_in(&tracer, server, &cause)
                        .iter()
                        .any(|one| writes.iter().any(|effect| leads_to(one, effect)))
                } else if let EventKind::Decided(action) = &cause.kind {
                    writes.iter().any(|write| write.request.as_ref() == Some(action))
                } else {
                    // Somebody else's deletion may have come just before ours, and the answer does not say so.
                    let is_its = |sent: &&WriteRequest| {
                        sent.object.name == object::text(change.object(), "/metadata/name")
                            || change.object().is_null()
                    };
                    cause.kind != EventKind::Finished(Outcome::Applied)
                        && network.sent.iter().filter(is_its).any(|sent| {
                            matches!(sent.action.verb, Verb::Delete | Verb::Recreate | Verb::Retire)
                        })
                };
                let truth = Vec::from_iter(writes.iter().map(|write| (write.version, write.cause)));
                assert!(
                    is_true,
                    "event {} is given as a cause of event {seq}, of {id}; the versions and their causes are {truth:?}",
                    cause.seq
                );
                self.causes_checked += 1;
            }
        }
    }
}
