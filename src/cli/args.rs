//! The commands and the global flags. A command with many flags of its own declares them beside its code.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgMatches, Args, Parser, Subcommand, ValueEnum};
use jiff::SignedDuration;
use wherefore_model::{Digest, Error, Moment};

use super::change::{ApplyArgs, DeleteArgs, InputArgs, PlanArgs};
use super::resource_args::{OneResource, SeveralResources};
use super::submit::WaitArgs;

/// Keeps Kubernetes objects and CloudFormation stacks as declared, and can say why anything changed.
#[derive(Parser)]
#[command(
    name = "wherefore",
    version,
    max_term_width = 110,
    mut_subcommands = |command| each_command(command, &|name, command| super::submit::with_full_flag(name, super::caller::with_actor_flag(name, command))),
    after_help = "RESOURCE is spelled as for kubectl: deployment/web -n prod, deployment web, cm/settings."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The state folder [default: $XDG_STATE_HOME/wherefore]
    #[arg(long, global = true, env = "WHEREFORE_STATE", value_name = "DIR", hide_env_values = true)]
    pub state: Option<PathBuf>,
    /// kube (the current context), kube:CONTEXT or dir:PATH
    #[arg(long, global = true)]
    pub target: Option<TargetArg>,
    /// The same as --target kube:CONTEXT
    #[arg(long, global = true, value_parser = NonEmptyStringValueParser::new())]
    pub context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The namespace of a RESOURCE, and of documents that have none
    #[arg(short, long, global = true, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// The output format
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    #[command(flatten)]
    pub server: super::server::ServerArgs,
}

impl Global {
    /// After this, only `target` says which context is meant.
    pub fn choose_cluster(&mut self) -> wherefore_model::Result<()> {
        if let Some(context) = self.context.take()
            && self.target.replace(TargetArg::Kube(Some(context))).is_some()
        {
            return Err(Error::input("--context cannot be used with --target").hint("leave one out"));
        }
        self.kubeconfig.as_deref().map_or(Ok(()), wherefore_kube::use_kubeconfig)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For `show` and `render`, where it is the default
    Yaml,
    /// For `graph`, where it is the default
    Dot,
    /// For `graph`
    Mermaid,
    /// For `history`
    Csv,
    /// For a plan, or the outcome of a change
    Markdown,
}

#[derive(Clone)]
pub enum TargetArg {
    Kube(Option<String>),
    Directory(PathBuf),
    /// Only chooses among resources: a stack goes to the region that it names.
    Aws(String),
    /// Only chooses among resources too: those of a history that `ingest` made.
    AuditLog,
}

impl FromStr for TargetArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            None if text == "kube" => Ok(Self::Kube(None)),
            None if text == "audit-log" => Ok(Self::AuditLog),
            Some(("kube", context)) if !context.is_empty() => Ok(Self::Kube(Some(context.into()))),
            Some(("dir", path)) if !path.is_empty() => Ok(Self::Directory(path.into())),
            Some(("aws", _)) => Ok(Self::Aws(text.into())),
            _ => Err("expected kube, kube:CONTEXT or dir:PATH"),
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch everything that is declared, and keep it in line. Runs in the foreground
    Daemon(Box<super::daemon::DaemonArgs>),
    /// Record documents as one change, and return when each is applied, failed or held
    Apply(ApplyArgs),
    /// Show what `apply` would do, without changing anything
    Plan(PlanArgs),
    /// Print the resources that documents compose into
    Render {
        #[command(flatten)]
        input: InputArgs,
    },
    /// Follow git repositories
    #[command(subcommand)]
    Source(super::sources::SourceCommand),
    /// Withdraw resources and delete them
    Delete(DeleteArgs),
    /// Stop managing resources, and leave them in place
    Forget(SeveralResources),
    /// Hold all actions on resources, on a set, or on everything
    Pause(super::pause::PauseArgs),
    /// End a pause, and do what it has held back
    Resume(super::pause::ResumeArgs),
    /// List the changes that wait for approval, or show one with its plan
    Proposals(super::proposals::ProposalsArgs),
    /// Carry out somebody else's proposal, if its plan is still the one that you have read. Needs --server
    Approve(super::proposals::ApproveArgs),
    /// End a proposal, and change nothing
    Reject(super::proposals::RejectArgs),
    /// Try the receivers of notices
    #[command(subcommand)]
    Notify(super::notify::NotifyCommand),
    /// Show sync and health
    Status(super::query::StatusArgs),
    /// List the sets, with their targets, sizes, health and last changes
    Sets(AtArg),
    /// Record a set's own rules, or print them
    Configure(super::sets::ConfigureArgs),
    /// Print an object as it was last observed
    #[command(mut_arg("resource", |resource| resource.required(true)))]
    Show {
        #[command(flatten)]
        resource: OneResource,
        /// Print it as declared
        #[arg(long)]
        desired: bool,
        #[command(flatten)]
        at: AtArg,
    },
    /// List Cluster API's Clusters, with their versions, machines, rollouts, updates on offer and last changes
    Clusters {
        #[command(flatten)]
        resource: OneResource,
        #[command(flatten)]
        labels: super::resource_args::SelectorArg,
        #[command(flatten)]
        at: AtArg,
    },
    /// Explain a resource's last change, and what holds it now
    Why(super::query::WhyArgs),
    /// List root causes: who did what, when, and what it rolled
    History(super::history::HistoryArgs),
    /// List events
    Log(super::query::LogArgs),
    /// Print an object with, on each field, when it last changed and who changed it
    #[command(mut_arg("resource", |resource| resource.required(true)))]
    Blame {
        #[command(flatten)]
        resource: OneResource,
        #[command(flatten)]
        at: AtArg,
    },
    /// Show how objects differ between two points in history
    Diff(super::query::DiffArgs),
    /// Serve the web view on loopback, and print a link that opens it
    Ui(super::ui::UiArgs),
    /// Print the history as one HTML page, with its root causes and the chain of every event
    Report {
        /// Start at an event number, a time or an age such as 2h
        #[arg(long, value_name = "T")]
        since: Option<Moment>,
        /// Leave out no diff, however large that makes the page
        #[arg(long)]
        full: bool,
    },
    /// Print the dependency graph, as DOT or with `-o mermaid`
    Graph {
        #[command(flatten)]
        resource: OneResource,
        #[command(flatten)]
        at: AtArg,
    },
    /// Restore the desired state of an earlier moment, as a new change
    Rollback(super::maintenance::RollbackArgs),
    /// Apply a set, as it is recorded, to a rebuilt cluster. It is forgotten in the old one
    Move(super::moving::MoveArgs),
    /// Build a history from audit logs alone, in a state folder of its own. It needs no cluster
    Ingest {
        /// Kubernetes' audit logs, or the exports of EKS, GKE or AKS, gzipped or not. A folder stands for its files, and - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Derive every recorded decision again, and compare
    Replay {
        /// An export, in place of the state folder
        file: Option<PathBuf>,
    },
    /// Write the whole history to standard output, as JSON Lines
    Export {
        /// From a damaged journal, write the events before the damage
        #[arg(long)]
        salvage: bool,
        /// Start at event 1 in the archive, and not with the snapshot of a compacted history
        #[arg(long)]
        archived: bool,
    },
    /// Replace the older events with a snapshot, and move them to archive/ in the state folder
    Compact {
        /// The first event to keep: an event number, a time or an age such as 30d
        #[arg(long, value_name = "T")]
        before: Moment,
    },
    /// Copy the journal, the sealed secrets and their key into a new folder. A daemon may be running
    Backup { dir: PathBuf },
    /// Fill an empty state folder from a backup. It acts on nothing until `activate`
    Restore { dir: PathBuf },
    /// Fill an empty state folder from an export. It acts on nothing until `activate`
    Import { file: PathBuf },
    /// Show what imported or restored state would do, and when confirmed let it act
    Activate {
        /// Confirm without being asked
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        wait_options: WaitArgs,
    },
    /// Erase the stored documents that hold the value given on standard input
    Redact {
        /// Why you are doing this
        #[arg(short, long)]
        message: Option<String>,
    },
    /// Check the whole journal, and print its head
    Verify {
        /// An export, in place of the state folder
        file: Option<PathBuf>,
        /// Also check that the history leads through this hash, kept from an earlier run. Exits with 5 if that does not vouch for all of it
        #[arg(long, value_name = "HASH")]
        head: Option<Digest>,
    },
    /// Print a script with which a shell completes commands, flags, resources and sets
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
    /// Print the version of this program, and of the daemon if one is running
    Version {
        /// Do not ask the daemon
        #[arg(long)]
        client: bool,
    },
}

/// Changes a command, or each of those that it groups. `change` also gets its whole name, such as `source sync`.
pub fn each_command(
    command: clap::Command,
    change: &dyn Fn(&str, clap::Command) -> clap::Command,
) -> clap::Command {
    let name = command.get_name().to_owned();
    match command.has_subcommands() {
        true => command.mut_subcommands(|inner| change(&format!("{name} {}", inner.get_name()), inner)),
        false => change(&name, command),
    }
}

/// The command that is run, by its whole name, and its arguments.
pub fn chosen(matches: &ArgMatches) -> Option<(String, &ArgMatches)> {
    let (name, arguments) = matches.subcommand()?;
    Some(
        arguments
            .subcommand()
            .map_or((name.into(), arguments), |(inner, arguments)| (format!("{name} {inner}"), arguments)),
    )
}

pub fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    wherefore_model::parse_duration(text)
        .filter(|duration| !duration.is_negative())
        .ok_or("expected a duration such as 90s, 5m or 1h")
}

#[derive(Args)]
pub struct AtArg {
    /// Answer as of an event number, a time or an age such as 2h
    #[arg(long, value_name = "T")]
    pub at: Option<Moment>,
}
