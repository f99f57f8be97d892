//! One run of a credential plugin. Its standard output holds the credential, and is never quoted.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::Stdio;
use std::time::Duration;

use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::time::timeout;
use wherefore_kinds::credentials::replace_in_text;
use wherefore_model::object::text;
use wherefore_model::{Error, Result};

use super::{Credential, bearer, certified_key};
use crate::kubeconfig::unusable;
use crate::open_files::restore_limit_for;

const API_VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
const TIMEOUT: Duration = Duration::from_secs(30);
/// With somebody at the terminal, who may have to log in.
const ATTENDED_TIMEOUT: Duration = Duration::from_secs(300);
/// A browser or agent that the plugin has started may keep its standard error open.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(100);
/// In bytes, of each stream.
const MOST_KEPT: usize = 1 << 20;
/// In characters, from the end.
const MOST_QUOTED: usize = 600;

pub async fn run(config: &ExecConfig) -> Result<Credential> {
    let program = config.command.as_deref().filter(|program| !program.is_empty());
    let program = program.ok_or_else(|| unusable("exec has no command"))?;
    // Arguments and variables may hold secrets.
    let failure = |problem: String| Error::failed(format!("the credential plugin {program} {problem}"));
    let is_interactive = match (&config.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => false,
        (Some(ExecInteractiveMode::Always), false) => {
            return Err(failure("has interactiveMode: Always, and standard input is no terminal".into()));
        }
        (_, is_terminal) => is_terminal,
    };
    let mut child = command(program, config, is_interactive)?.spawn().map_err(|cause| {
        failure(match (cause.kind(), &config.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => format!("was not found: {}", on_one_line(hint)),
            (ErrorKind::NotFound, None) => "was not found".into(),
            _ => format!("cannot be started: {cause}"),
        })
    })?;

    let limit = if is_interactive || io::stderr().is_terminal() { ATTENDED_TIMEOUT } else { TIMEOUT };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let mut reading = std::pin::pin!(read_stderr(child.stderr.take(), &mut stderr));
        let mut exit = std::pin::pin!(timeout(limit, async {
            if let Some(pipe) = child.stdout.take() {
                pipe.take(MOST_KEPT as u64).read_to_end(&mut stdout).await?;
            }
            child.wait().await
        }));
        tokio::select! {
            () = &mut reading => exit.await,
            status = &mut exit => {
                let _ = timeout(LAST_OUTPUT_TIMEOUT, reading).await;
                status
            }
        }
    };
    let answer = serde_json::from_slice(&stdout).or_else(|_| serde_saphyr::from_slice(&stdout));
    let answer: Value = answer.unwrap_or_default();
    let problem = match status {
        _ if stdout.len() == MOST_KEPT => format!("printed {} MiB or more", MOST_KEPT >> 20),
        Ok(Ok(status)) if status.success() => match credential_in(&answer) {
            Ok(credential) => return Ok(credential),
            Err(problem) => format!("gave no usable credential ({problem})"),
        },
        Ok(Ok(status)) => format!("failed ({status})"),
        Ok(Err(cause)) => format!("cannot be read ({cause})"),
        Err(_) => format!("did not finish in {} seconds", limit.as_secs()),
    };
    Err(failure(problem + &quoted(&without_what_it_was_told(&stderr, config), &answer)))
}

/// An identity provider's error may repeat a client secret. Short values, such as `get-token`, are left readable.
fn without_what_it_was_told(stderr: &[u8], config: &ExecConfig) -> String {
    const SHORTEST: usize = 10;
    let variables =
        config.env.iter().flatten().filter_map(|variable| variable.get("value").map(String::as_str));
    let arguments = config.args.iter().flatten().filter_map(|argument| match argument.starts_with('-') {
        true => Some(argument.split_once('=')?.1),
        false => Some(argument),
    });
    let told = variables.chain(arguments).filter(|value| value.len() >= SHORTEST);
    told.fold(String::from_utf8_lossy(stderr).into_owned(), |text, value| text.replace(value, "<secret>"))
}

fn command(program: &str, config: &ExecConfig, is_interactive: bool) -> Result<Command> {
    let api_version = config.api_version.as_deref().unwrap_or_default();
    if !API_VERSIONS.contains(&api_version) {
        return Err(unusable(format!(
            "exec's apiVersion is `{api_version}`, and not {}",
            API_VERSIONS.join(" or ")
        )));
    }
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &config.cluster {
        spec["cluster"] = json!(cluster);
    }
    let info = json!({"apiVersion": api_version, "kind": "ExecCredential", "spec": spec});
    let variables =
        config.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let mut command = Command::new(program);
    command.args(config.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdout(Stdio::piped()).kill_on_drop(true);
    restore_limit_for(&mut command);
    if !is_interactive {
        command.stdin(Stdio::null()).stderr(Stdio::piped());
    }
    Ok(command)
}

async fn read_stderr(pipe: Option<ChildStderr>, kept: &mut Vec<u8>) {
    let (Some(mut pipe), mut chunk) = (pipe, vec![0; 4096]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        // It may be the address at which to log in.
        if io::stderr().is_terminal() {
            // A terminal can be paused, which must not hold up a thread of the runtime.
            let said = chunk[..length].to_vec();
            let _ = tokio::task::spawn_blocking(move || io::stderr().write_all(&said)).await;
        }
        if kept.len() < MOST_KEPT {
            kept.extend_from_slice(&chunk[..length]);
        }
    }
}

fn credential_in(answer: &Value) -> std::result::Result<Credential, String> {
    let member = |name| Some(text(&answer["status"], name)).filter(|value| !value.is_empty());
    let authorization = member("/token").map(bearer).transpose()?;
    let certificate = match (member("/clientCertificateData"), member("/clientKeyData")) {
        (Some(chain), Some(key)) => Some(certified_key(chain.as_bytes(), key.as_bytes())?),
        (None, None) if authorization.is_some() => None,
        _ => return Err("it must print an ExecCredential with a token, or a certificate and its key".into()),
    };
    let expires = member("/expirationTimestamp").map(str::parse).transpose();
    let expires = expires.map_err(|_| "expirationTimestamp is not a time")?;
    Ok(Credential { authorization, certificate, expires, ..Credential::default() })
}

/// A plugin that traces itself has its token in both streams.
fn quoted(stderr: &str, answer: &Value) -> String {
    const MASK: &str = "<secret>";
    let mut said = stderr.to_owned();
    let token = text(answer, "/status/token");
    if !token.is_empty() {
        said = said.replace(token, MASK);
    }
    let said = on_one_line(&replace_in_text(&said, &mut |_| MASK.into()).unwrap_or(said));
    match said.char_indices().rev().nth(MOST_QUOTED) {
        Some((start, _)) => format!(": … {}", &said[start..]),
        None if said.is_empty() => said,
        None => format!(": {said}"),
    }
}

fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ")
}
