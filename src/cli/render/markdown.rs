//! A plan or an outcome for a pull request. Users' text is only ever code, so it cannot mention, link or hide anything.

use anstream::adapter::strip_str;
use wherefore_model::text::printable;

use super::report::{Parts, summary};

pub fn report(parts: &Parts) -> String {
    [heading(parts), summary(parts), resources(parts)].concat().join("\n\n") + "\n"
}

pub(super) fn heading(parts: &Parts) -> Vec<String> {
    let ending = strip_str(&parts.ending).to_string();
    let (counts, remarks) = ending.split_once('\n').unwrap_or_default();
    let mut blocks = vec![format!("### {counts}")];
    blocks.extend(parts.target().map(|target| format!("Target: {}", code(&target))));
    blocks.extend((!remarks.is_empty()).then(|| fenced(remarks)));
    blocks
}

pub(super) fn summary(parts: &Parts) -> Vec<String> {
    let mut blocks = Vec::new();
    for (title, lines) in summary::sections(&parts.summary) {
        let item = |(resources, detail): &summary::Line| {
            let resources = Vec::from_iter(resources.iter().map(|resource| code(resource))).join(", ");
            format!("- {resources}{}", detail.map(|detail| format!(": {}", code(detail))).unwrap_or_default())
        };
        blocks.extend([format!("**{title}**"), Vec::from_iter(lines.iter().map(item)).join("\n")]);
    }
    if !parts.report.not_in_input.is_empty() {
        let members = parts.report.not_in_input.iter().map(|id| format!("- {}", code(&id.to_string())));
        blocks.extend(["**In the set, but not in the input**".into(), Vec::from_iter(members).join("\n")]);
    }
    blocks
}

pub(super) fn resources(parts: &Parts) -> Vec<String> {
    let details = strip_str(&parts.details()).to_string();
    if details.is_empty() {
        return Vec::new();
    }
    // What fails or is held has no part in the summary, and must not be behind a click.
    let is_done = parts
        .report
        .actions
        .iter()
        .all(|action| action.result == wherefore_model::request::CommandResult::Done);
    let opening = format!("<details{}><summary>Resources</summary>", if is_done { "" } else { " open" });
    vec![opening, fenced(&details), "</details>".into()]
}

/// More of them than the text has in a row.
fn backticks_around(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

pub(super) fn code(text: &str) -> String {
    let (ticks, space) = (backticks_around(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", printable(text))
}

pub(super) fn fenced(lines: &str) -> String {
    let fence = backticks_around(lines, 3);
    format!("{fence}text\n{}\n{fence}", lines.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_end_its_code() {
        assert_eq!(code("a `b` @team\n# c"), r"`` a `b` @team\n# c ``");
        assert_eq!(fenced("````\n</details>\n"), "`````text\n````\n</details>\n`````");
    }
}
