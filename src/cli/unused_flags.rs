//! Refuses a global flag that the command would pass over.

use clap::ArgMatches;
use wherefore_model::{Error, Result};

use super::args::{Global, TargetArg};

pub fn refuse(matches: &ArgMatches, global: &Global) -> Result<()> {
    let Some((name, arguments)) = matches.subcommand() else { return Ok(()) };
    let target = global.target.as_ref().map(|_| "--target");
    let either = target.or(global.namespace.as_ref().map(|_| "--namespace"));
    let (command, unused, hint) = match name {
        "verify" | "replay" | "export" | "import" | "compact" | "backup" | "restore" | "activate"
        | "redact" => (name, either, "it works on the whole history, of every target and namespace"),
        "ingest" => (name, either, "it reads all that the logs have; choose among that when you ask"),
        "move" => (name, global.namespace.as_ref().map(|_| "--namespace"), "each member keeps its namespace"),
        "completions" | "man" => (name, either, "leave it out"),
        "why" if arguments.contains_id("event") => {
            ("why --event", either, "an event's number is the same in every target and namespace")
        }
        "delete" if arguments.get_flag("only_missing") => (
            "delete --only-missing",
            target.filter(|_| !matches!(global.target, Some(TargetArg::Aws(_)))),
            "--only-missing works on the cluster of an eksctl ClusterConfig",
        ),
        "render" if matches!(global.target, Some(TargetArg::Aws(_))) => {
            (name, Some("--target aws:"), "each stack names its own region")
        }
        _ => return Ok(()),
    };
    unused.map_or(Ok(()), |flag| Err(Error::input(format!("`{command}` does not take {flag}")).hint(hint)))
}
