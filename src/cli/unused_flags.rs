//! Refuses a global flag that the command would pass over, and leaves it out of that command's help.

use clap::{ArgMatches, Command, CommandFactory};
use wherefore_model::{Error, Result};

use super::args::{Cli, Global, TargetArg, chosen, each_command};
use super::server::{FLAGS, is_only_local};

const NAMESPACE: &[&str] = &["namespace"];
const TARGET: &[&str] = &["target", "context"];
const PLACE: &[&str] = &["target", "context", "namespace"];
const ALL: &[&str] = &["target", "context", "namespace", "kubeconfig"];
const OF_A_SOURCE: &str = "a source has its own target and namespace; change those with `source add`";

/// With the reason.
fn never_used_by(command: &str) -> (&'static [&'static str], &'static str) {
    let whole = "it works on the whole history, of every target and namespace";
    match command {
        "verify" | "replay" | "export" | "import" | "compact" | "backup" | "restore" | "redact" => {
            (ALL, whole)
        }
        "activate" => (PLACE, whole),
        "ingest" => (ALL, "it reads all that the logs have; choose among that when you ask"),
        "ui" => (PLACE, "it shows the whole history; narrow that on the page"),
        "move" => (NAMESPACE, "each member keeps its namespace"),
        "sets" => (NAMESPACE, "a set can span namespaces; narrow it with --target"),
        "configure" | "rollback" => {
            (NAMESPACE, "a set can span namespaces; narrow it with --set or --target")
        }
        "proposals" | "approve" | "reject" => (PLACE, "a proposal says itself where it goes"),
        "source list" => (ALL, "it lists every source"),
        "source sync" | "source pause" | "source resume" | "source remove" => (PLACE, OF_A_SOURCE),
        "completions" | "man" | "version" | "notify test" => (ALL, "leave it out"),
        _ => (&[], ""),
    }
}

/// The command line, as it is parsed.
pub fn command() -> Command {
    let program = Cli::command();
    let globals = Vec::from_iter(program.get_arguments().cloned());
    // A command's own argument takes the place of the global one.
    program.mut_subcommands(|command| {
        each_command(command, &|name, command| {
            let (unused, _) = never_used_by(name);
            let is_hidden =
                |id: &str| unused.contains(&id) || (is_only_local(name).is_some() && FLAGS.contains(&id));
            let hidden = globals.iter().filter(|flag| is_hidden(flag.get_id().as_str()));
            command.args(hidden.map(|flag| flag.clone().hide(true)))
        })
    })
}

pub fn refuse(matches: &ArgMatches, global: &Global) -> Result<()> {
    let Some((name, arguments)) = chosen(matches) else { return Ok(()) };
    let name = name.as_str();
    let is_aws = matches!(global.target, Some(TargetArg::Aws(_)));
    let (command, (unused, hint)) = match name {
        "why" if arguments.contains_id("event") => {
            ("why --event".into(), (PLACE, "an event's number is the same in every target and namespace"))
        }
        "apply" if arguments.contains_id("plan") => {
            ("apply --plan".into(), (PLACE, "the plan says where it goes"))
        }
        "plan" if arguments.contains_id("source") => ("plan --source".into(), (PLACE, OF_A_SOURCE)),
        "pause" | "resume" if arguments.get_flag("all") => (
            format!("{name} --all"),
            (PLACE, "it is for every target and namespace; for fewer, use --set or -l"),
        ),
        "delete" if arguments.get_flag("only_missing") && !is_aws => (
            "delete --only-missing".into(),
            (TARGET, "--only-missing works on the cluster of an eksctl ClusterConfig"),
        ),
        "render" if is_aws => (name.into(), (TARGET, "each stack names its own region")),
        _ => (name.to_owned(), never_used_by(name)),
    };
    let given = unused.iter().find(|flag| matches.contains_id(flag));
    given.map_or(Ok(()), |flag| Err(Error::input(format!("`{command}` does not take --{flag}")).hint(hint)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_well_formed() {
        super::command().debug_assert();
    }
}
