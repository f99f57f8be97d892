//! What a plan has folded, a line for each kind of it.

use wherefore_model::ResourceId;
use wherefore_model::text::{counted, first_few};
use wherefore_query::review::Fold;

use crate::render::page::{FAINT, PLAIN, Page, STRONG};

/// Up to this many objects with the same label are named.
const FEW: usize = 3;

fn names(objects: &[&ResourceId]) -> String {
    format!(" (in {})", first_few(&Vec::from_iter(objects.iter().map(ToString::to_string))))
}

pub fn draw(page: &mut Page, folds: &[Fold]) {
    if folds.is_empty() {
        return;
    }
    page.styled(STRONG, "Folded").styled(FAINT, " (--full shows everything):").end();
    for fold in folds {
        match fold {
            Fold::Schemas { objects, changes } => page.plain(format!(
                "  {}: {} to the schema",
                counted(objects.len(), "CRD"),
                counted(*changes, "change")
            )),
            Fold::Label { key, objects, edits } => {
                page.styled(PLAIN, format!("  {}: label {key} ", counted(objects.len(), "object")));
                for (at, (edit, count)) in edits.iter().enumerate() {
                    page.styled(PLAIN, if at > 0 { ", " } else { "" })
                        .values(edit.from.as_ref(), edit.to.as_ref());
                    page.styled(FAINT, if edits.len() > 1 { format!(" ({count})") } else { String::new() });
                }
                page.styled(FAINT, if objects.len() <= FEW { names(objects) } else { String::new() }).end();
            }
            Fold::Edit { change, objects } => {
                page.styled(PLAIN, format!("  {}: ", counted(objects.len(), "object")));
                page.change_on_this_line("  ", change, &names(objects));
            }
        }
    }
    page.end();
}
