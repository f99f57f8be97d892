//! What has followed from one root cause.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_kinds::causes::workloads::{Workload, is_in_template, replica_noun, restarts_pods};
use wherefore_model::{Event, EventKind, Outcome, ResourceId, Result, Strength, Verb};

use crate::causes::Tracer;
use crate::log::{Description, action_behind};
use crate::transition::Effect;

#[derive(Default)]
pub struct Tally {
    /// What a command asked for.
    pub asked: BTreeSet<ResourceId>,
    /// Our own writes, by what they did.
    pub written: BTreeMap<&'static str, BTreeSet<ResourceId>>,
    /// The changes that are its own, and not their effects.
    pub own_changes: usize,
    pub has_evictions: bool,
    pub strength: Option<Strength>,
    /// How many pods the changed templates have.
    restarting: Option<i64>,
    /// Those created and those deleted, by what they are called.
    replicas: BTreeMap<&'static str, [i64; 2]>,
    /// What changes said they would set off, other than a restart.
    announced: BTreeSet<String>,
}

impl Tally {
    pub fn add(&mut self, tracer: &Tracer, event: &Event, is_root: bool, strength: Strength) -> Result<()> {
        self.strength = Some(self.strength.map_or(strength, |known| known.min(strength)));
        self.own_changes += usize::from(is_root);
        let Some(id) = &event.resource else { return Ok(()) };
        let change = tracer.transition(event)?;
        match &event.kind {
            EventKind::Finished(outcome) => {
                let verb = action_behind(tracer.view.history, event)?.map(|action| action.verb);
                let has_changed = change.as_ref().is_none_or(|change| change.effect != Effect::Unchanged);
                let word = match (outcome, verb) {
                    (Outcome::Failed(_), _) => "failed",
                    (_, Some(Verb::Create)) => "created",
                    (_, Some(Verb::Adopt)) => "adopted",
                    (_, Some(Verb::Rename)) => "renamed",
                    (_, Some(Verb::Recreate)) => "recreated",
                    (_, Some(Verb::Delete)) => "deleted",
                    (Outcome::Applied, _) if has_changed => "updated",
                    _ => return Ok(()),
                };
                if let Some(failed) = self.written.get_mut("failed") {
                    failed.remove(id);
                }
                self.written.entry(word).or_default().insert(id.clone());
            }
            _ if change.is_none() => _ = self.asked.insert(id.clone()),
            _ => {}
        }
        if let Some(change) = &change {
            self.has_evictions |= change.is_eviction();
            let counted = [change.effect == Effect::Created, change.is_deletion()].iter().position(|is| *is);
            if let Some((noun, counted)) = replica_noun(id).zip(counted).filter(|_| !is_root) {
                self.replicas.entry(noun).or_default()[counted] += 1;
            }
            let paths = change.changes.iter().map(|field| field.path.to_string());
            let mut paths = paths.chain(change.requested().into_iter().map(|(path, _)| path.to_string()));
            if restarts_pods(id, change.object()) && paths.any(|path| is_in_template(&path)) {
                let workload = Workload::of(id, change.object());
                *self.restarting.get_or_insert(0) += workload.replicas.unwrap_or(workload.reported_replicas);
                return Ok(());
            }
        }
        if is_root || matches!(event.kind, EventKind::Finished(_)) {
            let impact = Description::of(tracer, event)?.impact;
            self.announced.extend(impact.map(|impact| impact.trim_start_matches("this ").to_owned()));
        }
        Ok(())
    }

    pub fn has_written(&self, id: &ResourceId) -> bool {
        self.written.iter().any(|(word, written)| *word != "failed" && written.contains(id))
    }

    pub fn add_impact_of(&mut self, other: Self) {
        self.strength = self.strength.into_iter().chain(other.strength).min();
        self.restarting = self.restarting.into_iter().chain(other.restarting).reduce(|sum, pods| sum + pods);
        self.announced.extend(other.announced);
        for (noun, [created, deleted]) in other.replicas {
            let counts = self.replicas.entry(noun).or_default();
            *counts = [counts[0] + created, counts[1] + deleted];
        }
    }

    pub fn impact(&self) -> Option<String> {
        let counted = |count: i64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let mut parts = Vec::new();
        for (noun, [created, deleted]) in &self.replicas {
            parts.push(match (*created, *deleted) {
                (created, deleted) if *noun == "pod" && self.restarting.is_some() && created == deleted => {
                    format!("{} restart{}", counted(deleted, noun), if deleted == 1 { "s" } else { "" })
                }
                (created, 0) => format!("{} created", counted(created, noun)),
                (0, deleted) => format!("{} deleted", counted(deleted, noun)),
                (created, deleted) => format!("{} deleted, {created} created", counted(deleted, noun)),
            });
        }
        // Where the replicas themselves are not observed, the change says what is to come.
        if let Some(pods) = self.restarting.filter(|pods| *pods > 0 && !self.replicas.contains_key("pod")) {
            parts.push(format!("{} restart{}", counted(pods, "pod"), if pods == 1 { "s" } else { "" }));
        }
        if !self.replicas.contains_key("machine") {
            parts.extend(self.announced.iter().cloned());
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
