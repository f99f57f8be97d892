//! A bare clone.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use wherefore_model::sources::CommitInfo;
use wherefore_model::text::first_few;
use wherefore_model::{Digest, Error, Result};
use wherefore_query::without_credentials;
use wherefore_render::program::{self, Finished};
use wherefore_render::tree::Tree;

use super::git;
use super::tree::{CommitTree, Objects};

const LONGEST_RUN: Duration = Duration::from_secs(120);
/// In characters, of a name or a subject.
const LONGEST_TEXT: usize = 200;

#[derive(Clone)]
pub struct Repository {
    pub(super) path: PathBuf,
    objects: Arc<Objects>,
}

/// The user's settings could change what a diff, a blame or a signature comes to.
pub(super) fn local_git(path: &Path) -> Result<Command> {
    let mut command = git()?;
    command.envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_ALLOW_PROTOCOL", ""),
    ]);
    ["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_DIFF_OPTS"]
        .iter()
        .for_each(|name| _ = command.env_remove(name));
    command.arg("--git-dir").arg(path);
    Ok(command)
}

/// Any text, as a part of a ref's name.
pub(super) fn own_ref(folder: &str, name: &str) -> String {
    format!("refs/wherefore/{folder}/{:.32}", Digest::of(name.as_bytes()).to_string())
}

fn refuse_failure(finished: Finished) -> Result<Finished> {
    if finished.succeeded() {
        Ok(finished)
    } else {
        Err(Error::failed(format!("git failed: {}", finished.complaint())))
    }
}

impl Repository {
    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.into(), objects: Arc::new(Objects::new(path)) }
    }

    pub(super) fn try_run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Finished> {
        program::run("git", local_git(&self.path)?.args(arguments), LONGEST_RUN)
    }

    pub(super) fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Finished> {
        self.try_run(arguments).and_then(refuse_failure)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// The id that a name or an expression stands for.
    pub fn id_of(&self, name: &str) -> Result<Option<String>> {
        let finished = self.try_run(&["rev-parse", "--quiet", "--verify", "--end-of-options", name])?;
        Ok(finished.succeeded().then(|| finished.text()))
    }

    pub fn commit(&self, id: &str) -> Result<CommitInfo> {
        let commit = format!("{id}^{{commit}}");
        let shown = self
            .run(&["log", "-1", "--no-mailmap", "--format=%H%x00%an%x00%ae%x00%ct%x00%s", &commit, "--"])?
            .text();
        let [id, author, email, time, subject] = Vec::from_iter(shown.splitn(5, '\0'))[..] else {
            return Err(Error::failed(format!("{id} is not a commit")));
        };
        let text = |text: &str| {
            let text = without_credentials(text.into());
            text.char_indices()
                .nth(LONGEST_TEXT)
                .map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
        };
        let time = time.parse().ok().and_then(|time| Timestamp::from_second(time).ok()).unwrap_or_default();
        Ok(CommitInfo {
            id: id.into(),
            author: text(author),
            email: text(email),
            subject: text(subject),
            time,
        })
    }

    pub fn tree(&self, commit: &str) -> Result<Arc<dyn Tree>> {
        Ok(Arc::new(CommitTree::of(self.objects.clone(), commit)?))
    }

    /// Keeps the commit through a force-push and a `gc`.
    pub fn pin(&self, source: &str, commit: &str) -> Result<()> {
        self.run(&["update-ref", &own_ref("applied", source), commit]).map(drop)
    }

    /// Returns a merge commit that no ref has.
    pub fn merge(&self, base: &str, other: &str) -> Result<String> {
        let merged =
            self.try_run(&["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, other])?;
        let text = merged.text();
        let mut parts = text.split('\0').filter(|part| !part.is_empty());
        let tree = match (merged.code, parts.next()) {
            (Some(0), Some(tree)) => tree,
            (Some(1), Some(_)) => {
                let files = first_few(&Vec::from_iter(parts));
                return Err(Error::input(format!("the merge has conflicts in {files}"))
                    .hint("rebase it, or merge the followed branch into it"));
            }
            _ => return Err(Error::input(format!("it cannot be merged: {}", merged.complaint()))),
        };
        let mut command = local_git(&self.path)?;
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = [("NAME", "wherefore"), ("EMAIL", ""), ("DATE", "@0 +0000")];
            command.envs(identity.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
        }
        command.args(["commit-tree", "-m", "The merge that is planned", "-p", base, "-p", other, tree]);
        Ok(refuse_failure(program::run("git", &mut command, LONGEST_RUN)?)?.text())
    }

    /// Whether an object that a commit names could not be read.
    pub fn is_damaged(&self) -> bool {
        self.objects.has_failed()
    }
}
