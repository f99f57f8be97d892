//! Two texts, line by line. Only lines that stayed the same are ever folded away, and none is cut.

use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp, capture_diff_slices_deadline, group_diff_ops};
use wherefore_model::text::counted;

use super::page::{BAD, FAINT, GOOD, Page};

/// Unchanged lines shown on each side of a change.
const CONTEXT_LINES: usize = 2;
/// An unchanged line is folded if it has more characters than this.
const LONGEST_UNCHANGED: usize = 140;
/// After this, what is not yet aligned is shown as removed and added, which is longer but as true.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

pub fn align<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT))
}

/// An absent or empty side has none.
pub fn lines_of(texts: &[Option<String>; 2]) -> [Vec<&str>; 2] {
    // A last line break is shown, as an empty line, only where it comes or goes.
    let all_end_in_break = texts.iter().flatten().all(|text| text.is_empty() || text.ends_with('\n'));
    texts.each_ref().map(|side| match side.as_deref() {
        None | Some("") => Vec::new(),
        Some(text) if all_end_in_break => text.split_terminator('\n').collect(),
        Some(text) => text.split('\n').collect(),
    })
}

impl Page {
    pub fn line_diff(&mut self, indent: &str, [old, new]: &[Vec<&str>; 2]) {
        let mut shown_until = 0;
        for step in group_diff_ops(align(old, new), CONTEXT_LINES).iter().flatten() {
            for line in step.iter_changes(&old[..], &new[..]) {
                let (style, sign) = match line.tag() {
                    ChangeTag::Delete => (BAD, '-'),
                    ChangeTag::Insert => (GOOD, '+'),
                    ChangeTag::Equal if line.value().chars().nth(LONGEST_UNCHANGED).is_some() => continue,
                    ChangeTag::Equal => (FAINT, ' '),
                };
                let position = line.old_index().unwrap_or(step.old_range().start);
                self.unchanged_lines(indent, position.saturating_sub(shown_until));
                shown_until = shown_until.max(position + usize::from(line.old_index().is_some()));
                self.styled(FAINT, indent).styled(style, format!("  {sign} {}", line.value())).end();
            }
        }
        self.unchanged_lines(indent, old.len().saturating_sub(shown_until));
    }

    fn unchanged_lines(&mut self, indent: &str, count: usize) {
        if count > 0 {
            self.styled(FAINT, format!("{indent}  … {}", counted(count, "unchanged line"))).end();
        }
    }
}
