//! Cluster API's objects at one size and at ten times that, each on a fresh API server. See `docs/performance.md`.

mod fleet;
mod manifests;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZero;

use clap::Parser;

use self::fleet::Fleet;
use self::support::measure::{machine, median};
use self::support::program::Program;
use self::support::table::{heading, ratio_row, row, time};

const FACTOR: usize = 10;
/// How many times the smaller fleet's figure the larger one's may be.
const MOST_GROWTH: f64 = 12.0;

#[derive(Parser)]
struct Options {
    /// The smaller number of worker groups, for the unchanged apply
    #[arg(long, default_value = "20")]
    groups: NonZero<usize>,
    /// The smaller number of clusters, for the rotation
    #[arg(long, default_value = "50")]
    clusters: NonZero<usize>,
    /// The rotation's figures are the medians of this many rounds
    #[arg(long, default_value = "3")]
    rounds: NonZero<usize>,
    /// Another build of wherefore, to measure in place of this one
    #[arg(long, value_parser = Program::at)]
    program: Option<Program>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options { groups, clusters, rounds, program, .. } = Options::parse();
    let program = program.unwrap_or_else(Program::built);
    println!("On {}.", machine());

    let sizes = [groups.get(), FACTOR * groups.get()];
    let sent = sizes.map(|size| unchanged_apply(&program, size));
    sized_heading(sizes, "rotated groups");
    ratio_row("Objects that the server sends for an unchanged apply", sent, count, MOST_GROWTH);

    let sizes = [clusters.get(), FACTOR * clusters.get()];
    // The sizes take turns, so that a slow spell of the machine falls on both.
    let rounds = Vec::from_iter((0..rounds.get()).map(|_| sizes.map(|size| rotation(&program, size))));
    let medians = |figure: fn(&Rotation) -> f64| {
        [0, 1].map(|side| median(rounds.iter().map(|round| figure(&round[side]))))
    };
    sized_heading(sizes, "clusters");
    ratio_row("A rotation", medians(|rotation| rotation.time), time, MOST_GROWTH);
    let [few, many] = medians(|rotation| rotation.objects_sent);
    row(&[
        "Objects that the server sends for it",
        &count(few),
        &count(many),
        &format!("{:.2}", many / few),
        "",
        "",
    ]);
}

fn sized_heading(sizes: [usize; 2], what: &str) {
    let [few, many] = sizes.map(|size| format!("{size} {what}"));
    heading(&["", &few, &many, "Growth", "Target", ""]);
}

fn count(objects: f64) -> String {
    format!("{objects:.0}")
}

/// Returns the number of objects sent. With no daemon, the command has to read everything.
fn unchanged_apply(program: &Program, groups: usize) -> f64 {
    eprintln!("applying {groups} rotated groups again");
    let fleet = Fleet::new(program, groups, manifests::worker_group);
    for image in ["old", "new"] {
        fleet.apply(image);
        fleet.add_machine_sets(image);
    }
    fleet.objects_sent(|| {
        fleet.apply("new");
    })
}

struct Rotation {
    time: f64,
    objects_sent: f64,
}

fn rotation(program: &Program, clusters: usize) -> Rotation {
    eprintln!("rotating {clusters} clusters");
    let fleet = Fleet::new(program, clusters, manifests::cluster);
    let _daemon = fleet.daemon();
    fleet.apply("old");
    fleet.add_machine_sets("old");
    let mut time = 0.0;
    let objects_sent = fleet.objects_sent(|| time = fleet.apply("new"));
    fleet.add_machine_sets("new");
    Rotation { time, objects_sent }
}
