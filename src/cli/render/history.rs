//! `history`, as a table or as CSV.

use wherefore_model::Strength;
use wherefore_model::text::{self, printable};
use wherefore_query::history::RootCause;

use super::page::{Cell, FAINT, NOTE, PLAIN, Page, STRONG};

/// One long line must not push the columns of all others off the screen.
const WIDEST_ALIGNED: usize = 90;

fn impact(row: &RootCause) -> String {
    let adverb = row.strength.map_or("", Strength::adverb);
    row.impact.as_ref().map(|impact| format!("{adverb}{impact}")).unwrap_or_default()
}

pub fn table(page: &mut Page, rows: &[RootCause]) {
    if rows.is_empty() {
        return page.plain("No recorded change matches.");
    }
    let header = ["TIME", "WHO", "WHAT", "IMPACT", "EVENT"].map(|title| (STRONG, title.to_owned()));
    let mut lines: Vec<Vec<Cell>> = vec![header.into()];
    lines.extend(rows.iter().map(|row| {
        vec![
            (FAINT, text::time(row.time)),
            (NOTE, row.who.clone()),
            (PLAIN, row.what.clone()),
            (PLAIN, impact(row)),
            (FAINT, row.event.to_string()),
        ]
    }));
    let narrow = |(style, text): &Cell| (*style, text.chars().take(WIDEST_ALIGNED).collect());
    let columns = Page::columns(&Vec::from_iter(lines.iter().map(|line| line.iter().map(narrow).collect())));
    lines.iter().for_each(|line| page.row(line, &columns));
}

pub fn csv(rows: &[RootCause]) -> String {
    let lines = rows.iter().map(|row| {
        let texts =
            [&*row.who, &row.what, row.message.as_deref().unwrap_or_default(), &impact(row)].map(cell);
        format!("{},{},{}\r\n", text::time(row.time), texts.join(","), row.event)
    });
    lines.fold("time,who,what,message,impact,event\r\n".into(), |all: String, line| all + &line)
}

/// A spreadsheet takes what starts with one of these signs for a formula. In some countries it splits at semicolons.
fn cell(text: &str) -> String {
    let as_text = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    format!("\"{}\"", Vec::from_iter(printable(text).split(';').map(as_text)).join(";").replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_is_a_formula_or_ends_early() {
        let cells = ["=1+1", " @SUM(A1)", "a;-2", "say \"hi\", then", "plain"].map(super::cell);
        assert_eq!(
            cells,
            [r#""'=1+1""#, r#""' @SUM(A1)""#, r#""a;'-2""#, r#""say ""hi"", then""#, r#""plain""#]
        );
        assert!(!super::cell("a\r\n=1\t=2").contains(['\r', '\n', '\t']));
    }
}
