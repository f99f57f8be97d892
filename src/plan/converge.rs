//! Deciding for a resource that is wanted: create, adopt, update, or leave it be.

use serde_json::{Value, json};

use super::Case;
use crate::model::health::Health;
use crate::model::policy::OnChange;
use crate::model::scope::Scope;
use crate::model::{Action, Digest, Document, Draft, Fact, Hold, Seq, Skip, Verb, object, references};
use crate::projection::Baseline;

/// Repairs in quick succession after which we stop and let the other side have the field for a while.
const FIGHT_REPAIRS: u32 = 10;

/// The declared document, with its references at their current names.
pub(super) struct Intent {
    pub document: Document,
    /// Covers only the fields in scope, so that an edit to another changes nothing.
    pub digest: Digest,
    /// The renames that the last write does not reflect.
    pub renames: Vec<Seq>,
}

/// A write that is called for, before its request is built. Most wait, and a request is costly.
pub(super) struct Write {
    pub verb: Verb,
    pub name: String,
    pub uid: Option<String>,
    /// The object that it lands on.
    pub onto: Option<Document>,
}

pub(super) enum Next {
    Write(Write),
    Now(Draft),
}

impl Case<'_> {
    pub(super) fn converge(&self) -> Option<Draft> {
        let blockers = self.blockers();
        if let Some((seq, _)) = &self.resource.unreadable {
            return Some(match blockers.is_empty() {
                true => self.skip(Skip::Unreadable, [*seq]),
                false => self.wait(blockers, [self.desired.seq]),
            });
        }
        self.resource.live.as_ref()?;
        if let Some(draft) = self.follow() {
            return Some(draft);
        }
        let intent = self.intent();
        if self.awaits_a_name(&blockers) {
            return Some(self.wait(blockers, self.causes(&intent)));
        }
        Some(match self.next(&intent) {
            Next::Now(draft) => draft,
            Next::Write(_) if !blockers.is_empty() => self.wait(blockers, self.causes(&intent)),
            Next::Write(_) if self.is_contested(&intent) => self.skip(Skip::Contested, self.causes(&intent)),
            Next::Write(write) => self.unless_failed(self.request(write, &intent)),
        })
    }

    fn next(&self, intent: &Intent) -> Next {
        let (resource, policy) = (self.resource, &self.desired.policy);
        let seen = resource.live.as_ref().map(|live| live.seq);
        let leave = |skip| Next::Now(self.skip(skip, seen.into_iter().chain([self.desired.seq])));
        let unchanged = self.baseline_of(intent);
        let report = || Next::Now(self.skip(Skip::DriftReported, resource.drift.iter().copied().chain(seen)));

        let Some(live) = resource.object() else {
            return match unchanged.filter(|_| resource.deletion_accepted.is_none()) {
                Some(baseline) if self.has_run(baseline) => leave(Skip::Completed),
                Some(_) if policy.report_drift_only => report(),
                _ => {
                    Next::Write(Write { verb: Verb::Create, name: self.name().into(), uid: None, onto: None })
                }
            };
        };
        if live.health == Health::Terminating || (resource.is_ours() && resource.deletion_accepted.is_some())
        {
            return leave(Skip::BeingDeleted);
        }
        if policy.on_change == Some(OnChange::Never) {
            return leave(Skip::CreateOnly);
        }
        if unchanged.is_some() && resource.is_ours() && resource.drift.is_empty() {
            return Next::Now(self.retire_unused().unwrap_or_else(|| self.skip(Skip::InSync, seen)));
        }
        if unchanged.is_some() && policy.report_drift_only {
            return report();
        }
        // What a composer declares is never deleted, so it need not be ours until there is something to change.
        let in_scope = |document: &Document| policy.scope.select(&document.value());
        if resource.composed().is_some()
            && !resource.is_ours()
            && in_scope(&live.document) == in_scope(&intent.document)
        {
            return leave(Skip::InSync);
        }
        let may_adopt = self.desired.declaration.adopt && !self.desired.unapplied.is_empty();
        if !resource.is_ours()
            && !may_adopt
            && let Some(tool) = object::managing_tool(&live.document.value(), &intent.document.value())
        {
            return leave(Skip::Held(Hold::ManagedElsewhere { tool }));
        }
        self.replacement(intent, live).unwrap_or_else(|| {
            Next::Write(Write {
                verb: if resource.is_ours() { Verb::Update } else { Verb::Adopt },
                name: self.name().into(),
                uid: Some(live.uid.clone()),
                onto: Some(live.document.clone()),
            })
        })
    }

    /// The last write, if it served this very intent.
    pub(super) fn baseline_of(&self, intent: &Intent) -> Option<&Baseline> {
        self.resource.baseline.as_deref().filter(|baseline| baseline.intent == Some(intent.digest))
    }

    /// A Job that is gone is not run again if it completed, or if it cleans itself up.
    fn has_run(&self, baseline: &Baseline) -> bool {
        let cleans_up = || !baseline.declared.value()["spec"]["ttlSecondsAfterFinished"].is_null();
        baseline.completed
            || (self.id.is("batch", "Job") && !self.state.is_directory(&self.id.target) && cleans_up())
    }

    fn is_contested(&self, intent: &Intent) -> bool {
        self.baseline_of(intent).is_some()
            && self.resource.repairs.is_some_and(|(count, _)| count >= FIGHT_REPAIRS)
    }

    fn intent(&self) -> Intent {
        let renamed = |id: &_| self.state.resources.get(id).and_then(|resource| resource.renamed.as_ref());
        let mut renames: Vec<_> =
            self.desired.refers_to.iter().filter_map(renamed).map(|(seq, _)| *seq).collect();
        let mut document = self.desired.document.clone();
        if !renames.is_empty() {
            let mut object = document.value();
            references::repoint(self.id, &mut object, |id| renamed(id).map(|(_, name)| name.clone()));
            document = Document::new(&object);
        }
        let digest = match &self.desired.policy.scope {
            Scope::All => document.digest(),
            scope => Document::new(&json!([scope, scope.select(&document.value())])).digest(),
        };
        renames
            .retain(|renamed| self.resource.baseline.as_ref().is_none_or(|baseline| *renamed > baseline.seq));
        Intent { document, digest, renames }
    }

    /// The declarations, renames and observations that call for a write.
    pub(super) fn causes(&self, intent: &Intent) -> Vec<Seq> {
        let resource = self.resource;
        let mut causes = [&self.desired.unapplied[..], &intent.renames, &resource.drift].concat();
        causes.extend(resource.unanswered_create.into_iter().chain(resource.deletion_accepted));
        if causes.is_empty() {
            causes.extend(
                resource
                    .last_change
                    .filter(|_| resource.baseline.is_none())
                    .into_iter()
                    .chain([self.desired.seq]),
            );
        }
        causes
    }

    fn request(&self, write: Write, intent: &Intent) -> Draft {
        let scope = &self.desired.policy.scope;
        let mut action = Action {
            intent: Some(intent.digest),
            ..Action::new(write.verb, &write.name, write.uid.as_deref())
        };
        let mut request = intent.document.value();
        request["metadata"]["name"] = Value::from(write.name);
        if let Some(live) = write.onto.map(|document| document.value()) {
            self.keep_template_content(&mut request, &live);
            request = scope.request(&request, &live);
            action.hand_over = scope.hand_over(&live, write.verb == Verb::Adopt).is_some();
        }
        let request = Some(Document::new(&request)).filter(|request| *request != self.desired.document);
        let rehearsal = self.resource.rehearsed.filter(|_| write.verb == Verb::Recreate).map(|(seq, _)| seq);
        Draft::about(self.id, Fact::Decided(action))
            .with(request)
            .because(self.causes(intent))
            .because(rehearsal)
    }
}
