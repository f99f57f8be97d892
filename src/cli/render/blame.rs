//! `blame`, as YAML with a comment on each field.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use wherefore_manifest::yaml;
use wherefore_model::PathResolver;
use wherefore_model::text;
use wherefore_query::blame::{Author, Blame, BlamedField};

use super::page::{FAINT, NOTE, PLAIN, Page};

/// A few long values must not push every comment off the screen.
const WIDEST_ALIGNED: usize = 60;

pub fn blame(page: &mut Page, blame: &Blame) {
    if let Some(seq) = blame.deleted {
        let note = format!("# {} was deleted (event {seq}). This is its last form.", blame.resource);
        page.styled(FAINT, note).end();
    }
    if let Some(tool) = &blame.managed_by {
        page.styled(FAINT, format!("# Managed by {tool}.")).end();
    }
    if blame.redacted {
        page.styled(FAINT, "# The documents behind this are partly redacted.").end();
    }
    let text = yaml::to_string(&blame.object);
    let lines: Vec<_> = text.lines().zip(fields_by_line(blame)).collect();
    let widths = lines.iter().filter(|(_, field)| field.is_some()).map(|(line, _)| line.width());
    let column = widths.filter(|width| *width <= WIDEST_ALIGNED).max().unwrap_or(0) + 2;
    for (line, field) in lines {
        page.styled(PLAIN, line);
        if let Some(field) = field {
            page.tab(column).styled(FAINT, format!("# {}  event {}  ", text::time(field.time), field.event));
            page.styled(NOTE, author(field));
            if let Some(since) = field.unwatched_since {
                page.styled(FAINT, format!(", unwatched since {}", text::time(since)));
            }
        }
        page.end();
    }
}

/// With every value blanked, a field is the one line that ends in `null`. Its real value may take more lines.
pub fn fields_by_line(blame: &Blame) -> Vec<Option<&BlamedField>> {
    let (mut fields, mut lines) = (blame.fields.iter(), Vec::new());
    let resolver = PathResolver::default();
    for line in yaml::to_string(&blanked(&blame.object)).lines() {
        let field = line.ends_with(" null").then(|| fields.next()).flatten();
        let value = field.and_then(|field| resolver.get(&field.path, &blame.object));
        lines.push(field);
        lines.extend(value.map(yaml::to_string).unwrap_or_default().lines().skip(1).map(|_| None));
    }
    lines
}

fn blanked(value: &Value) -> Value {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().map(|(key, member)| (key.clone(), blanked(member))).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().map(blanked).collect(),
        _ => Value::Null,
    }
}

pub fn author(BlamedField { by, authorship, .. }: &BlamedField) -> String {
    let names = authorship.names().map(|names| format!("{}{names}", authorship.adverb()));
    match by {
        Author::Webhook { webhook } => {
            format!(
                "webhook {webhook}{}",
                names.map(|names| format!(", during a request of {names}")).unwrap_or_default()
            )
        }
        Author::Manager { .. } | Author::Unknown if let Some(names) = names => names,
        Author::Found { .. } if let Some(names) = names => format!("found, in a write of {names}"),
        Author::Applier { synced: Some(synced), repair, .. } => {
            format!("{}{}", synced.summary, if *repair { "; put back after drift" } else { "" })
        }
        Author::Applier { actor, source, repair, .. } => {
            let source = source.as_ref().map(|source| format!(" from {source}")).unwrap_or_default();
            let claimed = if actor.is_remote() && !source.is_empty() { " (claimed)" } else { "" };
            format!("{actor}{source}{claimed}{}", if *repair { ", put back after drift" } else { "" })
        }
        Author::Wherefore { from } if from.is_empty() => "wherefore".into(),
        Author::Wherefore { from } => format!("wherefore, following {}", from.join(" and ")),
        Author::Server => "the server".into(),
        Author::Manager { manager } => format!("field manager {manager}"),
        Author::Found { manager: Some(manager) } => format!("found, held by field manager {manager}"),
        Author::Found { manager: None } => "found".into(),
        Author::Redacted => "redacted".into(),
        Author::Compacted => "unknown: at or before this event, in compacted history".into(),
        Author::Unknown => "unknown".into(),
    }
}
