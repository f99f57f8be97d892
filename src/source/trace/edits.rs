//! The edits between two commits, any of which can be made without the others.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wherefore_model::Result;
use wherefore_model::sources::{CommitInfo, Edit, EditKind};
use wherefore_render::Session;
use wherefore_render::tree::{Edited, Entry, Replacement, Tree};

use super::writers::writer_of;
use crate::git::{Hunk, Repository};

struct ChangedFile {
    path: PathBuf,
    old: Replacement,
    new: Replacement,
}

pub struct Edits<'a> {
    repository: &'a Repository,
    commits: [&'a str; 2],
    base: Arc<dyn Tree>,
    files: Vec<ChangedFile>,
    /// Each with its file. Without a hunk, it is the whole file.
    edits: Vec<(usize, Option<Hunk>)>,
    described: HashMap<usize, Vec<Edit>>,
    known_commits: HashMap<String, CommitInfo>,
}

fn version_in(tree: &dyn Tree, path: &Path) -> Result<Replacement> {
    Ok(match tree.entry(path)? {
        Some(Entry::File) => Some((Entry::File, tree.read(path)?)),
        Some(link @ Entry::Link(_)) => Some((link, Default::default())),
        _ => None,
    })
}

impl ChangedFile {
    /// Half of an encrypted file would fail its MAC.
    fn has_lines(&self) -> bool {
        [&self.old, &self.new].iter().all(|version| {
            matches!(version, Some((Entry::File, content))
                if !content.contains(&0) && !Session::is_encrypted(&self.path.to_string_lossy(), content))
        })
    }

    /// The old ones, and the new.
    fn lines(&self) -> [Vec<&[u8]>; 2] {
        [&self.old, &self.new].map(|version| {
            version.iter().flat_map(|(_, content)| content.split_inclusive(|byte| *byte == b'\n')).collect()
        })
    }

    fn with(&self, hunks: &[&Hunk]) -> Replacement {
        let [old, new] = self.lines();
        let (mut lines, mut next) = (Vec::<&[u8]>::new(), 0);
        for hunk in hunks {
            lines
                .extend(old.get(next..hunk.old.start).into_iter().chain(new.get(hunk.new.clone())).flatten());
            next = hunk.old.end;
        }
        lines.extend(old.get(next..).into_iter().flatten());
        Some((Entry::File, lines.concat().into()))
    }
}

/// With its indentation.
fn key_of(line: &[u8]) -> Option<&[u8]> {
    line.iter().position(|byte| b":=".contains(byte)).map(|end| &line[..end])
}

/// Line by line, if both sides have equally many. Otherwise a line whose key is once on each side stands apart, so
/// that a new line next to a changed one is not blamed with it.
fn split(hunk: Hunk, [old, new]: &[Vec<&[u8]>; 2]) -> Vec<Hunk> {
    let pair = |(old, new): (usize, usize)| Hunk { old: old..old + 1, new: new..new + 1 };
    if hunk.old.len() == hunk.new.len() {
        return hunk.old.zip(hunk.new).map(pair).collect();
    }
    let mut places = HashMap::<_, [Vec<usize>; 2]>::new();
    for (side, lines, range) in [(0, old, &hunk.old), (1, new, &hunk.new)] {
        let keys = range.clone().filter_map(|at| Some((at, key_of(lines.get(at)?)?)));
        keys.for_each(|(at, key)| places.entry(key).or_default()[side].push(at));
    }
    let pairs = places.values().filter(|[old, new]| old.len() == 1 && new.len() == 1);
    let (mut parts, mut rest) = (Vec::new(), hunk);
    for (old, new) in BTreeSet::from_iter(pairs.map(|[old, new]| (old[0], new[0]))) {
        if rest.new.contains(&new) {
            parts.extend([Hunk { old: rest.old.start..old, new: rest.new.start..new }, pair((old, new))]);
            (rest.old.start, rest.new.start) = (old + 1, new + 1);
        }
    }
    parts.push(rest);
    parts.retain(|part| !(part.old.is_empty() && part.new.is_empty()));
    parts
}

impl<'a> Edits<'a> {
    pub fn between<'p>(
        repository: &'a Repository,
        commits: [&'a str; 2],
        paths: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<Self> {
        let [from, to] = commits;
        let (base, later, mut files, mut edits) =
            (repository.tree(from)?, repository.tree(to)?, Vec::new(), Vec::new());
        for path in paths {
            let file = ChangedFile {
                path: path.clone(),
                old: version_in(&*base, path)?,
                new: version_in(&*later, path)?,
            };
            if file.has_lines() {
                let lines = file.lines();
                let hunks =
                    repository.hunks(from, to, path)?.into_iter().flat_map(|hunk| split(hunk, &lines));
                edits.extend(hunks.map(|hunk| (files.len(), Some(hunk))));
            } else if file.old != file.new {
                edits.push((files.len(), None));
            }
            files.push(file);
        }
        Ok(Self {
            repository,
            commits,
            base,
            files,
            edits,
            described: HashMap::new(),
            known_commits: HashMap::new(),
        })
    }

    /// For each edit, a number that stands for its file.
    pub fn files(&self) -> Vec<usize> {
        self.edits.iter().map(|(file, _)| *file).collect()
    }

    pub fn file_of(&self, edit: usize) -> &Path {
        &self.files[self.edits[edit].0].path
    }

    /// The earlier commit, with these edits alone.
    pub fn applied(&self, chosen: &BTreeSet<usize>) -> Arc<dyn Tree> {
        let (chosen, mut files) = (Vec::from_iter(chosen.iter().map(|at| &self.edits[*at])), BTreeMap::new());
        for of_file in chosen.chunk_by(|one, next| one.0 == next.0) {
            let file = &self.files[of_file[0].0];
            let hunks: Option<Vec<_>> = of_file.iter().map(|(_, hunk)| hunk.as_ref()).collect();
            files
                .insert(file.path.clone(), hunks.map_or_else(|| file.new.clone(), |hunks| file.with(&hunks)));
        }
        Arc::new(Edited { base: self.base.clone(), files })
    }

    pub fn describe(&mut self, chosen: &[usize]) -> Result<Vec<Edit>> {
        let mut all = Vec::new();
        for at in chosen {
            if !self.described.contains_key(at) {
                let parts = self.parts_of(*at)?;
                self.described.insert(*at, parts);
            }
            all.extend(self.described[at].iter().cloned());
        }
        Ok(all)
    }

    /// One for each commit that wrote some of its lines. Where that cannot be told, the later commit stands for it.
    fn parts_of(&mut self, edit: usize) -> Result<Vec<Edit>> {
        let ([from, to], (file, hunk)) = (self.commits, &self.edits[edit]);
        let ChangedFile { path, old, new } = &self.files[*file];
        let [old_lines, new_lines] = self.files[*file].lines();
        let writer = |lines: &[&[u8]], range: &Range<usize>, change| {
            writer_of(
                self.repository,
                self.commits,
                path,
                lines.get(range.clone()).unwrap_or_default(),
                change,
            )
        };
        let of_file = || self.repository.only_commit_of(from, to, path);
        let (kind, parts): (_, Vec<(Option<Range<usize>>, _)>) = match hunk {
            None if old.is_none() => (EditKind::Added, vec![(None, of_file()?)]),
            None if new.is_none() => (EditKind::Removed, vec![(None, of_file()?)]),
            None => (EditKind::Changed, vec![(None, of_file()?)]),
            Some(hunk) if hunk.new.is_empty() => {
                let remover = writer(&old_lines, &hunk.old, Ordering::Less)?;
                let commit = if remover.is_some() { remover } else { of_file()? };
                (EditKind::Removed, vec![(Some(hunk.old.clone()), commit)])
            }
            Some(hunk) => {
                let blamed =
                    Vec::from_iter(hunk.new.clone().zip(self.repository.blame(from, to, path, &hunk.new)?));
                let runs = blamed.chunk_by(|one, next| one.1 == next.1);
                let parts = runs.map(|run| {
                    let lines = run[0].0..run[0].0 + run.len();
                    let commit = writer(&new_lines, &lines, Ordering::Greater)?.or(run[0].1.clone());
                    Ok((Some(lines), commit))
                });
                (
                    if hunk.old.is_empty() { EditKind::Added } else { EditKind::Changed },
                    parts.collect::<Result<_>>()?,
                )
            }
        };
        let (file, mut edits) = (path.to_string_lossy().into_owned(), Vec::new());
        for (lines, commit) in parts {
            let id = commit.unwrap_or(to.into());
            let commit =
                self.known_commits.get(&id).cloned().map_or_else(|| self.repository.commit(&id), Ok)?;
            self.known_commits.insert(id.clone(), commit.clone());
            let lines = lines.map(|lines| [lines.start as u32 + 1, lines.end as u32]);
            edits.push(Edit {
                file: file.clone(),
                lines,
                kind,
                commit,
                through: (id != to).then(|| to.into()),
            });
        }
        Ok(edits)
    }
}
