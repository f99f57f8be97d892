//! What tracing asks of a clone: which commits, files and lines lie between two commits.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wherefore_model::Result;
use wherefore_model::sources::CommitInfo;

use super::Repository;
use crate::settings::is_commit_id;

/// Of those that a proposal lists.
const MOST_COMMITS: usize = 100;

/// Lines that are replaced by others, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

fn with_paths<'a>(arguments: &[&str], paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<OsString> {
    let mut outermost = Vec::<&PathBuf>::new();
    for path in paths {
        if outermost.last().is_none_or(|last| !path.starts_with(last)) {
            outermost.push(path);
        }
    }
    outermost.retain(|path| !path.as_os_str().is_empty());
    arguments.iter().chain(&["--"]).map(Into::into).chain(outermost.into_iter().map(Into::into)).collect()
}

impl Repository {
    /// A commit that the clone lacks is none.
    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(earlier == later || self.try_run(&["merge-base", "--is-ancestor", earlier, later])?.succeeded())
    }

    /// The first-parent commits after `from`, up to `to`, that touch these paths. The newest comes first.
    pub fn commits_touching(
        &self,
        from: &str,
        to: &str,
        paths: &BTreeSet<PathBuf>,
        most: usize,
    ) -> Result<Vec<String>> {
        let (count, range) = (format!("--max-count={most}"), format!("{from}..{to}"));
        let listed = self.run(&with_paths(&["rev-list", "--first-parent", &count, &range], paths))?.text();
        let mut commits = Vec::from_iter(listed.lines().map(String::from));
        // If `from` came in as a second parent, the first parents before that merge never followed it.
        while let Some(oldest) = commits.last()
            && !self.is_ancestor(from, oldest)?
        {
            commits.pop();
        }
        Ok(commits)
    }

    /// The commits, of any branch, that have written how the inputs differ. The newest comes first.
    pub fn commits_changing(
        &self,
        from: &str,
        to: &str,
        inputs: &BTreeSet<PathBuf>,
    ) -> Result<Vec<CommitInfo>> {
        let mut files = self.changed_files(from, to)?;
        files.retain(|file| {
            file.extension().is_none_or(|it| it != "md") && file.ancestors().any(|path| inputs.contains(path))
        });
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let (count, range) = (format!("--max-count={MOST_COMMITS}"), format!("{from}..{to}"));
        let listed = self.run(&with_paths(&["rev-list", &count, &range], &files))?.text();
        listed.lines().map(|id| self.commit(id)).collect()
    }

    pub fn changed_files(&self, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        let names = self.run(&["diff-tree", "-r", "-z", "--no-renames", "--name-only", from, to])?.stdout;
        Ok(names
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| OsStr::from_bytes(name).into())
            .collect())
    }

    pub fn hunks(&self, from: &str, to: &str, file: &Path) -> Result<Vec<Hunk>> {
        let options = [
            "diff-tree",
            "-p",
            "-U0",
            "--histogram",
            "--indent-heuristic",
            "--text",
            "--no-renames",
            from,
            to,
        ];
        let diff = self.run(&with_paths(&options, [&file.to_owned()]))?.stdout;
        let hunk = |line: &[u8]| {
            let heading = String::from_utf8_lossy(line.strip_prefix(b"@@ -")?);
            let (old, new) = heading.split_once(" @@")?.0.split_once(" +")?;
            Some(Hunk { old: lines_of(old)?, new: lines_of(new)? })
        };
        Ok(diff.split(|byte| *byte == b'\n').filter_map(hunk).collect())
    }

    /// For each of these lines of `to`, the commit after `from` that wrote it. `None` for an older line that has moved.
    pub fn blame(
        &self,
        from: &str,
        to: &str,
        file: &Path,
        lines: &Range<usize>,
    ) -> Result<Vec<Option<String>>> {
        let (span, range) = (format!("-L{},{}", lines.start + 1, lines.end), format!("{from}..{to}"));
        let blamed = self
            .run(&with_paths(
                &["blame", "--line-porcelain", "--no-textconv", &span, &range],
                [&file.to_owned()],
            ))?
            .stdout;
        let (mut commits, mut is_heading) = (Vec::new(), true);
        for line in String::from_utf8_lossy(&blamed).split('\n') {
            if is_heading {
                commits.extend(
                    line.split(' ').next().filter(|id| is_commit_id(id)).map(|id| Some(id.to_owned())),
                );
            } else if line == "boundary" {
                commits.last_mut().and_then(Option::take);
            }
            is_heading = line.starts_with('\t');
        }
        Ok(commits)
    }

    /// Those that change the file and are no merges, each with its parent.
    pub fn commits_of(
        &self,
        from: &str,
        to: &str,
        file: &Path,
        most: usize,
    ) -> Result<Vec<(String, Option<String>)>> {
        let (count, range) = (format!("--max-count={most}"), format!("{from}..{to}"));
        let options = ["rev-list", "--no-merges", "--no-commit-header", "--format=%H %P", &count, &range];
        let listed = self.run(&with_paths(&options, [&file.to_owned()]))?.text();
        let ids = listed.lines().map(|line| line.split_whitespace().map(String::from));
        Ok(ids.filter_map(|mut ids| Some((ids.next()?, ids.next()))).collect())
    }

    /// The commit that changed the file, if only one has.
    pub fn only_commit_of(&self, from: &str, to: &str, file: &Path) -> Result<Option<String>> {
        let range = format!("{from}..{to}");
        let listed =
            self.run(&with_paths(&["rev-list", "--max-count=2", &range], [&file.to_owned()]))?.text();
        Ok(Some(listed).filter(|only| is_commit_id(only)))
    }
}

/// From `12,3` or `12`. An empty range is named after the line before it.
fn lines_of(text: &str) -> Option<Range<usize>> {
    let (first, count) = text.split_once(',').unwrap_or((text, "1"));
    let (first, count): (usize, usize) = (first.parse().ok()?, count.parse().ok()?);
    let start = if count == 0 { first } else { first.checked_sub(1)? };
    Some(start..start + count)
}
