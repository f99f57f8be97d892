//! `daemon --observe`: kinds that are recorded whole, and never written to.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Engine, Message};
use crate::model::object::{self, group_of, items, text};
use crate::model::ownership::manager_of;
use crate::model::{FieldPath, ResourceId, Seq};
use crate::projection::Resource;
use crate::target::{Found, Sighting};

/// Each kind has its own watch. An owned object's news waits this long, so that its owner's is logged first.
const OWNER_HEAD_START: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Bystander {
    pub collections: BTreeSet<ResourceId>,
    delayed: VecDeque<(Instant, Sighting)>,
}

impl Bystander {
    /// The observed collection that has this object.
    pub fn collection_of(&self, id: &ResourceId) -> Option<&ResourceId> {
        self.collections.iter().find(|all| all.covers(id))
    }
}

fn controller_of(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

impl Engine {
    /// Returns the sighting unless it has to wait.
    pub(super) fn delay_if_owned(&mut self, sighting: Sighting) -> Option<Sighting> {
        let is_owned = matches!(&sighting.found, Found::Object(object) if controller_of(object).is_some());
        let is_next_in_line =
            self.bystander.delayed.iter().any(|(_, earlier)| earlier.object == sighting.object);
        if self.bystander.collection_of(&sighting.object).is_none()
            || !(is_next_in_line || is_owned && sighting.listing.is_none())
        {
            return Some(sighting);
        }
        self.bystander.delayed.push_back((self.host.instant() + OWNER_HEAD_START, sighting));
        self.send_after(OWNER_HEAD_START, Message::Tick);
        None
    }

    pub(super) fn release_delayed(&mut self) {
        let is_stopping = self.stop_by.is_some();
        while let Some((_, sighting)) =
            self.bystander.delayed.pop_front_if(|(due, _)| is_stopping || *due <= self.host.instant())
        {
            self.route(&sighting.object.clone(), sighting);
        }
    }

    /// The owner's last change, if the object's own controller made this one and the two agree.
    pub(super) fn owner_cause(&self, id: &ResourceId, resource: &Resource, found: &Value) -> Option<Seq> {
        let reference = controller_of(found).filter(|_| resource.desired.is_none())?;
        let named = |namespace| {
            let group = group_of(text(reference, "/apiVersion"));
            let owner = ResourceId::new(
                &id.target,
                group,
                text(reference, "/kind"),
                namespace,
                text(reference, "/name"),
            );
            self.state().resources.get(self.state().identify(&owner))
        };
        let owner = named(&id.namespace).or_else(|| named(""))?;
        let live = owner.object().filter(|live| reference["uid"] == live.uid)?.document.value();
        let follows = match resource.object().map(|before| object::changes(&before.document.value(), found)) {
            // A new ReplicaSet or MachineSet has the template of the change that called for it.
            None => {
                let [own, owners] = [found, &live].map(|object| &object["spec"]["template"]["spec"]);
                own.is_null() || owners.is_null() || own == owners
            }
            Some(changes) => {
                let controller = manager_of(found, &FieldPath::literal("metadata.ownerReferences"));
                let mut in_spec =
                    changes.iter().filter(|change| change.path.starts_with_key("spec")).peekable();
                in_spec.peek().is_some()
                    && in_spec
                        .all(|change| controller.is_some() && manager_of(found, &change.path) == controller)
            }
        };
        owner.last_change.filter(|_| follows)
    }
}
