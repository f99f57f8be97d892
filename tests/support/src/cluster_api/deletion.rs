//! Deletes a cluster in Cluster API's order: workers, control plane, infrastructure.

use serde_json::Value;

use super::objects::{is_deleting, items, name, owners, remove_finalizer, uid};
use super::server::Result;
use super::{Controllers, status};

impl Controllers {
    pub(super) fn delete_next_parts(&mut self, cluster: &mut Value) -> Result {
        self.server.update(cluster, |cluster| status::of_deleting(self.version, cluster))?;
        let referred = |field: &str| Vec::from_iter(self.server.follow(&cluster["spec"][field]));
        let stages =
            [self.worker_groups(cluster), referred("controlPlaneRef"), referred("infrastructureRef")];
        match stages.iter().find(|stage| !stage.is_empty()) {
            Some(stage) => stage.iter().try_for_each(|part| self.server.delete(part)),
            None => self.finish_deletion(&cluster.clone(), cluster),
        }
    }

    /// Lets an object that is being deleted go, unless the test holds that.
    pub(super) fn finish_deletion(&mut self, cluster: &Value, object: &mut Value) -> Result {
        if self.steering.deletion_held.contains(name(cluster)) {
            return Ok(());
        }
        let mut released = object.clone();
        remove_finalizer(&mut released);
        let is_gone = items(&released["metadata"]["finalizers"]).is_empty();
        self.server.update(object, |object| *object = released)?;
        if is_gone {
            self.collect_garbage(object);
        }
        Ok(())
    }

    /// The real collector notices a new kind only after half a minute.
    fn collect_garbage(&mut self, owner: &Value) {
        for mut object in self.server.owned_by(owner).into_iter().filter(|object| !is_deleting(object)) {
            let others: Vec<_> =
                owners(&object).iter().filter(|it| it["uid"] != uid(owner)).cloned().collect();
            // One that has just been deleted by someone else must not keep the rest.
            let _ = if others.is_empty() {
                self.server.delete(&object)
            } else {
                self.server
                    .update(&mut object, |object| object["metadata"]["ownerReferences"] = others.into())
            };
        }
    }
}
