//! Commands that see nothing of the user's clusters or accounts: the program, and the installed tools.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The program under test: the one that cargo has built, unless `WHEREFORE_PROGRAM` names another.
pub fn program() -> PathBuf {
    let named = env::var_os("WHEREFORE_PROGRAM").or_else(|| env::var_os("CARGO_BIN_EXE_wherefore"));
    let named = named.expect("run this through cargo, or set WHEREFORE_PROGRAM");
    Path::new(&named).canonicalize().unwrap_or_else(|cause| panic!("{}: {cause}", named.display()))
}

/// Runs in `home`, with the file `kubeconfig` there.
pub fn isolated(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    command.envs(env::var_os("GOGC").map(|percent| ("GOGC", percent)));
    command.env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
    command.env("AWS_EC2_METADATA_DISABLED", "true").current_dir(home).stdin(Stdio::null());
    command
}

/// A build of the program, with its state in `home/state`. Arguments are split at spaces.
pub fn wherefore(program: &Path, home: &Path, arguments: &str) -> Command {
    let mut command = isolated(program, home);
    command.args(arguments.split_whitespace()).env("WHEREFORE_STATE", home.join("state"));
    command.env("AWS_ACCESS_KEY_ID", "dummy").env("AWS_SECRET_ACCESS_KEY", "dummy");
    command.env("AWS_ENDPOINT_URL", "http://127.0.0.1:9");
    command
}

/// A program that `scripts/install-tools` puts in `.tools/bin`.
pub fn tool(name: &str, home: &Path) -> Command {
    isolated(installed(&format!("bin/{name}")), home)
}

/// A `PATH` on which the installed tools come first.
pub fn path_with_tools() -> String {
    format!("{}:{}", installed("bin").display(), env::var("PATH").unwrap_or_default())
}

/// A file in `.tools`.
pub(crate) fn installed(path: &str) -> PathBuf {
    let file = crate::in_repository(".tools").join(path);
    assert!(file.exists(), "{} is missing: run scripts/install-tools", file.display());
    file
}

/// The standard output, or the standard error if the command failed.
pub(crate) fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// A file to give a command as its input. Unlike a pipe, it can't fill up while the command waits for us to read.
pub(crate) fn input(content: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content.as_ref()).and_then(|()| file.rewind()).unwrap();
    file
}
