//! One bash session in a project's folder, with the program and kubectl on its `PATH`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use crate::support::Project;
use crate::support::command::{program, tool, wherefore};

const END_OF_OUTPUT: &str = "<end of output>";

pub struct Shell {
    bash: Child,
    output: BufReader<ChildStdout>,
}

pub struct Ran {
    /// Standard output and standard error, as a terminal shows them.
    pub output: String,
    pub status: i32,
}

impl Shell {
    pub fn start(project: &Project) -> Self {
        let home = project.path("");
        let folder_of = |file: &Path| file.parent().unwrap().display().to_string();
        let kubectl = tool("kubectl", &home);
        let path = [
            folder_of(&program()),
            folder_of(kubectl.get_program().as_ref()),
            std::env::var("PATH").unwrap(),
        ];
        let mut command = wherefore(Path::new("bash"), &home, "--norc");
        command.env("PATH", path.join(":")).env("TMPDIR", &home).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut bash = command.spawn().unwrap();
        let mut shell = Self { output: BufReader::new(bash.stdout.take().unwrap()), bash };
        // bash exits when its input closes, so its jobs end even if the test is killed.
        shell.run("trap 'kill -KILL $(jobs -p) 2>/dev/null; wait' EXIT");
        shell
    }

    pub fn run(&mut self, command: &str) -> Ran {
        // The closing subshell restores `$?` for the next command.
        let script = format!(
            "{{ {command}\n}} </dev/null 2>&1; status=$?; echo \"{END_OF_OUTPUT}$status\"; (exit $status)\n"
        );
        self.bash.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        let mut text = String::new();
        loop {
            assert!(self.output.read_line(&mut text).unwrap() > 0, "bash ended in `{command}`:\n{text}");
            if let Some((output, status)) = text.split_once(END_OF_OUTPUT) {
                return Ran { output: output.into(), status: status.trim().parse().unwrap() };
            }
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.bash.wait();
    }
}
