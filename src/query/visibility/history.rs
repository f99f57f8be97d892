//! The history, in which an event that the caller may not see has only its number and its time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Instant;

use wherefore_core::state::{Resource, State};
use wherefore_core::storage::{EventList, History, IdPart};
use wherefore_model::notices::NoticeProgress;
use wherefore_model::provider::lock;
use wherefore_model::sources::SourceMark;
use wherefore_model::{
    AuditLogStatus, Command, CompactionPoint, Digest, Document, Error, Event, EventKind, Head, Outcome,
    Relation, ResourceId, Result, Seq, UidKey,
};

use super::mentions::Mentions;
use super::{OwnInput, Visibility};

pub struct VisibleHistory<'a> {
    visibility: &'a Visibility<'a>,
    whole: &'a dyn History,
    /// What is visible of it now.
    state: &'a State,
    deadline: Instant,
    /// To find out may take reading all that a command did.
    commands: Mutex<HashMap<Seq, bool>>,
}

impl<'a> VisibleHistory<'a> {
    pub fn new(visibility: &'a Visibility<'a>, state: &'a State, deadline: Instant) -> Self {
        Self { visibility, whole: visibility.whole.history, state, deadline, commands: Mutex::default() }
    }

    fn check_time(&self) -> Result<()> {
        if Instant::now() < self.deadline {
            return Ok(());
        }
        Err(Error::failed("the question takes longer than one over HTTPS may")
            .hint("narrow it with --since, a namespace or a resource"))
    }

    fn read(&self, seq: Seq) -> Result<Event> {
        self.check_time().and_then(|()| self.whole.event(seq))
    }

    /// An event of a new type that names no resource is hidden until it is listed here.
    fn shows(&self, event: &Event) -> Result<bool> {
        if event.resource.is_some() && !self.shows_resource_of(event) {
            return Ok(false);
        }
        Ok(match &event.kind {
            EventKind::Change { command, .. } => self.shows_command(event.seq, *command)?,
            EventKind::FieldsTraced { about } => self.shows_command_behind(*about)?,
            // Its words may be about any object. The tracer reads it from the whole history.
            EventKind::Traced { .. } => false,
            EventKind::Target { name, .. } => self.state.targets.contains_key(name),
            EventKind::CredentialsChosen { set, .. }
            | EventKind::SetPlaced { set, .. }
            | EventKind::Pruning { set, .. }
            | EventKind::WavesPlanned { set, .. } => self.visibility.shows_set(set),
            EventKind::Compacted { .. } => true,
            _ => event.resource.is_some(),
        })
    }

    fn shows_resource_of(&self, event: &Event) -> bool {
        event.resource.as_ref().is_some_and(|id| match event.kind.is_about_proposal() {
            true => self.visibility.shows_proposals_of(&id.name),
            false => self.visibility.shows(id),
        })
    }

    /// If any resource that it changed is shown. A sync is told with its commit, and so needs its set to be.
    fn shows_command(&self, seq: Seq, command: Command) -> Result<bool> {
        if let Some(known) = lock(&self.commands).get(&seq) {
            return Ok(*known);
        }
        let mut is_shown = false;
        for effect in self.whole.effects(seq)? {
            let effect = self.read(effect)?;
            if effect.resource.is_none() {
                continue;
            }
            is_shown = self.shows_resource_of(&effect);
            if is_shown || command == Command::Sync {
                break;
            }
        }
        is_shown |= self.visibility.shows_every_set()
            && matches!(command, Command::Activate | Command::Compact | Command::Redact);
        lock(&self.commands).insert(seq, is_shown);
        Ok(is_shown)
    }

    fn shows_command_behind(&self, seq: Seq) -> Result<bool> {
        let causes = if self.lacks(seq) { Vec::new() } else { self.read(seq)?.causes };
        match causes.first().filter(|command| !self.lacks(**command)) {
            Some(command) => self.shows(&self.read(*command)?),
            None => Ok(self.visibility.shows_every_set()),
        }
    }

    fn restrict(&self, mut event: Event) -> Result<Event> {
        if self.shows(&event)? && self.mask(&mut event).is_some() {
            return Ok(event);
        }
        Ok(Event {
            kind: EventKind::Hidden,
            causes: Vec::new(),
            resource: None,
            previous: None,
            digest: None,
            join_keys: None,
            document: None,
            is_redacted: false,
            ..event
        })
    }

    fn mask(&self, event: &mut Event) -> Option<bool> {
        match (&event.kind, &event.resource) {
            // They mention no other object, or only in a person's own words.
            (
                EventKind::Observed { .. }
                | EventKind::Finished(Outcome::Applied)
                | EventKind::Change { .. }
                | EventKind::Paused { .. },
                _,
            ) => Some(false),
            // A plan is read from the whole history, and masked as a report is.
            (EventKind::ProposalSealed | EventKind::ProposalPlanned { .. }, _) => {
                Some(event.document.take().is_some())
            }
            (EventKind::SyncFailed, Some(set)) => {
                let own = OwnInput { set: set.name.clone(), ..OwnInput::default() };
                let mut problem = event.document.as_ref()?.value();
                let target = self.visibility.whole.state.sets.get(&set.name).map_or("", String::as_str);
                let has_changed = Mentions::new(self.visibility, target).beside(&own).mask_json(&mut problem);
                event.document = Some(Document::new(&problem));
                Some(has_changed)
            }
            // The document is the other object, which has the name.
            (EventKind::Finished(Outcome::Taken), Some(id)) if !self.visibility.may_get_kind(id) => None,
            (_, id) => {
                Mentions::new(self.visibility, id.as_ref().map_or("", |id| &id.target)).mask(&mut event.kind)
            }
        }
    }

    /// Returns whether it found any. The first id with a value may be hidden, and a later one not.
    fn visit_shown(
        &self,
        within: &[&str],
        distinct: IdPart,
        visit: &mut dyn FnMut(ResourceId) -> Result<()>,
    ) -> Result<bool> {
        let part = [IdPart::Kind, IdPart::Namespace].into_iter().find(|part| within.len() < *part as usize);
        let (part, mut has_found) = (part.unwrap_or(IdPart::Name), false);
        let needs_one = within.len() >= distinct as usize;
        self.whole.visit_ids(within, part, &mut |first| {
            self.check_time()?;
            let parts = [&*first.target, &first.group, &first.kind, &first.namespace];
            match part {
                _ if has_found && needs_one => {}
                _ if part as usize >= distinct as usize && self.visibility.shows(&first) => {
                    has_found = true;
                    visit(first)?;
                }
                IdPart::Name => {}
                IdPart::Namespace if !self.visibility.may_show_any_like(&first) => {}
                _ => has_found |= self.visit_shown(&parts[..part as usize], distinct, visit)?,
            }
            Ok(())
        })?;
        Ok(has_found)
    }

    fn shown_among(&self, events: Vec<Seq>) -> Result<Vec<Seq>> {
        let mut shown = Vec::new();
        for seq in events {
            if self.lacks(seq) || self.shows(&self.read(seq)?)? {
                shown.push(seq);
            }
        }
        Ok(shown)
    }
}

impl History for VisibleHistory<'_> {
    fn head(&self) -> Head {
        self.whole.head()
    }

    fn compaction_point(&self) -> Option<CompactionPoint> {
        self.whole.compaction_point()
    }

    fn lacks(&self, seq: Seq) -> bool {
        self.whole.lacks(seq)
    }

    fn follows_gap(&self, seq: Seq) -> bool {
        self.whole.follows_gap(seq)
    }

    fn event(&self, seq: Seq) -> Result<Event> {
        self.restrict(self.read(seq)?)
    }

    fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)> {
        self.check_time()?;
        let (event, hash) = self.whole.hashed_event(seq)?;
        Ok((self.restrict(event)?, hash))
    }

    fn events_of(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.check_time()?;
        if self.visibility.shows(id) { self.whole.events_of(id) } else { Ok(Vec::new()) }
    }

    fn visit_ids(
        &self,
        within: &[&str],
        distinct: IdPart,
        visit: &mut dyn FnMut(ResourceId) -> Result<()>,
    ) -> Result<()> {
        self.visit_shown(within, distinct, visit).map(drop)
    }

    fn compacted_resource(&self, id: &ResourceId) -> Result<Option<Resource>> {
        let resource = self.whole.compacted_resource(id)?.filter(|_| self.visibility.shows(id));
        Ok(resource.map(|resource| self.visibility.masked(id, &resource).unwrap_or(resource)))
    }

    fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        self.shown_among(self.whole.effects(cause)?)
    }

    fn annotations(&self, about: Seq) -> Result<Vec<Seq>> {
        self.shown_among(self.whole.annotations(about)?)
    }

    fn related(&self, relation: Relation, uid: &UidKey) -> Result<Vec<Seq>> {
        self.shown_among(self.whole.related(relation, uid)?)
    }

    fn audit_logs(&self) -> Vec<AuditLogStatus> {
        let mut logs = self.whole.audit_logs();
        logs.retain(|log| log.target.as_ref().is_none_or(|target| self.state.targets.contains_key(target)));
        logs
    }

    fn notices(&self) -> Option<NoticeProgress> {
        self.whole.notices()
    }

    fn source_marks(&self) -> BTreeMap<String, SourceMark> {
        let mut marks = self.whole.source_marks();
        marks.retain(|set, _| self.state.sources.contains_key(set));
        marks
    }

    fn events_in(&self, list: EventList) -> Result<Vec<Seq>> {
        let events = self.whole.events_in(list)?;
        if list == EventList::ClockSteps { Ok(events) } else { self.shown_among(events) }
    }

    fn state_at(&self, seq: Seq) -> Result<State> {
        self.check_time()?;
        Ok(self.visibility.restrict(&self.whole.state_at(seq)?))
    }

    fn needs_repair(&self) -> bool {
        self.whole.needs_repair()
    }
}
