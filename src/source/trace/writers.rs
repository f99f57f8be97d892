//! Who wrote or removed lines, where several commits touch their file. `git blame` knows nothing of removed lines,
//! and names whoever last added a comment to one.

use std::cmp::Ordering;
use std::path::Path;

use wherefore_model::Result;

use super::MOST_COMMITS;
use crate::git::Repository;

/// Without its comment.
fn code_of(line: &[u8]) -> &[u8] {
    let is_comment = |at: &usize| {
        let quotes = line[..*at].iter().filter(|byte| b"'\"".contains(byte)).count();
        line[*at..].starts_with(b" #") && quotes % 2 == 0
    };
    line[..(0..line.len()).find(is_comment).unwrap_or(line.len())].trim_ascii_end()
}

/// The commit after which the file has these lines more often, or less often, if there is only one.
pub fn writer_of(
    repository: &Repository,
    [from, to]: [&str; 2],
    file: &Path,
    lines: &[&[u8]],
    change: Ordering,
) -> Result<Option<String>> {
    let (wanted, commits) = (
        Vec::from_iter(lines.iter().map(|line| code_of(line))),
        repository.commits_of(from, to, file, MOST_COMMITS + 1)?,
    );
    if wanted.is_empty() || !(2..=MOST_COMMITS).contains(&commits.len()) {
        return Ok(None);
    }
    let count = |commit: &str| {
        let content = repository.tree(commit)?.read(file).unwrap_or_default();
        let all = Vec::from_iter(content.split(|byte| *byte == b'\n').map(code_of));
        Ok(all.windows(wanted.len()).filter(|some| **some == wanted).count())
    };
    let mut writers = Vec::new();
    for (commit, parent) in commits {
        let counts: [Result<usize>; 2] = [count(&commit), parent.as_deref().map_or(Ok(0), count)];
        let [after, before] = counts;
        writers.extend((after?.cmp(&before?) == change).then_some(commit));
    }
    Ok(writers.pop().filter(|_| writers.is_empty()))
}
