//! Asks CloudTrail who changed a stack. It is asked only after a change was seen, and again until it has an answer.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wherefore_audit::cloudtrail::{Inquiry, Lookup};
use wherefore_aws::Accounts;
use wherefore_aws::audit_logs::{global_region, look_up_events};
use wherefore_core::storage::AuditLogMark;
use wherefore_engine::Handle;
use wherefore_kinds::stack::is_stack;
use wherefore_model::{
    Attribution, AuditLogStatus, Document, Error, EventKind, Location, Moment, NewEvent, ResourceId, Result,
    Seq, Strength,
};
use wherefore_query::View;
use wherefore_query::transition::Transition;

use super::marks::Marks;

const TICK: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Delivery takes about five minutes, with no guarantee.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(2);
/// A name that is not proven may get a rival in this time.
const WAIT_FOR_RIVALS: SignedDuration = SignedDuration::from_mins(20);
const EVENTS_AT_ONCE: Seq = 5_000;

struct Question {
    event: Seq,
    id: ResourceId,
    location: Location,
    seen: Timestamp,
    inquiry: Inquiry,
    answer: Option<Attribution>,
    due: Instant,
    pause: Duration,
}

impl Question {
    fn is_open(&self) -> bool {
        let age = Timestamp::now().duration_since(self.seen);
        self.answer
            .as_ref()
            .map_or(age < LONGEST_WAIT, |answer| answer.strength != Strength::Proven && age < WAIT_FOR_RIVALS)
    }

    /// The events that these look-ups list, and whether those are all.
    async fn look_up(&self, accounts: &Accounts, lookups: Vec<Lookup>) -> Result<(Vec<Value>, bool)> {
        let (mut events, mut is_complete) = (Vec::new(), true);
        let Location::Aws { account, region, credentials } = &self.location else {
            return Ok((events, is_complete));
        };
        for Lookup { key, value, is_global } in lookups {
            let account = accounts
                .connect(account, if is_global { global_region(region) } else { region }, credentials)
                .await?;
            let (listed, is_all) =
                look_up_events(&account, (key, &value), (self.inquiry.from, self.inquiry.until))
                    .await
                    .map_err(|error| Error::failed(error.message))?;
            events.extend(listed);
            is_complete &= is_all;
        }
        Ok((events, is_complete))
    }

    async fn ask(&mut self, engine: &Handle, accounts: &Accounts) -> Result<()> {
        let mut answer = None;
        for lookups in [self.inquiry.lookups(), self.inquiry.wider_lookups()] {
            if answer.is_none() {
                let (events, is_complete) = self.look_up(accounts, lookups).await?;
                answer = self
                    .inquiry
                    .attribution(&events)
                    .map(|found| if is_complete { found } else { found.partial() });
            }
        }
        if let Some(answer) = answer.filter(|answer| Some(answer) != self.answer.as_ref()) {
            let names = Some(Document::new(&serde_json::json!(answer)));
            engine
                .annotate(vec![
                    NewEvent::about(&self.id, EventKind::Attributed { about: self.event }).with(names),
                ])
                .await?;
            self.answer = Some(answer);
        }
        Ok(())
    }
}

/// Those that the events after `done` raise, and the last event that was looked at.
fn questions(view: View, done: Option<Seq>) -> Result<(Vec<Question>, Seq)> {
    let (View { history, state, .. }, mut found) = (view, Vec::new());
    if state.targets.values().all(|location| location.aws_region().is_none()) {
        return Ok((found, state.seq));
    }
    let start =
        || wherefore_query::moment::last_before(Moment::Time(Timestamp::now() - LONGEST_WAIT), history);
    let done = done.map_or_else(start, Ok)?.max(history.compaction_point().map_or(0, |point| point.through));
    let last = state.seq.min(done + EVENTS_AT_ONCE);
    for seq in done + 1..=last {
        let event = history.event(seq)?;
        let Some(id) = event.resource.clone().filter(|id| is_stack(id) && event.kind.is_observation()) else {
            continue;
        };
        // An answer that was redacted must not come back.
        let is_erased = history
            .annotations(seq)?
            .pop()
            .map_or(Ok(false), |last| history.event(last).map(|it| it.is_redacted))?;
        if let Some(change) = Transition::of(history, &event)?.filter(|_| !is_erased)
            && let Some(inquiry) = Inquiry::about(&change)
            && let Some(location) = state.targets.get(&id.target).cloned()
        {
            let (seen, answer, due) = (event.time, change.attribution, Instant::now());
            found.push(Question { event: seq, id, location, seen, inquiry, answer, due, pause: FIRST_PAUSE });
        }
    }
    found.retain(Question::is_open);
    Ok((found, last))
}

pub async fn keep_asking(engine: &Handle, marks: &Marks) -> Infallible {
    let (accounts, mut open, mut done) = (Accounts::default(), Vec::<Question>::new(), None);
    let mut statuses = BTreeMap::new();
    loop {
        if done != Some(engine.committed())
            && let Ok((found, last)) = engine.read(move |view| questions(view, done)).await
        {
            open.extend(found);
            done = Some(last);
        }
        for question in &open {
            statuses.entry(question.id.target.clone()).or_insert_with_key(|target| AuditLogStatus {
                source: AuditLogStatus::CLOUDTRAIL.into(),
                target: Some(target.clone()),
                ..AuditLogStatus::default()
            });
        }
        if let Some(question) = open.iter_mut().filter(|it| it.due <= Instant::now()).min_by_key(|it| it.due)
        {
            let problem = question.ask(engine, &accounts).await.err().map(|error| error.message);
            (question.due, question.pause) =
                (Instant::now() + question.pause, LONGEST_PAUSE.min(question.pause * 2));
            statuses
                .entry(question.id.target.clone())
                .and_modify(|status| (status.until, status.problem) = (Some(Timestamp::now()), problem));
        }
        open.retain(Question::is_open);
        for (target, status) in &mut statuses {
            status.from = open
                .iter()
                .filter(|it| it.id.target == *target && it.answer.is_none())
                .map(|it| it.seen)
                .min();
            marks.set(AuditLogMark { status: status.clone(), position: Value::Null });
        }
        tokio::time::sleep(TICK).await;
    }
}
