//! The real engine, journal and vault over a simulated clock, disk and cluster. A seed fixes the whole run.
//! See `docs/reliability.md`.

mod checks;
mod clock;
mod cluster;
mod commands;
mod database;
mod fault_rates;
mod interference;
mod manifests;
mod network;
mod object;
mod process;
mod scenario;
mod scripts;
mod server;
mod standbys;
mod stateful;
mod true_causes;
mod workloads;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use wherefore_model::{Command, Event, EventKind, Outcome, Verb};
use wherefore_query::summary;
use wherefore_store::files::simulated::DiskFault;
use wherefore_store::maintenance::HistorySource;

use self::cluster::Cluster;
use self::manifests::Files;
use self::scenario::Scenario;

/// The test checks that it reaches every situation. Two seeds reach each, since on a starved machine one can go otherwise.
const QUICK_BATCH: &str = "165..225";
const FAILURES_SHOWN: usize = 3;

/// Returns `None` if a check fails. Its message is printed, after which comes the history if that is asked for.
fn simulate(
    seed: u64,
    script: impl FnOnce(&mut Scenario),
    show_history: bool,
) -> Option<(Scenario, Vec<Event>)> {
    fastrand::seed(seed);
    let mut scenario = Scenario::new();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        script(&mut scenario);
        scenario.recover();
        scenario.check()
    }));
    if outcome.is_err() && show_history {
        let _ = HistorySource::Archived(scenario.host.folder.path()).read(|event, _| {
            let resource = event.resource.as_ref().map(ToString::to_string).unwrap_or_default();
            eprintln!(
                "{} {} {resource}: {}{} {:?}{}",
                event.seq,
                event.time.strftime("%M:%S%.3f"),
                summary(&event),
                if event.kind.gap().is_some() { " after a gap" } else { "" },
                event.causes,
                event
                    .join_keys
                    .as_ref()
                    .and_then(|keys| keys.version())
                    .map(|it| format!(", version {it}"))
                    .unwrap_or_default()
            );
            Ok(())
        });
    }
    outcome.ok().map(|events| (scenario, events))
}

fn script_for(seed: u64) -> fn(&mut Scenario) {
    match seed % 3 {
        0 => Scenario::apply_under_faults,
        1 => Scenario::run_all_commands_under_faults,
        _ => Scenario::risk_losses_under_faults,
    }
}

/// What the event counts as in a batch's totals.
fn counted_as(event: &Event) -> Option<String> {
    let id = event.resource.as_ref();
    match &event.kind {
        _ if id.is_some_and(stateful::is_member) => stateful::situation(event),
        EventKind::Finished(Outcome::Applied) if Cluster::of(id?) == Cluster::Second => {
            Some("write to the second cluster".into())
        }
        EventKind::Decided(action) => Some(format!("{:?}", action.verb).to_lowercase()),
        EventKind::Change {
            command: command @ (Command::Delete | Command::Forget | Command::Rollback),
            ..
        } => Some(format!("{command:?} command").to_lowercase()),
        EventKind::Observed { .. } if id?.namespace == "elsewhere" => Some(format!("observed {}", id?.kind)),
        EventKind::Compacted { .. } => Some("compact".into()),
        _ => None,
    }
}

/// For seeds beyond the quick batch that reach a rare order of events.
fn assert_seeds_pass(seeds: &[u64]) {
    for &seed in seeds {
        assert!(simulate(seed, script_for(seed), true).is_some(), "seed {seed} fails");
    }
}

#[test]
fn an_autoscaler_that_comes_during_a_scan_keeps_its_number() {
    assert_seeds_pass(&[47, 269, 452]);
}

#[test]
fn a_fixed_field_that_changed_behind_an_unanswered_create_can_be_replaced() {
    assert_seeds_pass(&[638, 995]);
}

#[test]
fn a_prune_waits_for_a_member_that_was_declared_again_during_its_deletion() {
    assert_seeds_pass(&[1058, 1280, 7301, 7559]);
}

#[test]
fn a_prune_waits_for_a_member_whose_unanswered_edit_was_taken_back() {
    assert_seeds_pass(&[2600, 2708, 3044, 3110]);
}

#[test]
fn a_job_that_ran_stays_gone_when_an_unanswered_edit_is_taken_back() {
    assert_seeds_pass(&[2408]);
}

#[test]
fn replicas_are_repaired_if_the_autoscaler_goes_during_a_write() {
    assert_seeds_pass(&[1217]);
}

#[test]
fn replicas_are_repaired_if_the_autoscaler_goes_while_a_deletion_waits() {
    assert_seeds_pass(&[6176]);
}

#[test]
fn an_update_whose_answer_shows_a_deletion_is_not_its_cause() {
    assert_seeds_pass(&[857]);
}

fn seeds_in(variable: &str, default: &str) -> Range<u64> {
    let seeds = std::env::var(variable).unwrap_or(default.into());
    let number = |text: &str| text.parse::<u64>().expect("seeds are given as 7 or 0..100");
    seeds
        .split_once("..")
        .map_or_else(|| number(&seeds)..number(&seeds) + 1, |(first, end)| number(first)..number(end))
}

#[test]
fn every_seed_passes() {
    let Range { start: first, end } = seeds_in("WHEREFORE_SEEDS", QUICK_BATCH);
    let (next, failed, totals) = (AtomicU64::new(first), Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed))
            .filter(|seed| *seed < end && failed.lock().unwrap().len() < FAILURES_SHOWN)
        {
            let Some((scenario, events)) = simulate(seed, script_for(seed), end == first + 1) else {
                eprintln!("that was seed {seed}; its history is shown by: scripts/simulate {seed}");
                failed.lock().unwrap().push(seed);
                continue;
            };
            let mut totals = totals.lock().unwrap();
            let counted = events.iter().filter_map(counted_as).map(|what| (what, 1));
            let counted = counted.chain(scenario.oracle.reached.clone());
            let others =
                [("events", events.len()), ("crashes", scenario.host.crashes), ("plan", scenario.plans)];
            for (what, count) in counted.chain(others.map(|(what, count)| (what.into(), count))) {
                *totals.entry(what).or_insert(0) += count;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    let (failed, totals) = (failed.into_inner().unwrap(), totals.into_inner().unwrap());
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    println!("{} seeds pass: {totals:?}", end - first);
    if format!("{first}..{end}") == QUICK_BATCH {
        let actions = ["crashes", "create", "update", "rename", "recreate", "delete", "compact"];
        let commands = ["delete command", "forget command", "rollback command", "plan"];
        let others = ["observed Secret", "observed Deployment", "write to the second cluster"];
        for what in
            actions.into_iter().chain(commands).chain(others).chain(stateful::SITUATIONS.iter().copied())
        {
            assert!(totals.get(what) > Some(&0), "the batch has no {what}");
        }
    }
}

#[test]
fn no_cause_of_a_controllers_change_is_false() {
    let seeds = seeds_in("WHEREFORE_WORKLOAD_SEEDS", "0..30");
    let (mut checked, mut failed) = (0, Vec::new());
    // These once had a false cause, or a Pod that stayed though a listing lacked it.
    let known = [43, 65, 97, 107, 157, 695, 740, 983].into_iter().filter(|_| seeds == (0..30));
    for seed in seeds.clone().chain(known) {
        match simulate(seed, Scenario::roll_workloads_under_faults, seeds.end == seeds.start + 1) {
            Some((scenario, _)) => checked += scenario.causes_checked,
            None => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    println!("{checked} causes are true");
    assert!(checked > seeds.count());
}

#[test]
fn every_seed_passes_with_frozen_leaders_and_lost_acknowledgements() {
    let (seeds, mut totals) = (seeds_in("WHEREFORE_STANDBY_SEEDS", "0..10"), BTreeMap::new());
    for seed in seeds.clone() {
        let (scenario, _) = simulate(seed, Scenario::take_over_under_faults, false)
            .unwrap_or_else(|| panic!("seed {seed} fails"));
        let stale = ("stale request", scenario.host.environment.lock().stale_requests);
        for (what, count) in scenario.host.standbys.iter().flat_map(|it| it.reached()).chain([stale]) {
            *totals.entry(what).or_insert(0) += count;
        }
    }
    println!("{} seeds pass: {totals:?}", seeds.end - seeds.start);
    for what in standbys::SITUATIONS.iter().filter(|_| seeds.end - seeds.start >= 10) {
        assert!(totals.get(what) > Some(&0), "the batch has no {what}");
    }
}

/// Before the request fails, or after it. Few seeds get there.
#[test]
fn a_resource_may_be_declared_again_while_the_answer_to_its_deletion_is_lost() {
    let letter = |event: &Event| match &event.kind {
        EventKind::Decided(action) if action.verb == Verb::Delete => Some('x'),
        EventKind::Declared(_) => Some('d'),
        EventKind::Finished(Outcome::Failed(error)) if error.is_inconclusive() => Some('?'),
        EventKind::Decided(_) | EventKind::Finished(_) | EventKind::Observed { .. } => Some('.'),
        _ => None,
    };
    for (after_failure, order) in [(false, "xd?"), (true, "x?d")] {
        let script = |scenario: &mut Scenario| scenario.declare_again_while_deleting(after_failure);
        let (_, events) = simulate(0, script, true).expect(order);
        let mut histories = BTreeMap::<_, String>::new();
        for event in &events {
            histories.entry(&event.resource).or_default().extend(letter(event));
        }
        assert!(
            histories.values().any(|history| history.contains(order)),
            "nothing went {order}: {histories:?}"
        );
    }
}

/// Few seeds take away an application that has been renamed.
#[test]
fn a_withdrawn_resource_goes_with_its_superseded_copies() {
    let script = |scenario: &mut Scenario| {
        scenario.apply_in_turn([Files::at_revision(0), Files::at_revision(1), Files::default()])
    };
    let (_, events) = simulate(0, script, true).unwrap();
    assert!(events.iter().any(|event| counted_as(event).as_deref() == Some("retire")));
}

#[test]
fn a_seed_gives_the_same_journal_each_time() {
    let head = |seed| simulate(seed, script_for(seed), false).unwrap().0.host.acknowledged;
    assert_eq!(head(1), head(1));
    assert_ne!(head(1), head(2));
}

#[test]
fn the_power_may_fail_at_every_write_sync_and_step() {
    let cut_at = |point, scenario: &mut Scenario| {
        scenario.host.fault_plan.planned.set(Some((point, DiskFault::PowerCut)));
        scenario.apply_in_turn([Files::at_revision(0), Files::at_revision(1), Files::default()]);
    };
    let survives = |point: &usize| {
        let (scenario, _) = simulate(0, |scenario| cut_at(*point, scenario), true)
            .unwrap_or_else(|| panic!("after a power cut at point {point}"));
        scenario.host.crashes > 0
    };
    // Each thread goes on until its point lies beyond the last.
    let threads = std::thread::available_parallelism().unwrap().get();
    let survived = std::thread::scope(|scope| {
        let share = |first| scope.spawn(move || (first..).step_by(threads).take_while(survives).count());
        Vec::from_iter((0..threads).map(share))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum::<usize>()
    });
    assert!(survived > 50);
}
