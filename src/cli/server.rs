//! `--server`: a daemon that is reached over HTTPS, in the place of a state folder.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use wherefore_api::{TOKEN_HINT, TeamServer, Token};
use wherefore_model::{Error, Result};

use super::args::chosen;

const TOKEN: &str = "WHEREFORE_TOKEN";
pub const FLAGS: [&str; 3] = ["server", "server_ca", "token_file"];

#[derive(Args)]
pub struct ServerArgs {
    /// Use the daemon at this https:// address, and no state folder or kubeconfig. The token is in $WHEREFORE_TOKEN
    #[arg(long, global = true, env = "WHEREFORE_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    /// The authority that signed its certificate [default: the system's]
    #[arg(long, global = true, env = "WHEREFORE_SERVER_CA", value_name = "FILE", hide_env_values = true)]
    server_ca: Option<PathBuf>,
    /// A file with the bearer token for it
    #[arg(long, global = true, env = "WHEREFORE_TOKEN_FILE", value_name = "FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,
}

/// Why a command cannot be sent to a server.
pub fn is_only_local(command: &str) -> Option<&'static str> {
    match command {
        "daemon" | "ingest" | "verify" | "replay" | "export" | "import" | "compact" | "backup"
        | "restore" | "redact" | "activate" => {
            Some("it works on the state folder itself; run it on the daemon's machine")
        }
        "move" => Some("it names a cluster by the daemon's kubeconfig; run it on the daemon's machine"),
        "ui" => Some("the server has the web view at its own address"),
        "render" | "completions" | "man" => Some("it asks no daemon"),
        _ => None,
    }
}

impl ServerArgs {
    pub fn connect(&self, matches: &ArgMatches) -> Result<Option<TeamServer>> {
        let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let Some((command, arguments)) = chosen(matches) else { return Ok(None) };
        let needs_no_daemon = match command.as_str() {
            "render" | "completions" | "man" => true,
            "verify" | "replay" => arguments.contains_id("file"),
            "ui" => arguments.contains_id("ingest") || arguments.contains_id("import"),
            "version" => arguments.get_flag("client"),
            _ => false,
        };
        let Some(url) = self.server.as_ref().filter(|_| is_typed("server") || !needs_no_daemon) else {
            let unused = FLAGS.into_iter().find(|id| is_typed(id));
            return unused.map_or(Ok(None), |id| {
                Err(Error::input(format!("--{} needs --server", id.replace('_', "-"))))
            });
        };
        let named = if is_typed("server") { "--server" } else { "--server, which WHEREFORE_SERVER gives it" };
        if let Some(reason) = is_only_local(&command) {
            return Err(Error::input(format!("`{command}` does not take {named}")).hint(reason));
        }
        if let Some(flag) = ["state", "kubeconfig", "context"].into_iter().find(|id| is_typed(id)) {
            return Err(Error::input(format!("--{flag} cannot be used with {named}"))
                .hint("the server has the history, and the set alone names the cluster"));
        }
        let token = match (&self.token_file, std::env::var(TOKEN).ok()) {
            (Some(_), Some(_)) if !is_typed("token_file") => {
                return Err(Error::input(format!("both {TOKEN} and {TOKEN}_FILE are set")).hint("unset one"));
            }
            (Some(file), _) => Token::InFile(file.clone()),
            (None, Some(token)) => Token::Given(token),
            (None, None) => {
                return Err(Error::input(format!(
                    "--server needs a token, in {TOKEN} or in --token-file FILE"
                ))
                .hint(TOKEN_HINT));
            }
        };
        TeamServer::new(url, self.server_ca.as_deref(), token).map(Some)
    }
}

pub fn not_with_server(flag: &str, why: &str) -> Error {
    Error::input(format!("{flag} cannot be used with --server")).hint(why)
}
