//! Waves: Clusters that take turns to replace their machines.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ResourceId, Seq};

/// What `--max-rolling` has asked of one set, and is not done yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waves {
    pub max_rolling: usize,
    /// The Clusters whose turn is still to come, in order.
    pub waiting: Vec<ResourceId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolling: Vec<Turn>,
    /// The changed ClusterClasses. An edit to one would roll all of its Clusters at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ResourceId>,
}

/// A Cluster that may replace machines now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub cluster: ResourceId,
    /// The event that began it.
    pub seq: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The parts that have been sent a change which replaces machines.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub rolled: BTreeSet<ResourceId>,
    /// Why no other Cluster may start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    /// This part has failed, or its change is refused or held.
    Failed(ResourceId),
    /// Nothing of the cluster has changed for long, and this part is not done.
    Stalled(ResourceId),
}

/// What has become of a Cluster's turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TurnStep {
    Started,
    Stopped(Trouble),
    /// Its trouble is over.
    Continued,
    /// It is done, or has nothing left to wait for.
    Finished,
}

impl Waves {
    pub fn is_over(&self) -> bool {
        self.waiting.is_empty() && self.rolling.is_empty() && self.classes.is_empty()
    }

    /// The Cluster that stops the rest, and why.
    pub fn stopped_by(&self) -> Option<(&ResourceId, &Trouble)> {
        self.rolling.iter().find_map(|turn| Some((&turn.cluster, turn.trouble.as_ref()?)))
    }

    pub fn turn_of(&self, cluster: &ResourceId) -> Option<&Turn> {
        self.rolling.iter().find(|turn| turn.cluster == *cluster)
    }

    /// Those that roll, and then those that wait.
    pub fn clusters(&self) -> impl Iterator<Item = &ResourceId> {
        self.rolling.iter().map(|turn| &turn.cluster).chain(&self.waiting)
    }
}
