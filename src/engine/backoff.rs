//! The timers that end a backoff. One is logged only if it still matters when it runs out.

use std::time::Duration;

use super::{Engine, Message};
use crate::model::{Draft, Fact, ResourceId, Seq, Skip};
use crate::projection::Resource;
use crate::target::backoff;

const FIGHT_PAUSE: Duration = Duration::from_secs(30);

impl Engine {
    pub(super) fn start_backoff(&self, id: &ResourceId) {
        let resource = self.state().resources.get(id).filter(|_| !self.is_preview());
        if let Some((since, delay)) = self.running_backoff(resource) {
            self.send_after(delay, Message::RetryDue(id.clone(), since));
        }
    }

    pub(super) fn retry_due(&mut self, id: &ResourceId, since: Seq) {
        let resource = self.state().resources.get(id).filter(|resource| resource.paused.is_none());
        if self.stop_by.is_none()
            && self.running_backoff(resource).is_some_and(|(running, _)| running == since)
        {
            self.record(Draft::about(id, Fact::RetryDue).because([since]));
        }
    }

    /// The event that started a backoff, and how long it lasts.
    fn running_backoff(&self, resource: Option<&Resource>) -> Option<(Seq, Duration)> {
        let resource = resource?;
        let failure = resource.failure.as_deref().or_else(|| resource.condition.as_ref()?.failure.as_ref());
        match (&resource.skip, failure) {
            (Some((seq, Skip::Contested)), _) => Some((*seq, FIGHT_PAUSE)),
            (_, Some(failure)) if failure.is_retried() && failure.lifted_by.is_none() => {
                Some((failure.seq, backoff(failure.attempts, self.settings.longest_backoff)))
            }
            _ => None,
        }
    }
}
