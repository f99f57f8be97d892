//! Field changes: lists by item, and text by line. No value is cut.

use serde_json::Value;
use similar::DiffTag;
use wherefore_kinds::stack::changes::is_loss;
use wherefore_manifest::yaml;
use wherefore_model::diff::{FieldChange, diff};
use wherefore_model::{FieldPath, ResourceChange, Segment};

use super::lines::{align, lines_of};
use super::page::{BAD, FAINT, GOOD, PLAIN, Page};

/// A list or an item that is longer than this, as JSON, is hard to compare by eye.
const SHORT: usize = 120;
/// How many of the items that came in the same place an item that went is compared with.
const NEIGHBOURS: usize = 20;

impl Page {
    pub fn stack_resources(&mut self, indent: &str, changes: &[ResourceChange]) {
        for change in changes {
            let style = if is_loss(change) { BAD } else { PLAIN };
            self.styled(FAINT, indent).styled(style, change.to_string()).end();
        }
    }

    pub fn changes(&mut self, indent: &str, changes: &[FieldChange]) {
        changes.iter().for_each(|change| self.change(indent, change));
    }

    pub fn change(&mut self, indent: &str, change: &FieldChange) {
        let by = change.manager.as_ref().map(|manager| format!(" (by {manager})"));
        self.styled(FAINT, indent).change_on_this_line(indent, change, &by.unwrap_or_default());
    }

    /// `remark` ends its first line, and `indent` starts the others.
    pub fn change_on_this_line(&mut self, indent: &str, change: &FieldChange, remark: &str) {
        self.styled(PLAIN, format!("{}:", change.path));
        let lists = lists_of(change);
        let texts = texts_of(change).filter(|_| lists.is_none());
        match (&change.from, &change.to) {
            (None, _) if texts.is_some() || lists.is_some() => self.styled(FAINT, " (added)"),
            (_, None) if texts.is_some() || lists.is_some() => self.styled(FAINT, " (removed)"),
            _ if texts.is_some() || lists.is_some() => &mut *self,
            (from, to) => self.styled(PLAIN, " ").values(from.as_ref(), to.as_ref()),
        };
        if change.reordered {
            self.styled(FAINT, " (reordered)");
        }
        if !remark.is_empty() {
            self.styled(FAINT, remark);
        }
        self.end();
        lists.iter().for_each(|[old, new]| self.item_diff(indent, old, new));
        texts.iter().for_each(|texts| self.line_diff(indent, &lines_of(texts)));
    }

    pub fn values(&mut self, from: Option<&Value>, to: Option<&Value>) -> &mut Self {
        let [from, to] = [(BAD, from), (GOOD, to)]
            .map(|(style, side)| side.map_or((FAINT, "(none)".into()), |value| (style, shown(value))));
        self.styled(from.0, from.1).styled(PLAIN, " → ").styled(to.0, to.1)
    }

    fn item_diff(&mut self, indent: &str, old: &[Value], new: &[Value]) {
        let [old_texts, new_texts] =
            [old, new].map(|items| Vec::from_iter(items.iter().map(Value::to_string)));
        for step in align(&old_texts, &new_texts).iter().filter(|step| step.tag() != DiffTag::Equal) {
            let mut come = step.new_range();
            for gone in &old[step.old_range()] {
                let Some(edited) = come.clone().take(NEIGHBOURS).find(|at| is_edit_of(gone, &new[*at]))
                else {
                    self.item(indent, '-', gone);
                    continue;
                };
                new[come.start..edited].iter().for_each(|item| self.item(indent, '+', item));
                come.start = edited + 1;
                for change in diff(gone, &new[edited]) {
                    let path = FieldPath([Segment::Index(edited)].into_iter().chain(change.path.0).collect());
                    self.styled(FAINT, indent).styled(PLAIN, "  ~ ");
                    self.change_on_this_line(&format!("{indent}    "), &FieldChange { path, ..change }, "");
                }
            }
            new[come].iter().for_each(|item| self.item(indent, '+', item));
        }
    }

    fn item(&mut self, indent: &str, sign: char, item: &Value) {
        let text = if has_several_lines(item) {
            yaml::to_string(&Value::from(vec![item.clone()]))
        } else {
            shown(item)
        };
        for line in text.trim_end_matches('\n').split('\n') {
            self.styled(FAINT, indent)
                .styled(if sign == '+' { GOOD } else { BAD }, format!("  {sign} {line}"))
                .end();
        }
    }
}

/// Whether showing how the one became the other says the same as showing both, in less.
fn is_edit_of(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::String(_), Value::String(_)) => has_several_lines(old) && has_several_lines(new),
        (Value::Object(before), Value::Object(after)) if new.to_string().len() > SHORT => {
            let kept = before.iter().filter(|(key, value)| after.get(*key) == Some(value));
            let is_same_thing = ["name", "alert", "record"].iter().all(|key| old[key] == new[key]);
            is_same_thing && 2 * kept.count() >= before.len().max(after.len())
        }
        _ => false,
    }
}

/// The two sides, if they are lists that are better shown by item.
fn lists_of(change: &FieldChange) -> Option<[&[Value]; 2]> {
    let [old, new] = [&change.from, &change.to]
        .map(|side| side.as_ref().map_or(Some(&[][..]), |side| Some(side.as_array()?)));
    let is_long = |side: &Value| side.to_string().len() > SHORT || has_several_lines(side);
    let is_compared = change.from.is_some() && change.to.is_some();
    (!change.reordered && (is_compared || change.from.iter().chain(&change.to).any(is_long)))
        .then_some([old?, new?])
}

/// The two sides as text, if either holds text of several lines. A map with such text in it is given as YAML.
fn texts_of(change: &FieldChange) -> Option<[Option<String>; 2]> {
    let sides = [&change.from, &change.to];
    let values = || sides.into_iter().flatten();
    if !values().any(has_several_lines) {
        return None;
    }
    let are_strings = values().all(Value::is_string);
    let text = |value: &Value| match value {
        Value::String(text) if are_strings => text.clone(),
        _ => yaml::to_string(value),
    };
    Some(sides.map(|side| side.as_ref().map(text)))
}

fn has_several_lines(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_end().contains('\n'),
        Value::Array(items) => items.iter().any(has_several_lines),
        Value::Object(members) => members.values().any(has_several_lines),
        _ => false,
    }
}

/// A string is quoted only where it could be taken for something else.
fn shown(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() && text.trim() == text && text.parse::<Value>().is_err() => {
            text.clone()
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wherefore_model::diff::diff;

    use super::*;

    fn drawn(before: Value, after: Value) -> String {
        anstream::adapter::strip_str(&Page::drawn(|page| page.changes("", &diff(&before, &after))))
            .to_string()
    }

    #[test]
    fn a_change_of_type_is_visible() {
        assert_eq!(drawn(json!({"a": "80", "b": "x"}), json!({"a": 80})), "a: \"80\" → 80\nb: x → (none)\n");
    }

    #[test]
    fn text_is_compared_by_line_and_no_value_is_cut() {
        assert_eq!(
            drawn(json!({"a": "1\n2\n3\n"}), json!({"a": "1\ntwo\n3\n"})),
            "a:\n    1\n  - 2\n  + two\n    3\n"
        );
        let long = |end| json!({"a": format!("{}{end}", "x".repeat(500))});
        assert_eq!(drawn(long('a'), long('b')), format!("a: {0}a → {0}b\n", "x".repeat(500)));
    }

    #[test]
    fn a_list_that_grows_or_shrinks_is_compared_by_item() {
        let rule = |resource: &str| json!({"resources": [resource], "verbs": ["get"]});
        let (before, after) = (
            json!({"a": [rule("pods"), 1, 2]}),
            json!({"a": [rule("jobs"), rule("pods"), 2, rule("secrets")]}),
        );
        let lines = [
            r#"a:"#,
            r#"  + {"resources":["jobs"],"verbs":["get"]}"#,
            "  - 1",
            r#"  + {"resources":["secrets"],"verbs":["get"]}"#,
            "",
        ];
        assert_eq!(drawn(before, after), lines.join("\n"));
    }

    #[test]
    fn a_large_item_that_was_edited_shows_only_its_edit() {
        let alert = |name: &str, time: &str| json!({"alert": name, "for": time, "expr": "x".repeat(200)});
        let (before, after) =
            (json!({"a": [alert("Down", "5m")]}), json!({"a": ["new", alert("Down", "1m")]}));
        assert_eq!(drawn(before, after), "a:\n  + new\n  ~ [1].for: 5m → 1m\n");
    }

    #[test]
    fn text_that_comes_or_goes_is_shown_whole_and_cannot_act_on_a_terminal() {
        let (none, text) = (json!({}), json!({"a": "\u{1b}[2Jone\r\ntwo\n"}));
        assert_eq!(drawn(none.clone(), text.clone()), "a: (added)\n  + \\u{1b}[2Jone\\r\n  + two\n");
        assert_eq!(drawn(text, none), "a: (removed)\n  - \\u{1b}[2Jone\\r\n  - two\n");
    }

    #[test]
    fn a_script_in_a_list_that_grows_is_compared_line_by_line() {
        let (before, after) = (json!({"args": ["one\ntwo\n"]}), json!({"args": ["-e", "one\nrm two\n"]}));
        assert_eq!(
            drawn(before, after),
            "args:\n  + -e\n  ~ [1]:\n        one\n      - two\n      + rm two\n"
        );
    }

    #[test]
    fn text_that_is_emptied_leaves_no_line() {
        assert_eq!(drawn(json!({"a": "1\n2\n"}), json!({"a": ""})), "a:\n  - 1\n  - 2\n");
    }

    #[test]
    fn a_lost_last_line_break_is_visible() {
        assert_eq!(drawn(json!({"a": "1\n2\n"}), json!({"a": "1\n2"})), "a:\n    1\n    2\n  - \n");
    }

    #[test]
    fn every_line_of_two_huge_unlike_texts_is_shown() {
        let text =
            |word: &str| json!({"a": (0..50_000).map(|line| format!("{word}{line}\n")).collect::<String>()});
        let drawn = drawn(text("old"), text("new"));
        assert_eq!([drawn.matches("- old").count(), drawn.matches("+ new").count()], [50_000; 2]);
    }
}
