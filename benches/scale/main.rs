//! Each cost at one size and at ten times that, the web view, sources, and HTTPS. See `docs/performance.md`.

mod comparison;
mod growth;
mod history;
mod journal;
mod project;
mod resources;
mod secrets;
mod sources;
#[path = "../support/mod.rs"]
mod support;
mod team;
mod web;

use std::num::NonZero;

use clap::{Parser, ValueEnum};

use self::comparison::Comparison;
use self::support::measure::machine;
use self::support::program::Program;

// That of the program, whose parts are measured in this process.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Resources,
    History,
    Journal,
    Growth,
    Web,
    Sources,
    Team,
}

#[derive(Parser)]
struct Options {
    /// The smaller number of resources
    #[arg(long, default_value = "10000")]
    resources: NonZero<usize>,
    /// The length of the shorter history
    #[arg(long, default_value_t = 100_000)]
    events: usize,
    #[command(flatten)]
    growth: growth::Sizes,
    #[command(flatten)]
    web: web::Options,
    #[arg(long, value_delimiter = ',', default_value = "resources,history,journal,growth,web,sources,team")]
    parts: Vec<Part>,
    /// Another build of wherefore, to compare this one with at the larger sizes
    #[arg(long, value_name = "PROGRAM", value_parser = Program::at)]
    baseline: Option<Program>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options { resources, events, growth, web, parts, baseline, .. } = Options::parse();
    let comparison = baseline.map_or(Comparison::Growth, Comparison::Baseline);
    println!("On {}.", machine());
    for part in parts {
        match part {
            Part::Resources => resources::report(&comparison, resources.get()),
            Part::History => history::report(&comparison, events),
            Part::Journal => journal::report(events as u64 / 20),
            Part::Growth => growth::report(&growth),
            Part::Sources => sources::report(),
            Part::Team => team::report(),
            Part::Web => web::report(&web),
        }
    }
}
