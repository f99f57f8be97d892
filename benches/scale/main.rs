//! Each cost at one size and at ten times that, on the directory target. See `docs/performance.md`.

mod history;
mod journal;
mod project;
mod resources;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZero;

use clap::{Parser, ValueEnum};

use self::support::measure::machine;
use self::support::table::{heading, row, verdict};

// That of the program, whose parts are measured in this process.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Resources,
    History,
    Journal,
}

#[derive(Parser)]
struct Options {
    /// The smaller number of resources
    #[arg(long, default_value = "10000")]
    resources: NonZero<usize>,
    /// The length of the shorter history
    #[arg(long, default_value_t = 100_000)]
    events: u64,
    #[arg(long, value_delimiter = ',', default_value = "resources,history,journal")]
    parts: Vec<Part>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options { resources, events, parts, .. } = Options::parse();
    println!("On {}.", machine());
    for part in parts {
        match part {
            Part::Resources => resources::report(resources.get()),
            Part::History => history::report(events),
            Part::Journal => journal::report(events / 20),
        }
    }
}

fn size_heading(small: impl std::fmt::Display, large: impl std::fmt::Display, unit: &str) {
    heading(&["", &format!("{small} {unit}"), &format!("{large} {unit}"), "Growth", "Target", ""]);
}

fn growth_row(label: &str, [small, large]: [f64; 2], show: fn(f64) -> String, most: f64) {
    let (growth, target) = (format!("{:.2}", large / small), format!("at most {most}"));
    row(&[label, &show(small), &show(large), &growth, &target, verdict(large / small <= most)]);
}
