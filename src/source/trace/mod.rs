//! Finds the edits behind changed fields, by rendering again with some of the edits and without others.

mod edits;
mod idle_values;
pub mod recording;
mod renders;
mod search;
mod writers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use wherefore_model::sources::{Cause, Renderer};
use wherefore_model::{FieldPath, ResourceId, Result};
use wherefore_render::{Plaintext, Session};

use self::edits::Edits;
use self::renders::{Renders, Spent, Values};
use self::search::{Answer, Search};
use crate::git::Repository;

const MOST_COMMITS: usize = 20;
/// Of those that may be the cause.
const MOST_LISTED: usize = 10;

#[derive(Clone)]
pub struct Field {
    /// Under the name that its manifest has.
    pub object: ResourceId,
    /// An empty one stands for whether the object is there.
    pub path: FieldPath,
}

pub struct Tracer<'a> {
    repository: &'a Repository,
    renders: Renders<'a>,
    /// `None` for a field that is the same at both ends.
    causes: Vec<Option<Cause>>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        repository: &'a Repository,
        session: &'a Session,
        plaintext: Plaintext,
        fields: &'a [Field],
    ) -> Self {
        Self {
            repository,
            renders: Renders::new(session, plaintext, fields),
            causes: vec![None; fields.len()],
        }
    }

    pub fn renders(&self) -> usize {
        self.renders.count
    }

    /// For each field, what changed it after `from`. `None` if nothing in the repository did.
    pub fn trace(&mut self, from: &str, to: &str) -> Result<Vec<Option<Cause>>> {
        let last = self.renders.of_last(&self.repository.tree(to)?)?;
        let between =
            |reason: &str| Cause::Between { from: from.into(), to: to.into(), reason: reason.into() };
        let (generated, mut open): (Vec<_>, Vec<_>) =
            (0..self.causes.len()).partition(|at| self.renders.is_generated(*at));
        self.answer(&generated, &Cause::Generated);
        if from == to {
            return Ok(self.causes.clone());
        }
        let has_first = self.repository.id_of(&format!("{from}^{{commit}}"))?.is_some();
        let first =
            if has_first { self.renders.of(&self.repository.tree(from)?, None).ok().flatten() } else { None };
        if let Some(first) = &first {
            open.extend(generated);
            open.retain(|at| first.values[*at] != last.values[*at]);
        }
        match first {
            _ if !self.repository.is_ancestor(from, to)? => {
                self.answer(&open, &between("the history does not lead from one to the other"))
            }
            None => self.answer(&open, &between("the first does not render with today's settings")),
            Some(first) => {
                let inputs = BTreeSet::from_iter(first.inputs.union(&last.inputs).cloned());
                let commits = self.repository.commits_touching(from, to, &inputs, MOST_COMMITS + 1)?;
                if commits.len() > MOST_COMMITS {
                    self.answer(&open, &between(&format!("over {MOST_COMMITS} commits touch its files")));
                } else if !open.is_empty() {
                    self.walk_back(
                        open,
                        (from, first),
                        (commits.first().map_or(to, String::as_str), last),
                        &commits,
                    )?;
                }
            }
        }
        Ok(self.causes.clone())
    }

    fn answer(&mut self, fields: &[usize], cause: &Cause) {
        fields.iter().for_each(|at| self.causes[*at] = Some(cause.clone()));
    }

    /// A field belongs to the last commit that changed it. One that does not render counts with the next.
    fn walk_back<'c>(
        &mut self,
        mut open: Vec<usize>,
        (from, first): (&'c str, Values),
        (mut later, mut after): (&'c str, Values),
        commits: &'c [String],
    ) -> Result<()> {
        for earlier in commits.iter().skip(1).map(String::as_str).chain([from]) {
            let before = match earlier == from {
                _ if open.is_empty() => break,
                true => Ok(Some(first.clone())),
                false => self.renders.of(&self.repository.tree(earlier)?, None),
            };
            let before = match before {
                Ok(Some(before)) => before,
                Ok(None) => continue,
                Err(Spent) => {
                    self.answer(
                        &open,
                        &Cause::Between { from: from.into(), to: later.into(), reason: Spent::REASON.into() },
                    );
                    break;
                }
            };
            let changed = Vec::from_iter(open.extract_if(.., |at| before.values[*at] != after.values[*at]));
            self.split(&changed, [earlier, later], [&before, &after])?;
            (later, after) = (earlier, before);
        }
        Ok(())
    }

    /// A plain manifest depends on its own file alone, and those that it names. So each file is searched by itself.
    fn split(&mut self, fields: &[usize], commits: [&str; 2], ends: [&Values; 2]) -> Result<()> {
        if fields.is_empty() {
            return Ok(());
        }
        let changed = self.repository.changed_files(commits[0], commits[1])?;
        if self.renders.renderer() != Renderer::Plain {
            return self.search(fields, commits, ends, None, &changed);
        }
        let mut by_files = BTreeMap::<BTreeSet<PathBuf>, Vec<usize>>::new();
        for at in fields {
            by_files
                .entry(ends.iter().filter_map(|end| end.files[*at].clone()).collect())
                .or_default()
                .push(*at);
        }
        let trees = [self.repository.tree(commits[0])?, self.repository.tree(commits[1])?];
        for (files, fields) in by_files {
            let own = trees.each_ref().map(|tree| self.renders.of(tree, Some(&files)).ok().flatten());
            let agrees =
                |own: &Values, whole: &Values| fields.iter().all(|at| own.values[*at] == whole.values[*at]);
            match &own {
                [Some(before), Some(after)] if agrees(before, ends[0]) && agrees(after, ends[1]) => {
                    self.search(&fields, commits, [before, after], Some(&files), &changed)?
                }
                _ => {
                    let reason = if self.renders.is_spent() {
                        Spent::REASON
                    } else {
                        "other files are read than before"
                    };
                    self.answer(
                        &fields,
                        &Cause::Between {
                            from: commits[0].into(),
                            to: commits[1].into(),
                            reason: reason.into(),
                        },
                    )
                }
            }
        }
        Ok(())
    }

    fn search(
        &mut self,
        fields: &[usize],
        commits: [&str; 2],
        [before, after]: [&Values; 2],
        only: Option<&BTreeSet<PathBuf>>,
        changed: &[PathBuf],
    ) -> Result<()> {
        let is_input = |file: &&PathBuf| {
            file.ancestors().any(|path| before.inputs.contains(path) || after.inputs.contains(path))
        };
        let mut edits = Edits::between(self.repository, commits, changed.iter().filter(is_input))?;
        let answers = {
            let mut render = |chosen: &BTreeSet<usize>| {
                Ok(self.renders.of(&edits.applied(chosen), only)?.map(|it| it.values))
            };
            Search::new(edits.files(), [&before.values, &after.values], &mut render).explain(fields)
        };
        for (at, answer) in answers {
            self.causes[at] = Some(match answer {
                Answer::Single(edit) => Cause::Edit { edits: edits.describe(&[edit])? },
                Answer::Together(group) => Cause::Together { edits: edits.describe(&group)? },
                Answer::OneOf(candidates, _) if candidates.is_empty() => {
                    Cause::Unknown { reason: "it differs from one render to the next".into() }
                }
                Answer::OneOf(mut candidates, doubt) => {
                    if doubt == Some(Spent::REASON) {
                        candidates.sort_by_key(|edit| {
                            unlikeliness(edits.file_of(*edit), after.files[at].as_deref())
                        });
                    }
                    Cause::OneOf {
                        edits: edits.describe(&candidates[..candidates.len().min(MOST_LISTED)])?,
                        more: candidates.len().saturating_sub(MOST_LISTED),
                        doubt: doubt.map(Into::into),
                    }
                }
            });
        }
        Ok(())
    }
}

/// Only a few candidates are listed, and those should not be lines of a README.
fn unlikeliness(file: &Path, template: Option<&Path>) -> u8 {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    match () {
        () if name.contains("values") => 0,
        () if Some(file) == template => 1,
        () if name.ends_with(".md") || name.ends_with(".txt") => 3,
        () => 2,
    }
}
