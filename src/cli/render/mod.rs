//! Text for people and JSON for programs. All text passes through `Page`, which makes it safe for a terminal.

pub mod blame;
mod changes;
pub mod clusters;
pub mod diff;
pub mod explanations;
pub mod graph;
pub mod history;
pub mod ingest;
mod lines;
pub mod log;
pub mod maintenance;
pub mod markdown;
mod outage;
mod page;
pub mod presentation;
pub mod proposals;
pub mod pull_request;
pub mod report;
pub mod sets;
pub mod sources;
pub mod status;
pub mod why;

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anstream::AutoStream;
use serde::Serialize;
use wherefore_model::text::printable_json;
use wherefore_model::{Context, Error, Result};

use self::page::{BAD, NOTE, Page};
use crate::logging;

pub struct Output {
    json: bool,
    /// The first error in writing. Nothing more is written after it.
    broken: OnceLock<io::Error>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, broken: OnceLock::new() }
    }

    pub fn is_open(&self) -> bool {
        self.broken.get().is_none()
    }

    pub fn print(&self, answer: &impl Serialize, draw: impl FnOnce(&mut Page)) {
        self.emit(|| serde_json::to_string_pretty(answer).unwrap_or_default() + "\n", draw);
    }

    /// As JSON, one item a line.
    pub fn print_lines(&self, items: &[impl Serialize], draw: impl FnOnce(&mut Page)) {
        self.emit(
            || items.iter().map(|item| serde_json::to_string(item).unwrap_or_default() + "\n").collect(),
            draw,
        );
    }

    /// For text that is all our own, and must keep its tabs and spaces.
    pub fn print_verbatim(&self, text: &str) {
        if self.json { self.print(&serde_json::json!({"text": text}), |_| {}) } else { self.write(text) }
    }

    fn emit(&self, json: impl FnOnce() -> String, draw: impl FnOnce(&mut Page)) {
        self.write(&if self.json { printable_json(&json()) } else { Page::drawn(draw) });
    }

    fn write(&self, text: &str) {
        // Warnings come before the answer that they are about.
        logging::flush();
        let mut out = anstream::stdout().lock();
        if let Some(Err(error)) =
            self.is_open().then(|| out.write_all(text.as_bytes()).and_then(|()| out.flush()))
        {
            let _ = self.broken.set(error);
        }
    }

    /// A reader that has gone, such as `head`, is no error.
    pub fn finish(&self) -> Result<()> {
        self.broken
            .get()
            .filter(|error| error.kind() != ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
            .cannot("write the output")
    }
}

/// With `-o json`, the error is the answer too.
pub fn error(error: &Error, json: bool) {
    let text = Page::drawn(|page| {
        page.styled(BAD, "error: ").plain(&error.message);
        error.differences.iter().for_each(|difference| page.plain(format!("  {difference}")));
        error.hints.iter().for_each(|hint| page.styled(NOTE, "  hint: ").plain(hint));
    });
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
    let _ = styled.write_all(text.as_bytes());
    logging::write(&styled.into_inner());
    if json {
        Output::new(true).print(&serde_json::json!({"error": error}), |_| {});
    }
}
