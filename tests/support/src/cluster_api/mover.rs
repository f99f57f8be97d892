//! What `clusterctl move` does at its source, one request at a time.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::objects::{PAUSED, describe, kind, name, uid};
use super::server::{Result, Server};
use super::topology::class_name;
use crate::eventually;

const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

#[derive(Clone, Copy, Debug)]
enum Step {
    Pause,
    Mark,
    Delete,
    Release,
}

/// Takes a Cluster and all that it owns, and its class unless another Cluster has that too. The identity's Secret
/// has no owner, and stays.
pub struct Move {
    server: Server,
    steps: VecDeque<(Step, Value)>,
}

impl Move {
    pub(super) fn prepare(mut server: Server, cluster: &str) -> Self {
        server.refresh().unwrap();
        let cluster = server.get("Cluster", cluster).expect("the Cluster exists");
        let users = server.all("Cluster").iter().filter(|it| class_name(it) == class_name(&cluster)).count();
        let class = server.get("ClusterClass", class_name(&cluster)).filter(|_| users == 1);
        let mut owners_first: Vec<_> = class.into_iter().chain([cluster]).collect();
        let mut steps: VecDeque<_> = owners_first.iter().rev().map(|it| (Step::Pause, it.clone())).collect();
        let mut next = 0;
        while let Some(owner) = owners_first.get(next) {
            owners_first.extend(server.owned_by(owner));
            next += 1;
        }
        for object in owners_first.into_iter().rev() {
            steps.extend([Step::Mark, Step::Delete, Step::Release].map(|step| (step, object.clone())));
        }
        Self { server, steps }
    }

    /// Takes the next step, and names it: `pause Cluster/edge`, and then for each object `mark`, `delete` and
    /// `release`, which removes its finalizers.
    pub fn step(&mut self) -> Option<String> {
        let (step, object) = self.steps.pop_front()?;
        let description = format!("{} {}", format!("{step:?}").to_lowercase(), describe(&object));
        eventually(&description, || self.attempt(step, &object).is_ok());
        Some(description)
    }

    /// Takes the steps up to and including this one.
    #[track_caller]
    pub fn run_through(&mut self, last: &str) {
        while self.step().unwrap_or_else(|| panic!("the move has no step `{last}`")) != last {}
    }

    pub fn finish(mut self) {
        while self.step().is_some() {}
    }

    fn attempt(&mut self, step: Step, object: &Value) -> Result {
        self.server.mark_stale(kind(object));
        self.server.refresh()?;
        let live = self.server.get(kind(object), name(object)).filter(|live| uid(live) == uid(object));
        let Some(mut live) = live else { return Ok(()) };
        let edit: fn(&mut Value) = match step {
            Step::Pause if kind(object) == "Cluster" => |it| it["spec"]["paused"] = true.into(),
            Step::Pause => |it| it["metadata"]["annotations"][PAUSED] = "".into(),
            // clusterctl's patch drops all other annotations.
            Step::Mark => |it| it["metadata"]["annotations"] = json!({DELETE_FOR_MOVE: ""}),
            Step::Delete => return self.server.delete(&live),
            Step::Release => |it| it["metadata"]["finalizers"] = json!([]),
        };
        self.server.update(&mut live, edit)
    }
}
