use serde_json::json;
use wherefore_core::secrets;
use wherefore_model::{ProviderError, Retry};

use super::*;
use crate::testing::*;

fn dispatcher(requests_at_once: usize) -> Dispatcher {
    Dispatcher::new(&Settings { requests_at_once, ..Settings::default() })
}

/// Returns the timers that it asks for.
fn follow(dispatcher: &mut Dispatcher, ledger: &mut Ledger, mode: &Mode) -> Vec<Timer> {
    let events = new_events(ledger);
    let effects = events.iter().filter_map(|event| dispatcher.follow(ledger.state(), mode, event));
    effects
        .map(
            |effect| if let Effect::StartTimer(_, timer) = effect { timer } else { panic!("it is no timer") },
        )
        .collect()
}

fn queue_creation(dispatcher: &mut Dispatcher, ledger: &mut Ledger, id: &ResourceId) {
    declare(ledger, id, &manifest(id, "red"));
    observe(ledger, id, None);
    decide(ledger);
    follow(dispatcher, ledger, &Mode::Daemon);
}

fn finish(dispatcher: &mut Dispatcher, ledger: &mut Ledger, id: &ResourceId, outcome: Outcome) -> Seq {
    dispatcher
        .finish(ledger, &Mode::for_command(), id, NewEvent::about(id, EventKind::Finished(outcome)))
        .unwrap()
        .0
}

fn sent(effects: Vec<Effect>) -> Vec<String> {
    let describe = |effect| match effect {
        Effect::Write(id, _) => id.name.clone(),
        Effect::Withhold(id, outcome) => format!("{}: {outcome:?}", id.name),
        _ => panic!("it is no write"),
    };
    effects.into_iter().map(describe).collect()
}

#[test]
fn each_target_has_a_limit_of_its_own() {
    let (mut dispatcher, mut ledger) = (dispatcher(2), ledger());
    for id in ["a", "b", "c"].map(config_map).into_iter().chain([ResourceId::new(
        "other",
        "",
        "ConfigMap",
        "shop",
        "d",
    )]) {
        queue_creation(&mut dispatcher, &mut ledger, &id);
    }
    assert_eq!(sent(dispatcher.take_due(&ledger)), ["a", "b", "d"]);
    assert!(dispatcher.take_due(&ledger).is_empty());
    finish(&mut dispatcher, &mut ledger, &config_map("a"), Outcome::Cancelled);
    assert_eq!(sent(dispatcher.take_due(&ledger)), ["c"]);
    assert_eq!(dispatcher.sent(), 3);
}

#[test]
fn what_was_asked_while_a_write_queued_comes_first() {
    for asked in
        [EventKind::Paused { message: String::new(), until: None }, withdrawn(), EventKind::Forgotten]
    {
        let (mut dispatcher, mut ledger, id) = (dispatcher(1), ledger(), config_map("a"));
        queue_creation(&mut dispatcher, &mut ledger, &id);
        record(&mut ledger, &id, asked, None);
        assert_eq!(sent(dispatcher.take_due(&ledger)), ["a: Cancelled"]);
    }
}

#[test]
fn a_result_names_its_decision_and_is_recorded_once() {
    let (mut dispatcher, mut ledger, id) = (dispatcher(1), ledger(), config_map("a"));
    queue_creation(&mut dispatcher, &mut ledger, &id);
    let decided = ledger.state().seq;
    assert_eq!(dispatcher.take_queued(), std::slice::from_ref(&id));
    finish(&mut dispatcher, &mut ledger, &id, Outcome::Cancelled);
    assert_eq!(new_events(&mut ledger)[0].causes, [decided]);
    assert!(dispatcher.is_idle());
    let again = NewEvent::about(&id, EventKind::Finished(Outcome::Cancelled));
    assert!(dispatcher.finish(&mut ledger, &Mode::Daemon, &id, again).is_none());
}

#[test]
fn only_a_transient_failure_outside_a_dry_run_starts_a_backoff() {
    for (retry, mode, is_retried) in [
        (Retry::Transient, Mode::Daemon, true),
        (Retry::Never, Mode::Daemon, false),
        (Retry::Transient, Mode::for_dry_run(), false),
    ] {
        let (mut dispatcher, mut ledger, id) = (dispatcher(1), ledger(), config_map("a"));
        queue_creation(&mut dispatcher, &mut ledger, &id);
        let failed =
            finish(&mut dispatcher, &mut ledger, &id, Outcome::Failed(ProviderError::new(retry, "no")));
        assert_eq!(
            follow(&mut dispatcher, &mut ledger, &mode),
            Vec::from_iter(is_retried.then_some(Timer::Retry(id, failed)))
        );
    }
}

#[test]
fn the_end_of_a_backoff_is_recorded_only_while_it_matters() {
    let (mut dispatcher, mut ledger, id) = (dispatcher(1), ledger(), config_map("a"));
    queue_creation(&mut dispatcher, &mut ledger, &id);
    let failed = finish(
        &mut dispatcher,
        &mut ledger,
        &id,
        Outcome::Failed(ProviderError::new(Retry::Transient, "no")),
    );
    new_events(&mut ledger);
    for since in [failed - 1, failed, failed] {
        dispatcher.retry_due(&mut ledger, &id, since);
    }
    assert_eq!(
        Vec::from_iter(new_events(&mut ledger).into_iter().map(|event| (event.kind, event.causes))),
        [(EventKind::RetryDue, vec![failed])]
    );
}

#[test]
fn the_pause_of_a_contested_condition_ends_also_after_a_restart() {
    let (mut dispatcher, mut ledger, id) = (dispatcher(1), ledger(), config_map("a"));
    observe(&mut ledger, &id, Some(&live(&id, "red")));
    let evaluated = EventKind::Evaluated { by: config_map("composer"), offered: Vec::new() };
    record(&mut ledger, &id, evaluated, Some(&json!({"status": "True"})));
    let since = record(&mut ledger, &id, EventKind::ConditionContested, None);
    assert_eq!(follow(&mut dispatcher, &mut ledger, &Mode::Daemon), [Timer::Retry(id.clone(), since)]);
    assert_eq!(dispatcher.condition_backoffs(ledger.state()).len(), 1);
    dispatcher.retry_due(&mut ledger, &id, since);
    assert!(dispatcher.condition_backoffs(ledger.state()).is_empty());
}

#[test]
fn a_secret_is_sent_in_the_clear_and_never_as_its_token() {
    let id = ResourceId::new("kube", "", "Secret", "shop", "login");
    let mut plain = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": {"password": "aHVudGVyMg=="}});
    let (mut with_key, mut sealed) = (ledger(), plain.clone());
    secrets::seal_desired(with_key.planner_and_vault().1, &id, &mut sealed).unwrap();
    let send = |mut ledger: Ledger| {
        let mut dispatcher = dispatcher(1);
        declare(&mut ledger, &id, &sealed);
        observe(&mut ledger, &id, None);
        decide(&mut ledger);
        follow(&mut dispatcher, &mut ledger, &Mode::Daemon);
        dispatcher.take_due(&ledger).remove(0)
    };
    let history = with_key.state().history.clone();
    let Effect::Write(_, write) = send(with_key) else { panic!("it was withheld") };
    plain["metadata"]["annotations"] = json!({"wherefore.dev/history": history});
    assert_eq!((write.request.request, write.secrets), (plain, Some(vec![json!("aHVudGVyMg==")])));
    assert!(
        matches!(send(ledger()), Effect::Withhold(_, Outcome::Failed(error)) if error.retry == Retry::Never)
    );
}
