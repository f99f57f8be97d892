//! A text of which only a part is generated, such as a config file with a random key. The rest follows the chart.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use wherefore_model::{FieldPath, ResourceId};

/// Between the parts of a name or an address.
const SEPARATORS: [char; 5] = ['-', '_', '.', '/', ':'];
/// Longer ones hardly recur by chance.
const SHORTEST_WORD: usize = 3;

pub fn common_prefix<'a>(one: &'a str, other: &str) -> &'a str {
    let same = one.char_indices().zip(other.chars()).find(|((_, one), other)| one != other);
    &one[..same.map_or(one.len().min(other.len()), |((at, _), _)| at)]
}

/// As `keep_generated`, for the values of a field. One that is no text stays whole.
pub fn merged(
    id: &ResourceId,
    path: &FieldPath,
    renders: [Option<&Value>; 2],
    earlier: &Value,
) -> Option<Value> {
    let is_base64 = wherefore_kinds::is_secret(id) && path.starts_with_key("data");
    let text = |value: Option<&Value>| match value?.as_str()? {
        text if is_base64 => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
        text => Some(text.into()),
    };
    let [Some(fresh), Some(again), Some(before)] = [renders[0], renders[1], Some(earlier)].map(text) else {
        return Some(earlier.clone());
    };
    Some(match keep_generated(&fresh, &again, &before)? {
        same if same == before => earlier.clone(),
        text if is_base64 => BASE64_STANDARD.encode(text).into(),
        text => text.into(),
    })
}

/// `fresh` with the generated parts of `earlier`, where those are what differs in `again`. `None` if they cannot be
/// found there.
fn keep_generated(fresh: &str, again: &str, earlier: &str) -> Option<String> {
    let [lines, other_lines, earlier_lines] = [fresh, again, earlier].map(lines_of);
    if lines.len() != other_lines.len() {
        return Some(earlier.into());
    }
    let is_stable = |at: &usize| lines[*at] == other_lines[*at];
    let stable =
        std::collections::HashSet::<_>::from_iter((0..lines.len()).filter(is_stable).map(|at| lines[at]));
    if stable.is_empty() && lines.len() > 1 {
        return Some(earlier.into());
    }
    if let ([line], [other]) = (&lines[..], &other_lines[..]) {
        return if fits(&pattern(line, other), earlier) {
            Some(earlier.into())
        } else {
            by_position(line, other, earlier)
        };
    }
    let patterns = Vec::from_iter(
        (0..lines.len()).map(|at| (!is_stable(&at)).then(|| pattern(lines[at], other_lines[at]))),
    );
    let mut kept = String::new();
    for (at, own) in patterns.iter().enumerate() {
        let Some(own) = own else {
            kept += lines[at];
            continue;
        };
        let found =
            Vec::from_iter(earlier_lines.iter().filter(|line| !stable.contains(*line) && fits(own, line)));
        let alike = |patterns: &[Option<Vec<String>>]| {
            patterns.iter().filter(|other| other.as_ref() == Some(own)).count()
        };
        let line = found.get(alike(&patterns[..at])).filter(|_| found.len() == alike(&patterns))?;
        kept += line.trim_end_matches('\n');
        kept.extend(lines[at].ends_with('\n').then_some('\n'));
    }
    Some(kept)
}

/// A PEM block counts as one.
fn lines_of(text: &str) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let end_of_line = |from: usize| rest[from..].find('\n').map_or(rest.len(), |at| from + at + 1);
        let is_pem = rest[..end_of_line(0)].contains("-----BEGIN ");
        let (line, after) =
            rest.split_at(end_of_line(rest.find("-----END ").filter(|_| is_pem).unwrap_or(0)));
        lines.push(line);
        rest = after;
    }
    lines
}

fn is_delimiter(c: char) -> bool {
    c.is_whitespace() || "\"'@,;&".contains(c)
}

/// Each delimiter is one.
fn tokens(line: &str) -> Vec<&str> {
    let parts = line.split_inclusive(is_delimiter).flat_map(|part| {
        let word = part.trim_end_matches(is_delimiter);
        [word, &part[word.len()..]]
    });
    parts.filter(|token| !token.is_empty()).collect()
}

/// The pieces that both have, between which anything may stand. The first is at the start, and the last at the end.
fn pattern(line: &str, other: &str) -> Vec<String> {
    let (line, other) = (line.trim_end_matches('\n'), other.trim_end_matches('\n'));
    if let Some(start) = line.find("-----BEGIN ") {
        return vec![line[..start + "-----BEGIN ".len()].into(), String::new()];
    }
    let (own, others, mut pieces) = (tokens(line), tokens(other), vec![String::new()]);
    for (at, token) in own.iter().enumerate() {
        let from_end = (others.len() + at).checked_sub(own.len()).map(|start| &others[start..]);
        let is_common = match own.len() == others.len() {
            true => others[at] == *token,
            false => others.starts_with(&own[..=at]) || from_end == Some(&own[at..]),
        };
        match pieces.last_mut() {
            Some(last) if is_common => last.push_str(token),
            Some(last) if own.len() == others.len() => {
                let [start, end] = common_ends(token, others[at]);
                last.push_str(start);
                pieces.push(end.into());
            }
            _ => pieces.push(String::new()),
        }
    }
    let is_pinned =
        |at: usize, piece: &str| has_word(piece) || (at == 0 && piece.trim_end().ends_with([':', '=']));
    let mut pieces = Vec::from_iter(
        pieces
            .into_iter()
            .enumerate()
            .map(|(at, piece)| if is_pinned(at, &piece) { piece } else { String::new() }),
    );
    // What comes before the value in `KEY=value` tells one line from another.
    let key = common_prefix(line, other)
        .split_inclusive('=')
        .next()
        .filter(|key| key.ends_with('=') && has_word(key));
    if let Some(key) = key.filter(|key| key.len() > pieces[0].len()) {
        pieces[0] = key.into();
    }
    pieces.resize(pieces.len().max(2), String::new());
    pieces
}

fn fits(pattern: &[String], line: &str) -> bool {
    let [first, middle @ .., last] = pattern else { return true };
    let inner = line
        .trim_end_matches('\n')
        .strip_prefix(first.as_str())
        .and_then(|rest| rest.strip_suffix(last.as_str()));
    inner
        .and_then(|inner| {
            middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
        })
        .is_some()
}

/// For an edit that changes some words, and adds or removes none.
fn by_position(line: &str, other: &str, earlier: &str) -> Option<String> {
    let [own, others, earlier] = [line, other, earlier].map(tokens);
    let token = |at: usize| match own[at] == others[at] {
        true => Some(own[at].to_owned()),
        false if fits(&pattern(own[at], others[at]), earlier[at]) => Some(earlier[at].into()),
        false => with_part_of(earlier[at], own[at], others[at]),
    };
    (own.len() == others.len() && own.len() == earlier.len()).then(|| (0..own.len()).map(token).collect())?
}

/// For a name such as `staging-x7k2p`, in which one end is edited.
fn with_part_of(earlier: &str, own: &str, other: &str) -> Option<String> {
    let [start, end] = common_ends(own, other);
    let length = own.len().checked_sub(start.len() + end.len()).filter(|_| own.len() == other.len())?;
    let before_end = earlier.strip_suffix(end).and_then(|rest| {
        let (head, part) = rest.split_at_checked(rest.len().checked_sub(length)?)?;
        head.ends_with(SEPARATORS).then_some(part)
    });
    let after_start = earlier.strip_prefix(start).and_then(|rest| {
        rest.split_at_checked(length).filter(|(_, tail)| tail.starts_with(SEPARATORS)).map(|(part, _)| part)
    });
    before_end.xor(after_start).map(|part| [start, part, end].concat())
}

/// A date, or a stray sign, is common by chance.
fn has_word(piece: &str) -> bool {
    piece.split(|c: char| !c.is_alphabetic()).any(|word| word.len() >= SHORTEST_WORD)
}

/// The whole parts with which both begin, and end. A salt may have separators too, and so begin with one by chance.
fn common_ends<'a>(own: &'a str, other: &str) -> [&'a str; 2] {
    let is_part =
        |part: Option<&str>| part.is_some_and(|it| it.len() > 1 && it.chars().all(char::is_alphanumeric));
    let mut starts = common_prefix(own, other).rmatch_indices(SEPARATORS).map(|(at, _)| at);
    let start = starts.find(|at| is_part(own[..*at].rsplit(SEPARATORS).next())).map_or("", |at| &own[..=at]);
    let mut ends = own.match_indices(SEPARATORS).map(|(at, _)| &own[at..]);
    let end = ends.find(|end| {
        other.ends_with(end)
            && is_part(end[1..].split(SEPARATORS).next())
            && start.len() + end.len() <= own.len().min(other.len())
    });
    [start, end.unwrap_or_default()].map(|part| if has_word(part) { part } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `%` stands for what is generated.
    fn kept(now: &str, before: &str) -> Option<String> {
        keep_generated(&now.replace('%', "aB3dE"), &now.replace('%', "Zx9Yw"), &before.replace('%', "OLD"))
    }

    #[test]
    fn an_edit_beside_a_generated_value_goes_through_and_the_value_stays() {
        for (now, before) in [
            ("%", "%"),
            ("level: debug\nkey: %\nport: 80\n", "key: %\nlevel: info\n"),
            ("A_KEY=%\nB_KEY=x%\nmode=new", "mode=old\nB_KEY=x%\nA_KEY=%"),
            ("postgres://app:%@new-db/shop", "postgres://app:%@old-db/shop"),
            (
                "tls: |\n  -----BEGIN KEY-----\n  same\n  %\n  -----END KEY-----\nport: 2\n",
                "tls: |\n  -----BEGIN KEY-----\n  same\n  %\n  -----END KEY-----\nport: 1\n",
            ),
        ] {
            assert_eq!(kept(now, before), Some(now.replace('%', "OLD")));
        }
    }

    #[test]
    fn an_edit_in_the_same_name_as_a_generated_part_is_never_dropped() {
        let named = |now: &str, before: &str| {
            keep_generated(
                &now.replace('%', "ab3de"),
                &now.replace('%', "zx9yw"),
                &before.replace('%', "monsm"),
            )
        };
        for (now, before) in [
            ("staging-%", "staging-%"),
            ("production-%", "staging-%"),
            ("%.new.example.com", "%.old.example.com"),
            ("--bucket s3://logs-%", "--bucket s3://old-logs-%"),
        ] {
            assert_eq!(named(now, before), Some(now.replace('%', "monsm")));
        }
        assert_eq!(named("new-%-eu.example", "old-%-us.example"), None);
        assert_eq!(named("size: 1\nbucket: production-%\n", "size: 1\nbucket: staging-%\n"), None);
    }

    #[test]
    fn what_only_looks_like_an_edit_changes_nothing() {
        for (fresh, again, earlier) in [
            ("2027-01-02 08:11:56", "2027-01-02 08:11:57", "2027-01-01 23:00:00"),
            ("admin:$2a$10$.abc", "admin:$2a$10$.xyz", "admin:$2a$10$/old"),
            ("abc/.example", "xyz/.example", "olds.example"),
            ("a@b\"c", "x@y\"z", "no signs"),
            (
                "-----BEGIN C-----\nnew date\nx\n-----END C-----\n",
                "-----BEGIN C-----\nnew date\ny\n-----END C-----\n",
                "-----BEGIN C-----\nold\n-----END C-----\n",
            ),
        ] {
            assert_eq!(keep_generated(fresh, again, earlier).as_deref(), Some(earlier));
        }
    }

    #[test]
    fn a_value_that_cannot_be_found_again_is_not_guessed() {
        assert_eq!(kept("key: %\nsalt: %\nport: 80\n", "key: %\nport: 80\n"), None);
        assert_eq!(kept("run --token % --verbose", "run --token %"), None);
    }
}
