//! Styled text and tables.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use wherefore_manifest::yaml;

use wherefore_model::text::printable;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTE: Style = AnsiColor::Cyan.on_default();

pub type Cell = (Style, String);

#[derive(Default)]
pub struct Page {
    text: String,
    /// Of the line so far.
    width: usize,
}

impl Page {
    pub fn drawn(draw: impl FnOnce(&mut Self)) -> String {
        let mut page = Self::default();
        draw(&mut page);
        page.text
    }

    /// Whole lines that another page has drawn.
    pub fn append(&mut self, drawn: &str) {
        self.text += drawn;
    }

    /// Adds to the line.
    pub fn styled(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let text = printable(text.as_ref());
        self.width += text.width();
        let _ = write!(self.text, "{style}{text}{style:#}");
        self
    }

    /// Adds to the line, and ends it.
    pub fn plain(&mut self, text: impl AsRef<str>) {
        self.styled(PLAIN, text).end();
    }

    pub fn end(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self.width = 0;
    }

    /// Moves to a column, or at least two spaces on.
    pub fn tab(&mut self, column: usize) -> &mut Self {
        self.styled(PLAIN, " ".repeat(column.saturating_sub(self.width).max(2)))
    }

    /// Where each column starts.
    pub fn columns(rows: &[Vec<Cell>]) -> Vec<usize> {
        let mut starts = vec![0];
        for column in 0..rows.first().map_or(0, Vec::len) {
            let widest = rows.iter().map(|row| printable(&row[column].1).width()).max().unwrap_or(0);
            starts.push(starts[column] + widest + 2);
        }
        starts
    }

    pub fn row(&mut self, cells: &[Cell], columns: &[usize]) {
        for ((style, text), start) in cells.iter().zip(columns).filter(|((_, text), _)| !text.is_empty()) {
            if *start > 0 {
                self.tab(*start);
            }
            self.styled(*style, text);
        }
        self.end();
    }

    pub fn documents(&mut self, objects: &[Value]) {
        self.text += &objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n");
    }
}
