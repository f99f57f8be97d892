//! A source's plan, by the lines that cause its changes.

use wherefore_model::sources::{RefPlan, ReviewedChange};
use wherefore_query::commits::{author_words, cause_heading};

use crate::render::page::{FAINT, PLAIN, Page, STRONG, WARN};

/// A title of our own, a line that may have the repository's text, and what is drawn below them.
pub struct Section {
    pub title: &'static str,
    pub heading: Option<String>,
    pub body: String,
}

pub const BY_LINE: &str = "Changes, by the line that causes them";

fn changes(all: &[ReviewedChange]) -> String {
    Page::drawn(|page| {
        for ReviewedChange { resource, action, changes } in all {
            page.styled(FAINT, format!("{action} ")).plain(resource);
            page.changes("  ", changes);
        }
    })
}

fn lines(all: &[String]) -> String {
    Page::drawn(|page| all.iter().for_each(|line| page.plain(line)))
}

/// Those that have anything.
pub fn sections(plan: &RefPlan) -> Vec<Section> {
    let section = |title, body| Section { title, heading: None, body };
    let groups = plan.groups.iter().map(|group| {
        let authors = author_words(&group.cause).map(|authors| format!("; {authors}")).unwrap_or_default();
        Section {
            title: BY_LINE,
            heading: Some(cause_heading(&group.cause) + &authors),
            body: changes(&group.changes),
        }
    });
    let others = [
        section("Value edits that change nothing", lines(&plan.idle_edits)),
        section("Not planned, since encrypted values decide them", lines(&plan.not_planned)),
        section("Existing drift, which is put back", changes(&plan.drift)),
        section("Not caused by these commits", changes(&plan.other)),
    ];
    groups.chain(others).filter(|section| !section.body.is_empty()).collect()
}

pub fn draw(page: &mut Page, plan: &RefPlan) {
    for same in sections(plan).chunk_by(|one, next| one.title == next.title) {
        page.styled(STRONG, format!("{}:", same[0].title)).end();
        for Section { heading, body, .. } in same {
            heading.iter().for_each(|heading| page.styled(PLAIN, "  ").plain(heading));
            let indent = if heading.is_some() { "    " } else { "  " };
            body.split_inclusive('\n').for_each(|line| page.append(&format!("{indent}{line}")));
        }
        page.end();
    }
    plan.holds.iter().for_each(|hold| page.styled(WARN, "Held until `source sync --accept`: ").plain(hold));
}
