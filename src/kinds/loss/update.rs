//! What an update destroys: by a smaller number of replicas, a dropped group of machines, or a new reclaim policy.

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, ResourceId};

use crate::cluster_api::machines;
use crate::cluster_api::parts::is_class;
use crate::kubernetes::autoscaling::{has_size_annotations, replicas, replicas_path};
use crate::kubernetes::stateful_sets;

const WORKER_GROUPS: [&str; 2] =
    ["spec.topology.workers.machineDeployments[*]", "spec.topology.workers.machinePools[*]"];
/// What the server puts in the place of a dropped number.
const DEFAULT_REPLICAS: i64 = 1;

pub struct Update<'a> {
    pub live: &'a Value,
    /// What is sent, with the live value of each field that is left to others.
    pub wanted: &'a Value,
    /// What the write before served.
    pub written: Option<&'a Value>,
    /// Whether a field of the live object goes if it is not sent.
    pub is_removed: &'a dyn Fn(&FieldPath) -> bool,
}

/// Where the value that causes a loss comes from. The gravest is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A field was dropped, or does more than it says.
    SideEffect,
    /// It is the one that was written before, and somebody else has changed it since.
    Repair,
    /// It is a number that somebody has just changed in the manifest.
    Edit,
}

#[derive(Debug, PartialEq)]
pub struct UpdateLoss {
    pub what: String,
    pub origin: Origin,
}

/// Replacing machines counts. Most kinds can't, and their documents need not be read.
pub fn can_lose_by_update(id: &ResourceId) -> bool {
    machines::is_group(id)
        || machines::is_provider_pool(id)
        || is_class(id)
        || id.is("cluster.x-k8s.io", "Cluster")
        || id.is("", "PersistentVolume")
        || stateful_sets::can_orphan(id)
}

/// The gravest come first.
pub fn by_update(id: &ResourceId, update: &Update) -> Vec<UpdateLoss> {
    let mut losses = Vec::new();
    let is_hosted =
        machines::is_hosted(&id.kind) || update.live["status"]["externalManagedControlPlane"] == true;
    if machines::is_group(id) && !is_hosted {
        losses.extend(update.machines(&FieldPath::literal("spec"), &FieldPath::default(), "its"));
    } else if id.is("cluster.x-k8s.io", "Cluster") {
        losses = update.topology();
    } else if stateful_sets::can_orphan(id) {
        losses.extend(update.claims());
    } else if id.is("", "PersistentVolume") {
        losses.extend(update.released_volume());
    }
    losses.sort_by_key(|loss| loss.origin);
    losses
}

impl Update<'_> {
    /// How many replicas go, of how many.
    fn shrinks(&self, path: &FieldPath) -> Option<(i64, i64, Origin)> {
        let has = path.get(self.live)?.as_i64()?;
        let written = self.written.map(|written| path.get(written));
        let (will_have, origin) = match path.get(self.wanted) {
            Some(number) if written == Some(Some(number)) => (number.as_i64()?, Origin::Repair),
            // At an adoption, nothing says that its author knew the live number.
            Some(number) if written.is_none() => (number.as_i64()?, Origin::SideEffect),
            Some(number) => (number.as_i64()?, Origin::Edit),
            None => (DEFAULT_REPLICAS, self.removal(path)?),
        };
        (will_have < has).then_some((has - will_have, has, origin))
    }

    /// `None` if the field stays, though it is not sent.
    fn removal(&self, path: &FieldPath) -> Option<Origin> {
        let was_added_by_others = self.written.is_some_and(|written| path.get(written).is_none());
        (self.is_removed)(path).then_some(if was_added_by_others {
            Origin::Repair
        } else {
            Origin::SideEffect
        })
    }

    /// `sized` has the number, and `annotated` the metadata.
    fn machines(&self, sized: &FieldPath, annotated: &FieldPath, whose: &str) -> Option<UpdateLoss> {
        let path = sized.member("replicas");
        // Cluster API keeps the number of a group that the cluster autoscaler sizes.
        if path.get(self.wanted).is_none() && annotated.get(self.wanted).is_some_and(has_size_annotations) {
            return None;
        }
        let (lost, of, origin) = self.shrinks(&path)?;
        Some(UpdateLoss { what: format!("{lost} of {whose} {of} machines"), origin })
    }

    fn topology(&self) -> Vec<UpdateLoss> {
        let control_plane = FieldPath::literal("spec.topology.controlPlane");
        let mut losses = Vec::new();
        if !machines::is_hosted(text(self.live, "/spec/controlPlaneRef/kind")) {
            losses.extend(self.machines(&control_plane, &control_plane, "the control plane's"));
        }
        for (path, group) in
            WORKER_GROUPS.iter().flat_map(|groups| FieldPath::literal(groups).find(self.live))
        {
            let name = text(group, "/name");
            let all = group["replicas"].as_i64().map_or("the machines".into(), machines::counted);
            losses.extend(match path.get(self.wanted) {
                Some(_) => self.machines(&path, &path, &format!("group {name}'s")),
                None => self
                    .removal(&path.member("name"))
                    .map(|origin| UpdateLoss { what: format!("{all} of group {name}"), origin }),
            });
        }
        losses
    }

    fn claims(&self) -> Option<UpdateLoss> {
        let policy = FieldPath::literal("spec.persistentVolumeClaimRetentionPolicy.whenScaled");
        let stays = policy.get(self.wanted).is_none() && !(self.is_removed)(&policy);
        if !stateful_sets::deletes_claims(if stays { self.live } else { self.wanted }, "whenScaled") {
            return None;
        }
        let (lost, of, origin) = self.shifts_ordinals().or_else(|| self.shrinks(&replicas_path()))?;
        Some(UpdateLoss { what: format!("the claims of {lost} of its {of} pods, with their data"), origin })
    }

    /// How many pods go, of how many, since the others get other numbers.
    fn shifts_ordinals(&self) -> Option<(i64, i64, Origin)> {
        let path = FieldPath::literal("spec.ordinals.start");
        let start_of = |set| path.get(set).and_then(Value::as_i64);
        let (start, has) = (start_of(self.live).unwrap_or(0), replicas(self.live)?);
        let (new_start, origin) = match start_of(self.wanted) {
            Some(new) if self.written.and_then(start_of) == Some(new) => (new, Origin::Repair),
            Some(new) => (new, Origin::SideEffect),
            None => (0, self.removal(&path)?),
        };
        let will_have = replicas(self.wanted).unwrap_or(has);
        let kept = (start + has).min(new_start.saturating_add(will_have)) - start.max(new_start);
        (new_start != start && kept < has).then_some((has - kept.max(0), has, origin))
    }

    /// A volume whose claim has gone is reclaimed as soon as its policy says so.
    fn released_volume(&self) -> Option<UpdateLoss> {
        let reclaims = |volume: &Value| {
            matches!(text(volume, "/spec/persistentVolumeReclaimPolicy"), "Delete" | "Recycle")
        };
        let origin = if self.written.is_some_and(reclaims) { Origin::Repair } else { Origin::SideEffect };
        (text(self.live, "/status/phase") == "Released" && !reclaims(self.live) && reclaims(self.wanted))
            .then(|| UpdateLoss { what: "the data of the released volume".into(), origin })
    }
}
