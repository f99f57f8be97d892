//! The summary that a plan ends with.

use wherefore_model::review::{Summary, SummaryItem};

use crate::render::page::{PLAIN, Page, STRONG};

/// Resources of which the same is said, and that.
pub type Line<'a> = (Vec<&'a str>, Option<&'a str>);

/// Those that have anything, each with its title.
pub fn sections(summary: &Summary) -> Vec<(&'static str, Vec<Line<'_>>)> {
    let Summary { deletions, replacements, overwritten, restarts, machines, rights, unchecked } = summary;
    let sections = [
        ("Deletions", each_alone(deletions)),
        ("Replacements", each_alone(replacements)),
        ("Values of others overwritten", each_alone(overwritten)),
        ("Restarts", each_alone(restarts)),
        ("Machines", each_alone(machines)),
        ("Rights gained", each_alone(rights)),
        ("Not checked", by_reason(unchecked)),
    ];
    sections.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}

fn each_alone(items: &[SummaryItem]) -> Vec<Line<'_>> {
    items.iter().map(|item| (vec![item.resource.as_str()], item.detail.as_deref())).collect()
}

fn by_reason(items: &[SummaryItem]) -> Vec<Line<'_>> {
    let mut resources = std::collections::BTreeMap::<_, Vec<_>>::new();
    items
        .iter()
        .for_each(|item| resources.entry(item.detail.as_deref()).or_default().push(item.resource.as_str()));
    resources.into_iter().map(|(reason, resources)| (resources, reason)).collect()
}

pub fn draw(page: &mut Page, summary: &Summary) {
    for (title, lines) in sections(summary) {
        page.styled(STRONG, format!("{title}:")).end();
        for (resources, detail) in lines {
            page.styled(PLAIN, format!("  {}", resources.join(", ")))
                .plain(detail.map(|detail| format!(": {detail}")).unwrap_or_default());
        }
    }
    if !summary.is_empty() {
        page.end();
    }
}
