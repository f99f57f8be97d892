//! wherefore against kubectl, Helm and the bare requests, each on a fresh API server. See `docs/performance.md`.

mod chart;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/cluster/mod.rs"]
mod cluster;
mod contestant;
mod server;
mod steady;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use self::contestant::{Contestant, Lap, Race};
use self::steady::Steady;
use self::support::measure::{machine, median};
use self::support::table::{heading, memory, row, time, verdict};
use self::support::workload::OBJECTS_PER_APP;

#[derive(Parser)]
struct Options {
    /// Each figure is the median of this many rounds; 0 leaves the races out
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Applications, of four objects each
    #[arg(long, default_value = "500")]
    apps: NonZero<usize>,
    #[arg(long, value_delimiter = ',', default_value = "wherefore,kubectl,helm,bare")]
    contestants: Vec<Contestant>,
    /// Seconds for which the daemon is watched at rest; 0 leaves that and the repairs out
    #[arg(long, default_value_t = 30)]
    rest: u64,
    /// Where to write the chart
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/race.svg"))]
    chart: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Default)]
struct Results(BTreeMap<(Race, Contestant), Vec<Lap>>);

impl Results {
    fn wall(&self, race: Race, who: Contestant) -> Option<f64> {
        self.0.get(&(race, who)).map(|laps| median(laps.iter().map(|lap| lap.wall)))
    }
}

fn main() {
    let Options { rounds, apps, contestants, rest, chart, .. } = Options::parse();
    let mut results = Results::default();
    // They take turns, so that a slow spell of the machine falls on all of them.
    for round in 1..=rounds {
        for who in &contestants {
            eprintln!("round {round} of {rounds}: {}", who.label());
            for (race, lap) in who.round(apps.get()) {
                results.0.entry((race, *who)).or_default().push(lap);
            }
        }
    }
    let steady = (rest > 0 && contestants.contains(&Contestant::Wherefore)).then(|| {
        eprintln!("repairs, and the daemon at rest");
        steady::measure(apps.get(), Duration::from_secs(rest))
    });

    let objects = apps.get() * OBJECTS_PER_APP;
    println!("{objects} objects, median of {rounds}, on {}.", machine());
    if rounds > 0 {
        print_laps(&results);
        let title = format!("Applying {objects} objects: the whole command, median of {rounds}");
        std::fs::write(&chart, chart::svg(&title, &results, &contestants)).unwrap();
        eprintln!("the chart is in {}", chart.display());
    }
    heading(&["", "Measured", "Target", ""]);
    judge_races(&results);
    if let Some(steady) = steady {
        judge_steady(&steady, 2 * objects);
    }
}

fn print_laps(results: &Results) {
    heading(&["", "", "Time", "Range", "Write requests", "CPU s: client", "daemon", "servers"]);
    for ((race, who), laps) in &results.0 {
        let middle = |figure: fn(&Lap) -> f64| median(laps.iter().map(figure));
        let wall = |pick: fn(f64, f64) -> f64| time(laps.iter().map(|lap| lap.wall).fold(f64::NAN, pick));
        let cpu = |figure| format!("{:.2}", middle(figure));
        row(&[
            race.label(),
            who.label(),
            &time(middle(|lap| lap.wall)),
            &format!("{} to {}", wall(f64::min), wall(f64::max)),
            &middle(|lap| lap.write_requests).to_string(),
            &cpu(|lap| lap.client_cpu),
            &if *who == Contestant::Wherefore { cpu(|lap| lap.daemon_cpu) } else { String::new() },
            &cpu(|lap| lap.server_cpu),
        ]);
    }
}

fn judge_races(results: &Results) {
    for (race, least) in [(Race::Create, 3.0), (Race::Unchanged, 30.0), (Race::NewImage, 5.0)] {
        let Some(ours) = results.wall(race, Contestant::Wherefore) else { continue };
        if let Some(factor) = results.wall(race, Contestant::Kubectl).map(|kubectl| kubectl / ours) {
            let measured = format!("{factor:.2} times as fast as kubectl");
            row(&[race.label(), &measured, &format!("at least {least}"), verdict(factor >= least)]);
        }
        if let Some(bare) = results.wall(race, Contestant::Bare).filter(|_| race == Race::Create) {
            let measured = format!("{:.2} times the bare requests' time", ours / bare);
            row(&[race.label(), &measured, "at most 1.35", verdict(ours / bare <= 1.35)]);
        }
        if race == Race::Unchanged {
            let writes: f64 =
                results.0[&(race, Contestant::Wherefore)].iter().map(|lap| lap.write_requests).sum();
            row(&[
                race.label(),
                &format!("{writes} write requests in all rounds"),
                "none",
                verdict(writes == 0.0),
            ]);
        }
    }
}

fn judge_steady(&Steady { repair, round_trip, fsync, resident, share_of_a_core }: &Steady, objects: usize) {
    let factor = repair / (round_trip + 2.0 * fsync);
    let [repair, round_trip, fsync] = [repair, round_trip, fsync].map(time);
    let measured =
        format!("{repair}: {factor:.2} times a bare apply ({round_trip}) plus two fsyncs ({fsync} each)");
    row(&["From an outside edit to its repair", &measured, "at most 5", verdict(factor <= 5.0)]);
    let (label, percent) = (format!("At rest with {objects} objects"), 100.0 * share_of_a_core);
    row(&[&label, &format!("{} resident", memory(resident)), "under 80 MiB", verdict(resident < 80.0)]);
    row(&[&label, &format!("{percent:.2}% of a core"), "under 0.5%", verdict(percent < 0.5)]);
}
