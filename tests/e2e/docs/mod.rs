//! Follows the tutorial and the README's tour as a reader would, and compares all that each command prints.

mod page;
mod shell;
mod team;
mod troubleshooting;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use self::page::{Step, steps};
use self::shell::Shell;
use crate::masks::masked;
use crate::support::{Cluster, Project, holds_in_time};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const QUERIES: [&str; 3] = ["wherefore why ", "wherefore status", "wherefore blame "];

#[test]
fn the_tutorial_is_true() {
    let (project, cluster) = (Project::without_cluster(), Cluster::start());
    // Its controller and its context are those of scripts/dev-cluster.
    cluster.start_controllers("namespace-controller");
    project.write("kubeconfig", &cluster.kubeconfig(&cluster.admin(), "dev", None).to_string());
    follow("docs/tutorial.md", &project);
    project.run("replay --state tutorial/state").exits(0).says("with no difference");
}

#[test]
fn the_tour_in_the_readme_is_true_also_the_second_time() {
    let project = Project::without_cluster();
    for folder in ["examples", "replay"] {
        symlink(Path::new(REPOSITORY).join(folder), project.path(folder)).unwrap();
    }
    let page = read("README.md");
    follow_text("README.md", &page, &project);
    follow_text("README.md, again", &page, &project);
}

fn follow(page: &str, project: &Project) {
    follow_text(page, &read(page), project);
}

fn read(page: &str) -> String {
    fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap()
}

fn follow_text(page: &str, text: &str, project: &Project) {
    let steps = steps(text);
    let mut shell = Shell::start(project);
    let mut has_daemon = false;
    for (position, Step { command, output }) in steps.iter().enumerate() {
        let matches = |printed: &str| comparable(printed) == comparable(output);
        let mut ran = shell.run(command);
        // A reader types slowly enough for the daemon to have acted. A query changes nothing, so it is asked again.
        if has_daemon && QUERIES.iter().any(|query| command.starts_with(query)) && !matches(&ran.output) {
            holds_in_time(|| {
                ran = shell.run(command);
                matches(&ran.output)
            });
        }
        assert!(matches(&ran.output), "{page} says:\n$ {command}\n{output}\nbut it prints:\n{}", ran.output);
        let shows_status = steps.get(position + 1).is_some_and(|next| next.command == "echo $?");
        assert!(ran.status == 0 || shows_status, "{page}: `{command}` exits with {}", ran.status);
        has_daemon |= command.starts_with("wherefore daemon");
    }
}

/// Objects that do not depend on each other are created at once, and listed as they finish.
fn comparable(output: &str) -> Vec<String> {
    let of_proposal = regex_lite::Regex::new(r"([Pp]roposals?|approve) \d+( --digest \w+)?").unwrap();
    let output = &of_proposal.replace_all(output, "$1 ID");
    let mut lines: Vec<_> = masked(output, |_| "number".into()).lines().map(str::to_owned).collect();
    let is_creation = |line: &String| line.starts_with("created ");
    lines.chunk_by_mut(|one, next| is_creation(one) && is_creation(next)).for_each(<[_]>::sort);
    lines
}
