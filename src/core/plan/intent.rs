//! What a resource should be now: its declared document, with names and outputs filled in.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wherefore_kinds::kubernetes::references;
use wherefore_kinds::stack::outputs::{self, Mention};
use wherefore_kinds::stack::request::may_have_lost_letters;
use wherefore_model::scope::Scope;
use wherefore_model::{Digest, Document, Hold, ResourceId, Seq};

use super::{DecisionContext, Planner};

pub(super) struct Intent {
    pub document: Document,
    /// Covers only the fields in scope, so that an edit to another changes nothing.
    pub digest: Digest,
    /// The renames and outputs that the last write does not reflect.
    pub upstream: Vec<Seq>,
}

impl DecisionContext<'_> {
    pub(super) fn intent(&self) -> Result<Intent, Hold> {
        let renamed = |id: &ResourceId| {
            self.state.resources.get(id).and_then(|resource| resource.rename.current.as_ref())
        };
        let (mut upstream, mut document) = (Vec::new(), self.desired.document.clone());
        if self.desired.refers_to.iter().any(|id| renamed(id).is_some()) || self.desired.mentions_outputs {
            let (mut object, mut renames) = (document.value(), BTreeMap::new());
            references::repoint_each(self.id, &mut object, |reference| {
                let (seq, name) = renamed(&reference.to)?;
                reference.follows_rename(&self.desired.declaration.refers_to).then(|| {
                    renames.insert(reference.to.clone(), *seq);
                    name.clone()
                })
            });
            upstream.extend(renames.into_values());
            upstream.extend(self.fill_in_outputs(&mut object)?);
            document = Document::new(&object);
        }
        let digest = match &self.desired.policy.scope {
            Scope::All => document.digest(),
            // With another version or other secrets, the last answer is no baseline any more.
            scope => {
                let reading = json!([scope, self.desired.api_version, self.desired.policy.sensitive]);
                Document::new(&json!([reading, scope.select(&document.value())])).digest()
            }
        };
        let baseline = self.resource.ownership.baseline.as_ref();
        upstream.retain(|seq| baseline.is_none_or(|baseline| *seq > baseline.decided));
        // A referent may have gone back to its old name before this one followed it.
        if !upstream.is_empty()
            && !self.desired.mentions_outputs
            && baseline.is_some_and(|baseline| baseline.intent == Some(digest))
            && !self.is_on_old_copy()
        {
            upstream.clear();
        }
        let digest = self.rules.served_intent(self, &upstream).unwrap_or(digest);
        Ok(Intent { document, digest, upstream })
    }

    /// Whether the live object refers to a superseded copy, as after a write whose answer was lost.
    fn is_on_old_copy(&self) -> bool {
        let Some(live) = self.resource.object() else { return false };
        references::referents(self.id, &live.document.value()).iter().any(|to| {
            let referent = self.state.managed(self.state.identify(to));
            referent
                .is_some_and(|referent| referent.rename.superseded.iter().any(|copy| copy.name == to.name))
        })
    }

    /// Returns the events in which those outputs took their values.
    pub(super) fn fill_in_outputs(&self, object: &mut Value) -> Result<Vec<Seq>, Hold> {
        if !self.desired.mentions_outputs {
            return Ok(Vec::new());
        }
        let output = |stack: &str, name: &str| {
            let stack = self.desired.declaration.uses.iter().find(|used| used.name == stack)?;
            self.state
                .managed(stack)?
                .stack
                .outputs
                .get(name)
                .filter(|(_, value)| !wherefore_model::token::is_token(&value.as_str().into()))
        };
        let mentions = outputs::mentions(object).unwrap_or_default();
        for Mention { stack, output: name, .. } in &mentions {
            let used = self.desired.declaration.uses.iter().find(|used| used.name == *stack);
            let declared = used.and_then(|used| self.state.managed(used)?.desired.declared.as_ref());
            if let Some((declared, (_, value))) = declared.zip(output(stack, name))
                && value.contains('?')
                && may_have_lost_letters(value, &declared.document.value())
            {
                return Err(Hold::blocked(
                    format!(
                        "output {name} of Stack {stack} has a question mark where AWS has dropped a character outside ASCII"
                    ),
                    "keep that output to ASCII, or write the value here",
                ));
            }
        }
        outputs::substitute(object, |stack, name| output(stack, name).map(|(_, value)| value.clone()))
            .map_err(|(stack, name)| {
                Hold::blocked(
                    format!("Stack {stack} has no output {name}, or it holds a secret"),
                    format!("see: wherefore show stack/{stack}"),
                )
            })?;
        Ok(mentions
            .iter()
            .filter_map(|mention| output(&mention.stack, &mention.output))
            .map(|(seq, _)| *seq)
            .collect())
    }
}

impl Planner {
    /// What a write would serve now, unless that cannot be worked out.
    pub fn intent_of(&self, id: &ResourceId) -> Option<Digest> {
        Some(self.context(id)?.intent().ok()?.digest)
    }
}
