use serde_json::json;
use wherefore_model::{EventKind, NewEvent, ProviderError, Retry};

use super::*;
use crate::Settings;
use crate::dispatcher::Dispatcher;
use crate::mode::Mode;
use crate::testing::*;

/// What a plan makes of the server's refusal of a ConfigMap, whose Namespace the plan may have created.
fn amended(code: u16, plan_made_namespace: bool) -> WriteResult {
    let (mut ledger, id, dry_run) = (ledger(), config_map("a"), DryRun::default());
    let namespace = ResourceId::new("kube", "", "Namespace", "", "shop");
    create(&mut ledger, &namespace, &manifest(&namespace, "red"), &live(&namespace, "red"));
    if plan_made_namespace {
        lock(&dry_run.dependencies).created.insert(namespace.clone());
        dry_run.note_result(&mut ledger, &namespace, &Outcome::Applied);
    }
    declare(&mut ledger, &id, &manifest(&id, "red"));
    observe(&mut ledger, &id, None);
    decide(&mut ledger);
    let (mut dispatcher, events) = (Dispatcher::new(&Settings::default()), new_events(&mut ledger));
    dispatcher.follow(ledger.state(), &Mode::for_dry_run(), events.last().unwrap());
    let refusal = ProviderError { code: Some(code), ..ProviderError::new(Retry::Never, "refused") };
    dry_run.amend(&ledger, &id, dispatcher.in_flight(&id).unwrap(), refusal.into())
}

#[test]
fn what_cannot_be_tried_for_want_of_its_namespace_counts_as_accepted() {
    let result = amended(404, true);
    assert_eq!((result.outcome, result.object), (Outcome::Applied, Some(manifest(&config_map("a"), "red"))));
}

#[test]
fn other_refusals_stand() {
    assert!(matches!(amended(404, false).outcome, Outcome::Failed(_)));
    assert!(matches!(amended(422, true).outcome, Outcome::Failed(_)));
}

#[test]
fn its_storage_starts_as_a_copy_and_keeps_nothing() {
    let (log, times) = (MemoryLog::default(), [("kube".to_owned(), jiff::Timestamp::MAX)].into());
    let mut real = ledger_on(log.clone(), Arc::default());
    real.commit().unwrap();
    let known = real.planner_and_vault().1.seal(&json!("known")).unwrap();
    let mut copy = storage(&real, &times, true);
    assert_eq!(
        (copy.vault.reveal(&known), copy.last_seen.load(), copy.activation.is_needed()),
        (Some(json!("known")), times, true)
    );
    let new = copy.vault.seal(&json!("new")).unwrap();
    let mut forked =
        Ledger::new(real.planner().clone(), copy.log, copy.vault, Arc::new(TestClock::default()));
    forked.record(NewEvent::about(&config_map("a"), EventKind::Resumed));
    assert_eq!(forked.commit().unwrap(), 1);
    assert_eq!(
        (wherefore_model::provider::lock(&log.events).len(), real.state().seq, real.vault().has(&new)),
        (2, 2, false)
    );
}
