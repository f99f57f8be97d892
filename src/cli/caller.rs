//! The names under which a command is recorded: the one that the cluster knows, and the one that `--actor` states.

use std::path::Path;
use std::sync::OnceLock;

use clap::{Arg, ArgMatches};
use serde::{Deserialize, Serialize};
use wherefore_model::{Caller, Digest, Location, Result};

use super::Invocation;
use super::args::{Command, chosen};
use super::sources::SourceCommand;

const ACTOR: &str = "claimed_actor";
const RECORDED: [&str; 18] = [
    "reject",
    "source add",
    "source sync",
    "source pause",
    "source resume",
    "source remove",
    "ui",
    "configure",
    "apply",
    "delete",
    "forget",
    "pause",
    "resume",
    "rollback",
    "move",
    "activate",
    "compact",
    "redact",
];
/// It is in the index, so that it goes with that when a name is redacted.
const CACHE: &str = "index/caller";

pub fn with_actor_flag(name: &str, command: clap::Command) -> clap::Command {
    let flag = Arg::new(ACTOR).long("actor").env("WHEREFORE_ACTOR").hide_env_values(true).value_name("NAME");
    let help = "Also record this name, or a pipeline's URL. It is shown as claimed";
    if RECORDED.contains(&name) { command.arg(flag.help(help).help_heading(None)) } else { command }
}

#[derive(Serialize, Deserialize)]
struct Reviewed {
    credentials: Digest,
    caller: Caller,
}

pub struct Names {
    claimed: Option<String>,
    uncached: OnceLock<Reviewed>,
}

impl Names {
    pub fn stated_in(matches: &ArgMatches) -> Self {
        let claimed =
            chosen(matches).and_then(|(_, arguments)| arguments.try_get_one::<String>(ACTOR).ok()?);
        let claimed = claimed.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        Self { claimed: claimed.map(wherefore_query::without_credentials), uncached: OnceLock::new() }
    }

    pub fn stated(&self) -> Caller {
        Caller { claimed: self.claimed.clone(), ..Caller::default() }
    }

    async fn known_in(&self, context: Option<&str>, folder: &Path) -> Option<Caller> {
        let credentials = wherefore_kube::credentials_digest(context);
        let cached = std::fs::read(folder.join(CACHE))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Reviewed>(&bytes).ok());
        if let Some(cached) = cached.filter(|cached| Some(cached.credentials) == credentials) {
            return Some(cached.caller);
        }
        let person = wherefore_kube::whoami(context).await?;
        let caller = Caller { user: Some(person.user), role: person.role, claimed: None };
        if let Some(credentials) = credentials {
            let _ = self.uncached.set(Reviewed { credentials, caller: caller.clone() });
        }
        Some(caller)
    }

    /// After the command, which may have made the state folder.
    pub fn cache(&self, folder: &Path) {
        if let Some(reviewed) = self.uncached.get() {
            let _ = wherefore_store::files::write_durably(
                &folder.join(CACHE),
                serde_json::json!(reviewed).to_string().as_bytes(),
            );
        }
    }
}

impl Invocation {
    pub(super) async fn introduce_at(&self, location: Option<&Location>) {
        if let Some(Location::Kubernetes { context, .. }) = location
            && let Some(known) = self.names.known_in(context.as_deref(), &self.folder).await
        {
            self.client.introduce(Caller { claimed: self.names.claimed.clone(), ..known });
        }
    }

    /// For the commands that name no destination. A cluster that the history does not know is not asked.
    pub(super) async fn introduce_before(&self, command: &Command) -> Result<()> {
        self.client.introduce(self.names.stated());
        let names_no_destination = matches!(
            command,
            Command::Delete(_)
                | Command::Forget(_)
                | Command::Pause(_)
                | Command::Resume(_)
                | Command::Rollback(_)
                | Command::Reject(_)
                | Command::Activate { .. }
                | Command::Source(
                    SourceCommand::Sync(_)
                        | SourceCommand::Pause(_)
                        | SourceCommand::Resume(_)
                        | SourceCommand::Remove(_)
                )
        ) || matches!(command, Command::Configure(args) if !args.only_asks());
        if names_no_destination { self.introduce_at_current_cluster().await } else { Ok(()) }
    }

    pub(super) async fn introduce_at_current_cluster(&self) -> Result<()> {
        if matches!(self.global.target, None | Some(super::args::TargetArg::Kube(_)))
            && let Some(context) = self.context()
        {
            let own = Location::Kubernetes { context: context.name, identity: context.identity };
            let is_own = |location: &Location| location.is_same_place(&own);
            let is_known = self.sets().await?.sets.values().any(is_own) || {
                // A source's set has no place before its first sync.
                let known: wherefore_query::sources::Sources = self.client.get("sources", &[]).await?;
                known.sources.iter().flat_map(|source| &source.settings.location).any(is_own)
            };
            self.introduce_at(is_known.then_some(&own)).await;
        }
        Ok(())
    }
}
