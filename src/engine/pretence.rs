//! Answers that a preview makes up, where a dry run cannot know what the same plan has done before.

use serde_json::Value;

use super::Engine;
use crate::model::{Document, Outcome, Persistence, ResourceId};
use crate::secrets;
use crate::target::Answer;

impl Engine {
    /// A dry run fails for want of a namespace, kind or right that the same plan would have made by then.
    pub(super) fn excuse_in_preview(
        &self,
        id: &ResourceId,
        request: Option<&Document>,
        answer: Answer,
    ) -> Answer {
        let Outcome::Failed(fault) = &answer.outcome else { return answer };
        let for_want = matches!(fault.code, Some(403 | 404)) || fault.persistence == Persistence::Doubtful;
        let excused = for_want
            && self.planner.graph().dependencies(id).any(|(other, _)| self.planner.is_assumed(other));
        let resource = self.state().managed(id).filter(|_| excused);
        let Some((resource, desired)) = resource.and_then(|found| Some((found, found.wanted()?))) else {
            return answer;
        };
        let mut object = resource.object().map(|live| live.document.value()).unwrap_or_default();
        let mut request = request.unwrap_or(&desired.document).value();
        secrets::unseal(&self.vault, &mut request, &desired.document);
        overwrite(&mut object, request);
        Answer { outcome: Outcome::Applied, object: Some(object), version: None }
    }

    /// The server knows nothing of what a preview pretends to have written, so its answer would undo that.
    pub(super) fn pretend_condition(&self, id: &ResourceId) -> Option<Answer> {
        let resource = self.state().resources.get(id).filter(|_| self.planner.is_assumed(id))?;
        let mut object = resource.object()?.document.value();
        let wanted = resource.condition.as_ref()?.wanted.as_ref().map(Document::value);
        overwrite(&mut object, serde_json::json!({"status": {"conditions": Vec::from_iter(wanted)}}));
        Some(Answer { outcome: Outcome::Accepted, object: Some(object), version: None })
    }
}

fn overwrite(object: &mut Value, with: Value) {
    match (object, with) {
        (Value::Object(members), Value::Object(with)) => {
            with.into_iter()
                .for_each(|(key, value)| overwrite(members.entry(key).or_insert(Value::Null), value));
        }
        (object, with) => *object = with,
    }
}
