//! A git repository with a work tree, whose branch is `main`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::command::{isolated, output_of, path_with_tools};

pub struct Repository(PathBuf);

impl Repository {
    pub fn init(folder: PathBuf) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let repository = Self(folder);
        repository.git("init --quiet --initial-branch=main");
        repository
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Arguments are split at spaces.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.git_with(&Vec::from_iter(arguments.split(' ')))
    }

    #[track_caller]
    pub fn git_with(&self, arguments: &[&str]) -> String {
        let mut git = isolated("git", &self.0);
        git.env("PATH", path_with_tools()).env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=developer", "-c", "user.email=developer@example.com"]).args(arguments);
        output_of(&mut git).unwrap_or_else(|error| panic!("git {arguments:?}: {error}")).trim_end().into()
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.0.join(name).parent().unwrap()).unwrap();
        fs::write(self.0.join(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no `{from}`");
        self.write(name, &text.replace(from, to))
    }

    pub fn remove(&self, name: &str) -> &Self {
        fs::remove_file(self.0.join(name)).unwrap();
        self
    }

    pub fn link(&self, name: &str, to: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(to, self.0.join(name)).unwrap();
        self
    }

    /// Commits the whole work tree, and returns the first seven digits of the commit.
    pub fn commit(&self, subject: &str) -> String {
        self.commit_by("developer", subject)
    }

    pub fn commit_by(&self, author: &str, subject: &str) -> String {
        self.git("add --all");
        let author = format!("--author={author} <{author}@example.com>");
        self.git_with(&["commit", "--quiet", "--allow-empty", &author, "--message", subject]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git("rev-parse HEAD")[..7].into()
    }
}
