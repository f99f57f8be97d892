//! Git, through its own program: it brings the user's SSH settings, credential helpers and proxies.

mod clones;
mod history;
mod remote;
mod repository;
mod signature;
mod tree;

use std::process::Command;

use wherefore_model::Result;
use wherefore_render::program;

pub use self::clones::{Clones, Fetched};
pub use self::history::Hunk;
pub use self::remote::{Remote, RemoteRef};
pub use self::repository::Repository;

/// Inside a git hook, these point at the hook's repository.
const OF_ANOTHER_REPOSITORY: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

fn git() -> Result<Command> {
    let mut command = Command::new(program::find("git")?);
    OF_ANOTHER_REPOSITORY.iter().for_each(|name| _ = command.env_remove(name));
    command.current_dir("/").envs([
        ("LC_ALL", "C"),
        ("GIT_NO_REPLACE_OBJECTS", "1"),
        ("GIT_LITERAL_PATHSPECS", "1"),
    ]);
    for setting in ["core.hooksPath=/dev/null", "gc.autoDetach=false", "maintenance.autoDetach=false"] {
        command.args(["-c", setting]);
    }
    Ok(command)
}
