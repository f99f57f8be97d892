//! The web view, in Chromium: its first screen, how soon it shows an outside edit, and the size of a report.

mod first_screen;
mod outside_edit;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use wherefore_test_support::browser::Browser;

use crate::support::program::Program;
use crate::support::{measure, table};

const LARGEST_REPORT: f64 = 5.0;

#[derive(Args)]
#[group(id = "web")]
pub struct Options {
    /// For the web view: the larger number of resources. The smaller is a hundredth of it
    #[arg(long, default_value_t = 100_000)]
    web_resources: usize,
    /// For the web view: the length of the longer history. The shorter is a hundredth of it
    #[arg(long, default_value_t = 1_000_000)]
    web_events: u64,
    /// Also measure the report of this state folder
    #[arg(long, value_name = "DIR")]
    report_of: Option<PathBuf>,
}

pub fn report(Options { web_resources, web_events, report_of }: &Options) {
    first_screen::by_resources(*web_resources);
    first_screen::by_events(*web_events);
    outside_edit::report();
    if let Some(state) = report_of {
        let home = measure::folder_on_disk();
        let ask = |command| {
            measure::output(
                Program::built()
                    .command(home.path(), command)
                    .arg("--state")
                    .arg(state.canonicalize().unwrap()),
            )
        };
        let events = ask("log --limit 1 -o json").parse::<serde_json::Value>().unwrap()["seq"].take();
        let megabytes = ask("report").len() as f64 / 1e6;
        table::heading(&["", "Size", "Target", ""]);
        let (label, target) = (format!("A report of {events} events"), format!("under {LARGEST_REPORT} MB"));
        table::row(&[
            &label,
            &format!("{megabytes:.1} MB"),
            &target,
            table::verdict(megabytes < LARGEST_REPORT),
        ]);
    }
}

/// An expression for a promise that is kept when the first frame in which `condition` holds has been painted.
fn once_painted(condition: &str) -> String {
    format!(
        "new Promise((resolve) => new MutationObserver((_, observer) => {{
            if (!({condition})) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(resolve));
        }}).observe(document, {{ childList: true, subtree: true, characterData: true }}))"
    )
}

fn run_in_each_page(browser: &Browser, source: &str) {
    browser.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}));
}
