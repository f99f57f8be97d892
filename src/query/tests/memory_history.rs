//! A history in memory, with the events of the commonest steps.

use jiff::Timestamp;
use serde_json::{Value, json};
use wherefore_core::state::{Resource, State};
use wherefore_core::storage::{EventList, History, IdPart};
use wherefore_model::{
    Action, Actor, AuditLogStatus, ClusterIdentity, Command, CompactionPoint, Declaration, Digest, Document,
    Event, EventKind, Head, Location, NewEvent, Outcome, Relation, ResourceId, Result, Selection, Seq, Skip,
    Source, UidKey, Verb,
};

use crate::View;

#[derive(Default)]
pub struct MemoryHistory {
    events: Vec<Event>,
    pub state: State,
}

pub fn config_map(target: &str, name: &str) -> ResourceId {
    ResourceId::new(target, "", "ConfigMap", "shop", name)
}

pub fn select(resource: &str) -> Selection {
    Selection { resource: Some(resource.into()), ..Selection::default() }
}

pub fn endpoint(cluster: &str) -> Digest {
    Digest::of(cluster.as_bytes())
}

fn manifest(name: &str, colour: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "shop"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"colour": colour}})
}

/// As a server stores it, when `manager` has written the colour.
fn stored(name: &str, colour: &str, manager: &str) -> Option<Document> {
    let mut object = manifest(name, colour);
    object["metadata"]["uid"] = format!("uid of {name}").into();
    object["metadata"]["managedFields"] =
        json!([{"manager": manager, "operation": "Apply", "fieldsV1": {"f:data": {"f:colour": {}}}}]);
    Some(Document::new(&object))
}

impl MemoryHistory {
    pub fn view(&self) -> View<'_> {
        View::new(self, &self.state)
    }

    /// A second after the event before, or after the epoch.
    pub fn record(&mut self, new_event: NewEvent) -> Seq {
        self.record_at(new_event, self.state.time + jiff::SignedDuration::from_secs(1))
    }

    pub fn record_at(&mut self, new_event: NewEvent, time: Timestamp) -> Seq {
        self.events.push(self.state.record(new_event, time));
        self.state.seq
    }

    pub fn add_target(&mut self, name: &str, location: Location) {
        self.record(NewEvent::new(EventKind::Target { name: name.into(), location }));
    }

    /// `cluster` is its uid, and what its endpoint is made from.
    pub fn add_cluster(&mut self, name: &str, context: &str, cluster: &str) {
        let identity = ClusterIdentity::new(Some(cluster.into()), endpoint(cluster));
        self.add_target(name, Location::Kubernetes { context: Some(context.into()), identity });
    }

    pub fn declare(&mut self, id: &ResourceId, colour: &str, declaration: Declaration) -> Seq {
        let command =
            self.record(NewEvent::command(Command::Apply, Actor::local(1000, Some("dev".into())), None));
        let source = Some(Source { file: "app.yaml".into(), line: 2, commit: None });
        let declared = EventKind::Declared(Declaration { set: "web".into(), source, ..declaration });
        let document = Document::new(&manifest(&id.name, colour));
        self.record(NewEvent::about(id, declared).with(Some(document)).because([command]))
    }

    /// A decision, its result, and the skip that follows. Returns the result.
    pub fn write(&mut self, id: &ResourceId, verb: Verb, name: &str, colour: &str, cause: Seq) -> Seq {
        let decision = self
            .record(NewEvent::about(id, EventKind::Decided(Action::new(verb, name, None))).because([cause]));
        let result = NewEvent::about(id, EventKind::Finished(Outcome::Applied));
        let result = self.record(result.with(stored(name, colour, "wherefore")).because([decision]));
        self.record(NewEvent::about(id, EventKind::Skipped(Skip::InSync)));
        result
    }

    /// Declares and writes it. Returns the result.
    pub fn apply(&mut self, id: &ResourceId, verb: Verb, name: &str, colour: &str) -> Seq {
        let declared = self.declare(id, colour, Declaration::default());
        self.write(id, verb, name, colour, declared)
    }

    pub fn edit_outside(&mut self, id: &ResourceId, colour: &str) -> Seq {
        let observed = NewEvent::about(id, EventKind::Observed { gap: None, appeared: false });
        self.record(observed.with(stored(&id.name, colour, "kubectl")))
    }

    fn matching(&self, is_wanted: impl Fn(&Event) -> bool) -> Result<Vec<Seq>> {
        Ok(self.events.iter().filter(|event| is_wanted(event)).map(|event| event.seq).collect())
    }
}

impl History for MemoryHistory {
    fn head(&self) -> Head {
        Head { seq: self.state.seq, hash: Digest::of(&[]) }
    }

    fn compaction_point(&self) -> Option<CompactionPoint> {
        None
    }

    fn lacks(&self, _: Seq) -> bool {
        false
    }

    fn follows_gap(&self, _: Seq) -> bool {
        false
    }

    fn event(&self, seq: Seq) -> Result<Event> {
        self.events.iter().find(|event| event.seq == seq).cloned().ok_or_else(|| self.head().refuse(seq))
    }

    fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)> {
        Ok((self.event(seq)?, Digest::of(&seq.to_le_bytes())))
    }

    fn events_of(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.matching(|event| event.resource.as_ref() == Some(id))
    }

    fn visit_ids(
        &self,
        within: &[&str],
        distinct: IdPart,
        visit: &mut dyn FnMut(ResourceId) -> Result<()>,
    ) -> Result<()> {
        let mut firsts = std::collections::BTreeMap::new();
        for id in self.events.iter().filter_map(|event| event.resource.as_ref()) {
            let parts = [&id.target, &id.group, &id.kind, &id.namespace, &id.name].map(String::as_str);
            if parts.starts_with(within) {
                firsts.entry(parts[..distinct as usize].to_vec()).or_insert(id);
            }
        }
        firsts.into_values().cloned().try_for_each(visit)
    }

    fn compacted_resource(&self, _: &ResourceId) -> Result<Option<Resource>> {
        Ok(None)
    }

    fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        self.matching(|event| event.causes.contains(&cause))
    }

    fn annotations(&self, about: Seq) -> Result<Vec<Seq>> {
        self.matching(|event| event.kind.annotates() == Some(about))
    }

    fn related(&self, relation: Relation, uid: &UidKey) -> Result<Vec<Seq>> {
        self.matching(|event| {
            event.join_keys.iter().flat_map(|keys| keys.relations()).any(|it| it == (relation, uid))
        })
    }

    fn source_marks(&self) -> std::collections::BTreeMap<String, wherefore_model::sources::SourceMark> {
        Default::default()
    }

    fn notices(&self) -> Option<wherefore_model::notices::NoticeProgress> {
        None
    }

    fn audit_logs(&self) -> Vec<AuditLogStatus> {
        Vec::new()
    }

    fn events_in(&self, list: EventList) -> Result<Vec<Seq>> {
        self.matching(|event| list.has(event))
    }

    fn state_at(&self, seq: Seq) -> Result<State> {
        let mut state = State::default();
        self.events.iter().take_while(|event| event.seq <= seq).for_each(|event| state.apply(event));
        Ok(state)
    }

    fn needs_repair(&self) -> bool {
        false
    }
}
